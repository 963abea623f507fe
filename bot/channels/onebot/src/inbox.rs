//! Sorts the events that arrive, and decides which messages are heard and which wake the bot.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    num::NonZeroUsize,
    sync::Arc,
    time::Duration,
};

use lru::LruCache;
use serde_json::Value;
use tokio::{sync::Semaphore, time::Instant};
use vicky_core::{Agent, ConversationId, Inbound};

use crate::{
    Occurrence, OneBotConfig,
    arrival::Arrival,
    chat_log::Source,
    event::{ChatMessage, id, text},
    hub::Hub,
    requests::Request,
    segment::Part,
    sharing::Sharing,
    wake::Verdict,
};

const MAX_REMARKS: usize = 256;
const MAX_SEEN: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);
const MAX_LOOK_UPS: usize = 32;
const LOOK_UP_PATIENCE: Duration = Duration::from_secs(3);
/// Sends, traces and requests that are on their way.
const MAX_TASKS: usize = 16_384;

pub(crate) struct Inbox {
    agent: Agent,
    sharing: Sharing,
    hub: Arc<Hub>,
    /// Hashes of the latest messages. An adapter that restarts may deliver them again.
    seen: LruCache<u64, ()>,
    hasher: RandomState,
    /// When the bot last joined in unasked.
    joined_in: LruCache<ConversationId, Instant>,
    look_ups: Arc<Semaphore>,
    /// What the log has been told once, and need not hear for every event.
    remarks: HashSet<String>,
}

impl Inbox {
    pub(crate) fn new(agent: Agent, hub: Arc<Hub>) -> Self {
        Self {
            sharing: Sharing::new(agent.clone(), Arc::clone(&hub)),
            agent,
            hub,
            seen: LruCache::sparse(MAX_SEEN),
            hasher: RandomState::new(),
            joined_in: LruCache::sparse(MAX_SEEN),
            look_ups: Arc::new(Semaphore::new(MAX_LOOK_UPS)),
            remarks: HashSet::new(),
        }
    }

    pub(crate) fn take(&mut self, event: Value) -> Option<Occurrence> {
        let config = self.hub.config();
        match text(&event, "post_type") {
            "message" => match ChatMessage::read(event) {
                Ok(message) => self.take_message(message, &config),
                Err(fault) => tracing::warn!("ignored a message event: {fault}"),
            },
            "meta_event" => self.note_status(&event),
            "notice" => return self.take_notice(event, &config),
            // A request comes from outside by its nature, so no list applies.
            "request" => {
                let request = Occurrence::read(event.clone(), &config)?;
                let is_ours = self
                    .sharing
                    .looks_after(&request.about.conversation, text(&request.event, "self_id"));
                return is_ours.then(|| {
                    self.keep_request(&event);
                    request
                });
            }
            "message_sent" => {}
            other => self.remark(format!("ignoring events of the unknown post_type `{other:.40}`")),
        }
        None
    }

    fn take_message(&mut self, message: ChatMessage, config: &OneBotConfig) {
        let arrival = Arrival::new(message, config);
        let verdict = self.refusal(&arrival, config).unwrap_or_else(|| self.wake(&arrival, config));
        if verdict == Verdict::NotListed && arrival.is_plainly_for_the_bot() {
            let chat = &arrival.inbound.conversation;
            let list = if chat.group_id().is_some() { "groupWhitelist" } else { "userWhitelist" };
            self.remark(format!("ignoring {chat}, which is not in oneBot.{list}"));
        }
        let unknown_quote = matches!(verdict, Verdict::Chatter | Verdict::CoolingDown)
            .then(|| arrival.possible_reply(config))
            .flatten()
            .filter(|id| {
                self.hub.log.find(&arrival.inbound.conversation, |it| it.has_id(id)).is_none()
            });
        let Some((quoted, permit)) = unknown_quote
            .and_then(|id| Some((id, Arc::clone(&self.look_ups).try_acquire_owned().ok()?)))
        else {
            return self.sharing.take(arrival, verdict);
        };
        // It quotes a message from before a restart, or one that has left the log.
        let (hub, sharing) = (Arc::clone(&self.hub), self.sharing.clone());
        tokio::spawn(async move {
            let look_up = async {
                hub.qq(Some(&arrival.account))?
                    .message(&quoted, &arrival.inbound.conversation)
                    .await
            };
            let found = tokio::time::timeout(LOOK_UP_PATIENCE, look_up).await;
            drop(permit);
            let is_reply = matches!(found, Ok(Ok((posted, None | Some(true)))) if posted.user == arrival.account);
            sharing.take(arrival, if is_reply { Verdict::Reply } else { verdict });
        });
    }

