//! Serves an agent's tools to another agent.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
    },
    service::RequestContext,
};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{
    agent::Agent,
    event::Event,
    identity::{ConversationId, Speaker},
    inbound::Inbound,
    tool::{CallError, ToolKind, ToolSpec},
};

/// An MCP server for an agent's tools. Calls pass its gate and its hooks, and no model is asked.
///
/// Nobody is there to send `/approve`, so a call that would need that fails.
#[derive(Clone)]
pub struct Service {
    offers: Arc<dyn Fn(&ToolSpec) -> bool + Send + Sync>,
    agent: Agent,
    conversation: ConversationId,
    speaker: Speaker,
}

/// The other side did not speak the protocol.
#[derive(Debug, thiserror::Error)]
#[error("no MCP session began: {0}")]
pub struct ServiceError(String);

impl Service {
    /// A server whose calls are made by `speaker` in `conversation`.
    pub fn new(agent: Agent, conversation: ConversationId, speaker: Speaker) -> Self {
        Self { offers: Arc::new(|_| true), agent, conversation, speaker }
    }

    /// Leaves out more tools than the speaker's rights do.
    #[must_use]
    pub fn offering(self, offers: impl Fn(&ToolSpec) -> bool + Send + Sync + 'static) -> Self {
        Self { offers: Arc::new(offers), ..self }
    }

    /// Serves one client until it hangs up, and tells it when the tools change.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), ServiceError> {
        let (registry, mut changed) =
            (self.agent.registry().clone(), self.agent.registry().changed());
        let session = Handler(self)
            .serve((input, output))
            .await
            .map_err(|it| ServiceError(it.to_string()))?;
        let peer = session.peer().clone();
        let announce = async {
            loop {
                changed.await;
                changed = registry.changed();
                peer.notify_tool_list_changed().await.ok();
            }
        };
        tokio::select! {
            _ = session.waiting() => Ok(()),
            never = announce => never,
        }
    }

    fn inbound(&self) -> Inbound {
        Inbound::new(self.conversation.clone(), self.speaker.clone(), "")
    }

    fn tools(&self) -> Vec<Arc<ToolSpec>> {
        let (mut tools, settings) = (
            self.agent.permitted(&self.inbound(), ToolKind::Tool),
            self.agent.settings(&self.conversation),
        );
        tools.retain(|it| {
            (self.offers)(it)
                && crate::turn::prompt::serves_others(it, &settings, self.speaker.role)
        });
        tools
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("speaker", &self.speaker).finish_non_exhaustive()
    }
}

struct Handler(Service);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut config = ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build(),
        );
        config.server_info = Implementation::new("vicky", env!("CARGO_PKG_VERSION"));
        config
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |spec: Arc<ToolSpec>| {
            let schema = spec.parameters.as_object().cloned().unwrap_or_default();
            let mut tool =
                rmcp::model::Tool::new(spec.name.clone(), spec.description.clone(), schema);
            tool.annotations = Some(ToolAnnotations::new().destructive(spec.risky));
            tool
        };
        Ok(ListToolsResult::with_all_items(self.0.tools().into_iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.0.tools().iter().all(|it| it.name != request.name) {
            return Err(ErrorData::invalid_params(
                CallError::Unknown(request.name.into()).to_string(),
                None,
            ));
        }
        let said = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&said);
        let caller = self.0.agent.context(self.0.inbound(), move |event: Event| {
            if let Event::ToolReply { text, .. } = event {
                heard.lock().push(text);
            }
        });
        let call = caller.call_tool(&request.name, request.arguments.unwrap_or_default().into());
        let outcome = context.ct.run_until_cancelled(call).await;
        let failure = |text: String| CallToolResult::error(vec![ContentBlock::text(text)]);
        let result = match outcome.ok_or_else(|| ErrorData::internal_error("cancelled", None))? {
            Ok(result) => {
                // What the tool told the person is lost unless the other agent passes it on.
                let replies = std::mem::take(&mut *said.lock())
                    .into_iter()
                    .filter(|it| *it != result.to_agent);
                let texts = [result.to_agent.clone()]
                    .into_iter()
                    .chain(replies)
                    .filter(|it| !it.is_empty());
                let images = result.images.iter().filter_map(|it| it.content());
                let images = images.map(|(media_type, data)| ContentBlock::image(data, media_type));
                CallToolResult::success(texts.map(ContentBlock::text).chain(images).collect())
            }
            Err(CallError::AwaitingApproval) => failure(
                "not run: this call is risky, and needs an approval that cannot be given here"
                    .to_owned(),
            ),
            Err(error) => failure(error.to_string()),
        };
        Ok(result.into())
    }
}
