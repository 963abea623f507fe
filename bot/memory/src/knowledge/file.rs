//! Brings the passages of one file in line with it.
//!
//! The file's record is replaced first and completed last. So a crash leaves a file that is read
//! again, and of two processes at the same file, the later one finishes.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use text_splitter::{ChunkConfig, TextSplitter};
use vicky_core::notes::{Note, NoteChange, NoteId, NoteKind, NoteQuery, Scope, Terms};
use vicky_documents::{DocumentError, Section};

use crate::{Knowledge, KnowledgeSettings, MemoryError, details::Details, pages};

const BATCH: usize = 64;

/// The details of a file's note. This is a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// None while its passages are being written.
    pub(super) stamp: Option<String>,
    passages: usize,
    pub(super) fault: Option<String>,
}

impl Record {
    pub(super) fn of(note: &Note) -> Self {
        serde_json::from_str(&note.details).unwrap_or_default()
    }
}

/// A file in a collection.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileStatus {
    /// Its real path, or the name under which it was uploaded.
    pub path: PathBuf,
    /// How many passages it has.
    pub passages: usize,
    /// Why it could not be read the last time. Its earlier passages then stay.
    pub fault: Option<String>,
}

impl FileStatus {
    pub(super) fn of(note: &Note) -> Self {
        let Record { passages, fault, .. } = Record::of(note);
        Self { path: note.key.clone().into(), passages, fault }
    }
}

pub(super) fn passages(
    sections: Vec<Section>,
    settings: &KnowledgeSettings,
) -> Vec<(String, Details)> {
    let size = settings.chunk_size.clamp(50, 8000);
    let with_overlap = ChunkConfig::new(size).with_overlap(settings.chunk_overlap.min(size / 2));
    let (splitter, mut all) =
        (TextSplitter::new(with_overlap.unwrap_or_else(|_| ChunkConfig::new(size))), Vec::new());
    for Section { headings, page, text, .. } in sections {
        let details = Details { headings, page, ..Details::default() };
        all.extend(splitter.chunks(&text).map(|chunk| (chunk.to_owned(), details.clone())));
    }
    all
}

impl Knowledge {
    /// Gives the cause if the file cannot be read.
    pub(super) async fn index_file(
        &self,
        scope: &Scope,
        path: &str,
        stamp: String,
    ) -> Result<Option<String>, MemoryError> {
        let (read, settings) = (self.0.reader.read(Path::new(path)).await, self.settings());
        let cut =
            tokio::task::spawn_blocking(move || read.map(|sections| passages(sections, &settings)));
        self.store_passages(scope, path, stamp, cut.await.unwrap_or(Err(DocumentError::GaveUp)))
            .await
    }

    pub(super) async fn store_passages(
        &self,
        scope: &Scope,
        path: &str,
        stamp: String,
        new: Result<Vec<(String, Details)>, DocumentError>,
    ) -> Result<Option<String>, MemoryError> {
        let Some(claim) = self.claim(scope, path).await? else { return Ok(None) };
        let old =
            self.store().notes(scope, NoteQuery::Key(NoteKind::Passage, path.to_owned())).await?;
        let mut record = Record { stamp: Some(stamp), passages: old.len(), fault: None };
        match new {
            Err(error) => record.fault = Some(error.to_string()),
            // They keep their vectors and entities, which cost money.
            Ok(new) if are_the_same(&old, &new) => {}
            Ok(new) => {
                record.passages = new.len();
                if !self.add_passages(scope, path, claim, &new).await? {
                    return Ok(None);
                }
                pages::remove(self.store(), &Vec::from_iter(old.iter().map(|it| it.id))).await?;
            }
        }
        let mut change = NoteChange::default();
        change.rewrite.push((
            claim,
            serde_json::to_string(&record).unwrap_or_default(),
            Terms::default(),
        ));
        self.store().change(change).await?;
        Ok(record.fault)
    }

    async fn claim(&self, scope: &Scope, path: &str) -> Result<Option<NoteId>, MemoryError> {
        let earlier =
            self.store().notes(scope, NoteQuery::Key(NoteKind::File, path.to_owned())).await?;
        let (mut record, mut change) =
            (Note::new(scope.clone(), NoteKind::File, ""), NoteChange::default());
        record.key = path.to_owned();
        change.remove.extend(earlier.iter().map(|it| it.id));
        change.add.push((record, Terms::default(), 0));
        Ok(self.store().change(change).await?.and_then(|mut ids| ids.pop()).flatten())
    }

    /// Says whether the claim has held.
    async fn add_passages(
        &self,
        scope: &Scope,
        path: &str,
        claim: NoteId,
        new: &[(String, Details)],
    ) -> Result<bool, MemoryError> {
        for batch in new.chunks(BATCH) {
            let mut change = NoteChange::default();
            change.requires.push(claim);
            for (text, details) in batch {
                let mut note = Note::new(scope.clone(), NoteKind::Passage, text);
                (note.key, note.is_pending) = (path.to_owned(), true);
                change.add.push(details.added_to(note, 0));
            }
            if self.store().change(change).await?.is_none() {
                return Ok(false);
            }
        }
        self.0.retriever.note_change();
        self.0.has_new_passages.notify_one();
        Ok(true)
    }

    pub(super) async fn drop_file(&self, record: &Note) -> Result<(), MemoryError> {
        let Some(claim) = self.claim(&record.scope, &record.key).await? else { return Ok(()) };
        let passages = self
            .store()
            .notes(&record.scope, NoteQuery::Key(NoteKind::Passage, record.key.clone()))
            .await?;
        Ok(pages::remove(
            self.store(),
            &Vec::from_iter(passages.iter().map(|it| it.id).chain([claim])),
        )
        .await?)
    }
}

fn are_the_same(old: &[Note], new: &[(String, Details)]) -> bool {
    let is_same = |(old, (text, new)): (&Note, &(String, Details))| {
        let Details { headings, page, .. } = Details::of(old);
        old.text == *text && headings == new.headings && page == new.page
    };
    old.len() == new.len() && old.iter().zip(new).all(is_same)
}
