//! Cuts a long message into pieces that a platform takes.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use vicky_core::{Content, Segment};

/// QQ refuses a merged message that is too bulky, and as plain messages more would be a flood.
pub(crate) const MAX_PIECES: usize = 30;
const MAX_FENCE_CHARS: usize = 20;
/// The better places first.
const BREAKS: [&[&str]; 4] =
    [&["\n\n"], &["\n"], &["。", "！", "？", ". ", "! ", "? "], &["，", "；", " "]];

/// The messages in `content`, of which each file, voice message and video is one by itself.
pub(super) fn with_files_apart(content: Content) -> Vec<Content> {
    let is_file = Segment::stands_alone;
    if content.segments().len() == 1 || !content.segments().iter().any(is_file) {
        return vec![content];
    }
    let runs = content.segments().chunk_by(|first, second| !is_file(first) && !is_file(second));
    runs.map(|run| Content::from(run.to_vec())).collect()
}

/// Cuts `content` after each picture but the last.
pub(super) fn with_pictures_apart(content: &Content) -> Vec<Content> {
    let is_picture =
        |segment: &Segment| matches!(segment, Segment::ImageData(_) | Segment::ImageUrl(_));
    let mut runs =
        Vec::from_iter(content.segments().split_inclusive(is_picture).map(<[_]>::to_vec));
    if runs.len() > 1
        && let Some(closing_words) = runs.pop_if(|run| !run.iter().any(is_picture))
        && let Some(last) = runs.last_mut()
    {
        last.extend(closing_words);
    }
    runs.into_iter().map(Content::from).collect()
}

/// Each piece has at most `limit` characters of text. Mentions and pictures stay where they were.
pub(super) fn split(content: &Content, limit: usize) -> Vec<Content> {
    split_into(content, limit, MAX_PIECES)
}

/// Like [`split`], and what does not fit in `most` pieces is left out.
pub(super) fn split_into(content: &Content, limit: usize, most: usize) -> Vec<Content> {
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
            if pieces.len() + 1 >= most {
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

/// Like [`split`], but a code block that is cut begins again in the next piece.
pub(super) fn split_markdown(content: &Content, limit: usize) -> Vec<Content> {
    let mut open_fence = None::<String>;
    let reopen = |piece: Content| {
        let [Segment::Text(text)] = piece.segments() else { return piece };
        let text = open_fence.take().map_or_else(|| text.clone(), |line| format!("{line}\n{text}"));
        open_fence = fence_at_end(&text);
        text.into()
    };
    split(content, limit.saturating_sub(MAX_FENCE_CHARS + 1).max(1))
        .into_iter()
        .map(reopen)
        .collect()
}

/// The first line of the code block that `text` ends in, if it does.
fn fence_at_end(text: &str) -> Option<String> {
    // A block that is still open takes in whatever follows.
    let probe = format!("{text}\n\nx");
    let (_, block) = Parser::new(&probe).into_offset_iter().find(|(event, range)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
            && range.end == probe.len()
    })?;
    Some(probe.get(block)?.lines().next()?.chars().take(MAX_FENCE_CHARS).collect())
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
    fn a_code_block_that_is_cut_goes_on_in_the_next_piece() {
        let text = "Look:\n```c\nint *a, *b;\nint *c, *d;\n```\nThat is *all* there is.";
        let pieces = split_markdown(&text.into(), 45);
        assert_eq!(
            Vec::from_iter(pieces.iter().map(ToString::to_string)),
            ["Look:\n```c\nint *a, *b;", "```c\nint *c, *d;\n```", "That is *all* there is."]
        );
    }

    #[test]
    fn an_endless_message_is_cut_off_and_says_so() {
        let pieces = pieces("x".repeat(1000), 10);
        assert_eq!((pieces.len(), pieces[29].as_str()), (30, "xxxxxxxxxx […]"));
    }
}
