//! A conversation's context: the path from the head of its tree back to the last cut.

mod copying;
mod cuts;
mod erasing;
pub(crate) mod importing;
mod interruption;
mod lines;
mod message;
pub(crate) mod pruning;
mod reading;
mod record;
mod speakers;
mod user;

use std::sync::Arc;

pub(crate) use self::{
    cuts::Room,
    erasing::HistoryEraser,
    interruption::{Interruption, Stored},
    lines::{NO_REPLY, one_line, without_copied_header},
    message::estimate_json,
    record::Record,
    user::MergedMessage,
};
pub use self::{
    message::{AnsweredCall, Message, Outcome, Step, Summary},
    speakers::SpeakerRecord,
    user::UserMessage,
};

use self::reading::{Reach, read_context};
use crate::{
    identity::{ConversationId, Role, UserId},
    store::{EntryId, Store, StoreError},
};

const PAGE: u32 = 128;
/// Long enough for a question or two about a picture, which costs as much as pages of text.
const TURNS_WITH_IMAGES: usize = 3;

#[derive(Clone)]
struct Item {
    id: EntryId,
    parent: Option<EntryId>,
    message: Arc<Message>,
    tokens: usize,
}

impl Item {
    fn new(id: EntryId, parent: Option<EntryId>, message: Message) -> Self {
        Self { id, parent, tokens: message.estimate_tokens(), message: Arc::new(message) }
    }

    fn opens_turn(&self) -> bool {
        matches!(&*self.message, Message::User(user) if !user.joins_turn)
    }

    fn change(&mut self, change: impl FnOnce(&mut Message)) {
        change(Arc::make_mut(&mut self.message));
        self.tokens = self.message.estimate_tokens();
    }
}

/// Every change is stored before it shows here, so dropping a `History` loses nothing.
#[derive(Clone)]
pub(crate) struct History {
    store: Arc<dyn Store>,
    conversation: ConversationId,
    head: Option<EntryId>,
    items: Vec<Item>,
    /// Whether an erasing has taken the summary of its older turns, which is yet to be written anew.
    pub(crate) lacks_summary: bool,
    /// The preferences that memory gave with the newest message.
    pub(crate) standing: Vec<String>,
    /// Whether a provider has refused this context since it last answered.
    pub(crate) was_refused: bool,
    /// After a summary has failed, the number of turns at which to try again.
    pub(crate) summary_due_at: usize,
    /// Whether that summary may yet succeed, so that no turn should leave without one.
    pub(crate) awaits_summary: bool,
}

impl History {
    pub(crate) async fn load(
        store: Arc<dyn Store>,
        conversation: ConversationId,
    ) -> Result<Self, StoreError> {
        Self::read(store, conversation, Reach::Context).await
    }

    async fn read(
        store: Arc<dyn Store>,
        conversation: ConversationId,
        reach: Reach,
    ) -> Result<Self, StoreError> {
        let records = read_context(&*store, &conversation, reach).await?.records;
        let mut history = Self::of(store, conversation, records.into_iter().rev());
        // Pruning may have taken the start of a turn, and some providers want a person to speak first.
        let is_orphan = |item: &&Item| matches!(*item.message, Message::Assistant(_));
        history.items.drain(..history.items.iter().take_while(is_orphan).count());
        Ok(history)
    }

    /// The context with the turns that its summary lacks, and the entry before which those lie.
    pub(crate) async fn with_unsummarised_turns(&self) -> Result<(Self, EntryId), StoreError> {
        let mut turns = self.items.iter().filter(|it| !matches!(*it.message, Message::Summary(_)));
        let keep_from = turns.next().map_or(self.next_id(), |item| item.id);
        let (store, conversation) = (Arc::clone(&self.store), self.conversation.clone());
        Ok((Self::read(store, conversation, Reach::LastWholeSummary).await?, keep_from))
    }

    pub(crate) fn of(
        store: Arc<dyn Store>,
        conversation: ConversationId,
        records: impl Iterator<Item = (EntryId, Record)>,
    ) -> Self {
        let mut history = Self {
            store,
            conversation,
            head: None,
            items: Vec::new(),
            lacks_summary: false,
            standing: Vec::new(),
            was_refused: false,
            summary_due_at: 0,
            awaits_summary: false,
        };
        records.for_each(|(id, record)| history.apply(id, record));
        history
    }

