//! The QQ accounts that are connected, and which of them serves each chat.

use std::{
    num::NonZeroUsize,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use vicky_core::ConversationId;

use crate::link::Link;

const MAX_ROUTES: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);
/// Copies of one message reach two accounts well within this. After it, the account that served a
/// group may have left it.
const HANDOVER: Duration = Duration::from_secs(10);

pub(crate) struct Accounts {
    /// By account, and then the newest first. One account can have several.
    links: watch::Sender<Vec<(String, Arc<Link>)>>,
    /// The account that last heard a chat, and when.
    routes: Mutex<LruCache<ConversationId, (String, Instant)>>,
}

/// An account's link is in use until this is dropped.
pub(crate) struct Online<'a> {
    accounts: &'a Accounts,
    link: Arc<Link>,
}

impl Drop for Online<'_> {
    fn drop(&mut self) {
        self.accounts
            .links
            .send_modify(|links| links.retain(|(_, link)| !Arc::ptr_eq(link, &self.link)));
    }
}

impl Accounts {
    pub(crate) fn new() -> Self {
        Self { links: watch::Sender::default(), routes: Mutex::new(LruCache::sparse(MAX_ROUTES)) }
    }

    /// A newer link of an account is used before an older one.
    pub(crate) fn add(&self, account: String, link: &Arc<Link>) -> Online<'_> {
        self.links.send_modify(|links| {
            let place = links.partition_point(|(other, _)| *other < account);
            links.insert(place, (account, Arc::clone(link)));
        });
        Online { accounts: self, link: Arc::clone(link) }
    }

    pub(crate) fn has(&self, account: &str) -> bool {
        self.links.borrow().iter().any(|(it, _)| it == account)
    }

    /// Whether that account, or with none, any, is connected and logged in.
    pub(crate) fn is_logged_in(&self, account: Option<&str>) -> bool {
        self.links.borrow().iter().any(|(it, link)| {
            account.is_none_or(|account| account == it) && link.is_logged_in.load(Ordering::Relaxed)
        })
    }

    /// Says whether that is news.
    pub(crate) fn note_login(&self, account: &str, is_logged_in: bool) -> bool {
        let links = self.links.borrow();
        let own = links.iter().filter(|(it, _)| it == account);
        own.filter(|(_, link)| {
            link.is_logged_in.swap(is_logged_in, Ordering::Relaxed) != is_logged_in
        })
        .count()
            > 0
    }

    pub(crate) fn all(&self) -> Vec<(String, bool)> {
        let mut accounts = Vec::from_iter(self.links.borrow().iter().map(|(it, _)| it.clone()));
        accounts.dedup();
        accounts.into_iter().map(|it| (it.clone(), self.is_logged_in(Some(&it)))).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.links.borrow().is_empty()
    }

    /// Notes that `account` has heard `chat`, unless another has just done so. Says whether it serves it.
    pub(crate) fn claim(&self, chat: &ConversationId, account: &str) -> bool {
        let (mut routes, now) = (self.routes.lock(), Instant::now());
        let (holder, heard) = routes.get_or_insert_mut(chat.clone(), || (account.to_owned(), now));
        if holder != account
            && chat.group_id().is_some()
            && now - *heard < HANDOVER
            && self.has(holder)
        {
            return false;
        }
        account.clone_into(holder);
        *heard = now;
        true
    }

    pub(crate) fn serving(&self, chat: &ConversationId) -> Option<String> {
        self.routes
            .lock()
            .peek(chat)
            .map(|(account, _)| account.clone())
            .filter(|account| self.has(account))
    }

    /// The link of that account, or with none, of any.
    pub(crate) fn link(&self, account: Option<&str>) -> Option<(String, Arc<Link>)> {
        let links = self.links.borrow();
        let mut open = links
            .iter()
            .filter(|(it, link)| account.is_none_or(|account| account == *it) && link.is_open());
        open.next().map(|(account, link)| (account.clone(), Arc::clone(link)))
    }

    pub(crate) async fn wait_for_link(&self, account: Option<&str>) -> (String, Arc<Link>) {
        let mut changes = self.links.subscribe();
        loop {
            if let Some(link) = self.link(account) {
                return link;
            }
            changes.changed().await.ok();
        }
    }
}
