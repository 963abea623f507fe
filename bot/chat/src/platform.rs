//! A platform: its adapter, the bot's accounts there, and which of them serves each chat.

use std::{num::NonZeroUsize, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use vicky_core::{ConversationId, StateStore, StoreError};

use crate::{
    adapter::{Adapter, Delivery, Outgoing, SendError, UnconfirmedSend},
    ids::{Ids, platform_of},
    message::Address,
};

/// Has the account that serves each chat, for the chats that several accounts could reach.
const NAMESPACE: &str = "serving";
const MAX_CHATS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);
/// Copies of one message reach two accounts well within this. After it, the account that served a
/// group may have left it.
const HANDOVER: Duration = Duration::from_secs(10);

pub(crate) struct Platform {
    pub(crate) ids: Ids,
    pub(crate) adapter: Arc<dyn Adapter>,
    /// The accounts that are connected, each with whether it is logged in.
    accounts: watch::Sender<Vec<(String, bool)>>,
    /// The account that last heard a chat, and when, unless that was before this start.
    serving: Mutex<LruCache<ConversationId, (String, Option<Instant>)>>,
    store: Arc<dyn StateStore>,
}

impl Platform {
    fn new(adapter: Arc<dyn Adapter>, store: Arc<dyn StateStore>) -> Self {
        Self {
            ids: Ids::new(adapter.platform()),
            adapter,
            accounts: watch::Sender::default(),
            serving: Mutex::new(LruCache::sparse(MAX_CHATS)),
            store,
        }
    }

    /// [`Adapter::send`], whose panic must not end the chat's send worker.
    pub(crate) async fn send(
        &self,
        to: &Address,
        message: &Outgoing,
    ) -> Result<Option<String>, SendError> {
        let sent = AssertUnwindSafe(self.adapter.send(to, message)).catch_unwind().await;
        sent.unwrap_or_else(|_| Err(SendError::Unknown("the adapter panicked".to_owned())))
    }

    /// [`Adapter::was_sent`], guarded likewise.
    pub(crate) async fn was_sent(&self, to: &Address, send: &UnconfirmedSend<'_>) -> Delivery {
        let asking = AssertUnwindSafe(self.adapter.was_sent(to, send));
        asking.catch_unwind().await.unwrap_or(Delivery::Unknown)
    }

    pub(crate) fn set_accounts(&self, accounts: Vec<(String, bool)>) {
        self.accounts.send_if_modified(|old| std::mem::replace(old, accounts) != *old);
    }

    pub(crate) fn accounts(&self) -> Vec<(String, bool)> {
        self.accounts.borrow().clone()
    }

    /// Tells of each change to [`Self::accounts`].
    pub(crate) fn account_changes(&self) -> watch::Receiver<Vec<(String, bool)>> {
        self.accounts.subscribe()
    }

    pub(crate) fn is_connected(&self, account: &str) -> bool {
        self.accounts.borrow().iter().any(|(connected, _)| connected == account)
    }

    pub(crate) fn is_logged_in(&self, account: &str) -> bool {
        self.accounts.borrow().iter().any(|(id, is_logged_in)| id == account && *is_logged_in)
    }

    /// Notes that `account` has heard `chat`, unless another has just done so. Says whether it is
    /// now the one that serves the chat.
    pub(crate) fn note_heard(&self, chat: &ConversationId, account: &str) -> bool {
        let (mut serving, now) = (self.serving.lock(), Instant::now());
        let (holder, heard) = serving.get_or_insert_mut(chat.clone(), Default::default);
        if holder != account {
            let is_held =
                heard.is_some_and(|heard| now - heard < HANDOVER) && self.is_connected(holder);
            if is_held && chat.group_id().is_some() {
                return false;
            }
            account.clone_into(holder);
            self.store_serving(chat, account);
        }
        *heard = Some(now);
        true
    }

    /// After a restart, a message that answers nobody must still go through an account that is in the chat.
    fn store_serving(&self, chat: &ConversationId, account: &str) {
        if self.accounts_for(chat).len() > 1 {
            let (store, chat, account) =
                (Arc::clone(&self.store), chat.to_string(), account.to_owned());
            tokio::spawn(async move {
                if let Err(error) = store.put(NAMESPACE, &chat, Some(&account)).await {
                    tracing::warn!("the account that serves {chat} was not stored: {error}");
                }
            });
        }
    }

    /// The connected account that last heard a chat.
    pub(crate) fn serving(&self, chat: &ConversationId) -> Option<String> {
        let account = self.serving.lock().peek(chat).map(|(account, _)| account.clone());
        account.filter(|account| self.is_connected(account))
    }

    /// Whether any account is logged in.
    pub(crate) fn has_login(&self) -> bool {
        self.accounts.borrow().iter().any(|(_, is_logged_in)| *is_logged_in)
    }

    /// The connected accounts that could take part in a chat, each with whether it is logged in.
    fn accounts_for(&self, chat: &ConversationId) -> Vec<(String, bool)> {
        let (mut accounts, chat) = (self.accounts(), self.ids.chat(chat));
        accounts.retain(|(account, _)| self.adapter.can_reach(account, &chat));
        accounts
    }

    /// An account that is logged in, and could take part in a chat.
    pub(crate) fn logged_in_for(&self, chat: &ConversationId) -> Option<String> {
        let mut accounts = self.accounts_for(chat).into_iter();
        accounts.find(|(_, is_logged_in)| *is_logged_in).map(|(account, _)| account)
    }

    /// The account for a message that answers none.
    pub(crate) fn account_for(&self, chat: &ConversationId) -> Option<String> {
        let any_connected = || self.accounts_for(chat).into_iter().next().map(|(id, _)| id);
        self.serving(chat).or_else(|| self.logged_in_for(chat)).or_else(any_connected)
    }
}

/// All platforms that the program has an adapter for. Clones share them.
#[derive(Clone)]
pub(crate) struct Platforms(Arc<[Arc<Platform>]>);

impl Platforms {
    pub(crate) fn new(adapters: Vec<Arc<dyn Adapter>>, store: &Arc<dyn StateStore>) -> Self {
        let platform = |adapter| Arc::new(Platform::new(adapter, Arc::clone(store)));
        Self(adapters.into_iter().map(platform).collect())
    }

    /// Reads which account has served each chat before this start.
    pub(crate) async fn load(&self) -> Result<(), StoreError> {
        let Some(any) = self.0.first() else { return Ok(()) };
        for (chat, account) in any.store.list(NAMESPACE, "").await? {
            if let Ok(chat) = chat.parse()
                && let Some(platform) = self.of(&chat)
            {
                platform.serving.lock().put(chat, (account, None));
            }
        }
        Ok(())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Platform>> {
        self.0.iter()
    }

    /// All but the one that the console plays.
    pub(crate) fn real(&self) -> impl Iterator<Item = &Arc<Platform>> {
        self.all().filter(|platform| !platform.ids.is_test())
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<Platform>> {
        self.all().find(|platform| platform.ids.platform == name)
    }

    pub(crate) fn of(&self, conversation: &ConversationId) -> Option<&Arc<Platform>> {
        self.named(platform_of(conversation)?)
    }
}
