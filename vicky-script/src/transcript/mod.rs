//! Tests for scripts, written as conversations, and run with no QQ, model or network.

mod chats;
mod comparing;
mod export;
mod parse;
mod pictures;
mod play;
mod stage;
mod traffic;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use vicky_core::{ConversationId, ToolKind};

pub use self::export::transcript_of;
use self::parse::{Case, DEFAULT_GROUP, Step};
use crate::{
    ChildCommand, Folder, Permissions, Source,
    apart::describe_apart,
    folder::{Disk, Found},
    host::{Host, Offer, SettingsSource, services::RenderFn},
};

/// Pretended days can take real time, if a script does much in them.
const MAX_REAL_TIME: Duration = Duration::from_secs(45);
const MAX_BYTES: usize = 1 << 20;

/// How one case of a transcript went.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaseReport {
    /// What follows its `==`; empty if there is none.
    pub title: String,
    /// None if it passed.
    pub failure: Option<CaseFailure>,
}

/// Where a case went otherwise than its transcript says.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaseFailure {
    /// The line of the transcript.
    pub line: u32,
    /// What was expected there, and what happened.
    pub difference: String,
}

/// The scripts that a transcript can load, and how.
struct Cast {
    subject: String,
    found: Found,
    settings: Arc<SettingsSource>,
    child: Option<ChildCommand>,
    /// Where its pictures are.
    directory: PathBuf,
    render: Option<RenderFn>,
    /// The names under `vicky.host`. A transcript gives their results, so that none has an effect.
    host_functions: Vec<String>,
    /// The program's own, whose clock runs.
    runtime: Handle,
}

impl Cast {
    fn sources(&self, uses: &[String]) -> Result<Vec<Source>, String> {
        let mut names: Vec<_> =
            uses.iter().chain(self.found.keys().filter(|name| **name == self.subject)).collect();
        if names.is_empty() {
            names.extend(self.found.keys());
        }
        names.sort();
        names.dedup();
        let source = |name: &String| {
            let source =
                self.found.get(name).ok_or_else(|| format!("there is no script `{name}`"))?;
            source.clone().map_err(|error| error.detailed())
        };
        names.into_iter().map(source).collect()
    }
}

impl Folder {
    /// What a transcript's file name ends in.
    pub const TRANSCRIPT_SUFFIX: &str = ".test.txt";

    /// Plays a transcript against the script called `subject`, or all if there is none such. They
    /// run apart from the live ones, with their own storage and clock.
    pub async fn test(&self, subject: &str, transcript: &str) -> io::Result<Vec<CaseReport>> {
        run(self.host(), self.path(), (subject, None), transcript).await
    }

    /// The same with `draft` in the place of the script of its name. Nobody has approved it, so it
    /// runs in a child process, and does not see that script's settings.
    pub async fn test_draft(&self, draft: Source, transcript: &str) -> io::Result<Vec<CaseReport>> {
        let subject = draft.name().to_owned();
        run(self.host(), self.path(), (&subject, Some(draft)), transcript).await
    }

    /// Like [`Folder::test`], with the script held to the permissions that it declares, as it will be
    /// for whoever installs it.
    pub async fn test_confined(
        &self,
        subject: &str,
        transcript: &str,
    ) -> io::Result<Vec<CaseReport>> {
        let Some(Ok(source)) = self.sources().await?.remove(subject) else {
            return self.test(subject, transcript).await;
        };
        let source = source.untrusted(Permissions::default());
        // If this fails, so does the transcript's own load, which then says why.
        let declared =
            describe_apart(self.host(), source.clone(), false).await.map(|it| it.permissions);
        self.test_draft(source.untrusted(declared.unwrap_or_default()), transcript).await
    }
}

/// Reads a transcript's file, but no more of it than one may have. It blocks.
///
/// [Unstable](crate#stability).
pub fn read(path: impl AsRef<Path>) -> io::Result<String> {
    let path = path.as_ref();
    if path.metadata()?.len() > MAX_BYTES as u64 {
        return Err(io::Error::other("it is larger than 1 MB"));
    }
    String::from_utf8(std::fs::read(path)?)
        .map_err(|_| io::Error::other("it is not UTF-8; save it as UTF-8"))
}

