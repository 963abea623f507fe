//! Decides which messages are heard, and which of those wake the bot.

use std::{collections::HashSet, num::NonZeroUsize};

use lru::LruCache;
use parking_lot::Mutex;
use vicky_core::{
    Agent, Inbound,
    text::{fingerprint, has_keyword},
};

use super::arrival::Arrival;
use crate::{
    components::Components, log::Source, message::Part, nodes, platform::Platform,
    settings::ChatSettings, wake::Verdict,
};

const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);
const MAX_REMARKS: usize = 256;

/// What the verdicts on one platform depend on, besides the message itself.
pub(super) struct Classifier {
    /// Hashes of the latest messages' keys. Chatter has no row that would catch a second copy.
    seen: Mutex<LruCache<u64, ()>>,
    /// What the log has been told once, and need not hear for every message.
    remarks: Mutex<HashSet<String>>,
}

/// A message, with all that its verdict is made from.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) arrival: &'a Arrival,
    pub(super) key: &'a str,
    pub(super) settings: &'a ChatSettings,
    pub(super) platform: &'a Platform,
    pub(super) components: &'a Components,
    pub(super) agent: &'a Agent,
}

impl Default for Classifier {
    fn default() -> Self {
        Self { seen: Mutex::new(LruCache::sparse(MAX_REMEMBERED)), remarks: Mutex::default() }
    }
}

impl Classifier {
    pub(super) fn verdict(&self, case: Case<'_>) -> Verdict {
        self.refusal(case).unwrap_or_else(|| self.wake(case))
    }

    /// Remembers `key`, and says whether it is new.
    pub(super) fn is_first(&self, key: &str) -> bool {
        self.seen.lock().put(fingerprint(&[key]), ()).is_none()
    }

    /// Lets a message that could not be stored come again.
    pub(super) fn forget(&self, key: &str) {
        self.seen.lock().pop(&fingerprint(&[key]));
    }

    /// Gives a verdict if the message is not heard.
    fn refusal(&self, case: Case<'_>) -> Option<Verdict> {
        let Case { arrival, key, settings, platform, agent, .. } = case;
        let (Inbound { conversation, speaker, id, .. }, ids) = (&arrival.inbound, &platform.ids);
        let is_own_account = |user: &str| {
            user == arrival.place.account
                || platform.is_connected(user)
                || nodes::has_account(agent, ids, |account| account == user)
        };
        if is_own_account(ids.own(speaker.id.as_str())) {
            return Some(Verdict::Own);
        }
        let is_listed = speaker.is_admin() || settings.allows(ids, conversation);
        let may_be_exempt =
            !is_listed && settings.role_while_paused(ids, &arrival.inbound).is_some();
        if !is_listed && !may_be_exempt && !settings.is_open_command(&arrival.inbound) {
            if settings
                .group(conversation)
                .is_some_and(|it| it.is_enabled.is_some() || it.is_paused)
            {
                return Some(Verdict::SwitchedOff);
            }
            if arrival.is_plainly_for_the_bot() {
                let list = if arrival.place.chat.is_group() { "group" } else { "user" };
                let key = settings.settings_key(ids);
                self.remark(format!(
                    "ignoring {conversation}, which is not in {key}.{list}Whitelist"
                ));
            }
            return Some(Verdict::NotListed);
        }
        if id.is_some() && !self.is_first(key) {
            return Some(Verdict::Repeated);
        }
        if settings.is_too_old(ids, arrival.time) {
            let limit =
                settings.access(ids).map(|access| access.max_message_age).unwrap_or_default();
            self.remark(format!(
                "ignoring messages that are over {limit:?} old; if they are not, check both machines' clocks"
            ));
            return Some(Verdict::Stale);
        }
        if !is_listed {
            return Some(if may_be_exempt { Verdict::WhileOff } else { Verdict::OpenCommand });
        }
        // Where several of the bot's accounts share a group, each gets a copy, and one must take it.
        let serves = platform.note_heard(conversation, &arrival.place.account);
        let is_for_another = !serves || arrival.mentioned().any(is_own_account);
        (is_for_another && !arrival.is_plainly_for_the_bot()).then_some(Verdict::OtherAccount)
    }

    fn wake(&self, case: Case<'_>) -> Verdict {
        let Case { arrival, settings, components, .. } = case;
        let Inbound { conversation: chat, text, .. } = &arrival.inbound;
        if components.mutes.is_surely_muted(chat, &arrival.place.account) {
            return Verdict::Muted;
        }
        if settings.limits_enabled && components.breaker.is_paused(&arrival.inbound) {
            return Verdict::Paused;
        }
        if arrival.is_poke {
            return Verdict::Poke;
        }
        if arrival.is_plainly_for_the_bot() {
            return if chat.group_id().is_some() { Verdict::Mention } else { Verdict::Private };
        }
        match reply_verdict(case) {
            Some(Verdict::Reply) => Verdict::Reply,
            _ if has_keyword(text, &settings.wake_in(chat).words) => Verdict::Word,
            Some(verdict) => verdict,
            None => Self::wake_by_chance(case),
        }
    }

    /// Among several nodes, only the one that takes the chat's chatter may wake by chance.
    fn wake_by_chance(case: Case<'_>) -> Verdict {
        let Case { arrival, settings, platform, components, agent, .. } = case;
        let chat = &arrival.inbound.conversation;
        let rules = settings.wake_in(chat);
        let has_text = |part: &Part| matches!(part, Part::Text(text) if !text.trim().is_empty());
        if rules.chance <= 0.0
            || !arrival.is_open_talk()
            || arrival.inbound.says_yes()
            || !arrival.parts.iter().any(has_text)
            || !nodes::is_responsible(agent, &platform.ids, chat, &arrival.place.account)
        {
            return Verdict::Chatter;
        }
        components.joining_in.verdict(chat, rules)
    }

    fn remark(&self, remark: String) {
        let mut remarks = self.remarks.lock();
        if remarks.len() < MAX_REMARKS && !remarks.contains(&remark) {
            tracing::info!("{remark}");
            remarks.insert(remark);
        }
    }
}

/// Gives none if the message surely does not reply to the bot. One whose quote is unknown here keeps
/// its place in the order, and the quote is looked up when its handling begins.
fn reply_verdict(Case { arrival, settings, components, .. }: Case<'_>) -> Option<Verdict> {
    let (id, chat) = (arrival.parts.iter().find_map(Part::quoted)?, &arrival.inbound.conversation);
    if !arrival.is_open_talk() || !settings.wake_in(chat).on_reply {
        return None;
    }
    let is_own = match (&arrival.quoted, components.log.find_recent(chat, |old| old.has_id(id))) {
        (Some(quoted), _) if !quoted.sender.is_empty() => quoted.sender == arrival.place.account,
        (_, Some(entry)) => entry.source() == Source::Own,
        (_, None) => return Some(Verdict::PossibleReply),
    };
    is_own.then_some(Verdict::Reply)
}
