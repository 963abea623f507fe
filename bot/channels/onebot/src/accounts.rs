//! The QQ accounts that are connected.

use std::sync::{Arc, atomic::Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;
use vicky_chat::EventSender;

use crate::{link::Link, problems::Problems};

#[derive(Default)]
pub(crate) struct Accounts {
    /// By account, and then the newest first. One account can have several.
    links: watch::Sender<Vec<(String, Arc<Link>)>>,
    /// Is told of each change at once, so that it knows an account before that account's events.
    listener: Mutex<Option<EventSender>>,
    /// Why the others are not connected.
    pub(crate) problems: Problems,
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
        self.accounts.report();
    }
}

impl Accounts {
    pub(crate) fn report_to(&self, listener: EventSender) {
        *self.listener.lock() = Some(listener);
    }

    fn report(&self) {
        if let Some(listener) = &*self.listener.lock() {
            listener.set_accounts(self.all());
        }
    }

    /// A newer link of an account is used before an older one.
    pub(crate) fn add(&self, account: String, link: &Arc<Link>) -> Online<'_> {
        self.links.send_modify(|links| {
            let place = links.partition_point(|(other, _)| *other < account);
            links.insert(place, (account, Arc::clone(link)));
        });
        self.report();
        Online { accounts: self, link: Arc::clone(link) }
    }

    pub(crate) fn is_logged_in(&self, account: &str) -> bool {
        let links = self.links.borrow();
        links.iter().any(|(id, link)| id == account && link.is_logged_in.load(Ordering::Relaxed))
    }

    /// Says whether that is news.
    pub(crate) fn note_login(&self, account: &str, is_logged_in: bool) -> bool {
        let mut is_news = false;
        for (_, link) in self.links.borrow().iter().filter(|(id, _)| id == account) {
            is_news |= link.is_logged_in.swap(is_logged_in, Ordering::Relaxed) != is_logged_in;
        }
        if is_news {
            self.report();
        }
        is_news
    }

    fn all(&self) -> Vec<(String, bool)> {
        let mut accounts = Vec::from_iter(self.links.borrow().iter().map(|(id, _)| id.clone()));
        accounts.dedup();
        accounts.into_iter().map(|id| (id.clone(), self.is_logged_in(&id))).collect()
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