    pub(crate) async fn reload(&mut self) -> Result<(), StoreError> {
        let mut loaded = Self::load(Arc::clone(&self.store), self.conversation.clone()).await?;
        for old in self.items.iter().filter(|item| item.message.image_bytes() > 0) {
            if let Some(item) = loaded.items.iter_mut().find(|item| item.id == old.id) {
                item.change(|message| message.restore_images(Message::clone(&old.message)));
            }
        }
        *self = Self { standing: std::mem::take(&mut self.standing), ..loaded };
        Ok(())
    }

    /// Adds a person's message.
    pub(crate) async fn add(&mut self, message: UserMessage) -> Result<(), StoreError> {
        let opens_turn = !message.joins_turn;
        match self.append(Record::User(message.clone())).await {
            // Another process, such as a second terminal, has moved on since this was loaded.
            Err(StoreError::Conflict) if opens_turn => {
                self.reload().await?;
                self.append(Record::User(message)).await?;
            }
            outcome => outcome?,
        }
        let oldest_shown = self.turns().nth_back(TURNS_WITH_IMAGES - 1).map_or(0, |it| it.id);
        self.hide_images_before(oldest_shown);
        Ok(())
    }

    /// Drops the bytes of pictures. Says whether there were any.
    pub(crate) fn hide_images_before(&mut self, entry: EntryId) -> bool {
        let old = self.items.iter_mut().filter(|it| it.id < entry && it.message.image_bytes() > 0);
        old.map(|item| item.change(Message::hide_images)).count() > 0
    }

    /// Takes the newest turn out of the context, and uses this up. Its entries stay in the tree, off
    /// the path, unless `keeps_cuts` asks for what was compacted meanwhile to stay so.
    pub(crate) async fn retract_turn(self, keeps_cuts: bool) -> Result<(), StoreError> {
        let Some(turn) = self.turns().next_back() else { return Ok(()) };
        let parent = if keeps_cuts { self.head } else { turn.parent };
        let entry = Record::Retract { from: turn.id }.entry(self.next_id(), parent)?;
        self.store.append(&self.conversation, entry).await
    }

    /// What people have said in the newest turn.
    pub(crate) fn last_turn(&self) -> Vec<&UserMessage> {
        let start = self.items.iter().rposition(Item::opens_turn).unwrap_or(self.items.len());
        let said = self.messages().skip(start).filter_map(|message| match message {
            Message::User(user) => Some(user),
            _ => None,
        });
        said.collect()
    }

    fn turns(&self) -> impl DoubleEndedIterator<Item = &Item> {
        self.items.iter().filter(|item| item.opens_turn())
    }

    pub(crate) async fn append(&mut self, mut record: Record) -> Result<(), StoreError> {
        loop {
            let id = self.next_id();
            match self.store.append(&self.conversation, record.entry(id, self.head)?).await {
                Err(StoreError::Conflict) => self.reload_after_erasing().await?,
                outcome => return outcome.map(|()| self.apply(id, record)),
            }
            // A summary from before that erasing may hold what has gone.
            record.void_summary();
        }
    }

    /// Reads the context again, if all that another process has done to it since is to erase.
    async fn reload_after_erasing(&mut self) -> Result<(), StoreError> {
        let newest = self.store.ancestors(&self.conversation, None, PAGE).await?;
        let known = newest.iter().position(|it| Some(it.id) == self.head).filter(|it| *it > 0);
        let mut unknown = newest.iter().take(known.ok_or(StoreError::Conflict)?);
        if unknown.all(|entry| matches!(Record::read(entry), Ok(Record::Erased))) {
            self.reload().await
        } else {
            Err(StoreError::Conflict)
        }
    }

    /// The context as it would be after `record`, which is not stored.
    pub(crate) fn supposing(&self, record: Record) -> Self {
        let mut supposed = self.clone();
        supposed.apply(self.next_id(), record);
        supposed
    }

    fn next_id(&self) -> EntryId {
        self.head.unwrap_or(0) + 1
    }

