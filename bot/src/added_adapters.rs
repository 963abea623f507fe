//! The adapters that the program has added, and the settings that each was given.

use std::{collections::HashMap, convert::Infallible, future::pending, sync::Arc, time::Duration};

use anyhow::anyhow;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use vicky_chat::{Adapter, ChatLayer};

use crate::{config::Config, live_config::LiveConfig};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// An adapter that has been without an account for this long gets a warning in the log.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct AddedAdapters {
    pub(crate) all: Vec<Arc<dyn Adapter>>,
    /// By platform.
    applied: Mutex<HashMap<String, Value>>,
}

impl AddedAdapters {
    pub(crate) fn new(all: Vec<Arc<dyn Adapter>>) -> Self {
        Self { all, applied: Mutex::default() }
    }

    /// Gives each adapter its own settings if they have changed. The error is the first refusal.
    pub(crate) fn configure(&self, config: &Config) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for adapter in &self.all {
            let name = adapter.platform();
            let Some(given) = config.adapters.get(name) else { continue };
            let settings = Value::from(given.settings.clone());
            if self.applied.lock().get(name) == Some(&settings) {
                continue;
            }
            match adapter.apply_settings(&settings) {
                Ok(()) => drop(self.applied.lock().insert(name.to_owned(), settings)),
                Err(fault) => {
                    outcome = outcome.and(Err(anyhow!("adapters.{name}.settings: {fault}")))
                }
            }
        }
        outcome
    }

    /// Whether the program has this adapter, and that has yet to accept any settings.
    pub(crate) fn lacks_settings(&self, platform: &str) -> bool {
        self.all.iter().any(|adapter| adapter.platform() == platform)
            && !self.applied.lock().contains_key(platform)
    }

    /// A warning for each adapter with no settings, and for each that only the settings have.
    pub(crate) fn advice(&self, config: &Config) -> Vec<String> {
        let names = Vec::from_iter(self.all.iter().map(|adapter| adapter.platform()));
        let off = names.iter().filter(|name| !config.adapters.contains_key(**name)).map(|name| {
            format!(
                "the adapter `{name}` is off; to switch it on, set \
                 \"adapters\": {{\"{name}\": {{\"groupWhitelist\": [\"*\"]}}}}"
            )
        });
        let unknown = config.adapters.keys().filter(|name| !names.contains(&name.as_str()));
        off.chain(unknown.map(|name| format!("adapters.{name}: this program has no such adapter")))
            .collect()
    }
}

/// What the log knows of an adapter that is switched on.
#[derive(Clone, Copy)]
enum Link {
    DownSince(Instant),
    ReportedDown,
    Up,
}

/// Logs when these adapters connect or fail to, for as long as it is polled. The built-in ones do that themselves.
pub(crate) async fn report_links(
    adapters: &AddedAdapters,
    chats: &ChatLayer,
    live: &LiveConfig,
) -> Infallible {
    if adapters.all.is_empty() {
        return pending().await;
    }
    let mut links = HashMap::new();
    loop {
        for adapter in &adapters.all {
            let name = adapter.platform();
            if !live.now().config.adapters.contains_key(name) || adapters.lacks_settings(name) {
                links.remove(name);
                continue;
            }
            let link = links.entry(name).or_insert_with(|| Link::DownSince(Instant::now()));
            let is_down = chats.accounts(name).iter().all(|(_, is_logged_in)| !is_logged_in);
            *link = match (*link, is_down) {
                (Link::Up, false) => Link::Up,
                (_, false) => {
                    tracing::info!("the adapter `{name}` is connected");
                    Link::Up
                }
                (Link::Up, true) => Link::DownSince(Instant::now()),
                (Link::DownSince(since), true) if since.elapsed() >= CONNECT_TIMEOUT => {
                    let may_stand_by = live.now().config.database.is_some()
                        && adapter.capabilities().allows_one_connection;
                    let cause = if may_stand_by {
                        "another node may have the connection"
                    } else {
                        "it has given `set_accounts` no account that is logged in"
                    };
                    tracing::warn!("the adapter `{name}` is not connected here: {cause}");
                    Link::ReportedDown
                }
                (down, true) => down,
            };
        }
        sleep(LOOK_EVERY).await;
    }
}
