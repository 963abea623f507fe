//! The names of chats and of their members, as far as the platforms tell them.

use std::{hash::Hash, num::NonZeroUsize, sync::Arc, time::Duration};

use chrono::{DateTime, FixedOffset};
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout};
use vicky_core::{ConversationId, Inbound, Texts};

use crate::{
    message::{Address, Member, OWN_NAME},
    platform::Platform,
};

/// The time for a platform to answer a look-up. The chat waits meanwhile.
pub(crate) const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(3);
const NAMES_LAST: Duration = Duration::from_secs(3600);
/// Also how soon a platform that has given no name is asked again.
const MEMBERS_LAST: Duration = Duration::from_secs(60);
/// Short, because someone who has lost the role keeps it for this long.
const ROLE_LASTS: Duration = Duration::from_secs(10);
const MAX_CHATS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);
const MAX_MEMBER_LISTS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(15);
/// A group's moderators can write these names into the system prompt, so they are short and quoted.
const MAX_NAME_CHARS: usize = 32;

#[derive(Clone, Default)]
struct Names {
    group: Option<String>,
    own: Option<String>,
}

/// Values with the time until which they hold.
type Cache<K, V> = Mutex<LruCache<K, (V, Instant)>>;

/// The value under `key`, if it still holds.
fn fresh<K: Hash + Eq, V: Clone>(cache: &Cache<K, V>, key: &K) -> Option<V> {
    let mut cache = cache.lock();
    cache.get(key).filter(|(_, until)| Instant::now() < *until).map(|(value, _)| value.clone())
}

pub(crate) struct Directory {
    /// By chat and account.
    names: Cache<(ConversationId, String), Names>,
    members: Cache<ConversationId, Arc<[Member]>>,
    /// By chat and user.
    is_moderator: Cache<(ConversationId, String), bool>,
    /// The groups that have lately had a message that was not heard, with the account that got it and when.
    unheard: Mutex<LruCache<ConversationId, (String, DateTime<FixedOffset>)>>,
}

impl Default for Directory {
    fn default() -> Self {
        Self {
            names: LruCache::sparse(MAX_CHATS).into(),
            members: LruCache::sparse(MAX_MEMBER_LISTS).into(),
            is_moderator: LruCache::sparse(MAX_CHATS).into(),
            unheard: LruCache::sparse(MAX_CHATS).into(),
        }
    }
}

/// Gives none also if the platform is too slow.
pub(crate) async fn look_up_member(
    platform: &Platform,
    place: &Address,
    user: &str,
) -> Option<Member> {
    timeout(LOOK_UP_TIMEOUT, platform.adapter.member(place, user)).await.ok()?
}

impl Directory {
    /// The section of the system prompt that says where the bot is, and who it is there.
    pub(crate) async fn describe(
        &self,
        platform: &Platform,
        place: &Address,
        texts: Texts,
    ) -> String {
        let Names { group, own } = self.names(platform, place).await;
        let quoted = |name: &str| {
            let characters = name.chars().map(|c| if c.is_whitespace() { ' ' } else { c });
            Value::from(String::from_iter(characters.take(MAX_NAME_CHARS)))
        };
        let (own_id, own_name) =
            (platform.ids.user(&place.account), quoted(own.as_deref().unwrap_or(OWN_NAME)));
        let title = platform.adapter.title();
        if place.chat.is_group() {
            let name = quoted(group.as_deref().unwrap_or_default());
            texts.prompt_in_group(&place.chat.id, name, own_id, own_name, title)
        } else {
            texts.prompt_in_private(own_id, own_name, title)
        }
    }

    pub(crate) fn note_unheard(&self, message: &Inbound, account: &str) {
        let heard = (account.to_owned(), message.sent_at);
        self.unheard.lock().put(message.conversation.clone(), heard);
    }

    /// Each group of [`Self::note_unheard`], with the account and the time.
    pub(crate) fn unheard(&self) -> Vec<(ConversationId, String, DateTime<FixedOffset>)> {
        let unheard = self.unheard.lock();
        unheard.iter().map(|(chat, (account, at))| (chat.clone(), account.clone(), *at)).collect()
    }

    pub(crate) async fn group_name(&self, platform: &Platform, place: &Address) -> Option<String> {
        self.names(platform, place).await.group
    }

    /// What the chat shows the bot as.
    pub(crate) async fn own_name(&self, platform: &Platform, place: &Address) -> String {
        self.names(platform, place).await.own.unwrap_or_else(|| OWN_NAME.to_owned())
    }

    /// A failed look-up leaves the old names, because each change costs the provider's cache.
    async fn names(&self, platform: &Platform, place: &Address) -> Names {
        let key = (platform.ids.conversation(&place.chat), place.account.clone());
        if let Some(names) = fresh(&self.names, &key) {
            return names;
        }
        let old = self.names.lock().peek(&key).map(|(names, _)| names.clone()).unwrap_or_default();
        let group = async {
            let name = place.chat.is_group().then(|| platform.adapter.group_name(place))?;
            timeout(LOOK_UP_TIMEOUT, name).await.ok()?
        };
        let (group, own) = tokio::join!(group, look_up_member(platform, place, &place.account));
        let is_complete = own.is_some() && group.is_some() == place.chat.is_group();
        let names = Names { group: group.or(old.group), own: own.map(|own| own.name).or(old.own) };
        let until = Instant::now() + if is_complete { NAMES_LAST } else { MEMBERS_LAST };
        self.names.lock().put(key, (names.clone(), until));
        names
    }

    /// For a platform whose messages do not say so.
    pub(crate) async fn is_moderator(
        &self,
        platform: &Platform,
        place: &Address,
        user: &str,
    ) -> bool {
        let key = (platform.ids.conversation(&place.chat), user.to_owned());
        if let Some(is_moderator) = fresh(&self.is_moderator, &key) {
            return is_moderator;
        }
        let is_moderator =
            look_up_member(platform, place, user).await.is_some_and(|it| it.is_moderator);
        self.is_moderator.lock().put(key, (is_moderator, Instant::now() + ROLE_LASTS));
        is_moderator
    }

    /// All who are in a group, if the platform lists them.
    pub(crate) async fn members(&self, platform: &Platform, place: &Address) -> Arc<[Member]> {
        let chat = platform.ids.conversation(&place.chat);
        if let Some(members) = fresh(&self.members, &chat) {
            return members;
        }
        let listed = timeout(LOOK_UP_TIMEOUT, platform.adapter.members(place)).await;
        let members: Arc<[Member]> = listed.unwrap_or_default().into();
        self.members.lock().put(chat, (Arc::clone(&members), Instant::now() + MEMBERS_LAST));
        members
    }
}
