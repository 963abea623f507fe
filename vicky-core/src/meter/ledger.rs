//! Tokens per day. They are reserved before a request and settled after it, so that requests which
//! run together cannot overshoot a budget.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{Days, NaiveDate};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

use super::limits::{Account, LimitError, Payer, Spending};
use crate::{
    agent::ending::TurnError,
    coordination::{Cluster, InboxStore, Reserved},
    identity::ConversationId,
    inbound::Inbound,
    store::{StateStore, StoreError},
};

/// Keys are `DAY ACCOUNT`, and values are [`Spending`] as JSON.
const NAMESPACE: &str = "usage";
const KEPT: Days = Days::new(92);
/// A crash loses the counts of this long.
const SAVE_DELAY: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(200);
/// Chatter must not keep the disk busy.
const MESSAGES_SAVE_DELAY: Duration = Duration::from_secs(60);

pub(crate) struct Ledger {
    store: Arc<dyn StateStore>,
    inbox: Option<Arc<dyn InboxStore>>,
    books: Mutex<Books>,
    /// Charges on their way to the cluster.
    charging: TaskTracker,
    /// Held while the store is read or written, so that no count is missed or read twice.
    storing: tokio::sync::Mutex<()>,
    settled: Notify,
}

#[derive(Default)]
struct Books {
    day: NaiveDate,
    spent: HashMap<Account, u64>,
    reserved: HashMap<Account, u64>,
    unsaved: HashMap<String, Spending>,
    /// Unsaved too, with no save planned.
    kept_back: HashMap<String, Spending>,
    /// Unsaved too, by day and group.
    messages: HashMap<(NaiveDate, Option<ConversationId>), u64>,
}

/// Tokens that are set aside. When it is dropped, `charge` takes their place.
pub(crate) struct Reservation {
    ledger: Arc<Ledger>,
    accounts: Vec<Account>,
    tokens: u64,
    /// Its id, if the cluster keeps it and the books do not.
    shared: Option<String>,
    pub(crate) charge: Option<Spending>,
}

impl Ledger {
    pub(crate) fn new(store: Arc<dyn StateStore>, inbox: Option<Arc<dyn InboxStore>>) -> Arc<Self> {
        let (books, charging, storing, settled) = Default::default();
        Arc::new(Self { store, inbox, books, charging, storing, settled })
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        self.inbox.as_ref()?.cluster()
    }

    pub(crate) async fn flush(&self) {
        self.charging.close();
        tokio::time::timeout(SAVE_DELAY, self.charging.wait()).await.ok();
        self.save().await;
    }

    /// Waits while only the reservations of others are in the way, because most of those come back.
    pub(crate) async fn reserve(
        self: &Arc<Self>,
        payers: &[Payer],
        tokens: u64,
        today: NaiveDate,
    ) -> Result<Reservation, TurnError> {
        self.open(today).await?;
        if self.cluster().is_some() && payers.iter().any(|(_, it)| it.tokens_per_day > 0) {
            return self.reserve_in_cluster(payers, tokens).await;
        }
        loop {
            let settled = self.settled.notified();
            if self.books.lock().set_aside(payers, tokens)? {
                let accounts = payers.iter().map(|(account, _)| account.clone()).collect();
                return Ok(Reservation {
                    ledger: Arc::clone(self),
                    accounts,
                    tokens,
                    shared: None,
                    charge: None,
                });
            }
            settled.await;
        }
    }

    async fn reserve_in_cluster(
        self: &Arc<Self>,
        payers: &[Payer],
        tokens: u64,
    ) -> Result<Reservation, TurnError> {
        let (id, day) = (format!("{:032x}", fastrand::u128(..)), self.books.lock().day);
        let limited = Vec::from_iter(payers.iter().filter(|(_, it)| it.tokens_per_day > 0));
        let budgets = Vec::from_iter(
            limited.iter().map(|(account, it)| (format!("{day} {account}"), it.tokens_per_day)),
        );
        let accounts = payers.iter().map(|(account, _)| account.clone()).collect();
        // Made first, so that it is given back even if the answer is lost.
        let mut reservation = Reservation {
            ledger: Arc::clone(self),
            accounts,
            tokens,
            shared: Some(id),
            charge: None,
        };
        loop {
            // In a task, so that a stopped turn gives it back after the statement, and not before.
            let (asked, verdict) = tokio::spawn(reservation.ask_cluster(budgets.clone()))
                .await
                .map_err(StoreError::backend)??;
            reservation = asked;
            match verdict {
                Reserved::Yes => return Ok(reservation),
                Reserved::Exceeds(index) if let Some((account, it)) = limited.get(index) => {
                    return Err(LimitError::Tokens(account.clone(), it.tokens_per_day).into());
                }
                _ => tokio::time::sleep(LOOK_AGAIN).await,
            }
        }
    }

    async fn charge_cluster(
        self: Arc<Self>,
        reservation: String,
        amounts: Vec<(String, Spending)>,
    ) {
        while let Some(cluster) = self.cluster()
            && cluster.charge(Some(&reservation), &amounts).await.is_err()
        {
            tokio::time::sleep(SAVE_DELAY).await;
        }
    }

    pub(crate) fn count_message(self: &Arc<Self>, Inbound { conversation, sent_at, .. }: &Inbound) {
        let group = conversation.group_id().map(|_| conversation.clone());
        let mut books = self.books.lock();
        if books.messages.is_empty() {
            self.save_after(MESSAGES_SAVE_DELAY);
        }
        *books.messages.entry((sent_at.date_naive(), group)).or_default() += 1;
    }

