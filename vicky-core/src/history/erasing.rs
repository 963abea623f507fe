//! Erases from the stored history, on all of its branches.
//!
//! No entry is removed, so the tree keeps its shape. A person's message becomes a placeholder that
//! still carries what others said before it, and the answers to it become [`Record::Erased`].

use std::collections::{BTreeSet, HashMap};

use futures_util::future::try_join_all;
use tokio::task::yield_now;

use super::{Message, PAGE, Record, UserMessage, pruning};
use crate::{
    agent::Agent,
    attachments::{Excerpt, Provenance, Relation},
    forgetting::{Forgetting, Said},
    identity::{ConversationId, UserId},
    store::{Entry, EntryId, StoreError},
};

const ERASED_MESSAGE: &str = "(This message has been erased.)";
/// The clocks of two nodes may differ, so the search begins this much earlier.
const CLOCK_MARGIN_MS: i64 = 60_000;

/// The turn that the entries so far belong to. A turn's entries have consecutive ids.
#[derive(Debug, Clone, Default)]
struct Turn {
    first_entry: Option<EntryId>,
    speaker: Option<UserId>,
    /// The channel's id of the message that opened it.
    question: Option<String>,
    /// Whether its further answers go.
    is_erased: bool,
}

impl Turn {
    fn follow(&mut self, entry: EntryId, record: &Record) {
        match record {
            Record::User(message) if !message.joins_turn => {
                let (speaker, question) = (Some(message.speaker.id.clone()), message.id.clone());
                *self = Self { first_entry: Some(entry), speaker, question, is_erased: false };
            }
            Record::Session { .. } => *self = Self::default(),
            _ => {}
        }
    }
}

/// Searches one conversation's history for a forgetting, and then erases what it has found.
#[derive(Debug)]
pub(crate) struct HistoryEraser {
    agent: Agent,
    conversation: ConversationId,
    /// The last entry that has been searched.
    searched: Option<EntryId>,
    turn: Turn,
    /// For each entry, the first one on its path that holds something which goes.
    first_hits: HashMap<EntryId, EntryId>,
    /// The ids of merged messages of which only a part goes.
    merged_ids: BTreeSet<String>,
    running_turn: Option<EntryId>,
}

impl HistoryEraser {
    pub(crate) fn new(agent: Agent, conversation: ConversationId) -> Self {
        let (searched, turn, first_hits, merged_ids, running_turn) = Default::default();
        Self { agent, conversation, searched, turn, first_hits, merged_ids, running_turn }
    }

    /// A turn that goes on for its other messages keeps its steps, or it would repeat their calls.
    pub(crate) fn spare_answers_from(&mut self, running_turn: Option<EntryId>) {
        self.running_turn = running_turn;
    }

    fn is_running(&self, entry: EntryId) -> bool {
        self.running_turn.is_some_and(|first| entry >= first)
    }

    pub(crate) fn merged_ids(&self) -> impl Iterator<Item = String> {
        self.merged_ids.iter().cloned()
    }

    async fn page_after(&self, after: EntryId) -> Result<Vec<Entry>, StoreError> {
        self.agent.erasable_store()?.entries_after(&self.conversation, after, PAGE).await
    }

