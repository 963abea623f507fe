//! A message that has arrived, on its way to the log and the agent.

use std::sync::Arc;

use vicky_core::{Agent, Inbound, Role, Speaker, Trace, Turn, coordination::Revival};

use crate::{
    Occurrence, OneBotConfig, attachments,
    chat_log::{Logged, Source},
    event::{ChatMessage, Posted, text},
    hub::Hub,
    segment::{self, Part},
    sharing,
    sink::ChatSink,
    wake::Verdict,
};

const BARE_MENTION: &str = "[an @ of you, with no text]";

pub(crate) struct Arrival {
    pub(crate) inbound: Inbound,
    pub(crate) account: String,
    /// When the implementation says that it was sent, in seconds since 1970.
    pub(crate) time: Option<i64>,
    /// Without the @ of the bot.
    pub(crate) parts: Vec<Part>,
    mentions_bot: bool,
}

/// QQ puts an @ of its author after a quote, in front of whatever one then types.
fn drop_mention_before_command(parts: &mut Vec<Part>) {
    if let [quote, mention, rest @ ..] = parts.as_slice()
        && quote.quoted().is_some()
        && mention.mentioned().is_some()
        && Inbound::parse_command(&segment::words(rest)).is_some()
    {
        parts.remove(1);
    }
}

impl Arrival {
    pub(crate) fn new(message: ChatMessage, config: &OneBotConfig) -> Self {
        let ChatMessage { chat, bot: account, posted: Posted { id, time, user, name, mut parts } } =
            message;
        let count = parts.len();
        parts.retain(|part| part.mentioned().is_none_or(|user| user != account));
        let mentions_bot = parts.len() < count;
        drop_mention_before_command(&mut parts);
        let mut text = segment::words(&parts);
        if text.is_empty() && mentions_bot {
            text.push_str(BARE_MENTION);
        }
        let role = if config.is_admin(&user) { Role::Admin } else { Role::Member };
        let mut inbound = Inbound::new(chat, Speaker::new(user, role).named(name), text)
            .at(config.timezone.now());
        (inbound.id, inbound.route) = (id, Some(account.clone()));
        Self { inbound, account, time, parts, mentions_bot }
    }

    /// go-cqhttp reports a group file only by a notice. The others send a message too, before or
    /// after it. So the notice is logged as a message with no id, which a real message replaces.
    pub(crate) fn of_upload(Occurrence { about, event, .. }: &Occurrence, hub: &Hub) {
        let Some(file) = event.get("file").and_then(|it| it.as_object()) else { return };
        let parts = vec![Part { kind: "file".to_owned(), data: file.clone() }];
        let mut inbound = about.clone().addressed(false);
        inbound.text = segment::words(&parts);
        let notice = Logged::new(inbound, text(event, "self_id").to_owned(), Source::Heard, parts);
        let is_its_message = |it: &Logged| it.inbound.id.is_some() && it.has_same_upload(&notice);
        let is_known =
            |it: &Logged| is_its_message(it) || it.parts.iter().any(|part| part.data == *file);
        if !hub.accounts.has(about.speaker.id.as_str())
            && hub.log.find(&about.conversation, is_known).is_none()
        {
            hub.log.add(notice);
        }
    }

    pub(crate) fn is_plainly_for_the_bot(&self) -> bool {
        self.mentions_bot || self.inbound.conversation.group_id().is_none()
    }

    pub(crate) fn mentioned(&self) -> impl Iterator<Item = String> {
        self.parts.iter().filter_map(Part::mentioned)
    }

    /// The message that it quotes, unless it shows that to someone else or is a command.
    pub(crate) fn possible_reply(&self, config: &OneBotConfig) -> Option<String> {
        let quoted = self.parts.iter().find_map(Part::quoted)?;
        let is_talk = self.mentioned().next().is_none()
            && Inbound::parse_command(&self.inbound.text).is_none();
        (is_talk && config.wake_in(&self.inbound.conversation).on_reply).then_some(quoted)
    }

