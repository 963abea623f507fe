//! Takes the events of one adapter, and submits the messages that are heard to the agent.
//!
//! Among several nodes, each submits what is meant for the agent, and the inbox keeps one copy.
//! Chatter and notices have no row, so only the node that looks after the chat takes them.

use std::{
    future::ready,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::SetOnce, time::Instant};
use vicky_core::{
    Agent, ConversationId, Inbound, Speaker, Trace, TurnError, async_trait,
    coordination::{Accepted, Submission},
};

use super::{
    arrival::Arrival,
    classifying::{Case, Classifier},
    details::Details,
};
use crate::{
    adapter::Outgoing,
    components::Components,
    events::{Event, EventHandler, NotStored, Receipt},
    log::{Entry, Source},
    message::{Address, FileRef, Message, Part, words},
    nodes,
    platform::Platform,
    script_chats::Original,
    wake::Verdict,
};

/// An apology does not pass the outbox and its pacing, so a chat gets at most one in this time.
const APOLOGY_INTERVAL: Duration = Duration::from_secs(3);

/// An event that is no message, for scripts.
#[derive(Debug, Clone)]
pub struct Notice {
    /// Whether someone outside asks to be let in.
    pub is_request: bool,
    /// The chat and the person that it concerns, with no text.
    pub about: Inbound,
    /// The event as the adapter has given it.
    pub event: Value,
}

/// Learns of what does not go to the agent. Its methods must not block.
pub trait Observer: Send + Sync + 'static {
    /// Gets an event that is no message.
    fn notice(&self, notice: Notice);

    /// Gets the name and the text of each command that is typed in a group, heard or not. Everyone
    /// there has read it, so any secret in it is no longer one.
    fn command_shown(&self, name: &str, text: &str);
}

/// Clones are the same receiver.
#[derive(Clone)]
pub(crate) struct Receiver(Arc<Inner>);

struct Inner {
    components: Arc<Components>,
    platform: Arc<Platform>,
    agent: Agent,
    /// Events wait until this is set, because the hooks are not loaded before.
    observer: Arc<SetOnce<Box<dyn Observer>>>,
    classifier: Classifier,
    /// The chats that were lately told of a failure to store.
    apologies: Mutex<Vec<(ConversationId, Instant)>>,
}

impl Receiver {
    pub(crate) fn new(
        components: Arc<Components>,
        platform: Arc<Platform>,
        agent: Agent,
        observer: Arc<SetOnce<Box<dyn Observer>>>,
    ) -> Self {
        let (classifier, apologies) = Default::default();
        Self(Arc::new(Inner { components, platform, agent, observer, classifier, apologies }))
    }
}

#[async_trait]
impl EventHandler for Receiver {
    async fn submit(&self, event: Event) -> Receipt {
        let inner = &self.0;
        let observer = &**inner.observer.wait().await;
        let mut receipt = None;
        match event {
            Event::Message(incoming) => {
                let arrival =
                    Arrival::new(incoming, &inner.platform.ids, &inner.components.settings.now());
                receipt = inner.take_message(arrival, observer);
            }
            Event::Poked { place, sender, time } => {
                receipt = inner
                    .poke(place, sender, time)
                    .and_then(|poke| inner.take_message(poke, observer));
            }
            Event::Recalled { place, id } => inner.take_back(&place, &id),
            Event::Uploaded { place, sender, file } => inner.note_upload(place, &sender, file),
            Event::Muted { place, duration } => inner.note_mute(&place, duration).boxed().await,
            Event::Unmuted(place) => {
                let chat = inner.platform.ids.conversation(&place.chat);
                inner.components.mutes.end(&chat, &place.account).boxed().await;
            }
            Event::Notice { place, user, is_request, event } => {
                if let Some(about) = inner.subject_of_notice(&place, &user, is_request)
                    && inner.is_news(&event)
                {
                    observer.notice(Notice { is_request, about, event });
                }
            }
        }
        receipt.unwrap_or_else(|| ready(Ok(())).boxed())
    }

    fn set_accounts(&self, accounts: Vec<(String, bool)>) {
        self.0.components.mutes.note_accounts(&self.0.platform, &accounts);
        self.0.platform.set_accounts(accounts);
    }
}

impl Inner {
    /// Gives none if pokes do not wake the bot in that chat.
    fn poke(&self, place: Address, sender: String, time: Option<i64>) -> Option<Arrival> {
        let (settings, ids) = (self.components.settings.now(), &self.platform.ids);
        let (chat, user) = (ids.conversation(&place.chat), ids.user(&sender));
        if !settings.wake_in(&chat).on_poke {
            return None;
        }
        let name = self.components.log.name_of(&chat, &user).unwrap_or_default();
        let poke = Message { id: None, time, sender, name, parts: Vec::new() };
        Some(Arrival::of_poke(place, poke, ids, &settings))
    }

