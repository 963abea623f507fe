//! The channel as a whole.

use std::{
    collections::HashMap, convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration,
};

use axum::Router;
use parking_lot::{Mutex, RwLock};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::TaskTracker;
use vicky_core::{
    Admission, Agent, Content, ConversationId, ConversationKind, Inbound, Messenger, SendError,
    Sink, StoreError, TraceArchive, Venue, async_trait,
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
    test_group::TestGroup,
    threads::Threads,
    webhooks,
};

/// Clones are the same server.
#[derive(Clone)]
pub struct Server(Arc<Hub>);

/// What all parts of it share.
pub(crate) struct Hub {
    /// Where the API and the console have last begun to listen.
    address: RwLock<Option<SocketAddr>>,
    pub(crate) agent: Agent,
    pub(crate) settings: watch::Sender<Arc<ServerSettings>>,
    /// By the digest of each secret.
    pub(crate) keys: RwLock<HashMap<String, Caller>>,
    pub(crate) allowances: Allowances,
    pub(crate) feeds: Feeds,
    pub(crate) threads: Arc<Threads>,
    pub(crate) test_group: Arc<TestGroup>,
    pub(crate) metrics: Metrics,
    archives: Mutex<HashMap<String, Arc<TraceArchive>>>,
    /// Writes that a shutdown waits for.
    pub(crate) tasks: TaskTracker,
}

/// The sockets of `server.listen` and `server.hooksListen`.
pub struct Listeners {
    pub api: Option<TcpListener>,
    hooks: Option<TcpListener>,
}

/// One of the addresses in the settings.
struct Port {
    key: &'static str,
    /// The start of the line that tells the operator where it is.
    greeting: &'static str,
    address: fn(&ServerSettings) -> Option<SocketAddr>,
    /// Whether another port will do if this one is taken.
    may_move: fn(&ServerSettings) -> bool,
}

const API: Port = Port {
    key: "server.listen",
    greeting: "the HTTP API and the console are",
    address: |it| it.listen,
    may_move: |it| it.may_use_another_port,
};
const HOOKS: Port = Port {
    key: "server.hooksListen",
    greeting: "the scripts' webhooks are",
    address: |it| it.hooks_listen,
    may_move: |_| false,
};

impl Hub {
    pub(crate) fn settings(&self) -> Arc<ServerSettings> {
        Arc::clone(&self.settings.borrow())
    }

    pub(crate) fn archive(&self, namespace: &str) -> Arc<TraceArchive> {
        let new = || TraceArchive::named(Arc::clone(self.agent.state()), namespace).into();
        Arc::clone(self.archives.lock().entry(namespace.to_owned()).or_insert_with(new))
    }
}

impl Port {
    fn cannot_listen(&self, address: SocketAddr, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot listen on {}: {address}: {error}", self.key))
    }
}

impl Server {
    /// One that is switched off.
    pub fn new(agent: &Agent, group: Arc<TestGroup>) -> Self {
        let (settings, address, keys, allowances, archives) = Default::default();
        let (threads, tasks) = (Arc::clone(&group.threads), group.threads.tasks.clone());
        let hub = Arc::new(Hub {
            feeds: Feeds::new(Relay::new(agent.clone(), tasks.clone()), Arc::clone(&threads)),
            agent: agent.clone(),
            metrics: Metrics::default(),
            test_group: group,
            settings,
            address,
            keys,
            allowances,
            threads,
            archives,
            tasks,
        });
        hub.agent.add_eraser(Arc::new(EventEraser(Arc::downgrade(&hub))));
        // An admin key can follow the test group's events.
        let for_listeners = Arc::downgrade(&hub);
        hub.test_group.listen(move |content| {
            if let Some(hub) = for_listeners.upgrade() {
                RunEventSink::outside_a_run(hub.feeds.of(&test_group())).say("tool", content);
            }
        });
        Self(hub)
    }

    pub fn configure(&self, settings: ServerSettings) {
        let keys = settings.keys.iter().map(|key| (digest(&key.secret), key.into()));
        *self.0.keys.write() = keys.collect();
        self.0.settings.send_replace(Arc::new(settings));
    }

    /// Whether what is said in that conversation is heard here.
    pub fn serves(chat: &ConversationId) -> bool {
        chat.kind() == ConversationKind::Api
    }

    /// Takes the inbox's messages whose route is `api`.
    pub fn channel(&self) -> Arc<dyn Channel> {
        Arc::new(self.clone())
    }

    pub async fn bind(&self) -> io::Result<Listeners> {
        Ok(Listeners { api: self.bind_port(&API).await?, hooks: self.bind_port(&HOOKS).await? })
    }

    /// Fails if these settings would end the console, at once or at the next start, because their
    /// address cannot be used.
    pub async fn could_listen(&self, new: &ServerSettings) -> io::Result<()> {
        let (old, bound) = (self.0.settings(), *self.0.address.read());
        let is_as_before =
            (old.listen, old.may_use_another_port) == (new.listen, new.may_use_another_port);
        let Some(wanted) = new.listen.filter(|_| !is_as_before && !new.may_use_another_port) else {
            return Ok(());
        };
        // The port that this server holds will be free by then.
        let is_own = bound.is_some_and(|bound| bound.port() == wanted.port());
        let trial = TcpListener::bind((wanted.ip(), if is_own { 0 } else { wanted.port() })).await;
        trial.map(drop).map_err(|error| API.cannot_listen(wanted, &error))
    }

    async fn bind_port(&self, port: &Port) -> io::Result<Option<TcpListener>> {
        let Some(address) = (port.address)(&self.0.settings()) else { return Ok(None) };
        let listener = match TcpListener::bind(address).await {
            Err(error) if (port.may_move)(&self.0.settings()) => {
                tracing::info!("{address} cannot be used ({error}), so another port is taken");
                listen::bind_near(address).await
            }
            bound => bound,
        };
        let listener = listener.map_err(|error| port.cannot_listen(address, &error))?;
        if port.key == API.key {
            *self.0.address.write() = Some(listener.local_addr()?);
        }
        tracing::info!("{} at http://{}", port.greeting, listener.local_addr()?);
        Ok(Some(listener))
    }

    /// Follows changes of the port's address. `router` is called only if there is one.
    async fn serve_port(
        &self,
        port: &Port,
        mut listener: Option<TcpListener>,
        router: impl Fn() -> Router,
    ) -> Infallible {
        let mut changes = self.0.settings.subscribe();
        loop {
            let address = (port.address)(&self.0.settings());
            let accept = async {
                let Some(listener) = listener.take() else { return std::future::pending().await };
                listen::accept(listener, router()).await
            };
            tokio::select! {
                never = accept => match never {},
                () = async { drop(changes.wait_for(|new| (port.address)(new) != address).await) } => {}
            }
            listener = self
                .bind_port(port)
                .await
                .inspect_err(|error| tracing::error!("{error}"))
                .ok()
                .flatten();
        }
    }

    /// Serves for as long as it is polled.
    pub async fn serve(&self, listeners: Listeners, host: Host) -> Infallible {
        let host = Arc::new(host);
        let webhooks = webhooks::router(&host);
        let hooks = || webhooks.clone();
        let all = || route::router(routes::all(), &self.0, &host).merge(hooks());
        tokio::select! {
            never = self.serve_port(&API, listeners.api, all) => never,
            never = self.serve_port(&HOOKS, listeners.hooks, hooks) => never,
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
        match role {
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
