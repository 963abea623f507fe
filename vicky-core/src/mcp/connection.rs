//! Keeps one server connected, and its tools registered.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::{Peer, RoleClient};
use tokio::{
    sync::{Notify, watch},
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Server, Status,
    errors::{ENDED, describe_request},
    handshake::Handler,
    listing,
    stdio::LastWords,
    tool,
};
use crate::{
    text::cut,
    tool::{Owner, Registry},
};

/// `npx` and `uvx` may first have to download the server.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// A remote server can restart unnoticed, and nothing says so until it is asked.
const POLL: Duration = Duration::from_secs(60);
/// A server that announces changes without end gets this few requests.
const BETWEEN_LISTS: Duration = Duration::from_millis(200);
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const MAX_BACK_OFF: Duration = Duration::from_secs(60);
const FAREWELL: Duration = Duration::from_secs(1);
const MAX_REASON_CHARS: usize = 800;

/// One session with the server. Cancelling `lost` ends it.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) peer: Peer<RoleClient>,
    pub(super) lost: CancellationToken,
}

pub(super) struct Connection {
    pub(super) name: String,
    pub(super) prefix: String,
    pub(super) server: Server,
    pub(super) registry: Registry,
    pub(super) owner: Owner,
    state: watch::Sender<(Status, Option<Link>)>,
    /// Rung by a call that finds no link, which ends a back-off.
    wanted: Notify,
    closed: CancellationToken,
    /// Held to register or to close, so that no tool outlives the closing.
    registering: Mutex<()>,
}

