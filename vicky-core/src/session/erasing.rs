//! Erases from an exported page. The page is edited and not written anew, because the history may
//! have lost the rest of it to pruning.
//!
//! This reads only the markup that [`export`](super::export) writes. All text in it is escaped, so each
//! `<` starts a tag.

use html_escape::{decode_html_entities, encode_text};

use super::Sessions;
use crate::{forgetting::Forgetting, identity::UserId};

/// The text of the first element with this tag.
fn text_of(html: &str, tag: &str) -> String {
    let after = html.split_once(&format!("<{tag}>")).map_or("", |(_, after)| after);
    decode_html_entities(after.split('<').next().unwrap_or_default()).into_owned()
}

/// Replaces each part from `open` to `close` with what `edit` makes of it.
fn edit_between(
    html: &str,
    open: &str,
    close: &str,
    mut edit: impl FnMut(&str) -> String,
) -> String {
    let edit_piece = |piece: &str| match piece.find(open).and_then(|at| piece.split_at_checked(at))
    {
        Some((before, part)) => before.to_owned() + &edit(part),
        None => piece.to_owned(),
    };
    html.split_inclusive(close).map(edit_piece).collect()
}

/// Edits the text of each element with this tag.
fn edit_texts(html: &str, tag: &str, edit: impl Fn(&mut String) -> bool) -> String {
    edit_between(html, &format!("<{tag}>"), &format!("</{tag}>"), |element| {
        let mut text = text_of(element, tag);
        if edit(&mut text) {
            format!("<{tag}>{}</{tag}>", encode_text(&text))
        } else {
            element.to_owned()
        }
    })
}

/// The id in a title such as `Ann (20002)`, perhaps with a time after it.
fn user_in(title: &str) -> Option<UserId> {
    let person = title.rsplit_once(") · ").map(|(person, _)| person).or(title.strip_suffix(')'))?;
    Some(person.rsplit_once(" (")?.1.into())
}

struct PageEraser<'a> {
    forgetting: &'a Forgetting,
    written_ms: i64,
    /// Whose turn the sections so far belong to, and whether their message has gone.
    speaker: Option<UserId>,
    is_turn_erased: bool,
}

impl PageEraser<'_> {
    fn remove_repeats(&self, text: &mut String) -> bool {
        self.forgetting.remove_repeats(text, self.written_ms, self.speaker.as_ref())
    }

    fn rest_of_section(&mut self, section: &str) -> String {
        if section.starts_with(r#"<section class="person">"#) {
            return self.rest_of_message(section);
        }
        if self.is_turn_erased {
            return String::new();
        }
        let section = edit_texts(section, "p", |text| self.remove_repeats(text));
        edit_texts(&section, "pre", |text| self.forgetting.erase_from_result(text, self.written_ms))
    }

    fn rest_of_message(&mut self, section: &str) -> String {
        let goes = |user: &UserId, text: &str| self.forgetting.takes_words_of(user, text);
        self.speaker = user_in(&text_of(section, "h2"));
        self.is_turn_erased =
            self.speaker.as_ref().is_some_and(|it| goes(it, &text_of(section, "p")));
        let section = edit_between(section, "<details>", "</details>", |excerpt| {
            match user_in(&text_of(excerpt, "summary")) {
                Some(sender) if goes(&sender, &text_of(excerpt, "pre")) => String::new(),
                Some(_) => excerpt.to_owned(),
                // It is a file, a forward or the agent's own message, or an older page does not say.
                None => edit_texts(excerpt, "pre", |text| self.remove_repeats(text)),
            }
        });
        if self.is_turn_erased {
            let section = edit_between(&section, "<h2>", "</h2>", |_| String::new());
            let section = edit_between(&section, "<p>", "</p>", |_| String::new());
            return if section.contains("<pre>") { section } else { String::new() };
        }
        // Only a part of a merged message may have been taken back.
        let is_sender =
            self.speaker.as_ref().is_some_and(|it| self.forgetting.senders().contains(it));
        edit_texts(&section, "p", |text| is_sender && self.remove_repeats(text))
    }
}

impl Sessions {
    /// What is left of a page that was exported at that time. Another conversation's stays as it is.
    ///
    /// [Unstable](crate#stability).
    pub fn erase_from_export(
        &self,
        page: &str,
        forgetting: &Forgetting,
        written_ms: i64,
    ) -> String {
        if !text_of(page, "title").starts_with(&format!("{} · ", self.conversation)) {
            return page.to_owned();
        }
        let mut eraser =
            PageEraser { forgetting, written_ms, speaker: None, is_turn_erased: false };
        edit_between(page, "<section ", "</section>", |section| eraser.rest_of_section(section))
    }
}
