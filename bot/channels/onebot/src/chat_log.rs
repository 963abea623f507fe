//! The latest messages of each chat, heard or not, and the bot's own.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use chrono::TimeDelta;
use lru::LruCache;
use parking_lot::Mutex;
use vicky_core::{ConversationId, Ending, Inbound, Occasion, Trace, TraceStep};

use crate::segment::Part;

const MAX_PER_CHAT: usize = 200;
const MAX_IN_ALL: usize = 4096;
const MAX_CHARS: usize = 4000;
/// Enough for `/why` to find a message from a chat that has not asked for the bot.
const MAX_CHARS_UNHEARD: usize = 40;
const MAX_PARTS: usize = 16;
/// The notice of an upload and its message arrive well within this time of each other.
const MAX_NOTICE_GAP: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Heard,
    /// The agent has not been given it, or nobody in the chat has said it.
    Unheard,
    Own,
}

pub(crate) struct Logged {
    /// With its trace, and its text cut.
    pub(crate) inbound: Inbound,
    pub(crate) account: String,
    pub(crate) source: Source,
    /// Those that are no text and no @.
    pub(crate) parts: Vec<Part>,
    /// Whether its pictures, files and forwards have gone to the model.
    pub(crate) is_shown: AtomicBool,
    /// Whether `get_messages` has given it.
    pub(crate) is_read: AtomicBool,
}

impl Logged {
    pub(crate) fn new(
        mut inbound: Inbound,
        account: String,
        source: Source,
        mut parts: Vec<Part>,
    ) -> Arc<Self> {
        let limit = if source == Source::Unheard && inbound.occasion == Occasion::Asked {
            MAX_CHARS_UNHEARD
        } else {
            MAX_CHARS
        };
        if inbound.text.len() > limit {
            inbound.text = inbound.text.chars().take(limit).collect();
        }
        parts.retain(|part| source != Source::Unheard && !part.is_words());
        parts.truncate(MAX_PARTS);
        parts.iter_mut().for_each(Part::drop_bulk);
        parts.shrink_to_fit();
        Arc::new(Self {
            inbound,
            account,
            source,
            parts,
            is_shown: false.into(),
            is_read: false.into(),
        })
    }

    /// Whether a hook has stopped or reworded it, so that the model must not get it another way.
    pub(crate) fn is_withheld(&self) -> bool {
        let steps = self.inbound.trace().map(Trace::steps).unwrap_or_default();
        steps.iter().any(|step| {
            matches!(step, TraceStep::Reworded | TraceStep::Ended { ending: Ending::Vetoed, .. })
        })
    }

    fn file_names(&self) -> impl Iterator<Item = String> {
        self.parts.iter().filter(|part| part.kind == "file").map(Part::file_name)
    }

    /// Whether both tell of one upload. A notice and its message give the file different ids, and
    /// Lagrange's message gives no size.
    pub(crate) fn has_same_upload(&self, other: &Self) -> bool {
        self.inbound.speaker.id == other.inbound.speaker.id
            && (self.inbound.sent_at - other.inbound.sent_at).abs() <= MAX_NOTICE_GAP
            && self.file_names().any(|name| other.file_names().any(|it| it == name))
    }

    pub(crate) fn has_id(&self, id: &str) -> bool {
        self.inbound.id.as_deref() == Some(id)
    }
}

type Chats = LruCache<ConversationId, VecDeque<Arc<Logged>>>;

/// The chats, and how many messages they hold together.
pub(crate) struct ChatLog(Mutex<(Chats, usize)>);

impl Default for ChatLog {
    fn default() -> Self {
        Self(Mutex::new((LruCache::unbounded(), 0)))
    }
}

impl ChatLog {
    pub(crate) fn add(&self, message: Arc<Logged>) {
        let (chats, count) = &mut *self.0.lock();
        let messages = chats.get_or_insert_mut(message.inbound.conversation.clone(), VecDeque::new);
        match messages.len() < MAX_PER_CHAT {
            true => *count += 1,
            false => drop(messages.pop_front()),
        }
        messages.push_back(message);
        // The chat that has been quiet longest gives way.
        if *count > MAX_IN_ALL
            && let Some((_, quietest)) = chats.iter_mut().next_back()
        {
            *count -= usize::from(quietest.pop_front().is_some());
            if quietest.is_empty() {
                chats.pop_lru();
            }
        }
    }

    /// The newest message of a chat for which `is_wanted` holds.
    pub(crate) fn find(
        &self,
        chat: &ConversationId,
        is_wanted: impl Fn(&Logged) -> bool,
    ) -> Option<Arc<Logged>> {
        self.0.lock().0.peek(chat)?.iter().rfind(|it| is_wanted(it)).cloned()
    }

    /// Up to `count` of a chat's newest messages, oldest first.
    pub(crate) fn latest(&self, chat: &ConversationId, count: usize) -> Vec<Arc<Logged>> {
        let (chats, _) = &*self.0.lock();
        let messages = chats.peek(chat).into_iter();
        messages.flat_map(|all| all.iter().skip(all.len().saturating_sub(count))).cloned().collect()
    }

    /// Those of all chats, oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<Logged>> {
        let mut all: Vec<_> = self.0.lock().0.iter().flat_map(|(_, it)| it).cloned().collect();
        all.sort_by_key(|message| message.inbound.sent_at);
        all
    }

    /// Removes the notice that has announced the file in `message`. If the model has been given
    /// the notice or its file, the same then holds for `message`.
    pub(crate) fn remove_upload_notice(&self, message: &Logged) {
        if message.file_names().next().is_none() {
            return;
        }
        let (chats, count) = &mut *self.0.lock();
        let is_notice = |it: &Arc<Logged>| it.inbound.id.is_none() && it.has_same_upload(message);
        if let Some(messages) = chats.peek_mut(&message.inbound.conversation)
            && let Some(notice) =
                messages.iter().position(is_notice).and_then(|at| messages.remove(at))
        {
            *count -= 1;
            message.is_shown.store(notice.is_shown.load(Relaxed), Relaxed);
            message.is_read.store(notice.is_read.load(Relaxed), Relaxed);
        }
    }

    pub(crate) fn remove(&self, chat: &ConversationId, id: &str) {
        let (chats, count) = &mut *self.0.lock();
        if let Some(messages) = chats.peek_mut(chat) {
            *count -= messages.len();
            messages.retain(|message| !message.has_id(id));
            *count += messages.len();
        }
    }
}
