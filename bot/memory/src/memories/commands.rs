//! `/memory` and `/forget`, which need no model.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use vicky_core::{
    Texts, Tool, ToolContext, ToolError, ToolResult, ToolSpec,
    notes::{Note, Scope},
    text::read_number,
    tool_fn,
};

use crate::{Memories, Selection, details::start_of};

const PAGE: usize = 20;
const MAX_LISTED_CHARS: usize = 120;
/// It waits for the chat's turns, which have limits of their own.
const UNHURRIED: Duration = Duration::from_secs(26 * 3600);

pub(super) fn all(memories: &Memories) -> [Arc<dyn Tool>; 2] {
    let list = ToolSpec::own_command("memory", Texts::help_memory);
    let erase = ToolSpec::own_command("forget", Texts::help_forget);
    [command(memories, list, memory), command(memories, erase.with_timeout(UNHURRIED), forget)]
}

fn command<Reply>(
    memories: &Memories,
    spec: ToolSpec,
    run: fn(Memories, ToolContext, String) -> Reply,
) -> Arc<dyn Tool>
where
    Reply: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    let memories = memories.clone();
    tool_fn(spec.in_group(Memories::TOOL_GROUP), move |context, arguments| {
        let text = arguments.get("text").and_then(Value::as_str).unwrap_or_default();
        let reply = run(memories.clone(), context, text.trim().to_lowercase());
        async { reply.await.map(ToolResult::new) }
    })
}

async fn memory(
    memories: Memories,
    context: ToolContext,
    text: String,
) -> Result<String, ToolError> {
    let (chat, speaker, language) = (context.conversation(), context.user_id(), context.language());
    if let Some(id) = text.strip_prefix("share").and_then(read_number) {
        return match memories.share(chat, speaker, id).await? {
            Some(id) => Ok(language.texts().memory_shared(id)),
            None => Err(ToolError::public(language.texts().memory_no_such_fact(id))),
        };
    }
    let page =
        if matches!(text.as_str(), "" | "list") { Some(1) } else { read_number::<usize>(&text) };
    let page = page.ok_or_else(|| ToolError::public(language.texts().memory_usage()))?;
    let facts = memories.facts(chat, Some(speaker)).await?;
    let pages = facts.len().div_ceil(PAGE);
    let page = page.clamp(1, pages.max(1));
    let line = |fact: &Note| {
        let text = start_of(&fact.text, MAX_LISTED_CHARS).replace(char::is_control, " ");
        let shared = if matches!(fact.scope, Scope::Person { .. }) {
            language.texts().memory_shared_mark()
        } else {
            ""
        };
        format!("\n#{} {text}{shared}", fact.id)
    };
    let lines: String = facts.iter().rev().skip((page - 1) * PAGE).take(PAGE).map(line).collect();
    let more = if pages > 1 { format!(" ({page}/{pages})") } else { String::new() };
    Ok(match facts.is_empty() {
        true => language.texts().memory_none().to_owned(),
        false => language.texts().memory_list(lines, more),
    })
}

async fn forget(
    memories: Memories,
    context: ToolContext,
    text: String,
) -> Result<String, ToolError> {
    if matches!(text.as_str(), "" | "help" | "帮助") {
        return Ok(context.texts().forget_explanation().to_owned());
    }
    let parts = text.split([' ', ',', '，', '、', '\u{3000}']).filter(|it| !it.is_empty());
    let word = text.trim_end_matches(['.', '。', '!', '！']);
    let selection = match parts.map(read_number).collect::<Option<Vec<_>>>() {
        _ if matches!(word, "all" | "ａｌｌ" | "everything" | "全部" | "所有") => {
            Selection::All
        }
        Some(ids) => Selection::Ids(ids),
        None => Selection::Words(text.clone()),
    };
    let (agent, chat, owner) = (context.agent(), context.conversation(), Some(context.user_id()));
    let mut count = memories.forget_without_purge(agent, chat, owner, &selection).await?;
    // Such a number may be a PIN or a telephone's.
    if count == 0 && matches!(selection, Selection::Ids(_)) && !text.starts_with('#') {
        count = memories.forget_without_purge(agent, chat, owner, &Selection::Words(text)).await?;
    }
    agent.purge().await.map_err(ToolError::new)?;
    match count {
        0 if selection != Selection::All => {
            Err(ToolError::public(context.texts().forget_nothing()))
        }
        count => Ok(forgotten(&context, count)),
    }
}

pub(super) fn forgotten(context: &ToolContext, count: usize) -> String {
    context.texts().forget_done(count)
}
