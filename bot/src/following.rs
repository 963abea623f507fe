//! Keeps what this process holds in memory in step with what others store.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use vicky_core::coordination::Signal;
use vicky_script::Folder;

use crate::app::App;

/// How soon a change that an admin makes in another process, such as a terminal, holds here.
const REFRESH: Duration = Duration::from_secs(5);

impl App {
    pub(crate) async fn follow_the_database(&self) -> Infallible {
        let Some(cluster) = self.agent.cluster() else {
            loop {
                tokio::time::sleep(REFRESH).await;
                self.live.refresh().await.ok();
            }
        };
        let folder = Folder::new(&self.scripts, self.loaded().scripts_directory());
        let (mut signals, mut scripts_seen, mut signal) =
            (cluster.signals(), HashMap::new(), Signal::Gap);
        loop {
            let concerns = |name: &str| {
                signal == Signal::Gap || matches!(&signal, Signal::State(it) if it == name)
            };
            let mut outcome = Ok(());
            if concerns("reminders") {
                self.reminders.look_again();
            }
            if concerns("settings") || concerns("knowledge") {
                outcome = self.live.refresh().await.map_err(anyhow::Error::from);
            }
            if concerns(Folder::SHARED) {
                outcome = outcome
                    .and(folder.take_in_shared(&mut scripts_seen, true).await.map_err(Into::into));
            }
            signal = match outcome {
                Ok(()) => signals.next().await,
                Err(error) => {
                    tracing::warn!("a change from another node does not hold here yet: {error}");
                    tokio::time::sleep(REFRESH).await;
                    Signal::Gap
                }
            };
        }
    }
}
