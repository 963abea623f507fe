//! The channel as a whole.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::future::{LocalBoxFuture, OptionFuture, join_all};
use parking_lot::Mutex;
use serde_json::Value;
use vicky_core::{
    Admission, Agent, Content, ConversationId, ConversationKind, Inbound, Messenger, Role,
    SendError, Sink, StateStore, Tool, Trace, TraceRecord, UserId, Venue, async_trait,
    coordination::{Channel, Revival},
};

use crate::{
    ActionError, Occurrence, OneBotConfig,
    arrival::Arrival,
    chat_log::{Logged, Source},
    dial,
    hub::Hub,
    inbox::Inbox,
    listen,
    outbox::Letter,
    sharing,
    sink::ChatSink,
    tools, why,
};

/// A reminder waits this long for the account that it was set through, and then takes any.
const ACCOUNT_PATIENCE: chrono::TimeDelta = chrono::TimeDelta::minutes(10);
const START_PATIENCE: Duration = Duration::from_secs(60);

/// The QQ channel. Clones are the same channel.
#[derive(Clone)]
pub struct OneBot(Arc<Hub>);

fn is_on_qq(chat: &ConversationId) -> bool {
    matches!(chat.kind(), ConversationKind::Group | ConversationKind::Private)
}

impl OneBot {
    /// A channel that is not connected yet. What is sent through it waits for the link.
    /// `store` keeps friend and group requests, and the traces of turns.
    pub fn new(config: OneBotConfig, store: Arc<dyn StateStore>) -> Self {
        Self(Arc::new(Hub::new(config, store)))
    }

    /// Replaces the settings. Only a new address, token or probe interval reconnects.
    pub fn configure(&self, config: OneBotConfig) {
        self.0.config.send_replace(Arc::new(config));
    }

    /// The QQ tools and the command `/why`, all in the group [`TOOL_GROUP`](crate::TOOL_GROUP).
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        tools::all(&self.0).chain([why::command(Arc::clone(&self.0))]).collect()
    }

    /// Stays connected and hands messages to `agent`, and notices and requests to `on_occurrence`,
    /// until the future is dropped.
    ///
    /// The future is boxed so that the code which reads every message is compiled in this crate,
    /// with its optimisation, and not in the caller's.
    pub fn serve<'a>(
        &'a self,
        agent: &'a Agent,
        on_occurrence: &'a dyn Fn(Occurrence),
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(self.keep_serving(agent, on_occurrence))
    }

    async fn keep_serving(&self, agent: &Agent, on_occurrence: &dyn Fn(Occurrence)) {
        let (inbox, accounts) =
            (Mutex::new(Inbox::new(agent.clone(), Arc::clone(&self.0))), &self.0.accounts);
        let on_event = |event| inbox.lock().take(event).into_iter().for_each(on_occurrence);
        let mut changes = self.0.config.subscribe();
        loop {
            let config = self.0.config();
            let dials = config.servers.iter().map(|server| {
                dial::keep_connected(server, config.probe_interval, accounts, &on_event)
            });
            let listener = OptionFuture::from(
                config.listen.map(|address| listen::listen(address, &config, accounts, &on_event)),
            );
            tokio::select! {
                _ = async { tokio::join!(join_all(dials), listener, std::future::pending::<()>()) } => {}
                () = async { drop(changes.wait_for(|new| !new.has_same_link(&config)).await) } => {}
            }
        }
    }

    /// Runs any OneBot action, and gives its `data`. With several accounts, the one that serves
    /// the group or the person in `params` does it.
    pub async fn call(&self, action: &str, params: Value) -> Result<Value, ActionError> {
        let named = |key| params.get(key).and_then(crate::event::id);
        let chat = named("group_id")
            .map(ConversationId::group)
            .or(named("user_id").map(ConversationId::private));
        self.0
            .qq(chat.and_then(|chat| self.0.accounts.serving(&chat)).as_deref())?
            .call(action, params)
            .await
    }

    /// Sends the admins a provider's notice in private, unless errors for them are switched off.
    pub fn tell_admins_about_model(&self, notice: &str) {
        self.0
            .notify_admins(self.0.config().language.pick("About the model:", "关于模型："), notice);
    }

    /// The accounts that are connected, each with whether it is logged in.
    pub fn accounts(&self) -> Vec<(String, bool)> {
        self.0.accounts.all()
    }

    /// The latest messages, heard or not, whose traces are not in the [`TraceArchive`](vicky_core::TraceArchive).
    pub fn recent_traces(&self) -> Vec<TraceRecord> {
        let others = self.0.log.all().into_iter().filter(|it| it.source != Source::Own);
        others.map(|it| TraceRecord::of(&it.inbound)).filter(|it| !it.steps.is_empty()).collect()
    }

    /// Waits up to `limit` for waiting messages to go out, if there is a link for them.
    pub async fn flush(&self, limit: Duration) {
        if !self.0.accounts.is_empty() {
            self.0.tasks.close();
            tokio::time::timeout(limit, self.0.tasks.wait()).await.ok();
        }
    }
}

