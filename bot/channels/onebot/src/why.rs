//! `/why`: what became of a message.

use std::sync::Arc;

use serde_json::Value;
use vicky_core::{
    ConversationId, Inbound, Role, Tool, ToolContext, ToolError, ToolResult, ToolSpec, TraceRecord,
    tool_fn,
};

use crate::{
    chat_log::{Logged, Source},
    hub::Hub,
    segment::Part,
};

const NAME: &str = "why";
const LISTED: usize = 10;

pub(crate) fn command(hub: Arc<Hub>) -> Arc<dyn Tool> {
    let about = "Explain the last message, or one that you quote or name: /why [ID | @person | words | list]";
    tool_fn(
        ToolSpec::command(NAME, about).with_role(Role::Admin).in_group(crate::tools::GROUP),
        move |context, arguments| {
            let hub = Arc::clone(&hub);
            async move {
                let query = arguments.get("text").and_then(Value::as_str).unwrap_or_default();
                answer(&hub, &context, query).await.map(ToolResult::new)
            }
        },
    )
}

fn is_why(message: &Logged) -> bool {
    Inbound::parse_command(&message.inbound.text)
        .is_some_and(|(name, _)| name.eq_ignore_ascii_case(NAME))
}

/// In a group everyone reads the answer, so it covers that group alone and leaves details out.
async fn answer(hub: &Hub, context: &ToolContext, query: &str) -> Result<String, ToolError> {
    let (chat, language) = (context.conversation(), context.language());
    let is_private = chat.group_id().is_none();
    let mut messages = if is_private { hub.log.all() } else { hub.log.latest(chat, usize::MAX) };
    let asking = messages
        .iter()
        .rfind(|it| it.inbound.conversation == *chat && it.inbound.id == context.inbound().id);
    let quoted = asking.and_then(|it| it.parts.iter().find_map(Part::quoted));
    let query = quoted.as_deref().unwrap_or(query.trim().trim_start_matches(['#', '@']));
    messages.retain(|it| !is_why(it) && (it.source != Source::Own || it.has_id(query)));
    let place = |record: &TraceRecord| match record.conversation == chat.to_string() {
        true => String::new(),
        false => format!("{} ", record.conversation),
    };

    let (first, rest) = query.split_once(char::is_whitespace).unwrap_or((query, ""));
    if first.eq_ignore_ascii_case("list") {
        messages.retain(|it| rest.is_empty() || it.inbound.conversation.key() == rest.trim());
        let records = messages
            .iter()
            .skip(messages.len().saturating_sub(LISTED))
            .map(|it| TraceRecord::of(&it.inbound));
        let lines: Vec<_> = records.map(|it| place(&it) + &it.headline()).collect();
        if !lines.is_empty() {
            return Ok(lines.join("\n"));
        }
    }
    let lowered = query.to_lowercase();
    let ways: [&(dyn Fn(&Inbound) -> bool + Sync); 4] = [
        &|it| it.id.as_deref() == Some(query),
        &|it| it.speaker.id.as_str() == query,
        &|it| it.conversation == ConversationId::group(query),
        &|it| it.text.to_lowercase().contains(&lowered),
    ];
    let logged = ways.iter().find_map(|fits| messages.iter().rfind(|it| fits(&it.inbound)));
    let (is_own, logged) = (
        logged.is_some_and(|it| it.source == Source::Own),
        logged.map(|it| TraceRecord::of(&it.inbound)),
    );
    // A finished turn's steps have moved to the store, where they also outlast a restart.
    let record = match logged {
        Some(record) if is_own => {
            let own = language.pick(
                "That is my own. Ask about the message that it answers.",
                "这是我自己发的消息，请查询它所回应的那条。",
            );
            return Ok(format!("{}\n{own}", record.headline()));
        }
        Some(record) if !record.steps.is_empty() => Some(record),
        logged => {
            let stored = hub
                .traces
                .find(logged.as_ref().map_or(query, |it| &it.id))
                .await
                .map_err(ToolError::new)?;
            let fits = |it: &TraceRecord| match &logged {
                Some(logged) => it.conversation == logged.conversation,
                None => is_private || it.conversation == chat.to_string(),
            };
            stored.into_iter().find(fits).or(logged)
        }
    };
    let record = record.ok_or_else(|| {
        ToolError::public(language.pick(
            "I have no such message: it is too old, was taken back, or never reached me. /why list shows the latest.",
            "找不到这条消息：可能太旧、已撤回，或根本没有送达我。/why list 可查看最近的消息。",
        ))
    })?;
    Ok(place(&record) + &record.explain(language, is_private))
}
