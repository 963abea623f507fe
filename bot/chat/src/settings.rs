//! The chat layer's settings.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use tokio::sync::watch;
use vicky_core::{ConversationId, Inbound, Language, Role, UserId, Zone};

use crate::{ids::Ids, transcription::TranscriptionServer, wake::WakeRules};

/// Some ids. Among them, `*` stands for all, and `discord:*` for all that start with `discord:`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Allowed(HashSet<String>);

impl Allowed {
    /// Whether `id` is one of them.
    pub(crate) fn contains(&self, id: &str) -> bool {
        let all_of_its_kind = || id.split_once(':').map(|(kind, _)| format!("{kind}:*"));
        self.0.contains(id)
            || self.0.contains("*")
            || all_of_its_kind().is_some_and(|all| self.0.contains(&all))
    }
}

impl FromIterator<String> for Allowed {
    fn from_iter<I: IntoIterator<Item = String>>(ids: I) -> Self {
        Self(ids.into_iter().collect())
    }
}

/// Who is heard on one platform, in that platform's own ids.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Access {
    /// The key under which the operator configures the platform, such as `oneBot`.
    pub settings_key: String,
    /// The people with the role of admin. They are heard in every chat.
    pub admins: Vec<String>,
    /// Groups whose members are heard.
    pub groups: Allowed,
    /// People who are heard in private.
    pub users: Allowed,
    /// A message that is older on arrival is ignored; zero for no limit.
    pub max_message_age: Duration,
    /// Whether the admins are told the causes of errors in private.
    pub errors_to_admins: bool,
}

/// How the model's answers are posted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReplyStyle {
    /// Whether an answer quotes its question when other messages have come between. Default: yes.
    pub quotes: bool,
    /// Whether tables, formulas and long code become pictures. Default: yes.
    pub draws: bool,
    /// Whether a short answer goes as a few messages, with pauses for typing. Default: no.
    pub splits: bool,
}

impl Default for ReplyStyle {
    fn default() -> Self {
        Self { quotes: true, draws: true, splits: false }
    }
}

/// What differs in one group.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct GroupSettings {
    /// Whether it is heard, whatever [`Access::groups`] says.
    pub is_enabled: Option<bool>,
    /// Whether a moderator has switched the bot off. They can switch it on again.
    pub is_paused: bool,
    /// The moderators, with or without the platform's name in their ids, in place of those that the platform names.
    pub moderators: Option<Vec<String>>,
    /// What wakes the bot.
    pub wake: WakeRules,
    /// How answers are posted.
    pub replies: ReplyStyle,
}

/// What holds in all chats. Groups are named as the agent names them, such as `telegram:-100123`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChatSettings {
    /// The platforms that are switched on, by [name](crate::Adapter::platform).
    pub platforms: Vec<(String, Access)>,
    /// The groups that have settings of their own.
    pub groups: HashMap<String, GroupSettings>,
    /// The commands that even people on no whitelist may use in private.
    pub open_commands: &'static [&'static str],
    /// What wakes the bot in a group.
    pub wake: WakeRules,
    /// How answers are posted.
    pub replies: ReplyStyle,
    /// A folder with fonts for pictures, besides those of the system.
    pub font_folder: PathBuf,
    /// Transcribes the voice messages that their platform cannot.
    pub transcription: Option<TranscriptionServer>,
    /// The zone in which the model is told the time.
    pub timezone: Zone,
    /// The language of the chat layer's own messages.
    pub language: Language,
    /// Whether the bot-loop breaker and the cap on a turn's messages are on.
    pub limits_enabled: bool,
    /// How many days the chat log is stored. With 0, nothing is.
    pub chat_log_days: u32,
}

impl ChatSettings {
    /// Gives none for a platform that is switched off.
    pub(crate) fn access(&self, ids: &Ids) -> Option<&Access> {
        self.platforms.iter().find(|(name, _)| *name == ids.platform).map(|(_, access)| access)
    }

    pub(crate) fn settings_key(&self, ids: &Ids) -> &str {
        self.access(ids).map_or("", |access| &access.settings_key)
    }