impl Messenger for OneBot {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        let config = self.0.config();
        if config.is_off() || !is_on_qq(to) {
            Err(SendError::Unreachable(to.clone()))
        } else if config.allows(to) {
            self.0.post(to, Letter::new(content))
        } else {
            Err(SendError::NotAllowed(to.clone()))
        }
    }

    fn answer(
        &self,
        to: &ConversationId,
        user: &UserId,
        content: Content,
    ) -> Result<(), SendError> {
        match to.group_id().is_some() && self.0.config().is_admin(user.as_str()) {
            true => self.0.post(to, Letter::new(content)),
            false => self.send(to, content),
        }
    }
}

impl Venue for OneBot {
    fn admit(&self, due: &Inbound) -> Admission {
        let (config, accounts, conversation) =
            (self.0.config(), &self.0.accounts, &due.conversation);
        let is_away = !accounts.is_logged_in(due.route.as_deref());
        let may_return = config.timezone.now() - due.sent_at < ACCOUNT_PATIENCE
            || self.0.started.elapsed() < START_PATIENCE;
        match config.is_admin(due.speaker.id.as_str()) {
            _ if config.is_off() || !is_on_qq(conversation) => Admission::Elsewhere,
            _ if !accounts.is_logged_in(None) || (is_away && may_return) => Admission::Later,
            true => Admission::As(Role::Admin),
            false if config.allows(conversation) => Admission::As(Role::Member),
            false => Admission::Refused,
        }
    }

    fn sink(&self, inbound: &mut Inbound) -> Box<dyn Sink> {
        let trace = Trace::default();
        trace.note(self.0.config().language.pick("A reminder came due.", "提醒到期。"));
        *inbound = inbound.clone().traced(trace);
        inbound.route.take_if(|account| !self.0.accounts.is_logged_in(Some(account)));
        // QQ has no such message, so only `/why` gets the id.
        let mut known_as = inbound.clone();
        known_as.id = Some(format!("r{}", fastrand::u32(100_000..1_000_000)));
        let logged = Logged::new(
            known_as,
            inbound.route.clone().unwrap_or_default(),
            Source::Unheard,
            Vec::new(),
        );
        self.0.log.add(Arc::clone(&logged));
        Box::new(ChatSink::new(&self.0, logged, false))
    }
}

#[async_trait]
impl Channel for OneBot {
    fn routes(&self) -> Vec<String> {
        self.accounts()
            .iter()
            .filter(|(_, is_in)| *is_in)
            .map(|(it, _)| sharing::route_of(it))
            .collect()
    }

    async fn revive(&self, revival: Revival) {
        Arrival::revive(revival, &self.0);
    }
}

impl fmt::Debug for OneBot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneBot").field("config", &self.0.config()).finish_non_exhaustive()
    }
}
