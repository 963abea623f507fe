//! Documents that have no file: their passages are all there is of them.

use std::path::Path;

use vicky_core::notes::{NoteKind, NoteQuery};
use vicky_documents::{DocumentError, Format};

use super::{FileStatus, Knowledge, NAMESPACE, file::passages, scope};
use crate::MemoryError;

const MAX_NAME_CHARS: usize = 200;

/// A file is known by its real path, so a bare name is an upload's.
pub(super) fn is_upload(key: &str) -> bool {
    !Path::new(key).is_absolute()
}

impl Knowledge {
    /// Adds a document to a collection, or replaces the one of that name, which gives its format. On an
    /// error nothing changes.
    pub async fn upload(
        &self,
        collection: &str,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<FileStatus, MemoryError> {
        let refuse = |cause: String| MemoryError::Path { path: name.into(), cause };
        if name.chars().count() > MAX_NAME_CHARS
            || name.contains(|c: char| c.is_control() || c == '/' || c == '\\')
        {
            return Err(refuse(format!(
                "a name has up to {MAX_NAME_CHARS} characters, and no slash"
            )));
        }
        let (settings, read) = (self.settings(), async {
            self.0.reader.parse(Format::of(Path::new(name))?, bytes).await
        });
        let sections = read.await.map_err(|error| refuse(error.to_string()))?;
        let new = tokio::task::spawn_blocking(move || passages(sections, &settings)).await;
        let new = new.map_err(|_| refuse(DocumentError::GaveUp.to_string()))?;
        if new.is_empty() {
            return Err(refuse("it has no text".to_owned()));
        }
        let status = FileStatus { path: name.into(), passages: new.len(), fault: None };
        self.0.state.put(NAMESPACE, &format!("{collection}\n"), Some("")).await?;
        self.refresh().await?;
        self.store_passages(&scope(collection), name, String::new(), Ok(new)).await?;
        Ok(status)
    }

    /// Removes a document that was uploaded, and says whether there was one.
    pub async fn remove_upload(&self, collection: &str, name: &str) -> Result<bool, MemoryError> {
        let wanted = NoteQuery::Key(NoteKind::File, name.to_owned());
        let found = self.store().notes(&scope(collection), wanted).await?;
        match found.first().filter(|it| is_upload(&it.key)) {
            Some(record) => self.drop_file(record).await.map(|()| true),
            None => Ok(false),
        }
    }
}
