//! `/ctx`, with `clear`, `compact` and `drop`

use std::sync::Arc;

use vicky_core::{
    ContextUsage, Ending, SessionChange, Texts, Tool, ToolContext, ToolError, ToolSpec,
};

use super::{await_change, change_session, ensure_owner, turn_number, word};

pub(super) fn command() -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("ctx", Texts::help_ctx).rarely_used();
    super::command(spec.with_timeout(super::UNHURRIED), |context, text| async move {
        let (texts, (action, rest)) = (context.texts(), word(&text));
        let (change, done) = match (action.to_lowercase().as_str(), rest) {
            ("", _) => return show(&context).await,
            ("compact", "") => return compact(&context).await,
            ("clear", "") => (SessionChange::New(None), texts.context_cleared()),
            ("drop", turn) => {
                (SessionChange::Drop(turn_number(&context, turn)?), texts.context_turn_dropped())
            }
            _ => {
                return Err(ToolError::public(texts.context_usage()));
            }
        };
        change_session(&context, change).await?;
        Ok(done.to_owned())
    })
}

async fn usage(context: &ToolContext) -> Result<ContextUsage, ToolError> {
    context.agent().context_usage(context.inbound()).await.map_err(ToolError::new)
}

async fn show(context: &ToolContext) -> Result<String, ToolError> {
    let ContextUsage {
        rounds,
        history_tokens,
        max_history_tokens,
        summary_tokens,
        result_tokens,
        system_tokens,
        skill_tokens,
        tools,
        tool_tokens,
        ..
    } = usage(context).await?;
    let settings = context.settings();
    let (mode, total) = (&settings.mode.name, history_tokens + system_tokens + tool_tokens);
    let talk = history_tokens.saturating_sub(summary_tokens + result_tokens);
    let out_of = |used: usize, limit| {
        if limit == 0 { used.to_string() } else { format!("{used} / {limit}") }
    };
    let (history, rounds) =
        (out_of(history_tokens, max_history_tokens), out_of(rounds, settings.max_rounds));
    Ok(context.texts().context_size(
        history,
        mode,
        result_tokens,
        rounds,
        skill_tokens,
        summary_tokens,
        system_tokens,
        talk,
        tool_tokens,
        tools,
        total,
    ))
}

async fn compact(context: &ToolContext) -> Result<String, ToolError> {
    ensure_owner(context)?;
    if await_change(context, context.compact()).await? == Ending::Aborted {
        return Ok(String::new());
    }
    let tokens = usage(context).await?.history_tokens;
    Ok(context.texts().context_compacted(tokens))
}