    /// Gives it as the agent is to get it, unless that is not to hear it.
    pub(crate) fn log(self, verdict: Verdict, hub: &Hub) -> Option<(Inbound, Arc<Logged>)> {
        let Self { inbound, account, parts, .. } = self;
        let words = verdict.in_words(hub.config().language);
        if matches!(verdict, Verdict::Repeated | Verdict::Own | Verdict::OtherAccount) {
            // The log has the first copy, unless the message was typed on the account's own phone.
            let is_first = |it: &Logged| inbound.id.as_ref().is_some_and(|id| it.has_id(id));
            match hub.log.find(&inbound.conversation, is_first) {
                Some(first) => {
                    first.inbound.trace().into_iter().for_each(|it| it.note(words));
                    return None;
                }
                None if verdict != Verdict::Own => return None,
                None => {}
            }
        }
        let trace = Trace::default();
        trace.note(words);
        let mut inbound = inbound.addressed(verdict.wakes()).traced(trace);
        if verdict == Verdict::Chance {
            inbound = inbound.unasked();
        }
        let source = match verdict {
            Verdict::Own => Source::Own,
            _ if verdict.is_heard() => Source::Heard,
            _ => Source::Unheard,
        };
        let logged = Logged::new(inbound.clone(), account, source, parts);
        hub.log.remove_upload_notice(&logged);
        hub.log.add(Arc::clone(&logged));
        verdict.is_heard().then_some((inbound, logged))
    }

    pub(crate) fn hand_over(
        self,
        verdict: Verdict,
        hub: &Arc<Hub>,
        agent: &Agent,
        claim: Option<String>,
    ) -> Option<Turn> {
        let (mut inbound, logged) = self.log(verdict, hub)?;
        if verdict.wakes() {
            let parts = serde_json::to_string(&logged.parts).unwrap_or_default();
            inbound = inbound.resumable(sharing::route_of(&logged.account), parts, claim);
        }
        // A hook or a burst may yet give chatter a turn.
        if verdict.wakes() || !logged.parts.is_empty() {
            inbound = with_attachments(inbound, &logged, hub, agent);
        }
        Some(agent.receive(inbound, ChatSink::new(hub, logged, verdict == Verdict::Paused)))
    }

    /// A message from before a restart, or from another node.
    pub(crate) fn revive(mut revival: Revival, hub: &Arc<Hub>) {
        let (config, trace, mut inbound) =
            (hub.config(), Trace::default(), revival.inbound.clone());
        if !config.is_admin(inbound.speaker.id.as_str()) {
            inbound.speaker.role = Role::Member;
        }
        if !inbound.speaker.is_admin() && !config.allows(&inbound.conversation) {
            return;
        }
        trace.note(config.language.pick(
            "It was taken up after a restart, or from another node.",
            "重启后继续处理，或由其他节点转来。",
        ));
        let (inbound, parts) =
            (inbound.traced(trace), serde_json::from_str(&revival.details).unwrap_or_default());
        let logged = Logged::new(
            inbound.clone(),
            inbound.route.clone().unwrap_or_default(),
            Source::Heard,
            parts,
        );
        inbound.id.iter().for_each(|id| hub.log.remove(&inbound.conversation, id));
        hub.log.add(Arc::clone(&logged));
        revival.inbound = with_attachments(inbound, &logged, hub, &revival.agent);
        revival.start(ChatSink::new(hub, logged, false));
    }
}

fn with_attachments(
    inbound: Inbound,
    logged: &Arc<Logged>,
    hub: &Arc<Hub>,
    agent: &Agent,
) -> Inbound {
    let has_vision = agent.settings(&inbound.conversation).has_vision();
    inbound.attaching(attachments::fetch(Arc::clone(hub), Arc::clone(logged), has_vision))
}
