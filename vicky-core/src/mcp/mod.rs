//! The Model Context Protocol: other servers' tools for the agent, and its own for other agents.

mod connection;
mod errors;
mod handshake;
mod http;
mod listing;
mod names;
mod remote;
mod schema;
mod service;
mod sse;
mod stdio;
mod streamable;
mod tool;
mod transport;

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use self::connection::Connection;
pub use self::{
    service::{Service, ServiceError},
    transport::Transport,
};
use crate::{identity::Role, tool::Registry};

/// One server, and what its tools may do.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// How to reach it.
    pub transport: Transport,
    /// The least role for its tools. Default: admin.
    pub role: Role,
    /// Whether its tools are risky. By default an admin's are, unless it says that they only read.
    pub risky: Option<bool>,
    /// Its tools that only read, and so are not risky, whatever it or `risky` says. A name is the
    /// server's or the agent's, and `*` stands for any text.
    pub read_only_tools: Vec<String>,
    /// The only tools to use, by such names. If it is empty, all are used.
    pub include_tools: Vec<String>,
    /// The tools to leave out, by such names.
    pub exclude_tools: Vec<String>,
    /// Whether its tools are folded. By default they are if it has over 20.
    pub folded: Option<bool>,
    /// Replaces [`Settings::tool_timeout`](crate::Settings::tool_timeout).
    pub timeout: Option<Duration>,
}

impl Server {
    /// A server with the defaults.
    pub fn new(transport: Transport) -> Self {
        Self {
            transport,
            role: Role::Admin,
            risky: None,
            read_only_tools: Vec::new(),
            include_tools: Vec::new(),
            exclude_tools: Vec::new(),
            folded: None,
            timeout: None,
        }
    }
}

/// How it stands with a server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It has not answered yet.
    Connecting,
    /// Its tools are registered.
    #[non_exhaustive]
    Connected {
        /// How many.
        tools: usize,
        /// A line for each name in the [`Server`]'s lists of tools that fits none.
        warnings: Vec<String>,
    },
    /// It will be tried again. The reason holds no secret.
    Failed(String),
}

/// Keeps servers connected, and their tools registered as `SERVER__TOOL`, until it is dropped.
pub struct Clients {
    registry: Registry,
    connections: Mutex<BTreeMap<String, Arc<Connection>>>,
    tasks: TaskTracker,
}

impl Clients {
    /// Clients of no server yet.
    pub fn new(registry: Registry) -> Self {
        Self { registry, connections: Mutex::default(), tasks: TaskTracker::new() }
    }

    /// Connects, in the background, to the servers that are new or changed, and leaves those that
    /// are gone. It needs a tokio runtime.
    pub fn configure(&self, servers: BTreeMap<String, Server>) {
        let mut connections = self.connections.lock();
        for (_, old) in
            connections.extract_if(.., |name, old| servers.get(name) != Some(&old.server))
        {
            old.close();
        }
        for (name, server) in &servers {
            connections.entry(name.clone()).or_insert_with(|| {
                let prefix = names::prefix(name, servers.keys());
                let connection =
                    Connection::new(name, prefix, server.clone(), self.registry.clone());
                self.tasks.spawn(Arc::clone(&connection).keep_up());
                connection
            });
        }
    }

    /// Waits until each server has answered or failed, which takes up to a minute.
    pub async fn settled(&self) {
        let connections: Vec<_> = self.connections.lock().values().cloned().collect();
        for connection in connections {
            connection.settled().await;
        }
    }

    /// Each server's status, by its name.
    pub fn statuses(&self) -> BTreeMap<String, Status> {
        self.connections.lock().iter().map(|(name, it)| (name.clone(), it.status())).collect()
    }

    /// Leaves all servers, and waits a moment for their programs to end.
    pub async fn shutdown(&self) {
        self.configure(BTreeMap::new());
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.connections.get_mut().values().for_each(|it| it.close());
    }
}

impl fmt::Debug for Clients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.statuses()).finish()
    }
}
