//! A server's tool, as one of the agent's.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents,
    },
};
use serde_json::Value;

use super::{
    Transport, connection::Connection, errors::describe_request, listing::MAX_TOOLS, names, schema,
};
use crate::{
    attachments::Image,
    identity::Role,
    text::{causes, cut, fits},
    tool::{Registry, Tool, ToolContext, ToolError, ToolKind, ToolResult, ToolSpec},
};

const FOLDED_PAST: usize = 20;
const MAX_DESCRIPTION_CHARS: usize = 2000;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(200);
const MAX_IMAGES: usize = 4;
const MAX_IMAGE_BYTES: usize = 5 << 20;
/// How each format begins in base64. The type that a server states can be wrong.
const FORMATS: [(&str, &str); 3] =
    [("iVBORw0KGgo", "image/png"), ("/9j/", "image/jpeg"), ("UklGR", "image/webp")];

struct RemoteTool {
    spec: ToolSpec,
    /// What the server calls it.
    name: String,
    connection: Weak<Connection>,
}

/// Each tool is offered with the fullest form of its schema that the registry accepts. It also
/// gives the warnings of [`Status::Connected`](super::Status::Connected).
pub(super) fn all(
    connection: &Arc<Connection>,
    listed: &[rmcp::model::Tool],
) -> (Vec<Arc<dyn Tool>>, Vec<String>) {
    let Connection { name: server_name, prefix, server, registry, owner, .. } = &**connection;
    let mut seen = HashSet::new();
    let listed: Vec<_> = listed.iter().filter(|it| seen.insert(&it.name)).take(MAX_TOOLS).collect();
    let originals: Vec<_> = listed.iter().map(|it| &*it.name).collect();
    let is_taken =
        |name: &str| registry.owner_of(ToolKind::Tool, name).is_some_and(|it| it != *owner);
    let own_name = |name: &str| names::of_tool(prefix, name, &originals, is_taken);
    let trial = Registry::default();
    let convert = |given: &rmcp::model::Tool| {
        let mut description = given
            .description
            .as_deref()
            .or(given.title.as_deref())
            .unwrap_or(&given.name)
            .to_owned();
        // A Chinese name turns into underscores, which tell the model nothing.
        if !(server_name.is_ascii() && given.name.is_ascii()) {
            description = format!("{server_name}/{}: {description}", given.name);
        }
        cut(&mut description, MAX_DESCRIPTION_CHARS);
        let mut spec = ToolSpec::new(own_name(&given.name), description);
        let only_reads =
            given.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true));
        (spec.role, spec.timeout) = (server.role, server.timeout);
        let is_named = |pattern: &String| names_tool(pattern, &given.name, &spec.name);
        spec.risky = !server.read_only_tools.iter().any(is_named)
            && server.risky.unwrap_or(server.role > Role::Member && !only_reads);
        spec.fold = server.folded.unwrap_or(listed.len() > FOLDED_PAST).then(|| prefix.clone());
        schema::forms(&given.input_schema)
            .find_map(|parameters| {
                let mut spec = spec.clone();
                spec.parameters = parameters;
                let (name, connection) = (given.name.to_string(), Arc::downgrade(connection));
                let tool: Arc<dyn Tool> = Arc::new(RemoteTool { spec, name, connection });
                trial.register(Arc::clone(&tool)).is_ok().then_some(tool)
            })
            .or_else(|| {
                tracing::warn!(
                    "`{:.80}` of the MCP server {server_name} is left out: its name is taken or not allowed",
                    given.name
                );
                None
            })
    };
    let is_among = |patterns: &[String], name: &str| {
        patterns.iter().any(|pattern| names_tool(pattern, name, &own_name(name)))
    };
    let is_used = |given: &&rmcp::model::Tool| {
        (server.include_tools.is_empty() || is_among(&server.include_tools, &given.name))
            && !is_among(&server.exclude_tools, &given.name)
    };
    let lists = [
        ("readOnlyTools", &server.read_only_tools),
        ("includeTools", &server.include_tools),
        ("excludeTools", &server.exclude_tools),
    ];
    let mut warnings = Vec::new();
    for (key, patterns) in lists {
        let fits_none = |pattern: &&String| {
            !originals.iter().any(|name| names_tool(pattern, name, &own_name(name)))
        };
        warnings.extend(patterns.iter().filter(fits_none).map(|pattern| {
            let offered = connection.in_short(&originals.join(", "));
            format!("{key} names `{pattern}`, but the MCP server {server_name} has no such tool. It has: {offered}")
        }));
    }
    (listed.iter().copied().filter(is_used).filter_map(convert).collect(), warnings)
}

