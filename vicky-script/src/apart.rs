//! Runs scripts apart from the live ones, so that they reach no chat and no stored data.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use serde_json::json;
use vicky_core::{Agent, Content, ConversationId, Messenger, SendError, testing::ScriptedModel};

use crate::{
    ScriptError, ScriptErrorKind, Scripts, Source,
    host::{self, Host, Manifest, services::Services},
};

/// What the bot has said, and nobody has read yet.
#[derive(Clone, Default)]
pub(crate) struct Said(Arc<Mutex<VecDeque<(ConversationId, String)>>>);

impl Said {
    pub(crate) fn next(&self) -> Option<(ConversationId, String)> {
        self.0.lock().pop_front()
    }
}

impl Messenger for Said {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        const MAX_UNREAD: usize = 1000;
        let mut said = self.0.lock();
        if said.len() >= MAX_UNREAD {
            return Err(SendError::Full(to.clone()));
        }
        said.extend((!content.is_blank()).then(|| (to.clone(), content.to_string())));
        Ok(())
    }
}

/// A host with its own agent and storage, where what is sent goes only to `said`.
pub(crate) fn start_apart(
    real: &Host,
    agent: Agent,
    said: &Said,
    services: Services,
    has_config: bool,
) -> Scripts {
    let (settings, can_isolate) =
        (Arc::clone(&real.settings.read()), real.services.child.is_some());
    let settings = move |name: &str| {
        let mut settings = settings(name);
        settings.config = if has_config { settings.config } else { json!({}) };
        // Whether it once ran away is known only to the real storage.
        settings.isolate |= can_isolate;
        settings
    };
    let services = Services {
        functions: real.services.inert_functions(),
        messenger: Some(Arc::new(said.clone())),
        child: real.services.child.clone(),
        ..services
    };
    Scripts::new(Host::start(agent, services, Arc::new(settings)))
}

/// Runs only the top level, where it can reach nothing. What has not been approved must not get the
/// settings, which may hold keys.
pub(crate) async fn describe_apart(
    real: &Host,
    source: Source,
    has_config: bool,
) -> Result<Manifest, ScriptError> {
    let agent = Agent::builder(ScriptedModel::default()).build();
    let agent =
        agent.map_err(|error| ScriptError::new(ScriptErrorKind::Gone, source.entry(), error))?;
    host::describe(
        start_apart(real, agent, &Said::default(), Services::default(), has_config).host(),
        source,
    )
    .await
}
