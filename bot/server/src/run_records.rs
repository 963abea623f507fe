//! What is stored of a run. It is the summary of its message's row in the inbox.

use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::{StoreError, TurnError, Usage, coordination::RowSummary, forgetting::recordable};

use crate::{
    access::Caller,
    error::ApiError,
    route::Reply,
    server::Hub,
    sessions::{Chat, is_id, new_id},
};

const KEPT_MESSAGE_CHARS: usize = 2000;
const KEPT: usize = 1000;
/// Old runs are removed after about this many new ones.
const RUNS_PER_CLEAN_UP: u32 = 50;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RunStatus")]
pub(crate) enum Status {
    /// It runs, or waits for its turn.
    Running,
    Completed,
    /// It became part of another run, which has the answer.
    Merged,
    Aborted,
    Failed,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tokens {
    pub(crate) input: u64,
    /// The part of `input` that came from the provider's cache.
    pub(crate) cached: u64,
    pub(crate) output: u64,
}

impl Tokens {
    pub(crate) fn add(&mut self, more: Usage) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
    }
}

// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Run {
    pub(crate) run_id: String,
    pub(crate) session_id: Option<String>,
    pub(crate) status: Status,
    /// The first 2,000 characters of what was asked.
    pub(crate) message: String,
    /// All that a chat would have got.
    pub(crate) answer: String,
    /// The codes of risky calls that were left waiting.
    pub(crate) approvals: Vec<String>,
    /// Whether the model's answer broke off at the cap on tokens.
    #[serde(default)]
    pub(crate) truncated: bool,
    pub(crate) usage: Tokens,
    pub(crate) error: Option<ApiError>,
    pub(crate) created_at: DateTime<Utc>,
    pub(crate) finished_at: Option<DateTime<Utc>>,
}

impl Run {
    pub(crate) fn new(chat: &Chat, text: &str) -> Self {
        Self {
            run_id: new_id(),
            session_id: (!chat.is_sessionless()).then(|| chat.session.session_id.clone()),
            status: Status::Running,
            message: recordable(text).chars().take(KEPT_MESSAGE_CHARS).collect(),
            answer: String::new(),
            approvals: Vec::new(),
            truncated: false,
            usage: Tokens::default(),
            error: None,
            created_at: Utc::now().trunc_subsecs(3),
            finished_at: None,
        }
    }

    pub(crate) fn over(self, status: Status, error: Option<ApiError>) -> Self {
        Self { status, error, finished_at: Some(Utc::now().trunc_subsecs(3)), ..self }
    }
}

// Released data must stay readable: add, never rename or remove.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    run: Run,
    /// Its answer may hold what only admins can find out.
    is_admins: bool,
    /// While it runs: the names of the events that its answer has so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    event_names: Vec<String>,
}

impl Record {
    fn read(row: &RowSummary) -> Option<Self> {
        let mut record = serde_json::from_str::<Self>(&row.summary).ok()?;
        // A row is finished without a new summary if its message could not be handled at all.
        if row.is_finished && record.run.status == Status::Running {
            let run = &mut record.run;
            (run.status, run.finished_at) = (Status::Failed, Some(run.created_at));
            run.error = Some(TurnError::Interrupted.into());
        }
        Some(record)
    }

    fn is_for(&self, caller: &Caller) -> bool {
        caller.is_admin() || !self.is_admins
    }
}

/// The key of a run's row. Ids rise with time, so the highest key is the newest run's.
pub(crate) fn key_of(caller: &Caller, id: &str) -> String {
    format!("run:{}/{id}", caller.namespace)
}

pub(crate) fn namespace_in_key(key: &str) -> Option<&str> {
    Some(key.strip_prefix("run:")?.rsplit_once('/')?.0)
}

pub(crate) fn run_in(row: &RowSummary) -> Option<Run> {
    Record::read(row).map(|record| record.run)
}