    /// Takes in the entries that it has not seen yet.
    pub(crate) async fn search(&mut self, forgetting: &mut Forgetting) -> Result<(), StoreError> {
        let since_ms = forgetting.since_ms().saturating_sub(CLOCK_MARGIN_MS);
        let older = self.agent.erasable_store()?.last_before(&self.conversation, since_ms).await?;
        let terms = Vec::from_iter(forgetting.search_terms().into_iter().map(str::to_owned));
        let pruned = pruning::people_of(&self.agent, &self.conversation).await?;
        let is_in_all_summaries = !pruned.is_disjoint(&forgetting.people);
        let may_be_in_summaries = is_in_all_summaries
            || forgetting.owner.as_ref().is_some_and(|owner| pruned.contains(owner));
        let may_be_anywhere = !terms.is_empty();
        let mut after = self.searched.unwrap_or(if may_be_anywhere { 0 } else { older });
        loop {
            let page = self.page_after(after).await?;
            for entry in &page {
                yield_now().await;
                after = entry.id;
                // Up to the first hit, most entries need not even be parsed.
                let is_skipped = entry.id <= older
                    && self.first_hits.is_empty()
                    && !may_be_in_summaries
                    && !terms.iter().any(|term| entry.body.contains(term));
                if is_skipped {
                    self.turn = Turn::default();
                    continue;
                }
                // An unreadable entry cannot be judged here, and `erase` blanks it if it is in doubt.
                let Ok(record) = Record::read(entry) else { continue };
                let inherited = entry.parent.and_then(|id| self.first_hits.get(&id)).copied();
                let is_hit = match &record {
                    Record::Summary { keep_from, summary, .. } => {
                        let is_stale = is_in_all_summaries
                            || inherited
                                .is_some_and(|hit| hit < *keep_from || summary.covers_kept_turns)
                            || (may_be_in_summaries && forgetting.has_its_words(&summary.text))
                            || forgetting.shows_in_summary(&summary.text, entry.created_ms);
                        let is_hit = is_stale && !summary.text.is_empty();
                        forgetting.summaries.extend(is_hit.then_some(entry.id));
                        is_hit
                    }
                    other => self.take_in(entry, other, forgetting),
                };
                if let Some(first) = inherited.or(is_hit.then_some(entry.id)) {
                    self.first_hits.insert(entry.id, first);
                }
                if is_hit {
                    let first = self.turn.first_entry.unwrap_or(entry.id);
                    forgetting.first_entry =
                        Some(first.min(forgetting.first_entry.unwrap_or(first)));
                }
            }
            self.searched = Some(after);
            if page.len() < PAGE as usize {
                return Ok(());
            }
        }
    }

    /// Says whether the record holds something that goes.
    fn take_in(&mut self, entry: &Entry, record: &Record, forgetting: &mut Forgetting) -> bool {
        self.turn.follow(entry.id, record);
        if let Record::Assistant { text, .. } = record {
            forgetting.take_in_answer(text);
        }
        let written_ms = entry.created_ms;
        let (is_hit, erases_answers) = match record {
            Record::User(message) => {
                take_in_message(message, forgetting);
                let mut rest = message.clone();
                let erases_answers = erase_message(&mut rest, forgetting, written_ms);
                if erases_answers && !message.merged.is_empty() {
                    self.merged_ids.extend(message.id.clone());
                }
                (rest != *message, erases_answers)
            }
            Record::Outcome { outcome, .. } => {
                let senders = forgetting.take_in_result(&outcome.text, written_ms);
                let is_own = self.turn.speaker.as_ref().is_some_and(|it| senders.contains(it));
                (forgetting.erase_from_result(&mut outcome.text.clone(), written_ms), is_own)
            }
            _ => (remove_repeats(&mut record.clone(), forgetting, written_ms, &self.turn), false),
        };
        if erases_answers && let Some(question) = &self.turn.question {
            forgetting.add_question(question);
        }
        is_hit
    }

    /// Rewrites the entries, and says whether any has changed.
    pub(crate) async fn erase(&self, forgetting: &Forgetting) -> Result<bool, StoreError> {
        let Some(first) = forgetting.first_entry else { return Ok(false) };
        let (store, mut after) = (self.agent.erasable_store()?, first - 1);
        let (mut turn, mut has_changed) = (Turn::default(), false);
        loop {
            let (page, mut turn_in_page) = (self.page_after(after).await?, turn.clone());
            let mut writes = Vec::new();
            for entry in &page {
                if let Some(record) = self.rewritten(entry, &mut turn_in_page, forgetting) {
                    writes.push((entry, record.to_json()?));
                }
                yield_now().await;
            }
            has_changed |= !writes.is_empty();
            let replace =
                writes.iter().map(|(old, new)| store.replace(&self.conversation, old, new));
            // Otherwise another process is erasing too, and the page is read again.
            if try_join_all(replace).await?.into_iter().all(|is_replaced| is_replaced) {
                let Some(last) = page.get(PAGE as usize - 1) else { break };
                (after, turn) = (last.id, turn_in_page);
            }
        }
        pruning::forget_pruned(&self.agent, &self.conversation, &forgetting.people).await?;
        Ok(has_changed)
    }

