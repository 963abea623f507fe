//! The groups in which the bot may not speak. Nothing is spent on them meanwhile.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::Utc;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};
use vicky_core::{ConversationId, StateStore, StoreError};

use crate::{
    alerts::Alerts,
    ids::platform_of,
    platform::{Platform, Platforms},
    settings::LiveSettings,
};

/// Keys are `CONVERSATION ACCOUNT`, and values are [`Mute`]s as JSON.
const NAMESPACE: &str = "mutes";
/// The end of a mute may go unreported, so the platform is asked again after this time.
const CHECK_INTERVAL: Duration = Duration::from_secs(60);
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

/// A group, and the account that is muted in it.
type Key = (ConversationId, String);

/// Released data must stay readable: only add to it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mute {
    /// When it ends, in milliseconds since 1970.
    until_ms: Option<i64>,
    #[serde(skip)]
    checked: Option<Instant>,
    /// Whether the account has been connected since the mute began, and so would hear of its end.
    #[serde(skip)]
    is_watched: bool,
}

impl Mute {
    fn is_over(&self) -> bool {
        self.until_ms.is_some_and(|until| until <= Utc::now().timestamp_millis())
    }

    fn needs_check(&self) -> bool {
        self.checked.is_none_or(|then| then.elapsed() >= CHECK_INTERVAL)
    }
}

pub(crate) struct Mutes {
    store: Arc<dyn StateStore>,
    settings: LiveSettings,
    alerts: Arc<Alerts>,
    muted: Mutex<HashMap<Key, Mute>>,
    /// Held while the store is brought in step with `muted`.
    saving: tokio::sync::Mutex<()>,
}

impl Mutes {
    pub(crate) fn new(
        store: Arc<dyn StateStore>,
        settings: LiveSettings,
        alerts: Arc<Alerts>,
    ) -> Self {
        Self { store, settings, alerts, muted: Mutex::default(), saving: Default::default() }
    }

    pub(crate) async fn load(&self) -> Result<(), StoreError> {
        let rows = self.store.list(NAMESPACE, "").await?;
        self.muted.lock().extend(rows.iter().filter_map(|(key, value)| {
            let (chat, account) = key.split_once(' ')?;
            Some(((chat.parse().ok()?, account.to_owned()), serde_json::from_str(value).ok()?))
        }));
        Ok(())
    }

    fn get(&self, chat: &ConversationId, account: &str) -> Option<Mute> {
        let muted = self.muted.lock();
        if muted.is_empty() {
            return None;
        }
        muted.get(&(chat.clone(), account.to_owned())).copied().filter(|mute| !mute.is_over())
    }

    pub(crate) fn is_muted(&self, chat: &ConversationId, account: &str) -> bool {
        self.get(chat, account).is_some()
    }

    /// Whether the platform has lately said that the bot is muted.
    pub(crate) fn is_surely_muted(&self, chat: &ConversationId, account: &str) -> bool {
        self.get(chat, account).is_some_and(|mute| !mute.needs_check())
    }

    /// Like [`Self::is_muted`], but asks the platform first if that is due.
    pub(crate) async fn check(
        &self,
        platform: &Platform,
        chat: &ConversationId,
        account: &str,
    ) -> bool {
        let Some(mute) = self.get(chat, account) else { return false };
        if !mute.needs_check() || !platform.is_connected(account) {
            return true;
        }
        if let Some(mute) = self.muted.lock().get_mut(&(chat.clone(), account.to_owned())) {
            mute.checked = Some(Instant::now());
        }
        // If the platform cannot say, a mute whose end may have been missed must not last for ever.
        let is_presumed = mute.is_watched || mute.until_ms.is_some();
        if !Self::ask(platform, chat, account).await.unwrap_or(is_presumed) {
            self.end(chat, account).await;
        }
        self.is_muted(chat, account)
    }

    /// Notes which accounts of a platform are logged in. The others may miss the end of a mute.
    pub(crate) fn note_accounts(&self, platform: &Platform, accounts: &[(String, bool)]) {
        for ((chat, account), mute) in self.muted.lock().iter_mut() {
            if platform_of(chat) == Some(&platform.ids.platform) {
                mute.is_watched &= accounts.iter().any(|(id, is_in)| id == account && *is_in);
            }
        }
    }

    /// Finds out whether a mute is why the platform has refused a message.
    pub(crate) async fn explains_refusal(
        &self,
        platform: &Platform,
        chat: &ConversationId,
        account: &str,
    ) -> bool {
        let is_muted =
            chat.group_id().is_some() && Self::ask(platform, chat, account).await == Some(true);
        if is_muted {
            self.begin(chat, account, None, true).await;
        }
        is_muted
    }

    async fn ask(platform: &Platform, chat: &ConversationId, account: &str) -> Option<bool> {
        let mut place = platform.ids.address(chat, None);
        account.clone_into(&mut place.account);
        timeout(CHECK_TIMEOUT, platform.adapter.is_muted(&place)).await.ok()?
    }

    /// Forgets the mutes that are over, and asks the platforms about the others.
    pub(crate) async fn check_all(&self, platforms: &Platforms) {
        let all = self.muted.lock().clone();
        for ((chat, account), mute) in &all {
            if mute.is_over() && !self.is_muted(chat, account) {
                self.end(chat, account).await;
            } else if let Some(platform) = platforms.of(chat) {
                self.check(platform, chat, account).await;
            }
        }
    }

    /// Among several nodes, only one `tells_admins`.
    pub(crate) async fn begin(
        &self,
        chat: &ConversationId,
        account: &str,
        duration: Option<Duration>,
        tells_admins: bool,
    ) {
        let is_news = !self.is_muted(chat, account);
        let until_ms = duration.map(|duration| {
            let milliseconds = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
            Utc::now().timestamp_millis().saturating_add(milliseconds)
        });
        let mute = Mute { until_ms, checked: Some(Instant::now()), is_watched: true };
        self.muted.lock().insert((chat.clone(), account.to_owned()), mute);
        if is_news && tells_admins {
            tracing::warn!("the bot is muted in {chat}, and answers nothing there meanwhile");
            self.alerts.tell_of_error(&self.settings.now().language.texts().alert_muted(chat));
        }
        self.save(chat, account).await;
    }

    pub(crate) async fn end(&self, chat: &ConversationId, account: &str) {
        if self.muted.lock().remove(&(chat.clone(), account.to_owned())).is_some() {
            tracing::info!("the bot may speak in {chat} again");
            self.save(chat, account).await;
        }
    }

    async fn save(&self, chat: &ConversationId, account: &str) {
        let _saving = self.saving.lock().await;
        let value = self.get(chat, account).and_then(|mute| serde_json::to_string(&mute).ok());
        let key = format!("{chat} {account}");
        if let Err(error) = self.store.put(NAMESPACE, &key, value.as_deref()).await {
            tracing::warn!("a mute in {chat} was not stored: {error}");
        }
    }
}
