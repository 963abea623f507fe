//! Looking after scripts. What is saved here counts as written through chat.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::tools::Outcome;
use crate::{
    error::ApiError,
    host::{LogLine, Script, ScriptSource, TestCase},
    route::{Call, Nothing, Reply, Route},
};

pub(super) const MANAGER: &str = "manage_scripts";

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(
            "GET /api/catalog/scripts",
            "List the scripts, with their states and permissions",
            list,
        ),
        Route::new("GET /api/scripts/{name}", "Show a script's source and versions", show),
        Route::new(
            "PUT /api/scripts/{name}",
            "Save and load a script; a new one's name has its extension",
            save,
        ),
        Route::new("DELETE /api/scripts/{name}", "Delete a script", delete),
        Route::new("PUT /api/scripts/{name}/state", "Load or unload a script", switch),
        Route::new(
            "POST /api/scripts/{name}/test",
            "Play a transcript against a script or a draft, offline",
            test,
        ),
        Route::new("POST /api/scripts/{name}/rollback", "Go back to an earlier version", roll_back),
        Route::new(
            "GET /api/scripts/{name}/log",
            "Show what it has printed lately, with its loads and errors",
            log,
        ),
    ];
    routes.into_iter().map(Route::for_admins).collect()
}

#[derive(Serialize, JsonSchema)]
struct Scripts {
    scripts: Vec<Script>,
}

async fn list(call: Call, _: Nothing) -> Reply<Scripts> {
    Ok(Scripts { scripts: call.host.scripts.list().await? })
}

async fn show(call: Call, _: Nothing) -> Reply<ScriptSource> {
    call.host.scripts.source(&call.id).await
}

#[derive(Deserialize, JsonSchema)]
struct Draft {
    source: String,
    /// The script's `fingerprint` as it was read, or an empty text for a new script. If the script
    /// has changed since, nothing is saved.
    replaces: Option<String>,
    /// With `false`, it is saved and left switched off.
    live: Option<bool>,
}

async fn save(call: Call, Draft { source, replaces, live }: Draft) -> Reply<Outcome> {
    let mut arguments = json!({ "action": "update", "name": call.id, "content": source, "auto_load": live.unwrap_or(true) });
    if let (Some(replaces), Some(fields)) = (replaces, arguments.as_object_mut()) {
        // The tool checks this again, with the folder locked and after any approval.
        let saved = call.host.scripts.source(&call.id).await;
        if saved.map(|saved| saved.fingerprint).unwrap_or_default() != replaces {
            return Err(ApiError::conflict(call.language()?.texts().script_changed_meanwhile()));
        }
        fields.insert("replaces".to_owned(), replaces.into());
    }
    call.use_tool(MANAGER, arguments).await
}

async fn delete(call: Call, _: Nothing) -> Reply<Outcome> {
    call.host.scripts.source(&call.id).await?;
    call.use_tool(MANAGER, json!({ "action": "delete", "name": call.id })).await
}

#[derive(Deserialize, JsonSchema)]
struct Liveness {
    live: bool,
}

async fn switch(call: Call, Liveness { live }: Liveness) -> Reply<Outcome> {
    call.host.scripts.source(&call.id).await?;
    call.use_tool(
        MANAGER,
        json!({ "action": if live { "load" } else { "unload" }, "name": call.id }),
    )
    .await
}

#[derive(Deserialize, JsonSchema)]
struct Trial {
    transcript: String,
    /// A draft to test in place of what is saved. It is first checked as saving it would.
    source: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct TestReport {
    passed: bool,
    cases: Vec<TestCase>,
}

async fn test(call: Call, Trial { transcript, source }: Trial) -> Reply<TestReport> {
    let context = call.context(call.visitor()?);
    let cases = call.host.scripts.test(&context, &call.id, source.as_deref(), &transcript).await?;
    Ok(TestReport { passed: cases.iter().all(|it| it.failure.is_none()), cases })
}

#[derive(Deserialize, JsonSchema)]
struct Earlier {
    /// Without it, the newest that differs from the file.
    version: Option<u32>,
}

async fn roll_back(call: Call, Earlier { version }: Earlier) -> Reply<Outcome> {
    call.use_tool(MANAGER, json!({ "action": "rollback", "name": call.id, "version": version }))
        .await
}

#[derive(Deserialize, JsonSchema)]
struct Unread {
    /// Only lines with a higher number.
    #[serde(default)]
    after: u64,
}

#[derive(Serialize, JsonSchema)]
struct Log {
    lines: Vec<LogLine>,
}

async fn log(call: Call, Unread { after }: Unread) -> Reply<Log> {
    let mut lines = call.host.scripts.log();
    lines.retain(|it| it.number > after && it.script == call.id);
    Ok(Log { lines })
}