/// Only a whole name may be the agent's, or `get*` would fit every tool of a server named `getter`.
fn names_tool(pattern: &str, servers_name: &str, agents_name: &str) -> bool {
    let pattern = pattern.trim();
    fits(pattern, servers_name) || pattern == agents_name
}

/// Whether the server has turned the call away for want of a session or because it has moved, or
/// never got it.
fn has_not_run(error: &ServiceError) -> bool {
    let text = causes(error).to_lowercase();
    let signs = [
        "session expired",
        "no valid session",
        "session not found",
        "tcp connect error",
        "http 307",
        "http 308",
    ];
    signs.iter().any(|sign| text.contains(sign))
}

/// From revision 2026-07-28 a server may answer with its state so far, and expect the call again
/// with that state. The tool's timeout bounds the rounds.
async fn call_until_done(
    peer: &Peer<RoleClient>,
    mut request: CallToolRequestParams,
) -> Result<CallToolResult, ServiceError> {
    loop {
        match peer.call_tool_once(request.clone()).await? {
            CallToolResponse::Complete(result) => return Ok(result),
            CallToolResponse::InputRequired(round) => {
                let has_questions = round.input_requests.is_some_and(|asked| !asked.is_empty());
                if has_questions || round.request_state.is_none() {
                    let fault = "the tool asks for more input, which Vicky cannot give it";
                    return Ok(CallToolResult::error(vec![ContentBlock::text(fault)]));
                }
                request.request_state = round.request_state;
            }
            _ => return Err(ServiceError::UnexpectedResponse),
        }
        tokio::time::sleep(BETWEEN_ROUNDS).await;
    }
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, context: ToolContext, arguments: Value) -> Result<ToolResult, ToolError> {
        let away = || ToolError::new("its MCP server cannot be reached, so the call did not run");
        let connection = self.connection.upgrade().ok_or_else(away)?;
        let request = CallToolRequestParams::new(self.name.clone())
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        // Its errors are foreign text too.
        context.note_foreign_text();
        for _ in 0..2 {
            let link = connection.link().await.ok_or_else(away)?;
            let Some(answer) =
                link.lost.run_until_cancelled(call_until_done(&link.peer, request.clone())).await
            else {
                break;
            };
            match answer {
                Ok(result) => return convert(result, &connection.server.transport),
                Err(error @ ServiceError::TransportSend(_)) if has_not_run(&error) => {
                    link.lost.cancel()
                }
                Err(ServiceError::TransportSend(_) | ServiceError::TransportClosed) => {
                    link.lost.cancel();
                    break;
                }
                Err(error) => {
                    return Err(ToolError::new(connection.in_short(&describe_request(&error))));
                }
            }
        }
        Err(ToolError::new(
            "the connection to its MCP server broke; the call may have run, so do not repeat it unasked",
        ))
    }
}

fn convert(given: CallToolResult, transport: &Transport) -> Result<ToolResult, ToolError> {
    let (mut lines, mut images) = (Vec::new(), Vec::new());
    for block in given.content {
        match block {
            ContentBlock::Text(it) => lines.push(it.text),
            ContentBlock::Image(it) => {
                let format = FORMATS.iter().find(|(start, _)| it.data.starts_with(start));
                images.push(
                    match format
                        .filter(|_| it.data.len() <= MAX_IMAGE_BYTES && images.len() < MAX_IMAGES)
                    {
                        Some((_, media_type)) => Image::new("", media_type, &it.data),
                        None => Image::unseen(""),
                    },
                );
                images.truncate(4 * MAX_IMAGES);
            }
            ContentBlock::Resource(it) => lines.push(match it.resource {
                ResourceContents::TextResourceContents { text, .. } => text,
                ResourceContents::BlobResourceContents { uri, .. } => {
                    format!("[binary data: {uri}]")
                }
                _ => "[a resource]".to_owned(),
            }),
            ContentBlock::ResourceLink(it) => lines.push(format!("[{}: {}]", it.name, it.uri)),
            _ => lines.push("[audio or other content, which cannot be shown]".to_owned()),
        }
    }
    lines.extend(given.structured_content.filter(|_| lines.is_empty()).map(|it| it.to_string()));
    let text = if lines.is_empty() && !images.is_empty() {
        "(an image)".to_owned()
    } else {
        lines.join("\n")
    };
    match given.is_error {
        Some(true) => Err(ToolError::new(transport.redact(&text))),
        _ => Ok(ToolResult { images, ..ToolResult::new(text) }),
    }
}
