//! The channel as a whole.

use std::{collections::HashMap, convert::Infallible, io, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::TaskTracker;
use vicky_core::{
    Admission, Agent, Content, ConversationId, ConversationKind, Inbound, Messenger, Role,
    SendError, Sink, StoreError, TraceArchive, Venue, async_trait,
    coordination::{Channel, Opened, Queued},
};

use crate::{
    access::{Allowances, Caller, digest},
    bridge,
    erasing::EventEraser,
    feed::Feeds,
    host::Host,
    listen,
    metrics::Metrics,
    relay::{self, Relay},
    route, routes, runs,
    sessions::test_group,
    settings::ServerSettings,
    sink::RunEventSink,
};

/// Clones are the same server.
#[derive(Clone)]
pub struct Server(Arc<Hub>);

/// What all parts of it share.
pub(crate) struct Hub {
    pub(crate) agent: Agent,
    pub(crate) settings: watch::Sender<Arc<ServerSettings>>,
    /// By the digest of each secret.
    pub(crate) keys: RwLock<HashMap<String, Caller>>,
    pub(crate) allowances: Allowances,
    pub(crate) feeds: Feeds,
    pub(crate) metrics: Metrics,
    archives: Mutex<HashMap<String, Arc<TraceArchive>>>,
    /// Writes that a shutdown waits for.
    pub(crate) tasks: TaskTracker,
}

impl Hub {
    pub(crate) fn settings(&self) -> Arc<ServerSettings> {
        Arc::clone(&self.settings.borrow())
    }

    pub(crate) fn archive(&self, namespace: &str) -> Arc<TraceArchive> {
        let new = || TraceArchive::named(Arc::clone(self.agent.state()), namespace).into();
        Arc::clone(self.archives.lock().entry(namespace.to_owned()).or_insert_with(new))
    }
}

impl Server {
    /// One that is switched off.
    pub fn new(agent: &Agent) -> Self {
        let (settings, keys, allowances, archives, tasks) = Default::default();
        let feeds = Feeds::new(Relay::new(agent.clone(), TaskTracker::clone(&tasks)));
        let (agent, metrics) = (agent.clone(), Metrics::default());
        let hub =
            Arc::new(Hub { agent, settings, keys, allowances, feeds, metrics, archives, tasks });
        hub.agent.add_eraser(Arc::new(EventEraser(Arc::downgrade(&hub))));
        Self(hub)
    }

    pub fn configure(&self, settings: ServerSettings) {
        let keys = settings.keys.iter().map(|key| (digest(&key.secret), key.into()));
        *self.0.keys.write() = keys.collect();
        self.0.settings.send_replace(Arc::new(settings));
    }

    /// Whether what is said in that conversation is heard here.
    pub fn serves(chat: &ConversationId) -> bool {
        chat.kind() == ConversationKind::Api || *chat == test_group()
    }

    /// Takes the inbox's messages whose route is `api`.
    pub fn channel(&self) -> Arc<dyn Channel> {
        Arc::new(self.clone())
    }

    pub async fn bind(&self) -> io::Result<Option<TcpListener>> {
        let Some(address) = self.0.settings().listen else { return Ok(None) };
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(named)?;
        tracing::info!("the HTTP API and the console are at http://{}", listener.local_addr()?);
        Ok(Some(listener))
    }

    /// Serves for as long as it is polled, and follows changes of address.
    pub async fn serve(&self, mut listener: Option<TcpListener>, host: Host) -> Infallible {
        let (host, mut changes) = (Arc::new(host), self.0.settings.subscribe());
        let http = async {
            loop {
                let address = self.0.settings().listen;
                let accept = async {
                    let Some(listener) = listener.take() else {
                        return std::future::pending().await;
                    };
                    listen::accept(listener, route::router(routes::all(), &self.0, &host)).await
                };
                tokio::select! {
                    never = accept => match never {},
                    () = async { drop(changes.wait_for(|new| new.listen != address).await) } => {}
                }
                let failed =
                    |error: &io::Error| tracing::error!("cannot listen on server.listen: {error}");
                listener = self.bind().await.inspect_err(failed).ok().flatten();
            }
        };
        tokio::select! {
            never = http => never,
            never = bridge::keep_connected(&self.0) => never,
            never = relay::follow(&self.0.feeds) => never,
        }
    }

    /// Waits up to `limit` for events and traces to be stored.
    pub async fn flush(&self, limit: Duration) {
        self.0.tasks.close();
        tokio::time::timeout(limit, self.0.tasks.wait()).await.ok();
    }
}

impl Messenger for Server {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        if !Self::serves(to) {
            return Err(SendError::Unreachable(to.clone()));
        }
        RunEventSink::outside_a_run(self.0.feeds.of(to)).say("tool", content);
        Ok(())
    }
}

impl Venue for Server {
    fn admit(&self, due: &Inbound) -> Admission {
        let settings = self.0.settings();
        let keys = settings.keys.iter().chain(settings.bridge.iter().map(|it| &it.key));
        let callers = keys.map(Caller::from).chain([Caller::of_console()]);
        let role = callers.filter(|it| it.speaker().id == due.speaker.id).map(|it| it.role).max();
        match role.or((due.conversation == test_group()).then_some(Role::Member)) {
            _ if !Self::serves(&due.conversation) => Admission::Elsewhere,
            Some(role) => Admission::As(role),
            None => Admission::Refused,
        }
    }

    fn sink(&self, inbound: &mut Inbound) -> Box<dyn Sink> {
        let feed = self.0.feeds.of(&inbound.conversation);
        Box::new(RunEventSink::new(feed, None, inbound.speaker.is_admin()))
    }

    fn route(&self, _: &Inbound) -> Option<String> {
        Some(runs::ROUTE.to_owned())
    }
}

#[async_trait]
impl Channel for Server {
    fn routes(&self) -> Vec<String> {
        vec![runs::ROUTE.to_owned()]
    }

    async fn open(&self, message: &Queued) -> Result<Option<Opened>, StoreError> {
        self.0.open(message).await
    }
}