    fn save_after(self: &Arc<Self>, delay: Duration) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let ledger = Arc::clone(self);
        runtime.spawn(async move {
            tokio::time::sleep(delay).await;
            ledger.save().await;
        });
    }

    async fn open(&self, today: NaiveDate) -> Result<(), StoreError> {
        let is_open = || self.books.lock().day >= today;
        if is_open() {
            return Ok(());
        }
        let _storing = self.storing.lock().await;
        if !is_open() {
            let spent = self.read(today).await?.into_iter().map(|(it, spent)| (it, spent.tokens()));
            let oldest = today.checked_sub_days(KEPT).unwrap_or_default();
            self.store.discard_before(NAMESPACE, &oldest.to_string()).await?;
            let mut books = self.books.lock();
            (books.day, books.spent) = (today, spent.collect());
        }
        Ok(())
    }

    pub(crate) async fn on(&self, day: NaiveDate) -> Result<Vec<(Account, Spending)>, StoreError> {
        self.save().await;
        self.read(day).await
    }

    async fn read(&self, day: NaiveDate) -> Result<Vec<(Account, Spending)>, StoreError> {
        let prefix = format!("{day} ");
        let row = |(key, value): (String, String)| {
            Account::read(key.strip_prefix(&prefix)?).zip(serde_json::from_str(&value).ok())
        };
        Ok(self.store.list(NAMESPACE, &prefix).await?.into_iter().filter_map(row).collect())
    }

    pub(crate) async fn save(&self) {
        let _storing = self.storing.lock().await;
        let unsaved = self.books.lock().take_unsaved();
        let outcomes = match self.cluster() {
            Some(cluster) => return self.save_in(cluster, Vec::from_iter(unsaved)).await,
            None => join_all(unsaved.iter().map(|(key, more)| self.add(key, *more))).await,
        };
        if let Some(error) = outcomes.into_iter().find_map(Result::err) {
            tracing::error!("token counts were not stored, and last only until a restart: {error}");
        }
    }

    /// What an outage keeps out goes in with the next counts.
    async fn save_in(&self, cluster: &dyn Cluster, amounts: Vec<(String, Spending)>) {
        if !amounts.is_empty()
            && let Err(error) = cluster.charge(None, &amounts).await
        {
            tracing::warn!("token counts are not stored yet: {error}");
            let mut books = self.books.lock();
            amounts
                .into_iter()
                .for_each(|(key, it)| *books.kept_back.entry(key).or_default() += it);
        }
    }

    /// Adds to what is stored, because a terminal's process may be counting too.
    async fn add(&self, key: &str, more: Spending) -> Result<(), StoreError> {
        loop {
            let old = self.store.get(NAMESPACE, key).await?;
            let mut sum: Spending =
                old.as_ref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
            sum += more;
            let new = serde_json::to_string(&sum).map_err(StoreError::backend)?;
            if self.store.swap(NAMESPACE, key, old.as_deref(), Some(&new)).await? {
                return Ok(());
            }
        }
    }
}

impl Books {
    fn take_unsaved(&mut self) -> HashMap<String, Spending> {
        let mut unsaved = std::mem::take(&mut self.unsaved);
        self.kept_back.drain().for_each(|(key, it)| *unsaved.entry(key).or_default() += it);
        for ((day, group), count) in std::mem::take(&mut self.messages) {
            let group = group.map(|it| Account::Group(it.key().to_owned()));
            for account in group.into_iter().chain([Account::Overall]) {
                unsaved.entry(format!("{day} {account}")).or_default().messages += count;
            }
        }
        unsaved
    }

    fn set_aside(&mut self, payers: &[Payer], tokens: u64) -> Result<bool, LimitError> {
        let mut has_room = true;
        for (account, allowance) in payers.iter().filter(|(_, it)| it.tokens_per_day > 0) {
            let in_book = |book: &HashMap<Account, u64>| book.get(account).copied().unwrap_or(0);
            let left = allowance.tokens_per_day.saturating_sub(in_book(&self.spent));
            if tokens > left {
                return Err(LimitError::Tokens(account.clone(), allowance.tokens_per_day));
            }
            has_room &= in_book(&self.reserved) <= left - tokens;
        }
        for (account, _) in payers.iter().filter(|_| has_room) {
            *self.reserved.entry(account.clone()).or_default() += tokens;
        }
        Ok(has_room)
    }
}

impl Reservation {
    async fn ask_cluster(
        self,
        budgets: Vec<(String, u64)>,
    ) -> Result<(Self, Reserved), StoreError> {
        let verdict = match self.ledger.cluster().zip(self.shared.as_ref()) {
            Some((cluster, id)) => cluster.reserve(id, &budgets, self.tokens).await?,
            None => Reserved::Yes,
        };
        Ok((self, verdict))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.shared.take(), tokio::runtime::Handle::try_current())
        {
            let day = self.ledger.books.lock().day;
            let amounts = self
                .accounts
                .iter()
                .filter_map(|account| Some((format!("{day} {account}"), self.charge?)));
            self.ledger
                .charging
                .spawn_on(Arc::clone(&self.ledger).charge_cluster(id, amounts.collect()), &runtime);
            return;
        }
        let mut books = self.ledger.books.lock();
        let had_nothing_to_save = books.unsaved.is_empty();
        for account in self.accounts.drain(..) {
            let still = books.reserved.remove(&account).unwrap_or(0).saturating_sub(self.tokens);
            books.reserved.extend((still > 0).then(|| (account.clone(), still)));
            if let Some(charge) = self.charge {
                let key = format!("{} {account}", books.day);
                *books.unsaved.entry(key).or_default() += charge;
                let spent = books.spent.entry(account).or_default();
                *spent = spent.saturating_add(charge.tokens());
            }
        }
        drop(books);
        self.ledger.settled.notify_waiters();
        if had_nothing_to_save && self.charge.is_some() {
            self.ledger.save_after(SAVE_DELAY);
        }
    }
}