pub(crate) async fn run(
    host: &Arc<Host>,
    directory: &Path,
    (subject, draft): (&str, Option<Source>),
    transcript: &str,
) -> io::Result<Vec<CaseReport>> {
    let parsed = match transcript.len() {
        ..=MAX_BYTES => parse::parse(transcript),
        _ => Err((1, "the transcript is larger than 1 MB".to_owned())),
    };
    let cases = match parsed {
        Ok(cases) => cases,
        Err((line, difference)) => {
            let failure = Some(CaseFailure { line, difference });
            return Ok(vec![CaseReport { title: String::new(), failure }]);
        }
    };
    play_all(host, directory, (subject, draft), cases).await
}

/// Calls each of a draft's commands, and each tool that needs no arguments. Gives the first plain
/// mistake in its code, such as a misspelt name.
pub(crate) async fn try_out(
    host: &Arc<Host>,
    directory: &Path,
    draft: Source,
    offers: &[Offer],
) -> io::Result<Option<String>> {
    let says = |text| Step::Says {
        who: "admin".to_owned(),
        chat: ConversationId::group(DEFAULT_GROUP),
        text,
        quoting: None,
    };
    let steps = offers.iter().flat_map(|offer| match offer {
        Offer::Tool(_, spec) if spec.kind == ToolKind::Command => {
            vec![says(format!("/{}", spec.name))]
        }
        Offer::Tool(_, spec) => vec![
            says("@bot try it".to_owned()),
            Step::ModelCalls(vec![(spec.name.clone(), serde_json::json!({}))]),
            Step::ModelSays("Done.".to_owned()),
        ],
        _ => Vec::new(),
    });
    let case = Case { only_tries: true, steps: (1..).zip(steps).collect(), ..Case::default() };
    let name = draft.name().to_owned();
    let reports = play_all(host, directory, (&name, Some(draft)), vec![case]).await?;
    Ok(reports.into_iter().find_map(|report| Some(report.failure?.difference)))
}

async fn play_all(
    host: &Arc<Host>,
    directory: &Path,
    (subject, draft): (&str, Option<Source>),
    cases: Vec<Case>,
) -> io::Result<Vec<CaseReport>> {
    let (mut found, _) = Disk::new(host, directory).read().await?;
    let mut settings = Arc::clone(&host.settings.read());
    if let Some(draft) = draft {
        let (name, usual) = (subject.to_owned(), settings);
        found.insert(name.clone(), Ok(draft));
        settings = Arc::new(move |script| {
            let mut settings = usual(script);
            if script == name {
                (settings.isolate, settings.config) = (true, serde_json::json!({}));
            }
            settings
        });
    }
    let cast = Cast {
        subject: subject.to_owned(),
        found,
        settings,
        child: host.services.child.clone(),
        directory: directory.to_owned(),
        render: host.services.render.clone(),
        host_functions: host.services.functions.keys().cloned().collect(),
        runtime: Handle::current(),
    };
    let stop = CancellationToken::new();
    let (stopped, _stop_on_drop) = (stop.clone(), stop.clone().drop_guard());
    let play = move |case: Case| {
        let files = tempfile::tempdir()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .start_paused(true)
            .build()?;
        let outcome =
            runtime.block_on(stopped.run_until_cancelled(play::play(&case, &cast, files.path())));
        let too_long =
            || Err((case.line, format!("the transcript took over {MAX_REAL_TIME:?} of real time")));
        let failure = outcome.unwrap_or_else(too_long).err();
        let failure = failure.map(|(line, difference)| CaseFailure { line, difference });
        Ok(CaseReport { failure, title: case.title })
    };
    let mut reports = tokio::task::spawn_blocking(move || cases.into_iter().map(play).collect());
    if let Ok(reports) = tokio::time::timeout(MAX_REAL_TIME, &mut reports).await {
        return reports?;
    }
    stop.cancel();
    reports.await?
}

impl CaseReport {
    /// `ok FILE TITLE`, or `FAILED FILE:LINE TITLE` with the difference below it.
    pub fn describe(&self, file: &str) -> String {
        match &self.failure {
            None => format!("ok      {file} {}", self.title).trim_end().to_owned(),
            Some(CaseFailure { line, difference }) => {
                format!(
                    "FAILED  {file}:{line} {}\n  {}",
                    self.title,
                    difference.replace('\n', "\n  ")
                )
            }
        }
    }
}
