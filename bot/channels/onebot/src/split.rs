//! Cuts a long message into pieces that QQ takes.

use vicky_core::{Content, Segment};

/// QQ refuses a merged message that is too bulky, and as plain messages more would be a flood.
const MAX_PIECES: usize = 30;
/// The better places first.
const BREAKS: [&[&str]; 4] =
    [&["\n\n"], &["\n"], &["。", "！", "？", ". ", "! ", "? "], &["，", "；", " "]];

/// Each piece has at most `limit` characters of text. Mentions and pictures stay where they were.
pub(crate) fn split(content: &Content, limit: usize) -> Vec<Content> {
    let (mut pieces, mut piece, mut room) = (Vec::<Content>::new(), Vec::new(), limit);
    for segment in content.segments() {
        let Segment::Text(text) = segment else {
            piece.push(segment.clone());
            continue;
        };
        let mut rest = text.as_str();
        while let Some((head, tail)) = cut(rest, room) {
            piece.extend(
                (!head.trim().is_empty()).then(|| Segment::Text(head.trim_end().to_owned())),
            );
            if pieces.len() + 1 >= MAX_PIECES {
                piece.push(Segment::Text(" […]".to_owned()));
                pieces.push(piece.into());
                return pieces;
            }
            pieces.extend(
                Some(Content::from(std::mem::take(&mut piece))).filter(|it| !it.is_blank()),
            );
            (rest, room) = (tail.trim_start_matches('\n'), limit.max(1));
        }
        room -= rest.chars().count();
        piece.extend((!rest.is_empty()).then(|| Segment::Text(rest.to_owned())));
    }
    pieces.extend(Some(Content::from(piece)).filter(|it| !it.is_blank()));
    pieces
}

/// None if all of it fits.
fn cut(text: &str, room: usize) -> Option<(&str, &str)> {
    let (window, _) = text.split_at_checked(text.char_indices().nth(room)?.0)?;
    let last_of = |marks: &&[&str]| {
        marks.iter().filter_map(|mark| Some(window.rfind(mark)? + mark.len())).max()
    };
    text.split_at_checked(
        BREAKS
            .iter()
            .filter_map(last_of)
            .find(|end| *end > window.len() / 2)
            .unwrap_or(window.len()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(content: impl Into<Content>, limit: usize) -> Vec<String> {
        split(&content.into(), limit).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn it_cuts_at_the_best_place_that_is_late_enough() {
        assert_eq!(
            pieces("one two.\n\n  three. four five", 14),
            ["one two.", "  three.", "four five"]
        );
        assert_eq!(pieces("你好，世界。再见了朋友", 8), ["你好，世界。", "再见了朋友"]);
        assert_eq!(pieces("🙂".repeat(5), 2), ["🙂🙂", "🙂🙂", "🙂"]);
        assert_eq!(
            pieces(
                vec![
                    Segment::Mention("7".into()),
                    Segment::Text("ab".into()),
                    Segment::Text("cd".into())
                ],
                2
            ),
            ["@7ab", "cd"]
        );
    }

    #[test]
    fn an_endless_message_is_cut_off_and_says_so() {
        let pieces = pieces("x".repeat(1000), 10);
        assert_eq!((pieces.len(), pieces[29].as_str()), (30, "xxxxxxxxxx […]"));
    }
}
