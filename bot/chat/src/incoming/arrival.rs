//! A message that has just arrived, in the agent's terms.

use chrono::DateTime;
use vicky_core::{Inbound, Speaker, text::fingerprint};

use crate::{
    events::Incoming,
    ids::Ids,
    message::{Address, Message, Part, words},
    settings::ChatSettings,
};

const BARE_MENTION: &str = "[an @ of you, with no text]";
const POKE: &str = "[a poke at you]";

pub(super) struct Arrival {
    pub(super) inbound: Inbound,
    pub(super) place: Address,
    /// When the platform says that it was sent, in seconds since 1970.
    pub(super) time: Option<i64>,
    /// Without an @ that only calls the bot.
    pub(super) parts: Vec<Part>,
    pub(super) quoted: Option<Message>,
    mentions_bot: bool,
    pub(super) is_poke: bool,
    /// Whether the platform has yet to say if the sender is a moderator.
    pub(super) lacks_role: bool,
}

/// QQ puts an @ of its author after a quote, in front of whatever one then types.
fn drop_mention_before_command(parts: &mut Vec<Part>) {
    if let [Part::Quote(_), Part::Mention(_), rest @ ..] = parts.as_slice()
        && Inbound::parse_command(&words(rest, "")).is_some()
    {
        parts.remove(1);
    }
}

/// On a phone, people pick the picture first, and then type the command.
fn move_command_before_pictures(parts: &mut [Part]) {
    let first = parts.iter().take_while(|part| part.quoted().is_some()).count();
    let rest = parts.get_mut(first..).unwrap_or_default();
    let pictures = rest
        .iter()
        .take_while(|part| {
            is_blank(part) || part.picture().is_some() || matches!(part, Part::Labelled { .. })
        })
        .count();
    if matches!(rest.get(pictures), Some(Part::Text(text)) if Inbound::parse_command(text).is_some())
    {
        rest.rotate_left(pictures);
    }
}

fn is_blank(part: &Part) -> bool {
    matches!(part, Part::Text(text) if text.trim().is_empty())
}

/// Drops the mentions of `account`, except those in the middle of a sentence, which would lose a word.
fn drop_calls(parts: &mut Vec<Part>, account: &str) {
    let is_call = |part: &Part| part.mentioned() == Some(account);
    let says_something = |part: &Part| !is_call(part) && !is_blank(part) && part.quoted().is_none();
    let mut without = Vec::from_iter(parts.iter().filter(|part| !is_call(part)).cloned());
    drop_mention_before_command(&mut without);
    move_command_before_pictures(&mut without);
    let sentence =
        parts.iter().position(says_something).zip(parts.iter().rposition(says_something));
    match sentence.filter(|_| Inbound::parse_command(&words(&without, "")).is_none()) {
        Some((first, last)) => {
            let mut indexes = 0..;
            parts.retain(|part| {
                indexes.next().is_some_and(|it| (first..last).contains(&it)) || !is_call(part)
            });
        }
        None => *parts = without,
    }
}

impl Arrival {
    pub(super) fn new(incoming: Incoming, ids: &Ids, settings: &ChatSettings) -> Self {
        let Incoming { place, message, quoted, is_from_moderator } = incoming;
        let Message { id, time, sender, name, mut parts } = message;
        let mentions_bot = parts.iter().any(|part| part.mentioned() == Some(&place.account));
        // Most chatter is one text, and has nothing to rearrange.
        if mentions_bot || parts.len() > 1 {
            drop_calls(&mut parts, &place.account);
        }
        let mut text = words(&parts, &ids.prefix);
        if text.is_empty() && mentions_bot {
            text.push_str(BARE_MENTION);
        }
        let speaker = Speaker::member(ids.user(&sender)).named(name);
        let mut inbound =
            Inbound::new(ids.conversation(&place.chat), speaker, text).at(settings.timezone.now());
        (inbound.id, inbound.route) = (id, Some(ids.origin(&place)));
        inbound.speaker.role = settings.role(ids, &inbound, is_from_moderator == Some(true));
        inbound.foreign = parts.iter().any(Part::is_foreign);
        // One that was held up on its way must not approve a request that was sent meanwhile.
        if inbound.is_bare_approval()
            && let Some(latest) =
                time.and_then(|time| DateTime::from_timestamp(time.saturating_add(1), 0))
        {
            inbound.sent_at = inbound.sent_at.min(settings.timezone.at(latest));
        }
        let lacks_role = is_from_moderator.is_none() && place.chat.is_group();
        Self { inbound, place, time, parts, quoted, mentions_bot, is_poke: false, lacks_role }
    }

    /// A poke reads like an @ of the bot, with words that say what it was.
    pub(super) fn of_poke(
        place: Address,
        poke: Message,
        ids: &Ids,
        settings: &ChatSettings,
    ) -> Self {
        let parts = vec![Part::Mention(place.account.clone()), Part::Text(POKE.to_owned())];
        let message = Message { parts, ..poke };
        let incoming = Incoming { place, message, quoted: None, is_from_moderator: Some(false) };
        Self { is_poke: true, ..Self::new(incoming, ids, settings) }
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
