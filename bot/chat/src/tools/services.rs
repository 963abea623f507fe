//! What the chat layer does for a platform's own tools.

use std::{fmt, num::NonZeroUsize, sync::Arc, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::oneshot, time::timeout};
use vicky_core::{
    Content, ConversationId, HookPoint, ToolContext, ToolError, ToolResult, Zone,
    forgetting::recordable, text::fingerprint,
};

use crate::{
    components::Components,
    log::{Source, may_be_forgotten},
    message::{Message, words},
    outbox::{Draft, Outcome},
    platform::Platform,
    responder::MAX_SENDS_PER_TURN,
};

/// A tool waits this long for its message to go out. After that the message still waits.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(200);
const MAX_TURNS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(255);

/// A message that a tool sends past its turn's own answers.
#[derive(Debug)]
pub struct Post {
    /// Where it goes.
    pub chat: ConversationId,
    /// The account that sends it.
    pub account: String,
    /// What it says.
    pub content: Content,
    /// See [`Outgoing::details`](crate::Outgoing::details).
    pub details: Value,
    /// What tells it from the turn's other messages, such as its text or its link.
    pub identity: String,
}

/// Lets a platform's own tools read the chat log and use the outbox. Clones share their counts.
#[derive(Clone)]
pub struct ToolServices {
    components: Arc<Components>,
    /// Hashes of what each recent turn has posted.
    posted: Arc<Mutex<LruCache<u64, Vec<u64>>>>,
}

impl ToolServices {
    pub(crate) fn new(components: Arc<Components>) -> Self {
        Self { components, posted: Arc::new(Mutex::new(LruCache::sparse(MAX_TURNS))) }
    }

    fn platform(&self, chat: &ConversationId) -> Result<&Arc<Platform>, ToolError> {
        let platform = self.components.platforms.of(chat);
        platform.ok_or_else(|| ToolError::new(format!("{chat} is no chat")))
    }

    /// The zone in which the model is told the time.
    pub fn timezone(&self) -> Zone {
        self.components.settings.now().timezone.clone()
    }

    /// The connected account that last heard a chat.
    pub fn account_serving(&self, chat: &ConversationId) -> Option<String> {
        self.platform(chat).ok()?.serving(chat)
    }

    /// The account to act through in `chat`: that which was spoken to, unless another serves it.
    pub fn account_for(&self, context: &ToolContext, chat: &ConversationId) -> Option<String> {
        let (here, origin) = (context.conversation(), context.inbound().route.as_deref());
        let spoken_to = || {
            let account = self.platform(here).ok()?.ids.address(here, origin).account;
            Some(account).filter(|account| !account.is_empty())
        };
        let elsewhere = (chat != here).then(|| self.account_serving(chat)).flatten();
        elsewhere.or_else(spoken_to).or_else(|| self.account_serving(here))
    }

    /// The account that has lately seen a message with this id, in any chat.
    pub fn account_of_message(&self, id: &str) -> Option<String> {
        let entries = self.components.log.recent(None);
        entries.iter().rfind(|entry| entry.has_id(id)).map(|entry| entry.account.clone())
    }

    /// Whether the chat log has a message with this id in that chat.
    pub async fn has_message(&self, chat: &ConversationId, id: &str) -> bool {
        !self.components.log.find(chat, &[id]).await.is_empty()
    }

    /// Whether anyone has lately written to the bot in that chat.
    pub fn has_heard_from(&self, chat: &ConversationId) -> bool {
        self.components.log.find_recent(chat, |entry| entry.source() != Source::Own).is_some()
    }

    /// For each message that `account` has fetched from the platform, the text that the model may
    /// get. That is none for one that was forgotten, or that the hooks have not let through.
    pub async fn readable_texts(
        &self,
        context: &ToolContext,
        chat: &ConversationId,
        account: &str,
        messages: &[Message],
    ) -> Result<Vec<Option<String>>, ToolError> {
        let (agent, ids) = (context.agent(), &self.platform(chat)?.ids);
        let forgotten = agent.forgotten(chat).await.map_err(ToolError::new)?;
        let has_hooks = agent.has_hooks(HookPoint::Message);
        let message_ids = Vec::from_iter(messages.iter().filter_map(|it| it.id.as_deref()));
        let mut entries = self.components.log.find_to_show(chat, &message_ids, &forgotten).await;
        entries.retain(|entry| entry.source() != Source::Unheard);
        let readable = |message: &Message| {
            if let Some(entry) = entries.iter().find(|entry| entry.inbound.id == message.id) {
                return Some(entry.readable(has_hooks)?.text);
            }
            let is_unscreened = has_hooks && message.sender != account;
            let is_recalled =
                message.id.as_ref().is_some_and(|id| self.components.log.is_recalled(chat, id));
            (!is_unscreened && !is_recalled && !may_be_forgotten(message, account, ids, &forgotten))
                .then(|| recordable(&words(&message.parts, &ids.prefix)).to_owned())
        };
        Ok(messages.iter().map(readable).collect())
    }

    /// Stores a message in the outbox, waits for it to go out, and says how that went. A turn does
    /// not post the same twice, or more than a few.
    pub async fn post(&self, context: &ToolContext, post: Post) -> Result<ToolResult, ToolError> {
        let platform = self.platform(&post.chat)?;
        if self.components.mutes.is_muted(&post.chat, &post.account) {
            return Err(ToolError::new(format!("you are muted in {}", post.chat)));
        }
        let message = fingerprint(&[&post.chat.to_string(), &post.identity]);
        if !self.is_new(context, message)? {
            return Ok(ToolResult::new("this turn has sent that already"));
        }
        let (tell, outcome) = oneshot::channel();
        let mut draft = Draft::new(post.content);
        draft.payload.details = post.details;
        draft.is_urgent = true;
        draft.on_outcome = Some(Box::new(|outcome| drop(tell.send(outcome.clone()))));
        self.components.outbox.add(platform, &post.chat, &post.account, draft);
        self.components.outbox.flush().await;
        match timeout(DELIVERY_TIMEOUT, outcome).await {
            Ok(Ok(Outcome::Delivered)) => Ok(ToolResult::new("sent")),
            Ok(Ok(Outcome::Failed(cause))) => {
                if let Some(messages) = self.posted.lock().get_mut(&context.turn_id()) {
                    messages.retain(|earlier| *earlier != message);
                }
                Err(ToolError::new(cause))
            }
            Ok(Ok(Outcome::Unknown(cause))) => {
                Err(ToolError::new(format!("{cause}. It may have arrived; do not repeat it")))
            }
            Ok(Err(_)) | Err(_) => Ok(ToolResult::new("it is on its way; do not send it again")),
        }
    }

    fn is_new(&self, context: &ToolContext, message: u64) -> Result<bool, ToolError> {
        let mut posted = self.posted.lock();
        let messages = posted.get_or_insert_mut(context.turn_id(), Vec::new);
        if messages.contains(&message) {
            return Ok(false);
        }
        if messages.len() >= MAX_SENDS_PER_TURN && self.components.settings.now().limits_enabled {
            return Err(ToolError::new(format!("a turn may send {MAX_SENDS_PER_TURN} messages")));
        }
        messages.push(message);
        Ok(true)
    }
}

impl fmt::Debug for ToolServices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolServices").finish_non_exhaustive()
    }
}