impl Connection {
    pub(super) fn new(name: &str, prefix: String, server: Server, registry: Registry) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            prefix,
            server,
            registry,
            owner: Owner::new(&format!("the MCP server {name}")),
            state: watch::Sender::new((Status::Connecting, None)),
            wanted: Notify::new(),
            closed: CancellationToken::new(),
            registering: Mutex::default(),
        })
    }

    pub(super) fn status(&self) -> Status {
        self.state.borrow().0.clone()
    }

    pub(super) async fn settled(&self) {
        let mut state = self.state.subscribe();
        self.closed.run_until_cancelled(state.wait_for(|it| it.0 != Status::Connecting)).await;
    }

    pub(super) fn close(&self) {
        let _registering = self.registering.lock();
        self.closed.cancel();
        self.registry.unregister_owner(&self.owner);
    }

    /// The link, if there is one or the next attempt makes one.
    pub(super) async fn link(&self) -> Option<Link> {
        let mut state = self.state.subscribe();
        loop {
            if let Some(link) =
                state.borrow_and_update().1.clone().filter(|it| !it.lost.is_cancelled())
            {
                return Some(link);
            }
            self.wanted.notify_one();
            self.closed.run_until_cancelled(state.changed()).await?.ok()?;
            if let Status::Failed(_) = state.borrow().0 {
                return None;
            }
        }
    }

    /// While the server is away its tools stay, so that requests keep their prefix.
    pub(super) async fn keep_up(self: Arc<Self>) {
        let (mut back_off, mut reported) = (FIRST_BACK_OFF, None);
        while !self.closed.is_cancelled() {
            let (began, last_words) = (Instant::now(), LastWords::default());
            let Err(reason) = self.session(&last_words).await else { return };
            let had_link = matches!(self.status(), Status::Connected { .. });
            if had_link {
                self.state.send_replace((Status::Connecting, None));
                reported = None;
            }
            if had_link && began.elapsed() > MAX_BACK_OFF {
                back_off = FIRST_BACK_OFF;
            }
            // A program's last words come a moment after its end.
            self.closed.run_until_cancelled(sleep(BETWEEN_LISTS)).await;
            let said = String::from_utf8_lossy(&last_words.lock()).into_owned();
            let reason = self.in_short(&if said.trim().is_empty() {
                reason
            } else {
                format!("{reason}; it said: {said}")
            });
            if reported.replace(reason.clone()).is_none() {
                tracing::warn!(
                    "the MCP server {} is away, and will be tried again: {reason}",
                    self.name
                );
            }
            if !had_link {
                self.state.send_replace((Status::Failed(reason), None));
            }
            self.closed.run_until_cancelled(timeout(back_off, self.wanted.notified())).await;
            back_off = MAX_BACK_OFF.min(back_off * 2);
        }
    }

    /// One line with no secret. Cutting comes last, or it could leave half a key.
    pub(super) fn in_short(&self, text: &str) -> String {
        let mut line =
            Vec::from_iter(self.server.transport.redact(text).split_whitespace()).join(" ");
        cut(&mut line, MAX_REASON_CHARS);
        line
    }

    /// Ends well only when it is closed.
    async fn session(self: &Arc<Self>, last_words: &LastWords) -> Result<(), String> {
        let handler = Handler::default();
        let connect = timeout(START_TIMEOUT, self.server.transport.connect(&handler, last_words));
        let Some(connected) = self.closed.run_until_cancelled(connect).await else { return Ok(()) };
        let service = connected.map_err(|_| format!("no answer for {START_TIMEOUT:?}"))??;
        let link = Link { peer: service.peer().clone(), lost: CancellationToken::new() };
        let (leave, mut ended) = (service.cancellation_token(), Box::pin(service.waiting()));
        let _lost = link.lost.clone().drop_guard();
        let outcome = tokio::select! {
            _ = &mut ended => return Err(ENDED.to_owned()),
            () = self.closed.cancelled() => Ok(()),
            () = link.lost.cancelled() => Err("a call found its session gone".to_owned()),
            reason = self.follow_tools(&link, &handler.tools_changed) => Err(reason),
            never = listing::subscribe(&link.peer, &handler.tools_changed) => match never {},
        };
        leave.cancel();
        timeout(FAREWELL, ended).await.ok();
        outcome
    }

    async fn follow_tools(self: &Arc<Self>, link: &Link, changed: &Notify) -> String {
        let has_tools = link.peer.peer_info().is_none_or(|it| it.capabilities.tools.is_some());
        let mut known = None;
        loop {
            let listed = match has_tools {
                true => timeout(LIST_TIMEOUT, listing::all_tools(&link.peer)).await,
                false => Ok(Ok(Vec::new())),
            };
            let listed = match listed {
                Ok(Ok(listed)) => listed,
                Ok(Err(error)) => {
                    return format!("its tools cannot be listed: {}", describe_request(&error));
                }
                Err(_) => return format!("its tools were not listed within {LIST_TIMEOUT:?}"),
            };
            if known.as_ref() != Some(&listed) {
                // Compiling the schemas of hundreds of tools takes a while.
                let (this, to_register) = (Arc::clone(self), listed.clone());
                let status = match spawn_blocking(move || this.register(&to_register)).await {
                    Ok(Ok(status)) => status,
                    Ok(Err(error)) => return error.to_string(),
                    Err(error) => return error.to_string(),
                };
                self.state.send_replace((status.clone(), Some(link.clone())));
                if let Status::Connected { tools, warnings } = status {
                    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                    tracing::info!("the MCP server {} offers tools: {tools}", self.name);
                }
                known = Some(listed);
            }
            tokio::select! {
                () = changed.notified() => sleep(BETWEEN_LISTS).await,
                () = sleep(POLL), if self.server.transport.is_remote() => {}
            }
        }
    }

    fn register(
        self: &Arc<Self>,
        listed: &[rmcp::model::Tool],
    ) -> Result<Status, crate::RegistryError> {
        let _registering = self.registering.lock();
        if self.closed.is_cancelled() {
            return Ok(Status::Connected { tools: 0, warnings: Vec::new() });
        }
        let (tools, warnings) = tool::all(self, listed);
        let status = Status::Connected { tools: tools.len(), warnings };
        self.registry.replace(&self.owner, tools).map(|()| status)
    }
}
