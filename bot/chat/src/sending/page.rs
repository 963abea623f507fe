//! The rows of one queue that a worker has read, and which of them go next.
//!
//! Rows go in the order in which they were added, until a chat has a backlog. Then answers and
//! requests for approval go first, and the plain answers of commands share a message. Say 500 people
//! send `/签到`, and one asks a question: the answer is the next message, and a few more hold all
//! the replies.

use std::time::Duration;

use tokio::time::Instant;
use vicky_core::{
    StoreError,
    coordination::{NodeId, OutboxStore},
};

use super::batch::{Batch, Row};
use crate::outbox::{MAX_PIECES, QueueId};

const PAGE_ROWS: usize = 100;
/// A paced chat with more rows than this has a backlog.
const MAX_WITHOUT_BACKLOG: usize = 5;

pub(super) struct Page {
    rows: Vec<Row>,
    read_at: Instant,
    /// Whether the store has more rows than were read.
    is_partial: bool,
    has_backlog: bool,
}

impl Page {
    pub(super) fn empty() -> Self {
        Self { rows: Vec::new(), read_at: Instant::now(), is_partial: false, has_backlog: false }
    }

    pub(super) async fn read(store: &dyn OutboxStore, queue: &QueueId) -> Result<Self, StoreError> {
        let rows = store.waiting(&queue.conversation, &queue.route, PAGE_ROWS as u32).await?;
        let is_partial = rows.len() >= PAGE_ROWS;
        Ok(Self { rows: rows.into_iter().map(Row::new).collect(), is_partial, ..Self::empty() })
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.rows.len() > MAX_WITHOUT_BACKLOG
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether rows that were not read might belong in the next message.
    pub(super) fn is_running_out(&self, is_paced: bool) -> bool {
        self.is_partial && self.rows.len() < if is_paced { PAGE_ROWS } else { MAX_PIECES }
    }

    /// Puts the rows in the order in which they go.
    pub(super) fn sort(&mut self, is_paced: bool) {
        self.has_backlog = is_paced && self.rows.len() > MAX_WITHOUT_BACKLOG;
        let lets_urgent_pass = self.has_backlog || self.is_partial;
        self.rows.sort_by_key(|row| {
            (row.attempt.is_none(), !(lets_urgent_pass && row.is_urgent), row.seq)
        });
    }

    /// How long the first row has waited.
    pub(super) fn first_age(&self) -> Duration {
        self.rows.first().map_or(Duration::ZERO, |row| row.age + self.read_at.elapsed())
    }

    /// The node that has begun to send the first row, and how long ago.
    pub(super) fn attempt(&self) -> Option<(NodeId, Duration)> {
        let (node, age) = self.rows.first()?.attempt?;
        Some((node, age + self.read_at.elapsed()))
    }

    async fn load(&mut self, store: &dyn OutboxStore, count: usize) -> Result<(), StoreError> {
        for row in self.rows.iter_mut().take(count).filter(|row| row.payload.is_none()) {
            row.set_payload(&store.payload(row.seq).await?.unwrap_or_default());
        }
        Ok(())
    }

    async fn take(&mut self, store: &dyn OutboxStore, count: usize) -> Result<Batch, StoreError> {
        self.load(store, count).await?;
        Ok(Batch::new(self.rows.drain(..count.min(self.rows.len())).collect()))
    }

    /// Takes the rows of the [attempt](Self::attempt), as the message that they were sent as.
    pub(super) async fn take_attempt(
        &mut self,
        store: &dyn OutboxStore,
    ) -> Result<Batch, StoreError> {
        let count = self.rows.iter().take_while(|row| row.attempt.is_some()).count();
        self.take(store, count).await
    }

    /// Takes the rows of the next message. A row that has failed before goes alone, so the pieces of
    /// a merged message that was refused go one by one.
    pub(super) async fn take_next(
        &mut self,
        store: &dyn OutboxStore,
        max_chars: usize,
    ) -> Result<Batch, StoreError> {
        self.load(store, 1).await?;
        let first = self.rows.first().filter(|row| row.failures == 0);
        let Some(payload) = first.and_then(|row| row.payload.as_ref()) else {
            return self.take(store, 1).await;
        };
        if payload.is_joinable && self.has_backlog {
            return Ok(Batch::new(self.take_joinable(max_chars)));
        }
        let count = if self.starts_with_pieces(payload.pieces) { payload.pieces } else { 1 };
        self.take(store, count.max(1)).await
    }

    /// The keys of a message's pieces differ only in their last word.
    fn starts_with_pieces(&self, count: usize) -> bool {
        let Some(rows) = self.rows.get(..count) else { return false };
        let mut stems = rows.iter().map(|row| row.key.rsplit_once(' ').map(|(stem, _)| stem));
        let first = stems.next();
        stems.all(|stem| Some(stem) == first)
    }

    /// Takes the first row and those that can share its message. A row does not pass an earlier one
    /// for the same person.
    fn take_joinable(&mut self, max_chars: usize) -> Vec<Row> {
        let first = self.rows.first().and_then(|row| row.payload.as_ref());
        let thread = first.and_then(|payload| payload.thread.clone());
        let (mut chars, mut passed_askers, mut is_blocked) = (0, Vec::new(), false);
        let joins = |row: &mut Row| {
            let Some(payload) = row.payload.as_ref().filter(|_| !is_blocked) else {
                is_blocked = true;
                return false;
            };
            let is_joinable = payload.is_joinable
                && row.failures == 0
                && payload.thread == thread
                && !passed_askers.contains(&payload.asker);
            if !is_joinable {
                passed_askers.push(payload.asker.clone());
                return false;
            }
            let length = payload.content.to_string().chars().count();
            is_blocked = chars > 0 && chars + length > max_chars;
            chars += length + 1;
            !is_blocked
        };
        self.rows.extract_if(.., joins).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outbox::Payload;

    /// Each word is a row for the person with its first letter. `!` marks an urgent one, and `#` one
    /// that cannot be joined.
    fn page(words: &str) -> Page {
        let row = |(seq, word): (i64, &str)| Row {
            seq,
            key: seq.to_string(),
            is_urgent: word.ends_with('!'),
            failures: 0,
            age: Duration::ZERO,
            attempt: None,
            bytes: 0,
            question: None,
            payload: Some(Payload {
                content: word.into(),
                asker: word.chars().next().map(String::from),
                is_joinable: !word.ends_with(['!', '#']),
                ..Payload::default()
            }),
        };
        Page { rows: (1..).zip(words.split(' ')).map(row).collect(), ..Page::empty() }
    }

    #[test]
    fn an_urgent_row_passes_only_the_backlog_of_a_paced_chat() {
        for (words, is_paced, first) in
            [("a b c d e f!", true, 6), ("a b c d e!", true, 1), ("a b c d e f!", false, 1)]
        {
            let mut page = page(words);
            page.sort(is_paced);
            assert_eq!(page.rows[0].seq, first, "{words}");
        }
    }

    #[test]
    fn joined_answers_fit_the_length_and_keep_each_persons_order() {
        let mut page = page("a1 b# b2 c1 d1 e1");
        let batch = Batch::new(page.take_joinable(8));
        assert_eq!(batch.message.content.to_string(), "a1\nc1\nd1");
        assert_eq!(Vec::from_iter(page.rows.iter().map(|row| row.seq)), [2, 3, 6]);
    }
}
