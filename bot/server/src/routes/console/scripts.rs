//! The gallery, the deleted scripts, transcripts, and what an approval would change.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use vicky_core::{PendingApproval, text::spelt_out};

use super::settings::to_the_end;
use crate::{
    error::ApiError,
    host::{DeletedScript, GalleryScript},
    route::{Call, Nothing, Reply, Route},
    routes::scripts::MANAGER,
};

/// The unchanged lines that are shown before and after a change.
const CONTEXT_LINES: usize = 3;
/// After this, a diff is still right, but may be longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/console/gallery", "List the gallery, with the permissions", gallery),
        Route::new("POST /api/console/gallery/{name}", "Install one of its scripts", install),
        Route::new(
            "GET /api/console/deleted-scripts",
            "List those that a rollback brings back",
            deleted,
        ),
        Route::new(
            "PUT /api/console/transcripts/{name}",
            "Save a script's transcript",
            save_transcript,
        ),
        Route::new(
            "GET /api/console/approvals/{code}",
            "Show what an approval changes in scripts",
            changes,
        ),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Gallery {
    scripts: Vec<GalleryScript>,
}

async fn gallery(call: Call, _: Nothing) -> Reply<Gallery> {
    Ok(Gallery { scripts: call.host.scripts.gallery(call.language()?).await? })
}

#[derive(Serialize, JsonSchema)]
struct Installed {
    text: String,
}

async fn install(call: Call, _: Nothing) -> Reply<Installed> {
    let context = call.context(call.visitor()?);
    let text = to_the_end(async move { call.host.scripts.install(context, &call.id).await });
    Ok(Installed { text: text.await? })
}

#[derive(Serialize, JsonSchema)]
struct DeletedScripts {
    scripts: Vec<DeletedScript>,
}

async fn deleted(call: Call, _: Nothing) -> Reply<DeletedScripts> {
    Ok(DeletedScripts { scripts: call.host.scripts.deleted().await? })
}

#[derive(Deserialize, JsonSchema)]
struct TranscriptChange {
    /// A blank one removes the file.
    text: String,
    /// The transcript as it was read. If it has changed since, nothing is saved.
    seen: Option<String>,
}

async fn save_transcript(
    call: Call,
    TranscriptChange { text, seen }: TranscriptChange,
) -> Reply<Nothing> {
    if call.host.scripts.save_transcript(&call.id, seen, text).await? {
        return Ok(Nothing {});
    }
    Err(ApiError::conflict(call.language()?.texts().script_changed_meanwhile()))
}

#[derive(Serialize, JsonSchema)]
struct Diffs {
    diffs: Vec<Diff>,
}

#[derive(Serialize, JsonSchema)]
struct Diff {
    file: String,
    /// Each is a run of lines. Those between two runs are unchanged.
    hunks: Vec<Vec<DiffLine>>,
}

#[derive(Serialize, JsonSchema)]
struct DiffLine {
    /// `+`, `-` or a space.
    sign: char,
    /// Its number in the new text, or for a removed line, in the old.
    number: usize,
    /// What would be invisible is spelt out.
    text: String,
}

fn hunks(old: &str, new: &str) -> Vec<Vec<DiffLine>> {
    // A browser's editor changes the line ends of a file from Windows, and no reader cares.
    let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    let lines_of = |operations: Vec<similar::DiffOp>| {
        let changes = operations.iter().flat_map(|operation| diff.iter_changes(operation));
        Vec::from_iter(changes.map(|change| DiffLine {
            sign: match change.tag() {
                ChangeTag::Insert => '+',
                ChangeTag::Delete => '-',
                ChangeTag::Equal => ' ',
            },
            number: change.new_index().or(change.old_index()).unwrap_or_default() + 1,
            text: spelt_out(change.value()),
        }))
    };
    diff.grouped_ops(CONTEXT_LINES).into_iter().map(lines_of).collect()
}

/// Gives none for a call that changes no script's text.
async fn diff_of(call: &Call, asked: &PendingApproval) -> Reply<Option<Diff>> {
    let argument = |key| asked.arguments.get(key).and_then(Value::as_str);
    let Some(name) = argument("name").filter(|_| asked.tool == MANAGER) else { return Ok(None) };
    let version = asked.arguments.get("version").and_then(Value::as_u64);
    let new = match (argument("action"), version) {
        (Some("create" | "update"), _) => argument("content").map(str::to_owned),
        (Some("rollback"), Some(number)) => call.host.scripts.version(name, number).await?,
        (Some("delete"), _) => Some(String::new()),
        _ => None,
    };
    let Some(new) = new else { return Ok(None) };
    let old = call.host.scripts.source(name).await.map(|saved| saved.source).unwrap_or_default();
    let hunks = tokio::task::spawn_blocking(move || hunks(&old, &new)).await;
    let hunks =
        hunks.map_err(|error| ApiError::unavailable("the texts cannot be compared", error))?;
    Ok(Some(Diff { file: spelt_out(name), hunks }))
}

async fn changes(call: Call, _: Nothing) -> Reply<Diffs> {
    let mut calls = call.pending().await?;
    calls.retain(|asked| asked.code == call.id);
    if calls.is_empty() {
        return Err(ApiError::no_such("approval"));
    }
    let mut diffs = Vec::new();
    for asked in &calls {
        diffs.extend(diff_of(&call, asked).await?);
    }
    Ok(Diffs { diffs })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_passes_over_line_ends_and_shows_what_is_invisible() {
        let lines = hunks("a\r\nb\r\n", "a\nb\u{202e}\n").into_iter().flatten();
        let lines = Vec::from_iter(lines.map(|line| format!("{}{}", line.sign, line.text)));
        assert_eq!(lines, [" a", "-b", "+b\\u{202e}"]);
    }
}