    /// What is left of an entry, or none if it stays as it is.
    fn rewritten(&self, entry: &Entry, turn: &mut Turn, forgetting: &Forgetting) -> Option<Record> {
        let written_ms = entry.created_ms;
        let Ok(mut record) = Record::read(entry) else {
            return forgetting
                .is_repeated_in(&entry.body, written_ms, None)
                .then_some(Record::Erased);
        };
        turn.follow(entry.id, &record);
        let is_running = self.is_running(entry.id);
        let has_changed = match &mut record {
            Record::User(message) => {
                let before = message.clone();
                let erases_answers = erase_message(message, forgetting, written_ms);
                turn.is_erased |= (erases_answers || before.is_erased) && !is_running;
                *message != before
            }
            Record::Assistant { .. } | Record::Outcome { .. } | Record::Notice { .. }
                if turn.is_erased =>
            {
                return Some(Record::Erased);
            }
            Record::Outcome { outcome, .. } => {
                let has_changed = forgetting.erase_from_result(&mut outcome.text, written_ms);
                let question = turn.question.as_deref().filter(|_| has_changed && !is_running);
                turn.is_erased = question
                    .is_some_and(|id| forgetting.takes_answers_to(id, turn.speaker.as_ref()));
                has_changed
            }
            Record::Summary { .. } => {
                forgetting.summaries.contains(&entry.id) && record.void_summary()
            }
            other => {
                let has_repeats = remove_repeats(other, forgetting, written_ms, turn);
                has_repeats | drop_reasoning(other, forgetting, has_repeats || !is_running)
            }
        };
        has_changed.then_some(record)
    }
}

impl Excerpt {
    /// An excerpt with no time of its own counts as said when the message that carries it was.
    pub(crate) fn said(&self, fallback_ms: i64) -> Said<'_> {
        let at_ms = self.sent_at.map_or(fallback_ms, |time| time.timestamp_millis());
        Said { user: self.sender(), id: self.message_id(), text: &self.text, at_ms }
    }

    /// Whether it is a file, a forward or a mention of the very message that carries it.
    fn is_part_of_message(&self) -> bool {
        matches!(self.relation, Relation::Attached | Relation::Forwarded | Relation::Mentioned)
            && self.provenance.is_none()
    }
}

impl Message {
    /// Whether it is an erased message that carries nobody else's words, and so can leave a context.
    pub(crate) fn is_empty_placeholder(&self) -> bool {
        matches!(self, Self::User(message) if message.is_erased && message.excerpts.is_empty())
    }
}

impl UserMessage {
    /// The messages that it was merged from, or else itself.
    fn parts(&self) -> Vec<(Option<&str>, String)> {
        if self.merged.is_empty() {
            return vec![(self.id.as_deref(), self.text.clone())];
        }
        let mut lines = self.text.split('\n');
        let mut take = |count| Vec::from_iter(lines.by_ref().take(count)).join("\n");
        self.merged.iter().map(|part| (part.id.as_deref(), take(part.lines))).collect()
    }

    fn said<'a>(&'a self, id: Option<&'a str>, text: &'a str) -> Said<'a> {
        Said { user: Some(&self.speaker.id), id, text, at_ms: self.sent_at.timestamp_millis() }
    }
}

fn take_in_message(message: &UserMessage, forgetting: &mut Forgetting) {
    let sent_ms = message.sent_at.timestamp_millis();
    for excerpt in &message.excerpts {
        forgetting.take_in(excerpt.said(sent_ms.min(forgetting.until_ms())));
        // The words of `/forget` may be in the message's file, and not in its text.
        let as_own_words = message.said(message.id.as_deref(), &excerpt.text);
        if excerpt.is_part_of_message() && !message.is_erased && forgetting.takes(as_own_words) {
            forgetting.take_in(as_own_words);
        }
    }
    for memory in &message.recalled {
        if forgetting.takes_memory(memory) {
            forgetting.add_text(&memory.text, sent_ms);
        }
    }
    if message.is_erased {
        return;
    }
    // Memory knows a merged message only as a whole.
    let is_taken_whole = forgetting.takes(message.said(None, &message.text));
    let mut is_taken = false;
    for (id, text) in message.parts() {
        if is_taken_whole && !message.merged.is_empty() {
            forgetting.messages.insert(Forgetting::mark(&message.speaker.id, &text));
        }
        is_taken |= forgetting.take_in(message.said(id, &text));
    }
    let files = message.excerpts.iter().filter(|excerpt| excerpt.is_part_of_message());
    for file in files.filter(|_| is_taken) {
        forgetting.add_text(&file.text, sent_ms);
    }
}