    /// Gives a receipt if the message is to be stored.
    fn take_message(
        self: &Arc<Self>,
        arrival: Arrival,
        observer: &dyn Observer,
    ) -> Option<Receipt> {
        let Self { components, platform, agent, .. } = &**self;
        let (settings, ids) = (components.settings.now(), &platform.ids);
        if arrival.place.chat.is_group()
            && let Some((name, text)) = Inbound::parse_command(&arrival.inbound.text)
        {
            observer.command_shown(name, text);
        }
        let key = arrival.key(ids);
        let case =
            Case { arrival: &arrival, key: &key, settings: &settings, platform, components, agent };
        let verdict = self.classifier.verdict(case);
        if arrival.place.chat.is_group() && !verdict.is_heard() {
            components.directory.note_unheard(&arrival.inbound, &arrival.place.account);
        }
        let shared_key = (agent.cluster().is_some() && !arrival.is_plainly_for_the_bot())
            .then(|| arrival.shared_key());
        let Arrival { inbound, place, parts, quoted, lacks_role, .. } = arrival;
        if matches!(verdict, Verdict::Repeated | Verdict::Own | Verdict::OtherAccount) {
            // The log has the first copy, unless the message was typed on the account's own phone.
            let is_first = |old: &Entry| inbound.id.as_ref().is_some_and(|id| old.has_id(id));
            if let Some(first) = components.log.find_recent(&inbound.conversation, is_first) {
                first.inbound.trace()?.note(verdict.in_words(settings.language, ""));
                return None;
            } else if verdict != Verdict::Own {
                return None;
            }
        }
        let mut inbound = inbound.addressed(verdict.wakes()).traced(Trace::default());
        if verdict == Verdict::Chance {
            inbound = inbound.unasked();
        }
        let all_parts =
            if matches!(parts[..], [Part::Text(_)]) { Vec::new() } else { parts.clone() };
        let entry = Arc::new(Entry::new(inbound.clone(), place.account.clone(), verdict, parts));
        entry.set_verdict(verdict, &settings, ids);
        let (chat, needs_row) = (&inbound.conversation, agent.is_for_agent(&inbound));
        // After a failure to store it, such a platform delivers the message again.
        if platform.adapter.capabilities().redelivers {
            components.log.replace(&entry);
        } else if !self.has_taken_up(&inbound) {
            components.log.add(&entry);
        } else if !needs_row {
            return None;
        }
        if verdict == Verdict::Own && settings.allows(ids, &inbound.conversation) {
            components.log.save(&entry);
        }
        if !verdict.is_heard() && !verdict.is_command_only() {
            return None;
        }
        if !needs_row && !nodes::is_responsible(agent, ids, chat, &place.account) {
            let note = settings.language.texts().why_left_to_another_node();
            inbound.trace()?.note(note);
            return None;
        }
        let preferred_node =
            needs_row.then(|| nodes::node_for(agent, ids, chat, &place.account)).flatten();
        let shared_key = shared_key.filter(|_| needs_row);
        Original::attach(&mut inbound, &all_parts, quoted.as_ref());
        let (parts, all_parts) =
            (entry.parts.clone(), if needs_row { all_parts } else { Vec::new() });
        let details = Details { verdict, parts, all_parts, quoted, shared_key, lacks_role };
        let kept_key = needs_row.then(|| key.clone());
        let mut submission = Submission::new(inbound, key, ids.route(&place.account));
        submission.details = serde_json::to_string(&details).unwrap_or_default();
        submission.preferred_node = preferred_node;
        let accepted = agent.submit(submission);
        let stored = Arc::clone(self).await_row(accepted, entry, place, kept_key?);
        Some(tokio::spawn(stored).map(|joined| joined.unwrap_or(Err(NotStored))).boxed())
    }

    /// Whether another node's copy of a message has got here first, through the inbox. A second entry
    /// in the chat log would hide the one that has the trace and what the hooks let through.
    fn has_taken_up(&self, inbound: &Inbound) -> bool {
        let Some(id) = inbound.id.as_ref().filter(|_| self.agent.cluster().is_some()) else {
            return false;
        };
        let is_same = |old: &Entry| {
            old.has_id(id)
                && old.inbound.speaker.id == inbound.speaker.id
                && old.is_opened.load(Relaxed)
        };
        self.components.log.find_recent(&inbound.conversation, is_same).is_some()
    }

