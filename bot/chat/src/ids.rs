//! Turns a platform's own ids into the agent's, and back.
//!
//! A bare id is a QQ number. Every other platform's ids carry its name, as in `telegram:42`, so that
//! people with the same number share no memories, budgets or rights.

use vicky_core::{Content, ConversationId, ConversationKind, Segment, UserId};

use crate::message::{Address, Chat, ChatKind};

/// The name of the platform whose ids are bare.
pub const QQ: &str = "qq";

/// The name of the platform that the console plays. Its one group is [`TEST_GROUP`].
pub const TEST_PLATFORM: &str = "test";
/// The id of the test group. It is bare, and QQ has no such group.
pub const TEST_GROUP: &str = "0";

/// Whether a conversation is the test group, or a private chat with one of its members. Nothing that
/// is caused there may reach a real chat.
pub fn is_test_chat(conversation: &ConversationId) -> bool {
    platform_of(conversation) == Some(TEST_PLATFORM)
}

/// Whether a platform can have this name in ids. It must be lower-case ASCII letters.
pub fn is_platform_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// The name of the platform that a conversation is on, if it is a chat.
pub fn platform_of(conversation: &ConversationId) -> Option<&str> {
    if conversation.group_id() == Some(TEST_GROUP) {
        return Some(TEST_PLATFORM);
    }
    matches!(conversation.kind(), ConversationKind::Group | ConversationKind::Private)
        .then(|| conversation.key().split_once(':').map_or(QQ, |(platform, _)| platform))
}

/// The ids of one platform.
pub(crate) struct Ids {
    pub(crate) platform: String,
    /// What stands before each of its ids.
    pub(crate) prefix: String,
}

impl Ids {
    pub(crate) fn new(platform: &str) -> Self {
        let prefix = if platform == QQ { String::new() } else { format!("{platform}:") };
        Self { platform: platform.to_owned(), prefix }
    }

    fn with_prefix<T>(&self, id: &str, make: impl FnOnce(&str) -> T) -> T {
        if self.prefix.is_empty() { make(id) } else { make(&format!("{}{id}", self.prefix)) }
    }

    /// The platform's own form of a person's or a chat's id.
    pub(crate) fn own<'a>(&self, id: &'a str) -> &'a str {
        id.strip_prefix(&self.prefix).unwrap_or(id)
    }

    pub(crate) fn user(&self, id: &str) -> UserId {
        self.with_prefix(id, |id| id.into())
    }

    pub(crate) fn is_test(&self) -> bool {
        self.platform == TEST_PLATFORM
    }

    pub(crate) fn conversation(&self, chat: &Chat) -> ConversationId {
        if self.is_test() && chat.is_group() {
            return ConversationId::group(TEST_GROUP);
        }
        self.with_prefix(&chat.id, |key| match chat.kind {
            ChatKind::Group => ConversationId::group(key),
            ChatKind::Private => ConversationId::private(key),
        })
    }

    pub(crate) fn chat(&self, conversation: &ConversationId) -> Chat {
        let id = self.own(conversation.key());
        if conversation.group_id().is_some() { Chat::group(id) } else { Chat::private(id) }
    }

    /// What the inbox, the outbox and other nodes call an account. An empty account stands for any.
    pub(crate) fn route(&self, account: &str) -> String {
        [&self.platform, ":", account].concat()
    }

    /// The account in a [route](Self::route) of this platform.
    pub(crate) fn account_in<'a>(&self, route: &'a str) -> Option<&'a str> {
        route.strip_prefix(&self.platform)?.strip_prefix(':')
    }

    /// The value for [`Inbound::route`](vicky_core::Inbound::route): `ACCOUNT` or `ACCOUNT#THREAD`,
    /// and on a second line the reply token, if there is one.
    pub(crate) fn origin(&self, place: &Address) -> String {
        let mut origin = [self.prefix.as_str(), &place.account].concat();
        if let Some(thread) = &place.thread {
            origin.extend(["#", thread]);
        }
        if let Some(token) = &place.reply_token {
            origin.extend(["\n", token]);
        }
        origin
    }

    /// The reverse of [`Self::origin`]. With no origin, the account is empty.
    pub(crate) fn address(&self, conversation: &ConversationId, origin: Option<&str>) -> Address {
        fn split(text: &str, separator: char) -> (&str, Option<String>) {
            text.split_once(separator)
                .map_or((text, None), |(head, tail)| (head, Some(tail.into())))
        }
        let (first_line, reply_token) = split(self.own(origin.unwrap_or_default()), '\n');
        let (account, thread) = split(first_line, '#');
        Address { chat: self.chat(conversation), account: account.to_owned(), thread, reply_token }
    }

    /// Gives the mentions in `content` the platform's own ids.
    pub(crate) fn with_own_mentions(&self, content: Content) -> Content {
        let is_mention = |segment: &Segment| matches!(segment, Segment::Mention(_));
        if self.prefix.is_empty() || !content.segments().iter().any(is_mention) {
            return content;
        }
        let segments = content.segments().iter().map(|segment| match segment {
            Segment::Mention(user) => Segment::Mention(self.own(user).to_owned()),
            other => other.clone(),
        });
        Vec::from_iter(segments).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_and_only_qq_has_bare_ids() {
        for (platform, written, origin) in
            [(QQ, "group:-5", "7#9\n#1"), ("telegram", "group:telegram:-5", "telegram:7#9\n#1")]
        {
            let ids = Ids::new(platform);
            let (thread, reply_token) = (Some("9".into()), Some("#1".into()));
            let place = Address { thread, reply_token, ..Address::new(Chat::group("-5"), "7") };
            let conversation = ids.conversation(&place.chat);
            assert_eq!([conversation.to_string(), ids.origin(&place)], [written, origin]);
            assert_eq!(platform_of(&conversation), Some(platform));
            assert_eq!(ids.address(&conversation, Some(origin)), place);
            assert_eq!(ids.account_in(&ids.route("7")), Some("7"));
        }
    }
}
