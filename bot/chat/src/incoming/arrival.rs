//! A message that has just arrived, in the agent's terms.

use chrono::DateTime;
use vicky_core::{Inbound, Role, Speaker, fingerprint};

use crate::{
    events::Incoming,
    ids::Ids,
    message::{Address, Message, Part, words},
    settings::ChatSettings,
};

const BARE_MENTION: &str = "[an @ of you, with no text]";

pub(super) struct Arrival {
    pub(super) inbound: Inbound,
    pub(super) place: Address,
    /// When the platform says that it was sent, in seconds since 1970.
    pub(super) time: Option<i64>,
    /// Without the @ of the bot.
    pub(super) parts: Vec<Part>,
    pub(super) quoted: Option<Message>,
    mentions_bot: bool,
}

/// QQ puts an @ of its author after a quote, in front of whatever one then types.
fn drop_mention_before_command(parts: &mut Vec<Part>) {
    if let [Part::Quote(_), Part::Mention(_), rest @ ..] = parts.as_slice()
        && Inbound::parse_command(&words(rest, "")).is_some()
    {
        parts.remove(1);
    }
}

impl Arrival {
    pub(super) fn new(incoming: Incoming, ids: &Ids, settings: &ChatSettings) -> Self {
        let Incoming { place, message: Message { id, time, sender, name, mut parts }, quoted } =
            incoming;
        let count = parts.len();
        parts.retain(|part| part.mentioned() != Some(&place.account));
        let mentions_bot = parts.len() < count;
        drop_mention_before_command(&mut parts);
        let mut text = words(&parts, &ids.prefix);
        if text.is_empty() && mentions_bot {
            text.push_str(BARE_MENTION);
        }
        let user = ids.user(&sender);
        let role = if settings.is_admin(ids, &user) { Role::Admin } else { Role::Member };
        let speaker = Speaker::new(user, role).named(name);
        let mut inbound =
            Inbound::new(ids.conversation(&place.chat), speaker, text).at(settings.timezone.now());
        (inbound.id, inbound.route) = (id, Some(ids.origin(&place)));
        inbound.foreign = parts.iter().any(Part::is_foreign);
        // One that was held up on its way must not approve a request that was sent meanwhile.
        if inbound.is_bare_approval()
            && let Some(latest) =
                time.and_then(|time| DateTime::from_timestamp(time.saturating_add(1), 0))
        {
            inbound.sent_at = inbound.sent_at.min(settings.timezone.at(latest));
        }
        Self { inbound, place, time, parts, quoted, mentions_bot }
    }

    pub(super) fn is_plainly_for_the_bot(&self) -> bool {
        self.mentions_bot || !self.place.chat.is_group()
    }

    pub(super) fn mentioned(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(Part::mentioned)
    }

    /// Whether it is no command, and is not shown to someone else with an @.
    pub(super) fn is_open_talk(&self) -> bool {
        self.mentioned().next().is_none() && Inbound::parse_command(&self.inbound.text).is_none()
    }

    /// Its key in the inbox, which every node works out alike. QQ's ids are hashes and can collide,
    /// so the sender and the words count too.
    pub(super) fn key(&self, ids: &Ids) -> String {
        let Inbound { conversation, id, speaker, text, .. } = &self.inbound;
        let (platform, account) = (&ids.platform, &self.place.account);
        let words = fingerprint(&[speaker.id.as_str(), text]);
        match (id, self.time) {
            (Some(id), _) => format!("{platform} {account} {conversation} {id} {words:x}"),
            (None, Some(time)) => format!("{platform} {account} {conversation} - {time}.{words:x}"),
            (None, None) => {
                format!("{platform} {account} {conversation} - {:x}", fastrand::u64(..))
            }
        }
    }

    /// See [`Details::shared_key`](super::details::Details::shared_key).
    pub(super) fn shared_key(&self) -> String {
        let Inbound { conversation, speaker, text, .. } = &self.inbound;
        let time = self.time.unwrap_or_default().to_string();
        format!("{conversation} {:x}", fingerprint(&[speaker.id.as_str(), &time, text]))
    }
}