    pub(crate) fn is_admin(&self, ids: &Ids, user: &UserId) -> bool {
        let Some(user) = user.as_str().strip_prefix(&ids.prefix) else { return false };
        self.access(ids).is_some_and(|access| access.admins.iter().any(|admin| admin == user))
    }

    pub(crate) fn group(&self, chat: &ConversationId) -> Option<&GroupSettings> {
        self.groups.get(chat.group_id()?)
    }

    /// The role of a message's sender. `is_moderator` is what the platform says of them.
    pub(crate) fn role(&self, ids: &Ids, inbound: &Inbound, is_moderator: bool) -> Role {
        let (chat, user) = (&inbound.conversation, &inbound.speaker.id);
        let is_listed =
            |list: &Vec<String>| list.iter().any(|id| ids.own(id) == ids.own(user.as_str()));
        let listed = self.group(chat).and_then(|group| group.moderators.as_ref());
        if self.is_admin(ids, user) {
            Role::Admin
        } else if chat.group_id().is_some() && listed.map_or(is_moderator, is_listed) {
            Role::Moderator
        } else {
            Role::Member
        }
    }

    /// Whether an event is too old to be heard. `time` is in seconds since 1970.
    pub(crate) fn is_too_old(&self, ids: &Ids, time: Option<i64>) -> bool {
        let limit = self.access(ids).map_or(0, |access| access.max_message_age.as_secs());
        let age = time.map(|time| chrono::Utc::now().timestamp().saturating_sub(time));
        limit > 0 && age.and_then(|age| u64::try_from(age).ok()).is_some_and(|age| age > limit)
    }

    /// Whether everyone in that chat is heard.
    pub(crate) fn allows(&self, ids: &Ids, chat: &ConversationId) -> bool {
        self.admits(ids, chat) && !self.group(chat).is_some_and(|group| group.is_paused)
    }

    /// Who may send this message although a moderator has switched the bot off. Moderators can ask why and switch
    /// it on again, and nobody loses the means to have their words erased.
    pub(crate) fn role_while_paused(&self, ids: &Ids, inbound: &Inbound) -> Option<Role> {
        inbound.conversation.group_id().filter(|_| self.admits(ids, &inbound.conversation))?;
        match Inbound::parse_command(&inbound.text)?.0.to_lowercase().as_str() {
            "group" | "why" => Some(Role::Moderator),
            "forget" => Some(Role::Member),
            _ => None,
        }
    }

    /// Whether the operator and the admins let everyone in that chat be heard.
    pub(crate) fn admits(&self, ids: &Ids, chat: &ConversationId) -> bool {
        let Some(access) = self.access(ids) else { return false };
        let id = ids.own(chat.key());
        match chat.group_id() {
            Some(_) => {
                let switch = self.group(chat).and_then(|group| group.is_enabled);
                switch.unwrap_or_else(|| access.groups.contains(id))
            }
            None => access.users.contains(id) || access.admins.iter().any(|admin| admin == id),
        }
    }

    /// Whether a message is one of the [open commands](Self::open_commands), typed in private.
    pub(crate) fn is_open_command(&self, inbound: &Inbound) -> bool {
        inbound.conversation.group_id().is_none()
            && Inbound::parse_command(&inbound.text).is_some_and(|(name, _)| {
                self.open_commands.iter().any(|open| open.eq_ignore_ascii_case(name))
            })
    }

    pub(crate) fn wake_in(&self, chat: &ConversationId) -> &WakeRules {
        self.group(chat).map_or(&self.wake, |group| &group.wake)
    }

    pub(crate) fn replies_in(&self, chat: &ConversationId) -> ReplyStyle {
        self.group(chat).map_or(self.replies, |group| group.replies)
    }
}

/// The settings in force. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct LiveSettings(watch::Sender<Arc<ChatSettings>>);

impl LiveSettings {
    pub(crate) fn now(&self) -> Arc<ChatSettings> {
        Arc::clone(&self.0.borrow())
    }

    pub(crate) fn replace(&self, settings: ChatSettings) {
        self.0.send_replace(Arc::new(settings));
    }

    pub(crate) async fn until(&self, holds: impl Fn(&ChatSettings) -> bool) {
        self.0.subscribe().wait_for(|settings| holds(settings)).await.ok();
    }
}
