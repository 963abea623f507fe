//! Tells the log whether the program's own adapters are connected.

use std::{collections::HashMap, convert::Infallible, future::pending, time::Duration};

use tokio::time::{Instant, sleep};
use vicky_chat::ChatLayer;

use crate::{added_adapters::AddedAdapters, live_config::LiveConfig};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// An adapter that has been without an account for this long gets a warning in the log.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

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
