//! Reads many notes, a page at a time.

use vicky_core::{
    StoreError, UserId,
    notes::{Note, NoteId, NoteKind, NoteQuery, NoteStore, Scope},
};

const PAGE: u32 = 256;

pub(crate) struct Pages<'a> {
    store: &'a dyn NoteStore,
    scope: &'a Scope,
    kind: NoteKind,
    owner: Option<UserId>,
    only_pending: bool,
    limit: u32,
    /// None after the last page.
    after: Option<NoteId>,
}

impl<'a> Pages<'a> {
    pub(crate) fn new(store: &'a dyn NoteStore, scope: &'a Scope, kind: NoteKind) -> Self {
        Self { store, scope, kind, owner: None, only_pending: false, limit: PAGE, after: Some(0) }
    }

    pub(crate) fn of(self, owner: Option<&UserId>) -> Self {
        Self { owner: owner.cloned(), ..self }
    }

    pub(crate) fn pending(self, limit: u32) -> Self {
        Self { only_pending: true, limit, ..self }
    }

    /// The oldest first. No page is empty.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Note>>, StoreError> {
        let Self { kind, only_pending, limit, .. } = *self;
        let Some(after) = self.after else { return Ok(None) };
        let query = NoteQuery::Page { kind, owner: self.owner.clone(), only_pending, after, limit };
        let page = self.store.notes(self.scope, query).await?;
        self.after = page.get(limit as usize - 1).map(|last| last.id);
        Ok(Some(page).filter(|page| !page.is_empty()))
    }

    pub(crate) async fn all(mut self) -> Result<Vec<Note>, StoreError> {
        let mut all = Vec::new();
        while let Some(page) = self.next().await? {
            all.extend(page);
        }
        Ok(all)
    }
}

/// Deletes notes in small steps, between which the store serves others.
pub(crate) async fn remove(store: &dyn NoteStore, ids: &[NoteId]) -> Result<(), StoreError> {
    for ids in ids.chunks(PAGE as usize) {
        let mut change = vicky_core::notes::NoteChange::default();
        change.remove = ids.to_vec();
        store.change(change).await?;
    }
    Ok(())
}
