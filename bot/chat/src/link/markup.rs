//! Keeps text from becoming a platform's markup, where that has no way to escape it.

/// Puts a zero-width space after the first character of each of these marks, so that the text looks
/// the same and means nothing to the platform.
pub fn break_marks(text: &str, marks: &[&str]) -> String {
    marks.iter().fold(text.to_owned(), |text, mark| {
        let mut characters = mark.chars();
        let broken = String::from_iter(characters.next()) + "\u{200B}" + characters.as_str();
        text.replace(mark, &broken)
    })
}
