//! Makes room in a context: old results shrink, and then old turns become a summary.
//!
//! The request for a summary is the context with one more message, so the provider's cache covers
//! nearly all of it. Where that cannot work, the old turns go to a model as a log of their own.

use std::sync::Arc;

use super::request::is_for_good;
use crate::{
    agent::{ending::TurnError, exchange::Exchange},
    gate::hooks::{Decision, HookPoint},
    history::{History, Message, Record, Room, Summary},
    identity::Role,
    meter::{limits::LimitError, requests::Errand},
    provider::{Answer, OnDelta, ProviderErrorKind, Request},
    store::{EntryId, StoreError},
    text::cut,
};

const MAX_SUMMARY_CHARS: usize = 6000;
const MAX_MESSAGE_CHARS: usize = 6000;
const MAX_RESULT_CHARS: usize = 600;
const MAX_REQUESTS: usize = 8;
const TURNS_BETWEEN_TRIES: usize = 5;

/// What came of an attempt at a summary.
pub(crate) enum Summarised {
    Yes,
    NothingOld,
    Vetoed,
    Failed(TurnError),
}

impl Exchange {
    /// Brings `history` well within `room`, as far as that loses nothing unsummarised.
    /// Says whether it has become any smaller.
    pub(crate) async fn make_room(
        self: &Arc<Self>,
        history: &mut History,
        room: Room,
    ) -> Result<bool, StoreError> {
        let before = history.tokens();
        let shrink = Record::Shrink { before: history.newest_turn() };
        if history.supposing(shrink.clone()).fits(Room { tokens: room.tokens / 2, ..room }) {
            history.append(shrink).await?;
            return Ok(true);
        }
        let mut is_beyond_any_budget = false;
        if history.rounds() >= history.summary_due_at {
            let summarised = self.summarise(history, room).await?;
            if let Summarised::Failed(TurnError::Limit(LimitError::Tokens(_, budget))) = &summarised
            {
                let old = history.before(history.newest_turn(), Role::Member);
                let tokens =
                    old.iter().map(|message| message.estimate_tokens() as u64).sum::<u64>();
                is_beyond_any_budget = tokens > budget / 2;
            }
            history.awaits_summary = match &summarised {
                Summarised::Failed(error) => !is_for_good(error),
                other => matches!(other, Summarised::Vetoed),
            };
            history.summary_due_at = match summarised {
                Summarised::Yes | Summarised::NothingOld => 0,
                Summarised::Vetoed => history.rounds() + TURNS_BETWEEN_TRIES,
                Summarised::Failed(error) => {
                    let chat = &self.inbound.conversation;
                    tracing::warn!(
                        "{chat} keeps its old turns, because their summary failed: {error}"
                    );
                    history.rounds() + TURNS_BETWEEN_TRIES
                }
            };
        }
        // One turn can fill the context by itself. Its request and its newest results stay whole.
        let shrink = Record::Shrink { before: history.newest_step() };
        if history.tokens() > room.tokens
            && history.supposing(shrink.clone()).tokens() + room.tokens / 4 < history.tokens()
        {
            history.append(shrink).await?;
        }
        if let Some(keep_from) =
            history.cut_point(room).filter(|_| is_beyond_any_budget || !history.fits(Room::UTMOST))
        {
            history.append(Record::Trim { keep_from }).await?;
        }
        Ok(history.tokens() < before)
    }

    pub(crate) async fn summarise(
        self: &Arc<Self>,
        history: &mut History,
        room: Room,
    ) -> Result<Summarised, StoreError> {
        let Some(keep_from) = history.cut_point(room) else { return Ok(Summarised::NothingOld) };
        let (old, summary) = self.old_turns(history, keep_from);
        let is_partial = history.lacks_summary;
        self.summarise_into(history, keep_from, &old, summary, is_partial).await
    }

    /// Gives `summary` a text made of `old`, and has it stand for all before `keep_from`.
    pub(super) async fn summarise_into(
        self: &Arc<Self>,
        history: &mut History,
        keep_from: EntryId,
        old: &[Arc<Message>],
        mut summary: Summary,
        is_partial: bool,
    ) -> Result<Summarised, StoreError> {
        let turns =
            old.iter().filter(|it| matches!(&***it, Message::User(it) if !it.joins_turn)).count();
        for hooks in self.agent.gate().hooks.at(HookPoint::BeforeCompact) {
            match hooks.before_compact(&self.hook_context(), turns).await {
                Decision::Keep => {}
                Decision::Change(text) => (summary.text, summary.author) = (text, None),
                Decision::Veto(_) => return Ok(Summarised::Vetoed),
            }
        }
        // A cheaper model has none of the context in its cache. And a summary that an erasing has
        // voided must be written from turns that are no longer in the context.
        if summary.text.trim().is_empty()
            && self.settings.background.is_none()
            && !history.lacks_summary
        {
            match self.write_summary_in_context(history).await {
                Ok(Some(written)) => summary = written,
                Ok(None) => {}
                Err(error) => return Ok(Summarised::Failed(error)),
            }
        }
        if summary.text.trim().is_empty() {
            match self.write_summary(old).await {
                Ok(text) => summary.text = text,
                Err(error) => return Ok(Summarised::Failed(error)),
            }
        }
        cut(&mut summary.text, MAX_SUMMARY_CHARS);
        let covers_kept_turns = summary.covers_kept_turns;
        history.append(Record::Summary { keep_from, summary, is_partial }).await?;
        // The kept turns must be paid for once more, and most of them is chatter that the summary has.
        if let Some(drop) = history.dropping_old_background().filter(|_| covers_kept_turns) {
            history.append(drop).await?;
        }
        self.inbound.trace().into_iter().for_each(|trace| {
            trace.note(self.settings.language.texts().why_summarised(turns));
        });
        Ok(Summarised::Yes)
    }