    fn apply(&mut self, id: EntryId, mut record: Record) {
        let parent = self.head.replace(id);
        if let Record::User(message) = &mut record
            && !message.joins_turn
        {
            while let Some(erased) = self.items.pop_if(|last| last.message.is_empty_placeholder()) {
                message.had_foreign_text |= erased.message.is_foreign_to(&message.speaker.id);
            }
            let last_turn = self.items.iter_mut().rev().take_while(|item| !item.opens_turn());
            for item in last_turn.filter(|item| item.message.has_transient_calls()) {
                item.change(Message::drop_transient_texts);
            }
        }
        let mut push = |message| self.items.push(Item::new(id, parent, message));
        match record {
            Record::User(message) => push(Message::User(message)),
            Record::Notice { text } => push(Message::Notice(text)),
            Record::Assistant { text, is_spoken, knew_secrets, calls, replay } => {
                let open = |call| AnsweredCall { call, outcome: Outcome::unknown() };
                let calls = calls.into_iter().map(open).collect();
                push(Message::Assistant(Step { text, is_spoken, knew_secrets, calls, replay }));
                self.was_refused = false;
            }
            Record::Outcome { call, outcome } => {
                if let Some(step) = self.items.last_mut() {
                    step.change(|it| it.settle(call, outcome));
                }
            }
            Record::Trim { keep_from } => self.items.retain(|item| item.id >= keep_from),
            Record::Summary { keep_from, summary, is_partial } => {
                self.items.retain(|item| item.id >= keep_from);
                self.lacks_summary = is_partial;
                if !summary.text.is_empty() {
                    self.items.insert(0, Item::new(keep_from - 1, None, Message::Summary(summary)));
                }
            }
            Record::Shrink { before } => {
                let old = self.items.iter_mut().take_while(|item| item.id < before);
                old.for_each(|item| item.change(Message::shrink));
            }
            Record::Drop { from, until } => self.items.retain(|it| !(from..until).contains(&it.id)),
            Record::DropBackground { from, until } => {
                let items = self.items.iter_mut().filter(|item| (from..until).contains(&item.id));
                items.for_each(|item| item.change(Message::drop_background));
            }
            Record::Abridge { from, until } => {
                let items = self.items.iter_mut().filter(|item| (from..until).contains(&item.id));
                items.for_each(|item| item.change(Message::abridge));
            }
            Record::Retract { from } => {
                self.items.retain(|item| item.id < from);
                self.was_refused = true;
            }
            Record::Refused => self.was_refused = true,
            Record::Session { .. } | Record::Erased | Record::Clear => {}
        }
    }

    pub(crate) fn seen_by(&self, role: Role) -> Vec<Arc<Message>> {
        self.items.iter().map(|item| item.message.seen_by(role)).collect()
    }

    /// Whether an admin's turn sees more of it than a member's.
    pub(crate) fn has_secrets(&self) -> bool {
        self.messages().any(|message| message.role() > Role::Member || message.has_asides())
    }

    /// Whether the newest turn holds a prompt or a result that only admins may see.
    pub(crate) fn has_secrets_in_newest_turn(&self) -> bool {
        let start = self.items.iter().rposition(Item::opens_turn).unwrap_or(0);
        self.messages().skip(start).any(|message| message.role() > Role::Member)
    }

    pub(crate) fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.items.iter().map(|item| &*item.message)
    }

    /// The id of the newest message.
    pub(crate) fn last_entry(&self) -> EntryId {
        self.items.last().map_or(0, |item| item.id)
    }

    /// The calls of the newest message.
    pub(crate) fn last_calls(&self) -> &[AnsweredCall] {
        self.messages().next_back().map_or(&[], Message::calls)
    }

    /// Whether the context holds words that `user` did not write and the model did not either.
    pub(crate) fn is_foreign_to(&self, user: &UserId) -> bool {
        self.messages().any(|message| message.is_foreign_to(user))
    }

    pub(crate) fn rounds(&self) -> usize {
        self.turns().count()
    }

    pub(crate) fn tokens(&self) -> usize {
        self.items.iter().map(|item| item.tokens).sum()
    }

    /// The memory that it takes, in tokens of about four bytes.
    pub(crate) fn weight(&self) -> usize {
        self.items.iter().map(|item| item.tokens + item.message.image_bytes() / 4).sum()
    }

    /// Whether the model has yet to act in the newest turn.
    pub(crate) fn is_unanswered(&self) -> bool {
        let mut turn = self.items.iter().rev().take_while(|item| !item.opens_turn());
        !turn.any(|item| matches!(*item.message, Message::Assistant(_)))
    }
}
