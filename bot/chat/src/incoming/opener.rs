//! Makes a message ready for the agent when its handling begins.
//!
//! A live message, one from before a restart and one from another node all come this way. So this is
//! the one place that applies the role, the access lists, the attachments and the responder.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use futures_util::FutureExt;
use tokio::time::timeout;
use vicky_core::{
    Agent, HookPoint, Inbound, Occasion, Role, StoreError, ToolKind, Trace, async_trait,
    coordination::{Channel, Handling, Opened, Queued},
};

use super::{consent::Reply, details::Details};
use crate::{
    attachments::Fetcher,
    components::Components,
    directory::{LOOK_UP_TIMEOUT, look_up_member},
    log::{Entry, Source},
    message::{Address, Part},
    nodes,
    platform::Platform,
    responder::ChatResponder,
    script_chats::Original,
    wake::Verdict,
};

pub(crate) struct Opener {
    pub(crate) components: Arc<Components>,
    pub(crate) agent: Agent,
}

#[async_trait]
impl Channel for Opener {
    fn routes(&self) -> Vec<String> {
        let (settings, mut routes) = (self.components.settings.now(), Vec::new());
        for platform in self.components.platforms.all() {
            // An account that is logged out is left to any node on which it is not.
            let is_alone = self.agent.cluster().is_none();
            let usable = platform.accounts().into_iter().filter(|(_, is_in)| *is_in || is_alone);
            routes.extend(usable.map(|(account, _)| platform.ids.route(&account)));
            if settings.access(&platform.ids).is_some()
                && platform.adapter.capabilities().allows_one_connection
            {
                routes.push(nodes::offer_to_connect(&platform.ids));
            }
        }
        routes
    }

    async fn open(&self, message: &Queued) -> Result<Option<Opened>, StoreError> {
        let (settings, mut inbound) = (self.components.settings.now(), message.inbound.clone());
        let chat = &message.inbound.conversation;
        let Some(platform) = self.components.platforms.of(chat) else { return Ok(None) };
        let ids = &platform.ids;
        let mut place = ids.address(chat, inbound.route.as_deref());
        if let Some(account) = ids.account_in(&message.route).filter(|id| *id != place.account) {
            account.clone_into(&mut place.account);
            place.reply_token = None;
            inbound.route = Some(ids.origin(&place));
        }
        let details = (!message.details.is_empty())
            .then(|| Details::read(&message.details, &*platform.adapter));
        if !settings.is_admin(ids, &inbound.speaker.id) {
            let lacks_role = details.as_ref().is_some_and(|details| details.lacks_role);
            inbound.speaker.role = self.lesser_role(&inbound, lacks_role, platform, &place).await;
            let least_role = settings.role_while_paused(ids, &inbound);
            let is_exempt = least_role.is_some_and(|role| inbound.speaker.role >= role);
            if !settings.allows(ids, chat) && !settings.is_open_command(&inbound) && !is_exempt {
                tracing::info!("a waiting message is dropped, because {chat} is no longer heard");
                return Ok(None);
            }
        }
        let Some(details) = details else {
            return Ok(Some(self.open_own(message, inbound, platform, place)));
        };
        if let Some(key) = &details.shared_key
            && let Some(cluster) = self.agent.cluster()
            && nodes::has_account(&self.agent, ids, |account| account != place.account)
            && !cluster.is_first(key, &place.account).await?
        {
            return Ok(None);
        }
        if details.verdict == Verdict::Poke && inbound.speaker.name.is_empty() {
            let member = look_up_member(platform, &place, ids.own(inbound.speaker.id.as_str()))
                .boxed()
                .await;
            inbound.speaker.name = member.map(|member| member.name).unwrap_or_default();
        }
        let Some(entry) = self.entry_for(message, &mut inbound, &details, platform, &place) else {
            return Ok(None);
        };
        if inbound.original.is_none() {
            Original::attach(&mut inbound, &details.all_parts, details.quoted.as_ref());
        }
        let mut verdict = details.verdict;
        if verdict == Verdict::PossibleReply {
            let is_reply = self.replies_to_bot(&entry, platform, &place).boxed().await;
            verdict = if is_reply { Verdict::Reply } else { Verdict::Chatter };
        }
        let mutes = &self.components.mutes;
        if !verdict.is_silenced()
            && !message.is_resumed
            && mutes.is_muted(chat, &place.account)
            && mutes.check(platform, chat, &place.account).boxed().await
        {
            verdict = Verdict::Muted;
        }
        if verdict != details.verdict {
            entry.set_verdict(verdict, &settings, ids);
            inbound.addressed = verdict.wakes();
        }
        let reply = Reply { entry: &entry, place: &place, quoted: details.quoted.as_ref() };
        if (inbound.says_yes() || inbound.says_no())
            && let Some(command) =
                reply.act(&self.agent, &self.components, platform).boxed().await?
        {
            inbound.text = command;
        } else if inbound.addressed || !entry.parts.is_empty() {
            // A hook or a burst may yet give chatter a turn.
            let fetcher = Fetcher {
                components: Arc::clone(&self.components),
                platform: Arc::clone(platform),
                place: place.clone(),
                agent: self.agent.clone(),
                message: Arc::clone(&entry),
                has_vision: self.agent.settings(chat).has_vision(),
                has_hooks: self.agent.has_hooks(HookPoint::Message),
            };
            inbound = inbound.attaching(async { fetcher.fetch(details.quoted).boxed().await });
        }
        let handling = match verdict {
            _ if verdict.is_command_only() => Handling::CommandOnly,
            _ if verdict.is_silenced() => Handling::HooksOnly,
            _ => Handling::Full,
        };
        let responder = ChatResponder::new(&self.components, platform, entry, place, &message.key);
        Ok(Some(Opened { inbound, handling, responder: Arc::new(responder) }))
    }
}

