//! `/memory` and `/forget`, which need no model.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use vicky_core::{
    Note, Scope, Tool, ToolContext, ToolError, ToolResult, ToolSpec, read_number, tool_fn,
};

use crate::{Memories, Selection, details::start_of};

const PAGE: usize = 20;
const MAX_LISTED_CHARS: usize = 120;
/// It waits for the chat's turns, which have limits of their own.
const UNHURRIED: Duration = Duration::from_secs(26 * 3600);
const EXPLANATION: [&str; 2] = [
    "Nothing has been erased yet.\n\
     /forget all erases all that you have said in this chat, my answers to it, what I remember of \
     you, and your reminders here. Other people's own words stay. It cannot be undone.\n\
     /forget WORDS erases your messages and facts that have those words.\n\
     /forget #ID erases one fact. /memory lists them.",
    "还没有清除任何内容。\n\
     /forget all：清除你在这个聊天里说过的所有话、我对它们的回答、我对你的记忆，以及你在这里设置的提醒。\
     别人自己说的话会保留。清除后无法恢复。\n\
     /forget 关键词：清除你含有这些词的消息和记忆。\n\
     /forget #编号：清除一条记忆，编号可用 /memory 查看。",
];

pub(super) fn all(memories: &Memories) -> [Arc<dyn Tool>; 2] {
    let list = ToolSpec::command(
        "memory",
        "List what I know about you here; /memory share ID lets me know it wherever you speak",
    );
    let erase = ToolSpec::command(
        "forget",
        "Erase what you have said here: /forget all, /forget WORDS or /forget #ID",
    );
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
            Some(id) => Ok(language.pick(
                format!("It is #{id} now, and I know it wherever you speak, also in groups."),
                format!("已共享为 #{id}，你在任何聊天（包括群聊）发言时我都会记得。"),
            )),
            None => Err(ToolError::public(language.pick(
                format!("You have no fact #{id} here."),
                format!("你在这里没有 #{id} 号记忆。"),
            ))),
        };
    }
    let page =
        if matches!(text.as_str(), "" | "list") { Some(1) } else { read_number::<usize>(&text) };
    let page = page.ok_or_else(|| {
        ToolError::public(language.pick(
            "Use /memory [PAGE] or /memory share ID.",
            "用法：/memory [页码] 或 /memory share 编号",
        ))
    })?;
    let facts = memories.facts(chat, Some(speaker)).await?;
    let pages = facts.len().div_ceil(PAGE);
    let page = page.clamp(1, pages.max(1));
    let line = |fact: &Note| {
        let text = start_of(&fact.text, MAX_LISTED_CHARS).replace(char::is_control, " ");
        let shared = if matches!(fact.scope, Scope::Person { .. }) {
            language.pick(" (shared)", "（已共享）")
        } else {
            ""
        };
        format!("\n#{} {text}{shared}", fact.id)
    };
    let lines: String = facts.iter().rev().skip((page - 1) * PAGE).take(PAGE).map(line).collect();
    let more = if pages > 1 { format!(" ({page}/{pages})") } else { String::new() };
    Ok(match facts.is_empty() {
        true => language
            .pick(
                "I have no facts about you here yet. /forget all also erases your messages.",
                "这里还没有关于你的记忆。/forget all 也会清除你说过的话。",
            )
            .to_owned(),
        false => language.pick(
            format!("What I know about you here{more}:{lines}"),
            format!("这里关于你的记忆{more}：{lines}"),
        ),
    })
}

async fn forget(
    memories: Memories,
    context: ToolContext,
    text: String,
) -> Result<String, ToolError> {
    if matches!(text.as_str(), "" | "help" | "帮助") {
        return Ok(context.language().pick(EXPLANATION[0], EXPLANATION[1]).to_owned());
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
        0 if selection != Selection::All => Err(ToolError::public(context.language().pick(
            "You have no such memory here. /memory lists yours.",
            "这里没有你的这条记忆，可用 /memory 查看。",
        ))),
        count => Ok(forgotten(&context, count)),
    }
}

pub(super) fn forgotten(context: &ToolContext, count: usize) -> String {
    context.language().pick(
        format!("Forgotten. Facts and messages erased: {count}."),
        format!("已忘记，共清除 {count} 条记忆和消息。"),
    )
}