    /// What is to be summarised, and a summary with no text that has the same marks.
    pub(super) fn old_turns(
        &self,
        history: &History,
        keep_from: EntryId,
    ) -> (Vec<Arc<Message>>, Summary) {
        // A group's summary is for everyone, so it is made of what everyone may see.
        let is_shared = self.inbound.conversation.group_id().is_some();
        let old = history.before(keep_from, if is_shared { Role::Member } else { Role::Admin });
        let role = old.iter().map(|it| it.role()).filter(|_| !is_shared).max().unwrap_or_default();
        let speaker = &self.inbound.speaker.id;
        let author = (!old.iter().any(|it| it.is_foreign_to(speaker))).then(|| speaker.clone());
        (old, Summary { text: String::new(), author, role, covers_kept_turns: false })
    }

    async fn ask_for_summary(&self, errand: Errand, request: Request) -> Result<Answer, TurnError> {
        let (size, payers) = (request.estimate_tokens(), self.payers_of_upkeep());
        self.complete(errand, &payers, request, size, OnDelta::default()).await
    }

    /// Gives none after a failure that a request with a log of the old turns may not have.
    async fn write_summary_in_context(
        &self,
        history: &History,
    ) -> Result<Option<Summary>, TurnError> {
        let (seen, marks) = self.old_turns(history, history.newest_turn());
        let is_shared = self.inbound.conversation.group_id().is_some();
        let role = if is_shared { Role::Member } else { self.role_in_prompt(history) };
        let (mut request, texts) =
            (self.prompt(history, role).await, self.settings.language.texts());
        let instructions = texts.note(texts.prompt_summarise(texts.prompt_notes()));
        request.messages.truncate(seen.len());
        request.messages.push(Arc::new(Message::Notice(instructions)));
        request.max_tokens = None;
        match self.ask_for_summary(Errand::Turn, request).await {
            Ok(answer)
                if answer.cut_off || !answer.calls.is_empty() || answer.text.trim().is_empty() =>
            {
                Ok(None)
            }
            Ok(answer) => Ok(Some(Summary { text: answer.text, covers_kept_turns: true, ..marks })),
            Err(error) if is_for_good(&error) || matches!(error, TurnError::Limit(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A log that is too long for the model goes in parts, each after the summary of those before.
    async fn write_summary(&self, old: &[Arc<Message>]) -> Result<String, TurnError> {
        let lines: Vec<_> = old.iter().map(|message| in_the_log(message)).collect();
        let (mut rest, mut share, mut notes) = (lines.as_slice(), lines.len(), String::new());
        let texts = self.settings.language.texts();
        let instructions = texts.prompt_summarise_log(texts.prompt_notes());
        for attempt in 1.. {
            let (part, later) = rest.split_at(share.min(rest.len()));
            let earlier =
                if notes.is_empty() { String::new() } else { Summary::line(&notes) + "\n" };
            let request = Request::single(&instructions, earlier + &part.join("\n"));
            match self.ask_for_summary(Errand::Background, request).await {
                Ok(answer) if answer.cut_off || answer.text.trim().is_empty() => break,
                Ok(answer) if later.is_empty() => return Ok(answer.text),
                Ok(answer) if attempt < MAX_REQUESTS => (notes, rest) = (answer.text, later),
                Ok(_) => break,
                Err(TurnError::Provider(error))
                    if error.kind() == ProviderErrorKind::ContextOverflow
                        && share > 1
                        && attempt < MAX_REQUESTS =>
                {
                    share = share.div_ceil(2);
                }
                Err(error) => return Err(error),
            }
        }
        Err(TurnError::EmptyAnswer)
    }
}

fn in_the_log(message: &Message) -> String {
    let short = |mut text: String, limit| {
        cut(&mut text, limit);
        text
    };
    let step = match message {
        Message::Assistant(step) => step,
        Message::User(user) => return short(user.without_memories(), 2 * MAX_MESSAGE_CHARS),
        other => {
            return short(
                other.for_model().unwrap_or_default().into_owned(),
                2 * MAX_MESSAGE_CHARS,
            );
        }
    };
    let calls = step.calls.iter().map(|it| {
        let arguments = short(it.call.arguments.to_string(), MAX_RESULT_CHARS);
        let result = short(it.outcome.text.clone(), MAX_RESULT_CHARS);
        serde_json::json!({ "tool": it.call.name, "arguments": arguments, "result": result })
    });
    let text = short(step.text.clone(), MAX_MESSAGE_CHARS);
    serde_json::json!({ "kind": "assistant", "text": text, "calls": Vec::from_iter(calls) })
        .to_string()
}