/// A row's summary after `redact`, or none if that has changed neither the message nor the answer.
pub(crate) fn redacted_summary(row: &RowSummary, redact: impl FnOnce(&mut Run)) -> Option<String> {
    let mut record = Record::read(row)?;
    let length = |run: &Run| run.message.len() + run.answer.len();
    let before = length(&record.run);
    redact(&mut record.run);
    serde_json::to_string(&record).ok().filter(|_| length(&record.run) != before)
}

pub(crate) fn summary_of(caller: &Caller, run: &Run) -> String {
    summary_with_names(caller, run.clone(), Vec::new())
}

pub(crate) fn summary_with_names(caller: &Caller, run: Run, event_names: Vec<String>) -> String {
    let record = Record { run, is_admins: caller.is_admin(), event_names };
    serde_json::to_string(&record).unwrap_or_default()
}

impl Hub {
    /// The rows of the caller's runs whose ids start with `id`, newest first.
    async fn rows(&self, caller: &Caller, id: &str) -> Result<Vec<RowSummary>, StoreError> {
        let Some(inbox) = self.agent.inbox() else { return Ok(Vec::new()) };
        inbox.summaries(&key_of(caller, id), u32::MAX).await
    }

    /// What a run had said before a crash, with the names of those events.
    pub(crate) async fn saved_output(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<Option<(Run, Vec<String>)>, StoreError> {
        let record = self.rows(caller, id).await?.first().and_then(Record::read);
        Ok(record.map(|record| (record.run, record.event_names)))
    }

    async fn discard(&self, rows: impl Iterator<Item = RowSummary>) -> Result<(), StoreError> {
        let Some(inbox) = self.agent.inbox() else { return Ok(()) };
        inbox.discard_summaries(rows.map(|row| row.key).collect()).await
    }

    /// Keeps about the newest [`KEPT`] runs of the caller's namespace.
    pub(crate) fn tidy_runs_now_and_then(self: &Arc<Self>, caller: &Caller) {
        if fastrand::u32(..RUNS_PER_CLEAN_UP) > 0 {
            return;
        }
        let (hub, caller) = (Arc::clone(self), caller.clone());
        self.tasks.spawn(async move {
            let tidy = async {
                let old = hub.rows(&caller, "").await?.into_iter().skip(KEPT);
                hub.discard(old.filter(|row| row.is_finished)).await
            };
            if let Err(error) = tidy.await {
                tracing::warn!("old runs were not removed: {error}");
            }
        });
    }

    pub(crate) async fn find_run(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<Option<Run>, StoreError> {
        let rows = if is_id(id) { self.rows(caller, id).await? } else { Vec::new() };
        let mut records = rows.iter().filter_map(Record::read);
        Ok(records
            .find(|record| record.run.run_id == id && record.is_for(caller))
            .map(|record| record.run))
    }

    pub(crate) async fn run(&self, caller: &Caller, id: &str) -> Reply<Run> {
        self.find_run(caller, id).await?.ok_or_else(|| ApiError::no_such("run"))
    }

    /// Newest first.
    pub(crate) async fn runs(
        &self,
        caller: &Caller,
        session: Option<&str>,
        limit: usize,
    ) -> Reply<Vec<Run>> {
        let rows = self.rows(caller, "").await?;
        let runs = rows
            .iter()
            .filter_map(Record::read)
            .filter(|record| record.is_for(caller))
            .map(|record| record.run);
        Ok(runs
            .filter(|run| session.is_none() || run.session_id.as_deref() == session)
            .take(limit)
            .collect())
    }

    pub(crate) async fn remove_runs(&self, caller: &Caller, session: &str) -> Reply<()> {
        let is_its_own = |row: &RowSummary| {
            Record::read(row).is_some_and(|it| it.run.session_id.as_deref() == Some(session))
        };
        Ok(self.discard(self.rows(caller, "").await?.into_iter().filter(is_its_own)).await?)
    }
}