    /// Why the agent does not get the message at all.
    fn refusal(&mut self, arrival: &Arrival, config: &OneBotConfig) -> Option<Verdict> {
        let (Inbound { conversation, speaker, .. }, accounts) =
            (&arrival.inbound, &self.hub.accounts);
        if speaker.id.as_str() == arrival.account || accounts.has(speaker.id.as_str()) {
            return Some(Verdict::Own);
        }
        if !speaker.is_admin() && !config.allows(conversation) {
            let is_off =
                conversation.group_id().is_some_and(|it| config.group_switches.contains_key(it));
            return Some(if is_off { Verdict::SwitchedOff } else { Verdict::NotListed });
        }
        if self.is_repeated(arrival) {
            return Some(Verdict::Repeated);
        }
        if self.is_stale(arrival, config) {
            return Some(Verdict::Stale);
        }
        // Where several of our accounts share a group, each gets a copy, and one must take it.
        let accounts = &self.hub.accounts;
        let serves = accounts.claim(conversation, &arrival.account);
        let is_for_another = !serves || arrival.mentioned().any(|user| accounts.has(&user));
        (is_for_another && !arrival.is_plainly_for_the_bot()).then_some(Verdict::OtherAccount)
    }

    fn wake(&mut self, arrival: &Arrival, config: &OneBotConfig) -> Verdict {
        let Inbound { conversation: chat, text, .. } = &arrival.inbound;
        let rules = config.wake_in(chat);
        let is_own = |id: String| {
            self.hub.log.find(chat, |it| it.has_id(&id) && it.source == Source::Own).is_some()
        };
        let is_open_talk = || {
            Inbound::parse_command(text).is_none()
                && arrival.mentioned().next().is_none()
                && arrival.parts.iter().any(Part::has_text)
        };
        if config.limits_enabled && self.hub.breaker.is_paused(&arrival.inbound) {
            Verdict::Paused
        } else if chat.group_id().is_none() {
            Verdict::Private
        } else if arrival.is_plainly_for_the_bot() {
            Verdict::Mention
        } else if arrival.possible_reply(config).is_some_and(is_own) {
            Verdict::Reply
        } else if vicky_core::has_keyword(text, &rules.words) {
            Verdict::Word
        } else if rules.chance <= 0.0 || !is_open_talk() {
            Verdict::Chatter
        } else if self.joined_in.peek(chat).is_some_and(|then| then.elapsed() < rules.cooldown) {
            Verdict::CoolingDown
        } else if fastrand::f64() < rules.chance {
            self.joined_in.put(chat.clone(), Instant::now());
            Verdict::Chance
        } else {
            Verdict::Chatter
        }
    }

    fn take_notice(&mut self, event: Value, config: &OneBotConfig) -> Option<Occurrence> {
        let occurrence = Occurrence::read(event, config)?;
        let (event, chat) = (&occurrence.event, &occurrence.about.conversation);
        if text(event, "notice_type").ends_with("_recall") {
            self.hub.log.remove(chat, text(event, "message_id"));
            self.agent.take_back(chat, text(event, "message_id"));
        }
        let account = text(event, "self_id");
        if !config.allows(chat) || !self.hub.accounts.claim(chat, account) {
            return None;
        }
        if text(event, "notice_type") == "group_upload" {
            Arrival::of_upload(&occurrence, &self.hub);
        }
        self.sharing.looks_after(chat, account).then_some(occurrence)
    }

    fn keep_request(&self, event: &Value) {
        let request = Request::read(event, chrono::Utc::now().timestamp());
        let Some(request) = request.filter(|_| self.hub.tasks.len() < MAX_TASKS) else { return };
        let hub = Arc::clone(&self.hub);
        self.hub.tasks.spawn(async move {
            if let Err(error) = hub.requests.add(request).await {
                tracing::error!("a friend or group request was not stored: {error}");
            }
        });
    }

    fn note_status(&self, heartbeat: &Value) {
        let Some(is_online) = heartbeat.pointer("/status/online").and_then(Value::as_bool) else {
            return;
        };
        let account = heartbeat.get("self_id").and_then(id).unwrap_or_default();
        match (self.hub.accounts.note_login(&account, is_online), is_online) {
            (false, _) => {}
            (true, true) => tracing::info!("the QQ account {account} is logged in again"),
            (true, false) => {
                tracing::error!("the link is up, but the QQ account {account} is logged out")
            }
        }
    }

    /// Ids are hashes and can collide, so the sender and the words must be the same too.
    fn is_repeated(&mut self, Arrival { inbound, account, .. }: &Arrival) -> bool {
        let Inbound { conversation, id, speaker, text, .. } = inbound;
        id.is_some()
            && self
                .seen
                .put(self.hasher.hash_one((account, conversation, id, &speaker.id, text)), ())
                .is_some()
    }

    fn is_stale(&mut self, arrival: &Arrival, config: &OneBotConfig) -> bool {
        let (limit, now) = (config.max_message_age, arrival.inbound.sent_at.timestamp());
        let age = arrival.time.and_then(|time| u64::try_from(now.saturating_sub(time)).ok());
        let is_stale = !limit.is_zero() && age.is_some_and(|age| age > limit.as_secs());
        if is_stale {
            self.remark(format!("ignoring messages that are over {limit:?} old; if they are not, check both machines' clocks"));
        }
        is_stale
    }

    fn remark(&mut self, remark: String) {
        if self.remarks.len() < MAX_REMARKS && !self.remarks.contains(&remark) {
            tracing::info!("{remark}");
            self.remarks.insert(remark);
        }
    }
}