    async fn await_row(
        self: Arc<Self>,
        accepted: BoxFuture<'static, Result<Accepted, TurnError>>,
        entry: Arc<Entry>,
        place: Address,
        key: String,
    ) -> Result<(), NotStored> {
        let Err(error) = accepted.await else { return Ok(()) };
        let (chat, language) =
            (&entry.inbound.conversation, self.components.settings.now().language);
        tracing::error!("a message in {chat} was not stored: {error}");
        if let Some(trace) = entry.inbound.trace() {
            trace.note(language.texts().why_not_stored());
        }
        let headline = language.texts().alert_not_stored();
        if !self.platform.ids.is_test() {
            self.components.alerts.alert(headline, &error.to_string());
        }
        self.classifier.forget(&key);
        let is_command = Inbound::parse_command(&entry.inbound.text).is_some();
        let is_awaited =
            entry.verdict().is_question() || (is_command && !entry.verdict().is_silenced());
        if is_awaited && !self.platform.adapter.capabilities().redelivers {
            self.apologise(chat, &place, &error).boxed().await;
        }
        Err(NotStored)
    }

    /// Tells a chat that its message was not stored. The outbox is in the same database, so this
    /// goes straight to the adapter, once.
    async fn apologise(&self, chat: &ConversationId, place: &Address, error: &TurnError) {
        let node = nodes::node_for(&self.agent, &self.platform.ids, chat, &place.account);
        {
            let mut apologies = self.apologies.lock();
            apologies.retain(|(_, then)| then.elapsed() < APOLOGY_INTERVAL);
            if node.is_some_and(|node| node != self.agent.node())
                || apologies.iter().any(|(told, _)| told == chat)
            {
                return;
            }
            apologies.push((chat.clone(), Instant::now()));
        }
        let language = self.components.settings.now().language;
        let failure = if self.agent.cluster().is_some() {
            language.texts().error_database_out_of_reach()
        } else {
            language.texts().error_not_stored()
        };
        let text = error.refusal(language).unwrap_or_else(|| failure.to_owned());
        let message = Outgoing { content: text.into(), ..Outgoing::default() };
        if let Err(error) = self.platform.send(place, &message).await {
            tracing::warn!("sending to {chat}: {error}");
        }
    }

    fn take_back(&self, place: &Address, id: &str) {
        let chat = self.platform.ids.conversation(&place.chat);
        let Components { log, settings, .. } = &*self.components;
        // An admin is heard in every chat.
        let is_heard = |entry: &Entry| entry.has_id(id) && entry.source() != Source::Unheard;
        let may_be_stored = settings.now().admits(&self.platform.ids, &chat)
            || log.find_recent(&chat, is_heard).is_some();
        log.recall(&chat, id);
        if may_be_stored {
            self.agent.take_back(&chat, id);
        }
    }

    /// The chat and the person of an event, if the chat is heard and this account serves it.
    fn subject_in_heard_chat(&self, place: &Address, user: &str) -> Option<Inbound> {
        let (about, settings) = (self.subject(place, user), self.components.settings.now());
        let chat = &about.conversation;
        (settings.allows(&self.platform.ids, chat)
            && self.platform.note_heard(chat, &place.account))
        .then_some(about)
    }

    fn subject(&self, place: &Address, user: &str) -> Inbound {
        let (ids, now) = (&self.platform.ids, self.components.settings.now().timezone.now());
        Inbound::new(ids.conversation(&place.chat), Speaker::member(ids.user(user)), "").at(now)
    }

    fn subject_of_notice(&self, place: &Address, user: &str, is_request: bool) -> Option<Inbound> {
        // A request comes from outside by its nature, so no list applies.
        let about = if is_request {
            self.subject(place, user)
        } else {
            self.subject_in_heard_chat(place, user)?
        };
        nodes::is_responsible(&self.agent, &self.platform.ids, &about.conversation, &place.account)
            .then_some(about)
    }

    /// A platform that delivers again does so with notices too, and also after a long downtime.
    fn is_news(&self, notice: &Value) -> bool {
        if !self.platform.adapter.capabilities().redelivers {
            return true;
        }
        let (settings, time) = (self.components.settings.now(), notice.get("time"));
        !settings.is_too_old(&self.platform.ids, time.and_then(Value::as_i64))
            && self.classifier.is_first(&notice.to_string())
    }

    fn note_upload(&self, place: Address, sender: &str, file: FileRef) {
        let about = self.subject_in_heard_chat(&place, sender);
        let Some(about) = about.filter(|_| !self.platform.is_connected(sender)) else { return };
        let (parts, mut inbound) = (vec![Part::File(file)], about.addressed(false));
        inbound.text = words(&parts, "");
        let notice = Entry::new(inbound, place.account, Verdict::Chatter, parts);
        // A notice does not pass the hooks for messages.
        notice.set_screened(Some(&notice.inbound.text));
        self.components.log.add_upload_notice(notice);
    }

    async fn note_mute(&self, place: &Address, duration: Option<Duration>) {
        let ids = &self.platform.ids;
        let chat = ids.conversation(&place.chat);
        if self.components.settings.now().allows(ids, &chat) {
            let tells_admins = nodes::is_responsible(&self.agent, ids, &chat, &place.account);
            self.components.mutes.begin(&chat, &place.account, duration, tells_admins).await;
        }
    }
}
