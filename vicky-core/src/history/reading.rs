//! Reads a context from the store.

use super::{PAGE, Record};
use crate::{
    identity::ConversationId,
    store::{EntryId, Store, StoreError},
};

/// For [`Reach::LastWholeSummary`], which may lie far back.
const MAX_BYTES_PAST_CUT: usize = 32 << 20;

/// How far back to read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// To the newest cut.
    Context,
    /// Past the summaries that lack something, as if those had never been made.
    LastWholeSummary,
}

pub(super) struct Context {
    /// The newest first.
    pub(super) records: Vec<(EntryId, Record)>,
    /// The entry before a cut. It is among the records, without its content, so that the first turn
    /// which is kept has a parent.
    pub(super) parent: Option<EntryId>,
}

/// The cost does not grow with what lies before the cut.
pub(super) async fn read_context(
    store: &dyn Store,
    conversation: &ConversationId,
    reach: Reach,
) -> Result<Context, StoreError> {
    let (mut records, mut from, mut oldest_kept) = (Vec::new(), None, 0);
    let mut bytes_past_cut: Option<usize> = None;
    loop {
        let page = store.ancestors(conversation, from, PAGE).await?;
        from = page.last().and_then(|entry| entry.parent);
        for entry in page {
            bytes_past_cut = bytes_past_cut.map(|bytes| bytes + entry.body.len());
            if entry.id < oldest_kept || bytes_past_cut > Some(MAX_BYTES_PAST_CUT) {
                records.push((entry.id, Record::Clear));
                return Ok(Context { records, parent: Some(entry.id) });
            }
            match Record::read(&entry)? {
                Record::Summary { is_partial: true, .. } if reach == Reach::LastWholeSummary => {
                    bytes_past_cut.get_or_insert(0);
                }
                record => {
                    if let Record::Trim { keep_from } | Record::Summary { keep_from, .. } = record {
                        oldest_kept = oldest_kept.max(keep_from);
                    }
                    records.push((entry.id, record));
                }
            }
        }
        if from.is_none() {
            return Ok(Context { records, parent: None });
        }
    }
}
