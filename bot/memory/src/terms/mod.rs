//! What a note is found by. Besides words there are marks, which start with a sign that no word has.
//!
//! Stored indexes hold these terms. After a change here, only `Retriever::rebuild` brings them in line.

pub(crate) mod dates;
pub(crate) mod words;

use std::path::Path;

use vicky_core::notes::{Note, NoteKind, Terms};

use self::words::Run;
use crate::details::{Details, start_of};

/// Of a longer text, the rest is stored but not found.
pub(crate) const MAX_CHARS: usize = 10_000;

/// A name in Chinese is known by up to this many characters from its start.
pub(crate) const NAME_CHARS: usize = 4;

pub(crate) fn speaker_mark(name: &str) -> String {
    format!("§{name}")
}

/// Unlike a name, it is the person's alone.
pub(crate) fn owner_mark(user: &vicky_core::UserId) -> String {
    format!("¶{:x}", vicky_core::text::fingerprint(&[user.as_str()]))
}

pub(crate) fn entity_mark(entity: &str) -> String {
    format!("¤{:x}", vicky_core::text::fingerprint(&[&words::plain(entity)]))
}

/// What an embedding or rerank model reads of a note.
pub(crate) fn with_titles(note: &Note, details: &Details) -> String {
    let file = Path::new(&note.key).file_stem().filter(|_| note.kind == NoteKind::Passage);
    let titles = file
        .and_then(|it| it.to_str())
        .into_iter()
        .chain(details.headings.iter().map(String::as_str));
    titles.chain([note.text.as_str()]).collect::<Vec<_>>().join("\n")
}

pub(crate) fn of(note: &Note, details: &Details) -> Terms {
    let mut terms = Terms::default();
    terms.all = words::terms(&start_of(&with_titles(note, details), MAX_CHARS));
    terms.all.extend(details.tags.iter().flat_map(|tag| words::terms(tag)));
    terms.length = terms.all.len() as u32;
    terms.all.extend(details.entities.iter().map(|it| entity_mark(it)));
    if let Some(owner) = &note.owner {
        let names = words::runs(owner.as_str()).into_iter().chain(words::runs(&details.name));
        let mut names = Vec::from_iter(names.filter_map(|run| match run {
            Run::Word(word) => Some(word).filter(|it| !words::is_stop_word(it)),
            Run::Characters(all) => (all.len() > 1).then(|| all.iter().take(NAME_CHARS).collect()),
        }));
        names.dedup();
        terms.all.extend(names.iter().map(|name| speaker_mark(name)).chain([owner_mark(owner)]));
        terms.all.extend(dates::marks(note.said_at.date_naive()));
    }
    terms
}
