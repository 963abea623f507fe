//! `/why`: what became of a message.

use std::sync::Arc;

use serde_json::Value;
use vicky_core::{
    Inbound, Role, Texts, Tool, ToolContext, ToolError, ToolResult, ToolSpec, TraceRecord, tool_fn,
};

use crate::{
    components::Components,
    log::{Entry, Source},
    message::Part,
};

const NAME: &str = "why";
const LISTED: usize = 10;

pub(super) fn command(components: Arc<Components>, group: &str) -> Arc<dyn Tool> {
    tool_fn(
        ToolSpec::own_command(NAME, Texts::help_why).with_role(Role::Moderator).in_group(group),
        move |context, arguments| {
            let components = Arc::clone(&components);
            async move {
                let query = arguments.get("text").and_then(Value::as_str).unwrap_or_default();
                answer(&components, &context, query).await.map(ToolResult::new)
            }
        },
    )
}

/// An id may be typed without its platform's name.
fn is_named(id: &str, typed: &str) -> bool {
    id.strip_suffix(typed).is_some_and(|platform| platform.is_empty() || platform.ends_with(':'))
}

pub(crate) fn is_why(message: &Entry) -> bool {
    Inbound::parse_command(&message.inbound.text)
        .is_some_and(|(name, _)| name.eq_ignore_ascii_case(NAME))
}

/// In a group everyone reads the answer, so it covers that group alone and leaves details out.
async fn answer(
    components: &Components,
    context: &ToolContext,
    query: &str,
) -> Result<String, ToolError> {
    let (chat, language) = (context.conversation(), context.language());
    let is_private = chat.group_id().is_none();
    let mut messages = components.log.latest((!is_private).then_some(chat)).await;
    let asking = messages
        .iter()
        .rfind(|it| it.inbound.conversation == *chat && it.inbound.id == context.inbound().id);
    let quoted = asking.and_then(|it| it.parts.iter().find_map(Part::quoted)).map(str::to_owned);
    let query = quoted.as_deref().unwrap_or(query.trim().trim_start_matches(['#', '@']));
    messages.retain(|it| {
        !is_why(it) && !it.is_erased() && (it.source() != Source::Own || it.has_id(query))
    });
    let place = |record: &TraceRecord| {
        let is_here = record.conversation == chat.to_string();
        if is_here { String::new() } else { format!("{} ", record.conversation) }
    };

    let (first, rest) = query.split_once(char::is_whitespace).unwrap_or((query, ""));
    if first.eq_ignore_ascii_case("list") {
        messages
            .retain(|it| rest.is_empty() || is_named(it.inbound.conversation.key(), rest.trim()));
        let records = messages
            .iter()
            .skip(messages.len().saturating_sub(LISTED))
            .map(|entry| entry.record().0);
        let lines: Vec<_> = records.map(|it| place(&it) + &it.headline()).collect();
        if !lines.is_empty() {
            return Ok(lines.join("\n"));
        }
    }
    let lowered = query.to_lowercase();
    let ways: [&(dyn Fn(&Inbound) -> bool + Sync); 4] = [
        &|it| it.id.as_deref() == Some(query),
        &|it| is_named(it.speaker.id.as_str(), query),
        &|it| it.conversation.group_id().is_some_and(|id| is_named(id, query)),
        &|it| it.text.to_lowercase().contains(&lowered),
    ];
    let logged = ways.iter().find_map(|fits| messages.iter().rfind(|it| fits(&it.inbound)));
    let is_own = logged.is_some_and(|entry| entry.source() == Source::Own);
    let late_notes = logged.map(|entry| entry.stored_steps()).unwrap_or_default();
    let (logged, is_archived) = logged.map(|entry| entry.record()).unzip();
    // A finished turn's steps have moved to the store, where they also outlast a restart.
    let record = match logged {
        Some(record) if is_own => {
            let own = language.texts().why_own_message();
            return Ok(format!("{}\n{own}", record.headline()));
        }
        Some(record) if is_archived == Some(false) => Some(record),
        logged => {
            let stored = components
                .traces
                .find(logged.as_ref().map_or(query, |it| &it.id))
                .await
                .map_err(ToolError::new)?;
            let fits = |it: &TraceRecord| match &logged {
                Some(logged) => it.conversation == logged.conversation,
                None => is_private || it.conversation == chat.to_string(),
            };
            let archived = stored.into_iter().find(fits).map(|mut record| {
                record.steps.extend(late_notes);
                record
            });
            archived.or(logged)
        }
    };
    let record = record.ok_or_else(|| ToolError::public(language.texts().why_no_such_message()))?;
    Ok(place(&record) + &record.explain(language, is_private))
}
