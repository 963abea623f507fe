//! The chat layer's tasks, from start to shutdown.

use std::{convert::Infallible, fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::SetOnce,
    task::JoinSet,
    time::{Instant, sleep, timeout, timeout_at},
};
use vicky_core::{Agent, coordination::Channel};

use crate::{
    components::Components,
    events::EventSender,
    incoming::{Observer, Opener, Receiver},
    nodes,
    platform::Platform,
    sending::Dispatcher,
};

/// How often a node looks whether it is the one to run an adapter that allows one connection.
const ELECTION_INTERVAL: Duration = Duration::from_millis(500);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);
const PURGE_INTERVAL: Duration = Duration::from_secs(600);
/// How long a sent message's row catches a repeat of it.
const SETTLED_ROWS_KEPT: Duration = Duration::from_secs(3600);
const LAST_WRITES_GRACE: Duration = Duration::from_secs(1);

/// A chat layer that is connected. Dropping it ends its tasks.
pub struct RunningChats {
    components: Arc<Components>,
    opener: Arc<Opener>,
    dispatcher: Arc<Dispatcher>,
    observer: Arc<SetOnce<Box<dyn Observer>>>,
    _tasks: JoinSet<Infallible>,
}

impl RunningChats {
    pub(crate) async fn start(components: Arc<Components>, agent: &Agent) -> Self {
        if let Err(error) = components.mutes.load().await {
            tracing::warn!("the stored mutes were not read: {error}");
        }
        if let Err(error) = components.platforms.load().await {
            tracing::warn!("the accounts that serve each chat were not read: {error}");
        }
        let (mut tasks, observer) = (JoinSet::new(), Arc::default());
        for platform in components.platforms.all() {
            let (components, platform) = (Arc::clone(&components), Arc::clone(platform));
            tasks.spawn(run_adapter(components, platform, agent.clone(), Arc::clone(&observer)));
        }
        let dispatcher = Arc::new(Dispatcher::new(Arc::clone(&components), agent.clone()));
        let for_sending = Arc::clone(&dispatcher);
        tasks.spawn(async move { for_sending.run().await });
        let for_upkeep = Arc::clone(&components);
        tasks.spawn(async move {
            let components = &*for_upkeep;
            let (writing, reporting) =
                (components.log.keep_writing(), components.losses.keep_reporting());
            tokio::join!(writing, reporting, keep_up(components), purge(components)).0
        });
        let opener = Arc::new(Opener { components: Arc::clone(&components), agent: agent.clone() });
        Self { components, opener, dispatcher, observer, _tasks: tasks }
    }

    /// Hands messages to the agent from now on, and other events to `observer`.
    pub fn begin_receiving(&self, observer: impl Observer) {
        self.observer.set(Box::new(observer)).ok();
    }

    /// Opens the messages of all chats for [`Agent::serve`].
    pub fn channel(&self) -> Arc<dyn Channel> {
        Arc::clone(&self.opener) as _
    }

    /// Sends what can be sent within `limit`, and stores the rest for the next start.
    pub async fn shut_down(&self, limit: Duration) {
        let Components { losses, outbox, log, trace_writes, .. } = &*self.components;
        let deadline = Instant::now() + limit;
        timeout(LAST_WRITES_GRACE, losses.report()).await.ok();
        self.dispatcher.shut_down(deadline).await;
        trace_writes.close();
        let writes = async { tokio::join!(outbox.flush(), log.write(), trace_writes.wait()) };
        timeout_at(Instant::now() + LAST_WRITES_GRACE, writes).await.ok();
    }
}

impl fmt::Debug for RunningChats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunningChats").finish_non_exhaustive()
    }
}

/// Runs an adapter whenever its platform is switched on, and this node may connect to it.
async fn run_adapter(
    components: Arc<Components>,
    platform: Arc<Platform>,
    agent: Agent,
    observer: Arc<SetOnce<Box<dyn Observer>>>,
) -> Infallible {
    let (settings, ids) = (components.settings.clone(), &platform.ids);
    let events =
        EventSender::new(Receiver::new(components, Arc::clone(&platform), agent.clone(), observer));
    let until_elected = async |wanted: bool| {
        while nodes::may_connect(&agent, ids) != wanted {
            sleep(ELECTION_INTERVAL).await;
        }
    };
    loop {
        settings.until(|settings| settings.access(ids).is_some()).await;
        let run = async {
            if agent.cluster().is_none() || !platform.adapter.capabilities().allows_one_connection {
                return platform.adapter.run(events.clone()).await;
            }
            until_elected(true).await;
            tokio::select! {
                () = platform.adapter.run(events.clone()) => {}
                () = until_elected(false) => {}
            }
        };
        tokio::select! {
            outcome = AssertUnwindSafe(run).catch_unwind() => {
                if outcome.is_err() {
                    tracing::error!("the adapter `{}` panicked, and starts again", ids.platform);
                }
            }
            () = settings.until(|settings| settings.access(ids).is_none()) => {}
        }
        platform.set_accounts(Vec::new());
        sleep(ELECTION_INTERVAL).await;
    }
}

async fn keep_up(components: &Components) -> Infallible {
    loop {
        sleep(UPKEEP_INTERVAL).await;
        components.mutes.check_all(&components.platforms).await;
    }
}

async fn purge(components: &Components) -> Infallible {
    loop {
        if let Err(error) = components.log.discard_old().await {
            tracing::warn!("the old part of the chat log was not deleted: {error}");
        }
        // After a long downtime, what resumes still needs the old rows that catch its repeats.
        sleep(PURGE_INTERVAL).await;
        if let Err(error) = components.outbox.store.discard_settled(SETTLED_ROWS_KEPT).await {
            tracing::warn!("sent messages were not deleted from the outbox: {error}");
        }
    }
}
