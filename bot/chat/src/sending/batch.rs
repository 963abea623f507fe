//! Turns rows of the outbox into the one message that the adapter gets.

use std::time::Duration;

use vicky_core::{
    Content, ConversationId, Segment,
    coordination::{NodeId, OutboxRow},
};

use crate::{
    adapter::Outgoing,
    buttons::is_press,
    components::Components,
    ids::Ids,
    log::{Addressee, Answer, ChatLog},
    outbox::Payload,
};

/// A row is given up once the platform has refused it this often.
pub(super) const MAX_ATTEMPTS: u32 = 3;
const UNLOGGED: &str = "[an answer of /why]";

pub(super) struct Row {
    pub(super) seq: i64,
    pub(super) key: String,
    pub(super) is_urgent: bool,
    pub(super) failures: u32,
    /// Both ages are as they were when the page was read.
    pub(super) age: Duration,
    pub(super) attempt: Option<(NodeId, Duration)>,
    /// A large one is read only when its turn comes.
    pub(super) payload: Option<Payload>,
    pub(super) bytes: usize,
    /// See [`Payload::question`].
    pub(super) question: Option<String>,
}

impl Row {
    pub(super) fn new(row: OutboxRow) -> Self {
        let OutboxRow { seq, key, is_urgent, payload, failures, age, attempt } = row;
        let mut row = Self {
            seq,
            key,
            is_urgent,
            failures,
            age,
            attempt,
            payload: None,
            bytes: 0,
            question: None,
        };
        if let Some(json) = payload {
            row.set_payload(&json);
        }
        row
    }

    /// See [`Outgoing::attempt_key`].
    fn attempt_key(&self) -> u64 {
        self.seq.unsigned_abs() * u64::from(MAX_ATTEMPTS) + u64::from(self.failures)
    }

    /// A payload that cannot be read is blank, and the worker gives it up.
    pub(super) fn set_payload(&mut self, json: &str) {
        let payload: Payload = serde_json::from_str(json).unwrap_or_default();
        self.question.clone_from(&payload.question);
        self.payload = Some(payload);
        self.bytes = json.len();
    }
}

/// The rows that go as one message.
pub(super) struct Batch {
    pub(super) rows: Vec<Row>,
    pub(super) message: Outgoing,
    pub(super) thread: Option<String>,
    pub(super) reply_token: Option<String>,
    /// The person whom the first row answers.
    pub(super) asker: Option<String>,
    pub(super) is_alert: bool,
    /// See [`Payload::pause_ms`].
    pub(super) pause: Duration,
    /// The message as the chat log gets it.
    pub(super) logged: Answer,
}

/// The contents one below the other.
fn joined(contents: &[Content]) -> Content {
    let line_break = [Segment::Text("\n".to_owned())];
    let mut segments = Vec::new();
    for segment in
        contents.iter().flat_map(|content| line_break.iter().chain(content.segments())).skip(1)
    {
        match (segments.last_mut(), segment) {
            (Some(Segment::Text(last)), Segment::Text(text)) => last.push_str(text),
            _ => segments.push(segment.clone()),
        }
    }
    segments.into()
}

impl Batch {
    /// The message that it answers, if it answers one and can take a quote. A platform may refuse a
    /// quote, so another attempt has none.
    fn quotable_question(&self) -> Option<&str> {
        let [row] = self.rows.as_slice() else { return None };
        let is_in_the_way = |it: &Segment| matches!(it, Segment::Quote(_)) || it.stands_alone();
        let has_room = self.message.details.is_null()
            && !self.message.content.segments().iter().any(is_in_the_way);
        row.question.as_deref().filter(|id| has_room && row.failures == 0 && !is_press(id))
    }

    pub(super) fn new(mut rows: Vec<Row>) -> Self {
        let addressees = rows.iter().filter_map(|row| row.payload.as_ref()).map(Addressee::of);
        let addressees = addressees.collect();
        // The newest question is the likeliest to take another reply.
        let reply_token =
            rows.iter().rev().find_map(|row| row.payload.as_ref()?.reply_token.clone());
        let mut payloads = rows.iter_mut().map(|row| row.payload.take().unwrap_or_default());
        let first = payloads.next().unwrap_or_default();
        let Payload { content, is_markdown, thread, approval_code, details, is_alert, .. } = first;
        let mut contents = Vec::from_iter([content].into_iter().chain(payloads.map(|p| p.content)));
        let content = if contents.len() == 1 {
            contents.pop().unwrap_or_default()
        } else {
            joined(&contents)
        };
        let pieces = if first.pieces > 0 { contents } else { Vec::new() };
        let text = if first.is_unlogged { UNLOGGED.to_owned() } else { content.to_string() };
        let attempt_key = rows.first().map_or(0, Row::attempt_key);
        let message = Outgoing {
            content,
            is_markdown,
            pieces,
            approval_code,
            attempt_key,
            was_refused: rows.iter().any(|row| row.failures > 0),
            details,
            ..Outgoing::default()
        };
        Self {
            rows,
            message,
            thread,
            reply_token,
            asker: first.asker,
            is_alert,
            pause: Duration::from_millis(first.pause_ms.into()),
            logged: Answer { text, addressees },
        }
    }

    /// Has an answer quote its question if the group has moved on. That is known only as it is sent.
    pub(super) fn add_quote(&mut self, components: &Components, chat: &ConversationId) {
        let Components { log, settings, .. } = components;
        if let Some(question) = self.quotable_question()
            && chat.group_id().is_some()
            && settings.now().replies_in(chat).quotes
            && log.has_moved_on_from(chat, question)
            && !log.is_recalled(chat, question)
        {
            let quote = [Segment::Quote(question.to_owned())];
            self.message.content = [&quote, self.message.content.segments()].concat().into();
        }
    }

    /// Fills in [`Outgoing::names`]. The rows have no names, because an erasing would miss them there.
    pub(super) fn add_names(&mut self, log: &ChatLog, ids: &Ids, chat: &ConversationId) {
        for segment in self.message.content.segments() {
            if let Segment::Mention(user) = segment
                && let Some(name) = log.name_of(chat, &ids.user(user))
            {
                self.message.names.insert(user.clone(), name);
            }
        }
    }

    pub(super) fn first_seq(&self) -> i64 {
        self.rows.first().map_or(0, |row| row.seq)
    }

    pub(super) fn seqs(&self) -> Vec<i64> {
        self.rows.iter().map(|row| row.seq).collect()
    }
}
