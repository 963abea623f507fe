//! What the embedding program lends to scripts.

use std::{collections::BTreeMap, future::ready, path::PathBuf, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use vicky_core::{
    Content, ConversationId, InMemoryStore, Messenger, StateStore, ToolContext, Venue,
    chats::Chats, net::GuardedClient,
};

use super::simulation::Simulation;
use crate::{
    Card, ChildCommand, HostFunction, RenderError, Trouble, error::INERT_FUNCTION, packet::Packet,
};

pub(crate) type Answer = BoxFuture<'static, Result<Packet, String>>;
type JsonAnswer = BoxFuture<'static, Result<Value, String>>;
pub(crate) type RenderFn =
    Arc<dyn Fn(Card) -> BoxFuture<'static, Result<Vec<u8>, RenderError>> + Send + Sync>;
pub(crate) type ReadyFn = Arc<dyn Fn(Option<&ConversationId>) -> bool + Send + Sync>;
pub(crate) type FlushFn = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;
pub(crate) type PlatformFn = Arc<dyn Fn(String, Value) -> JsonAnswer + Send + Sync>;
pub(crate) type HostFn = Arc<dyn Fn(ToolContext, Vec<Value>) -> JsonAnswer + Send + Sync>;
pub(crate) type ScopeFn = Arc<dyn Fn(&str, &ConversationId) -> bool + Send + Sync>;
pub(crate) type StandbyFn = Arc<dyn Fn() -> BoxFuture<'static, bool> + Send + Sync>;
pub(crate) type TroubleFn = Arc<dyn Fn(&Trouble) + Send + Sync>;

/// The chats in which scripts are only tried out.
#[derive(Clone)]
pub(crate) struct TestChats {
    pub(crate) includes: fn(&ConversationId) -> bool,
    /// Gets each message that was kept from a real chat, with that chat.
    pub(crate) on_held: Arc<dyn Fn(ConversationId, Content) + Send + Sync>,
}

/// By default, nothing that has an effect outside the process.
#[derive(Clone)]
pub(crate) struct Services {
    pub(crate) store: Arc<dyn StateStore>,
    pub(crate) messenger: Option<Arc<dyn Messenger>>,
    /// Each script has a folder in here.
    pub(crate) files: Option<PathBuf>,
    pub(crate) web: Option<GuardedClient>,
    pub(crate) flush: Option<FlushFn>,
    pub(crate) chats: Option<Arc<dyn Chats>>,
    /// Where a script's turns take place.
    pub(crate) venue: Option<Arc<dyn Venue + Send>>,
    pub(crate) render: Option<RenderFn>,
    /// Whether the channel is there that a job from this conversation, or from none, waits for.
    pub(crate) is_ready: ReadyFn,
    pub(crate) onebot: Option<PlatformFn>,
    pub(crate) telegram: Option<PlatformFn>,
    /// The files of the scripts that can be installed by name, each with its text.
    pub(crate) gallery: &'static [(&'static str, &'static str)],
    pub(crate) functions: BTreeMap<String, HostFn>,
    /// Those of `functions` whose types are known.
    pub(crate) typed_functions: Vec<HostFunction>,
    pub(crate) child: Option<ChildCommand>,
    pub(crate) on_trouble: Option<TroubleFn>,
    /// Whether another process runs `onLoad` and the timers.
    pub(crate) standby: Option<StandbyFn>,
    /// Whether a script takes part in a conversation.
    pub(crate) scope: ScopeFn,
    pub(crate) test_chats: Option<TestChats>,
    pub(crate) simulation: Option<Arc<Simulation>>,
}

impl Services {
    pub(crate) fn is_test_chat(&self, chat: &ConversationId) -> bool {
        self.test_chats.as_ref().is_some_and(|chats| (chats.includes)(chat))
    }

    /// The host functions by their names, each of which only fails. A trial must have no effect.
    pub(crate) fn inert_functions(&self) -> BTreeMap<String, HostFn> {
        let inert = |name: &String| {
            let refusal = format!("vicky.host.{name} {INERT_FUNCTION}");
            let function: HostFn = Arc::new(move |_, _| ready(Err(refusal.clone())).boxed());
            (name.clone(), function)
        };
        self.functions.keys().map(inert).collect()
    }
}

impl Default for Services {
    fn default() -> Self {
        Self {
            store: Arc::new(InMemoryStore::default()),
            messenger: None,
            files: None,
            web: None,
            flush: None,
            chats: None,
            venue: None,
            render: None,
            is_ready: Arc::new(|_| true),
            onebot: None,
            telegram: None,
            gallery: &[],
            functions: BTreeMap::new(),
            typed_functions: Vec::new(),
            child: None,
            on_trouble: None,
            standby: None,
            scope: Arc::new(|_, _| true),
            test_chats: None,
            simulation: None,
        }
    }
}