impl Opener {
    /// The role of someone who is no admin. Only commands tell a moderator from a member, so only for
    /// those is a platform asked that has not said.
    async fn lesser_role(
        &self,
        inbound: &Inbound,
        lacks_role: bool,
        platform: &Platform,
        place: &Address,
    ) -> Role {
        if inbound.occasion != Occasion::Asked {
            return Role::Member;
        }
        let command = Inbound::parse_command(&inbound.text).filter(|_| lacks_role);
        let is_moderator = match command
            .and_then(|(name, _)| self.agent.registry().get(ToolKind::Command, name))
        {
            Some(_) => {
                let user = platform.ids.own(inbound.speaker.id.as_str());
                self.components.directory.is_moderator(platform, place, user).boxed().await
            }
            None => inbound.speaker.role == Role::Moderator,
        };
        self.components.settings.now().role(&platform.ids, inbound, is_moderator)
    }

    /// The message's entry in the chat log. A stored message gets a new one, and a trace. Gives none
    /// if this node has already handled the message as chatter, which another node could not tell.
    fn entry_for(
        &self,
        message: &Queued,
        inbound: &mut Inbound,
        details: &Details,
        platform: &Platform,
        place: &Address,
    ) -> Option<Arc<Entry>> {
        let (log, is_live) = (&self.components.log, inbound.trace().is_some());
        let is_same = |old: &Entry| {
            old.inbound.id == inbound.id && (!is_live || old.inbound.sent_at == inbound.sent_at)
        };
        match log.find_recent(&inbound.conversation, is_same) {
            Some(entry) if is_live => {
                entry.is_opened.store(true, Relaxed);
                return Some(entry);
            }
            Some(entry)
                if details.verdict == Verdict::PossibleReply
                    && !message.is_resumed
                    && self.is_handled_as_chatter(&entry, platform, place) =>
            {
                return None;
            }
            _ => {}
        }
        if !is_live {
            *inbound = inbound.clone().traced(Trace::default());
        }
        let (account, parts) = (place.account.clone(), details.parts.clone());
        let entry = Arc::new(Entry::new(inbound.clone(), account, details.verdict, parts));
        entry.is_opened.store(true, Relaxed);
        if let Some(trace) = inbound.trace().filter(|_| !is_live) {
            let settings = self.components.settings.now();
            entry.set_verdict(details.verdict, &settings, &platform.ids);
            if details.verdict != Verdict::PossibleReply {
                trace.note(settings.language.texts().why_taken_up());
            }
        }
        log.replace(&entry);
        Some(entry)
    }

    /// Whether this node's own copy of a message has been opened, or is in line as chatter.
    fn is_handled_as_chatter(&self, copy: &Entry, platform: &Platform, place: &Address) -> bool {
        let chat = &copy.inbound.conversation;
        copy.is_opened.load(Relaxed)
            || (copy.verdict() == Verdict::Chatter
                && nodes::is_responsible(&self.agent, &platform.ids, chat, &place.account))
    }

    async fn replies_to_bot(&self, entry: &Entry, platform: &Platform, place: &Address) -> bool {
        let Some(id) = entry.parts.iter().find_map(Part::quoted) else { return false };
        if let Some(quoted) =
            self.components.log.find(&entry.inbound.conversation, &[id]).await.pop()
        {
            return quoted.source() == Source::Own;
        }
        let quoted = timeout(LOOK_UP_TIMEOUT, platform.adapter.message(place, id)).await;
        quoted.ok().flatten().is_some_and(|quoted| quoted.sender == place.account)
    }

    /// Opens one of the agent's own messages, such as a reminder. Nobody in the chat has said it.
    fn open_own(
        &self,
        message: &Queued,
        inbound: Inbound,
        platform: &Arc<Platform>,
        place: Address,
    ) -> Opened {
        let inbound = inbound.traced(Trace::default());
        // The platform has no such message, so only `/why` gets the id.
        let mut known_as = inbound.clone();
        known_as.id = Some(format!("r{}", fastrand::u32(100_000..1_000_000)));
        let entry = Entry::new(known_as, place.account.clone(), Verdict::Reminder, Vec::new());
        let entry = Arc::new(entry);
        if inbound.occasion.is_own() {
            entry.set_verdict(Verdict::Reminder, &self.components.settings.now(), &platform.ids);
            self.components.log.add(&entry);
        }
        let responder = ChatResponder::new(&self.components, platform, entry, place, &message.key);
        Opened { inbound, handling: Handling::Full, responder: Arc::new(responder) }
    }
}