/// Says whether the answers to the message go. They do if it has gone itself, or a memory or a quote
/// of its speaker's own that came with it.
fn erase_message(message: &mut UserMessage, forgetting: &Forgetting, written_ms: i64) -> bool {
    let speaker = message.speaker.id.clone();
    let fallback_ms = message.sent_at.timestamp_millis().min(forgetting.until_ms());
    let mut erases_answers = false;
    message.recalled.retain(|memory| {
        let goes = forgetting.takes_memory(memory);
        erases_answers |= goes && memory.user == speaker;
        message.had_foreign_text |= goes && memory.user != speaker;
        !goes
    });
    message.excerpts.retain_mut(|excerpt| {
        let goes = forgetting.takes(excerpt.said(fallback_ms));
        let is_chatter = excerpt.relation == Relation::Overheard;
        erases_answers |= goes && !is_chatter && excerpt.sender() == Some(&speaker);
        message.had_foreign_text |= goes && excerpt.sender() != Some(&speaker);
        // The agent's own messages and forwarded ones are copies, and nobody's own words.
        if excerpt.relation == Relation::Forwarded
            || (excerpt.relation == Relation::Quoted && excerpt.sender().is_none())
        {
            forgetting.remove_repeats(&mut excerpt.text, written_ms, None);
        }
        !goes
    });
    message.images.retain(|image| {
        let Some(Provenance { sender, message_id }) = &image.provenance else { return true };
        let (user, id) = (sender.as_ref(), message_id.as_deref());
        !forgetting.takes(Said { user, id, text: "", at_ms: fallback_ms })
    });
    if message.is_erased {
        return erases_answers;
    }
    let parts = message.parts();
    let stays =
        Vec::from_iter(parts.iter().map(|(id, text)| !forgetting.takes(message.said(*id, text))));
    if stays.iter().all(|stays| *stays) {
        return erases_answers;
    }
    let kept = parts.into_iter().zip(&stays).filter(|(_, stays)| **stays);
    let kept = Vec::from_iter(kept.map(|((_, text), _)| text));
    message.excerpts.retain(|excerpt| !excerpt.is_part_of_message());
    let mut stays = stays.into_iter();
    message.merged.retain(|_| stays.next() == Some(true));
    (message.text, message.images) = (kept.join("\n"), Vec::new());
    if kept.is_empty() {
        (message.text, message.is_erased) = (ERASED_MESSAGE.to_owned(), true);
        (message.speaker.name, message.recalled) = Default::default();
    }
    true
}

/// Removes the sentences that go from an answer or a session's name, and says whether there were any.
fn remove_repeats(
    record: &mut Record,
    forgetting: &Forgetting,
    written_ms: i64,
    turn: &Turn,
) -> bool {
    match record {
        Record::Assistant { text, calls, .. } => {
            let mut has_repeats =
                forgetting.remove_repeats(text, written_ms, turn.speaker.as_ref());
            for call in &mut *calls {
                has_repeats |= forgetting.remove_repeats_in_json(&mut call.arguments, written_ms);
            }
            if has_repeats && text.is_empty() && calls.is_empty() {
                *record = Record::Erased;
            }
            has_repeats
        }
        Record::Session { name, .. } => {
            name.take_if(|name| forgetting.is_repeated_in(name, written_ms, None)).is_some()
        }
        _ => false,
    }
}

/// A provider's reasoning may be encrypted, so it goes unread wherever `is_dispensable`. A turn that
/// is running needs it, and loses it only if it shows a repeat.
fn drop_reasoning(record: &mut Record, forgetting: &Forgetting, is_dispensable: bool) -> bool {
    let Record::Assistant { replay, .. } = record else { return false };
    let dropped = replay.take_if(|replay| {
        is_dispensable || forgetting.remove_repeats_in_json(&mut replay.data, i64::MAX)
    });
    dropped.is_some()
}
