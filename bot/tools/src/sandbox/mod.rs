//! Runs commands, confined to the workspace.

mod backends;
#[cfg(unix)]
mod files;
mod limits;
mod seccomp;
mod supervision;

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};
use vicky_core::{Texts, ToolContext, ToolError, ToolResult, tool_group};

use crate::{
    Backend, Workbench, foreign,
    workspace::{FileError, at, unblocked},
};

/// Where a command sees its skill's files.
const SKILL_MOUNT: &str = "/skill";

/// Why no command can run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// The program that confines commands is not installed.
    #[error(
        "no command runs without a sandbox, and `{0}` is not installed. Install bubblewrap (`apt install \
         bubblewrap`), or set sandbox.backend to \"docker\". \"none\" runs commands unconfined"
    )]
    Missing(&'static str),
    /// It could not set the sandbox up.
    #[error("the sandbox did not start: {0}")]
    Failed(String),
}

/// A shell's script, with its arguments.
struct Job {
    script: String,
    arguments: Vec<String>,
    skill: Option<PathBuf>,
}

pub(crate) struct Commands(pub(crate) Workbench);

impl Workbench {
    /// Runs `true` in the sandbox, to see whether it works on this machine.
    pub async fn try_sandbox(&self) -> Result<(), SandboxError> {
        let settings = self.settings();
        let prepare = tokio::task::spawn_blocking({
            let settings = settings.clone();
            move || {
                let folder =
                    tempfile::tempdir().map_err(|error| SandboxError::Failed(error.to_string()))?;
                let job = Job { script: "true".to_owned(), arguments: Vec::new(), skill: None };
                backends::prepare(&settings, folder.path(), &[], &job)
                    .map(|launch| (launch, folder))
            }
        });
        let (launch, _folder) =
            prepare.await.map_err(|error| SandboxError::Failed(error.to_string()))??;
        supervision::run(launch, &settings.sandbox).await.map(drop)
    }
}

impl Commands {
    async fn run(&self, context: &ToolContext, job: Job) -> Result<ToolResult, ToolError> {
        let (workspace, settings) = (self.0.workspace(context).await?, self.0.settings());
        let sandbox = settings.sandbox.clone();
        let prepare = move || {
            let launch = backends::prepare(&settings, &workspace.root, &workspace.hidden, &job);
            workspace.note_command().map(|()| (launch, workspace))
        };
        let (launch, _held) = unblocked(prepare).await?;
        let report = supervision::run(launch.map_err(ToolError::public)?, &sandbox)
            .await
            .map_err(ToolError::public)?;

        let mut result = foreign(report.text);
        result.has_failed = report.has_failed;
        Ok(result)
    }
}

/// The words before the program's path. Its first line counts, since a download loses the right to run.
fn interpreter(program: &Path) -> Result<Vec<String>, FileError> {
    let mut start = Vec::new();
    std::fs::File::open(program)
        .and_then(|it| it.take(256).read_to_end(&mut start))
        .map_err(at(program))?;
    let start = String::from_utf8_lossy(&start);
    let line = start.trim_start_matches('\u{feff}').split('\n').next().unwrap_or_default();
    let by_name = match program.extension().and_then(|it| it.to_str()) {
        Some("sh") => "sh",
        Some("py") => "python3",
        Some("js") => "node",
        _ => "",
    };
    let words = line.strip_prefix("#!").unwrap_or(by_name);
    if line.ends_with('\r') && words.split_whitespace().any(|it| it.ends_with("sh")) {
        return Err(FileError::Other(
            "the skill's shell script has the line ends of Windows; save it with LF".to_owned(),
        ));
    }
    Ok(words.split_whitespace().map(str::to_owned).collect())
}

// The sandbox keeps the time.
#[tool_group(
    name = "workspace",
    fold = "workspace",
    role = "admin",
    risky,
    alone,
    timeout_ms = 90_000_000,
    egress = "none"
)]
impl Commands {
    /// Run a shell command in the workspace, in a sandbox with no network.
    #[tool(title(Texts::title_run_command))]
    async fn run_command(
        &self,
        context: &ToolContext,
        command: String,
    ) -> Result<ToolResult, ToolError> {
        self.run(context, Job { script: command, arguments: Vec::new(), skill: None }).await
    }

    /// Run the program of a skill that has one, in the same sandbox.
    #[tool(title(Texts::title_run_skill_program))]
    async fn run_skill(
        &self,
        context: &ToolContext,
        name: &str,
        #[param(default)] args: Map<String, Value>,
    ) -> Result<ToolResult, ToolError> {
        let skill = context
            .settings()
            .shelf
            .skills
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(name.trim()));
        let found = skill
            .and_then(|it| Some((it.folder.clone()?, it.entrypoint.clone()?, &it.args_schema)));
        let (folder, entrypoint, schema) =
            found.ok_or_else(|| ToolError::new(format!("no skill `{name}` has an entrypoint")))?;
        let args = Value::Object(args);
        if let Some(Err(error)) = schema.as_ref().map(|it| jsonschema::validate(it, &args)) {
            return Err(ToolError::new(format!("`args{}`: {error}", error.instance_path())));
        }
        let is_confined = self.0.settings().sandbox.backend != Backend::Unconfined;
        let (folder, mut arguments) = unblocked(move || {
            let folder = folder.canonicalize().map_err(at(&folder))?;
            let mut words = interpreter(&folder.join(&entrypoint))?;
            words.push(
                if is_confined { Path::new(SKILL_MOUNT) } else { &folder }
                    .join(entrypoint)
                    .display()
                    .to_string(),
            );
            Ok((folder, words))
        })
        .await?;
        arguments.push(args.to_string());
        self.run(context, Job { script: "exec \"$@\"".to_owned(), arguments, skill: Some(folder) })
            .await
    }
}
