//! What is stored of runs.

use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::{StoreError, TurnError, Usage, coordination::NodeId};

use crate::{
    ApiError,
    access::Caller,
    route::Reply,
    server::Hub,
    sessions::{Chat, is_id, new_id},
};

const KEPT_MESSAGE_CHARS: usize = 2000;
const KEPT: usize = 1000;
/// One run in this many tidies.
const TIDYING: u32 = 50;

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

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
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
            session_id: (!chat.is_passing()).then(|| chat.session.session_id.clone()),
            status: Status::Running,
            message: text.chars().take(KEPT_MESSAGE_CHARS).collect(),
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
    conversation: String,
    /// Its answer may hold what only admins can find out.
    is_admins: bool,
    /// The node that accepted it.
    node: NodeId,
}

impl Record {
    fn json(&self) -> Result<String, StoreError> {
        serde_json::to_string(self).map_err(StoreError::backend)
    }

    fn is_for(&self, caller: &Caller) -> bool {
        caller.is_admin() || !self.is_admins
    }
}

/// Keys are ids, and values are records as JSON.
fn shelf(caller: &Caller) -> String {
    format!("api-runs/{}", caller.namespace)
}

impl Hub {
    pub(crate) async fn add_run(
        &self,
        caller: &Caller,
        chat: &Chat,
        run: Run,
    ) -> Result<(), StoreError> {
        let (state, shelf) = (self.agent.state(), shelf(caller));
        let (conversation, node) = (chat.conversation.to_string(), self.agent.node());
        let record = Record { run, conversation, is_admins: caller.is_admin(), node };
        state.swap(&shelf, &record.run.run_id, None, Some(&record.json()?)).await?;
        if fastrand::u32(..TIDYING) == 0
            && let Err(error) = self.discard_old_runs(&shelf).await
        {
            tracing::warn!("old runs were not removed: {error}");
        }
        Ok(())
    }

    async fn discard_old_runs(&self, shelf: &str) -> Result<(), StoreError> {
        let state = self.agent.state();
        if let Some(oldest_kept) = state.keys(shelf).await?.into_iter().nth_back(KEPT - 1) {
            state.discard_before(shelf, &oldest_kept).await?;
        }
        Ok(())
    }

    async fn record(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<Option<(Record, String)>, StoreError> {
        let json = if is_id(id) { self.agent.state().get(&shelf(caller), id).await? } else { None };
        Ok(json.and_then(|json| Some((serde_json::from_str(&json).ok()?, json))))
    }

    /// The first end that is stored stands, and is given back.
    pub(crate) async fn end_run(&self, caller: &Caller, run: &Run) -> Result<Run, StoreError> {
        // It is gone if its session has been deleted meanwhile.
        while let Some((old, json)) = self.record(caller, &run.run_id).await? {
            if old.run.status != Status::Running {
                return Ok(old.run);
            }
            let new = Record { run: run.clone(), ..old }.json()?;
            if self.agent.state().swap(&shelf(caller), &run.run_id, Some(&json), Some(&new)).await?
            {
                break;
            }
        }
        Ok(run.clone())
    }

    /// A command has no job, and so is lost with its node.
    async fn settled(
        &self,
        caller: &Caller,
        Record { run, conversation, node, .. }: Record,
    ) -> Result<Run, StoreError> {
        let is_looked_after = async || {
            Ok::<_, StoreError>(match (self.agent.cluster(), conversation.parse()) {
                _ if run.status != Status::Running || node == self.agent.node() => true,
                (Some(cluster), _) if cluster.is_alive(node).await? => true,
                (_, Ok(chat)) => self.agent.is_busy(&chat).await?,
                (_, Err(_)) => false,
            })
        };
        if is_looked_after().await? {
            return Ok(run);
        }
        self.end_run(caller, &run.over(Status::Failed, Some(TurnError::Interrupted.into()))).await
    }

    pub(crate) async fn find_run(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<Option<Run>, StoreError> {
        match self.record(caller, id).await? {
            Some((record, _)) if record.is_for(caller) => {
                self.settled(caller, record).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(crate) async fn run(&self, caller: &Caller, id: &str) -> Reply<Run> {
        self.find_run(caller, id).await?.ok_or_else(|| ApiError::no_such("run"))
    }

    /// Newest first.
    async fn records(
        &self,
        caller: &Caller,
        session: Option<&str>,
    ) -> Result<Vec<Record>, StoreError> {
        let rows = self.agent.state().list(&shelf(caller), "").await?;
        let records =
            rows.iter().rev().filter_map(|(_, it)| serde_json::from_str::<Record>(it).ok());
        Ok(records
            .filter(|it| session.is_none() || it.run.session_id.as_deref() == session)
            .collect())
    }

    pub(crate) async fn runs(
        &self,
        caller: &Caller,
        session: Option<&str>,
        limit: usize,
    ) -> Reply<Vec<Run>> {
        let mut runs = Vec::new();
        for record in self
            .records(caller, session)
            .await?
            .into_iter()
            .filter(|it| it.is_for(caller))
            .take(limit)
        {
            runs.push(self.settled(caller, record).await?);
        }
        Ok(runs)
    }

    pub(crate) async fn remove_runs(&self, caller: &Caller, session: &str) -> Reply<()> {
        for Record { run, .. } in self.records(caller, Some(session)).await? {
            self.agent.state().put(&shelf(caller), &run.run_id, None).await?;
        }
        Ok(())
    }
}
