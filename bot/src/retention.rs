//! Applies `retention.historyDays`.

use std::{convert::Infallible, num::NonZeroU32, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use vicky_core::{Agent, Pruned, StoreError};

use crate::live_config::LiveConfig;

const INTERVAL: Duration = Duration::from_secs(24 * 3600);

/// Deletes the turns that are older than `days`, and that no present context needs.
pub(crate) async fn prune(agent: &Agent, days: NonZeroU32) -> Result<Pruned, StoreError> {
    let before = Utc::now().checked_sub_signed(TimeDelta::days(days.get().into()));
    let before = before.unwrap_or(DateTime::UNIX_EPOCH);
    vicky_server::prune_threads(agent, before).await?;
    agent.prune_history(before).await
}

/// Prunes now and then each day, for as long as it is polled.
pub(crate) async fn keep_pruning(agent: &Agent, live: &LiveConfig) -> Infallible {
    loop {
        let days = live.now().config.retention.history_days;
        if let Some(days) = days {
            match prune(agent, days).await {
                Ok(Pruned { turns: 0, .. }) => {}
                Ok(Pruned { turns, .. }) => {
                    tracing::info!("turns that were deleted after {days} days: {turns}");
                }
                Err(error) => tracing::warn!("old turns stay for now: {error}"),
            }
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
