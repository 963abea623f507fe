//! One route that takes the others' work by name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use vicky_core::ToolKind;

use super::{
    at_most, catalog, history,
    sessions::{self, LevelChoice, ModelChoice},
    turns,
};
use crate::{
    error::ApiError,
    route::{Call, Nothing, Reply, Route, typed},
    sessions::{QueueMode, Session},
};

const LEVELS: [&str; 4] = ["off", "low", "medium", "high"];

pub(super) fn routes() -> Vec<Route> {
    vec![Route::new("POST /api/rpc/command", "Run a command by name", command)]
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CommandName {
    Prompt,
    Steer,
    FollowUp,
    Abort,
    NewSession,
    GetState,
    SetModel,
    CycleModel,
    GetAvailableModels,
    SetThinkingLevel,
    CycleThinkingLevel,
    SetSteeringMode,
    SetFollowUpMode,
    Compact,
    SetAutoCompaction,
    SetAutoRetry,
    AbortRetry,
    Bash,
    AbortBash,
    GetSessionStats,
    ExportHtml,
    SwitchSession,
    Fork,
    SetSessionName,
    GetMessages,
    GetCommands,
}

/// Its other fields are those of the matching route, or one of `mode`, `enabled`, `name` and `command`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Command {
    r#type: CommandName,
    /// It comes back in the answer.
    id: Option<Value>,
    #[serde(alias = "session_id")]
    session_id: Option<String>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
struct CommandResult {
    id: Option<Value>,
    command: CommandName,
    /// Always true: a failure has the usual shape.
    success: bool,
    /// What the matching route gives.
    data: Value,
}

async fn command(
    mut call: Call,
    Command { r#type: command, id, session_id, fields }: Command,
) -> Reply<CommandResult> {
    use CommandName::*;
    call.id = match session_id {
        None if !matches!(command, NewSession | GetAvailableModels | GetCommands) => {
            return Err(ApiError::invalid("missing field `sessionId`"));
        }
        given => given.unwrap_or_default(),
    };
    let fields = Value::from(fields);
    let data = match command {
        Prompt | FollowUp => json!(turns::prompt(call, typed(fields)?).await?),
        Steer => json!(turns::steer(call, typed(fields)?).await?),
        Abort | AbortRetry | AbortBash => json!(turns::abort(call, Nothing {}).await?),
        NewSession => json!(sessions::create(call, typed(fields)?).await?),
        GetState | SwitchSession => json!(sessions::state(call, Nothing {}).await?),
        SetModel => json!(sessions::choose_model(call, typed(fields)?).await?),
        CycleModel => {
            let now = sessions::state(call.clone(), Nothing {}).await?.model;
            let model = next(&call.models()?, &now);
            json!(sessions::choose_model(call, ModelChoice { model }).await?)
        }
        GetAvailableModels => json!(catalog::models(call, Nothing {}).await?),
        SetThinkingLevel => json!(sessions::choose_level(call, typed(fields)?).await?),
        CycleThinkingLevel => {
            let now = sessions::state(call.clone(), Nothing {}).await?.thinking_level;
            let level = next(&LEVELS, &now.unwrap_or_default());
            json!(sessions::choose_level(call, LevelChoice { level }).await?)
        }
        SetSteeringMode => {
            set(call, field::<QueueMode>(&fields, "mode")?, |it| &mut it.steering_mode).await?
        }
        SetFollowUpMode => set(call, field(&fields, "mode")?, |it| &mut it.follow_up_mode).await?,
        SetAutoCompaction => {
            set(call, field(&fields, "enabled")?, |it| &mut it.auto_compaction).await?
        }
        SetAutoRetry => set(call, field(&fields, "enabled")?, |it| &mut it.auto_retry).await?,
        SetSessionName => {
            let name = field(
                &fields,
                if fields.get("sessionName").is_some() { "sessionName" } else { "name" },
            )?;
            at_most("name", Some(&name), sessions::MAX_NAME_CHARS)?;
            set(call, Some(name), |it| &mut it.name).await?
        }
        Compact => json!(history::compact(call, Nothing {}).await?),
        Bash => {
            let (inbound, line) =
                (call.inbound(&call.chat().await?), field::<String>(&fields, "command")?);
            json!(
                call.through_the_gate(
                    inbound,
                    (ToolKind::Tool, "run_command"),
                    json!({ "command": line })
                )
                .await?
            )
        }
        GetSessionStats => history::statistics(call).await?,
        ExportHtml => json!({ "html": history::export(call, Nothing {}).await?.0 }),
        Fork => json!(sessions::fork(call, typed(fields)?).await?),
        GetMessages => json!(history::messages(call, Nothing {}).await?),
        GetCommands => json!(catalog::commands(call, Nothing {}).await?),
    };
    Ok(CommandResult { id, command, success: true, data })
}

fn field<'a, T: Deserialize<'a>>(fields: &'a Value, name: &str) -> Reply<T> {
    let given =
        fields.get(name).ok_or_else(|| ApiError::invalid(format!("missing field `{name}`")))?;
    T::deserialize(given).map_err(|error| ApiError::invalid(format!("{name}: {error}")))
}

/// After the last, and after one that is not among them, comes the first.
fn next(all: &[impl AsRef<str>], now: &str) -> Option<String> {
    let later = all.iter().skip_while(|it| it.as_ref() != now).nth(1);
    later.or(all.first()).map(|it| it.as_ref().to_owned())
}

async fn set<T: Clone>(call: Call, value: T, place: fn(&mut Session) -> &mut T) -> Reply<Value> {
    call.hub.change_session(&call.caller, &call.id, |it| *place(it) = value.clone()).await?;
    Ok(json!(sessions::state(call, Nothing {}).await?))
}
