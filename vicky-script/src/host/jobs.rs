//! Work that a script has scheduled. It is stored, so it outlasts reloads and restarts.
//!
//! A job's id is its key, which starts with its time, so the store keeps jobs in order. A node claims
//! a job by writing its own id into the row, and removes the row when the job is over. A job that was
//! cut short by a crash or a reload is thus still there, and runs again.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use vicky_core::{ConversationId, StoreError, coordination::NodeId};

use super::{
    Host,
    calls::{Door, Invocation, RunningJob, Scope},
    entries::{self, Labels},
    instance::Instance,
    manifest::Callee,
    table::{Table, failed},
};
use crate::{ScriptErrorKind, packet::Packet, protocol::EntryOwner, settings::raised_by};

/// The wall clock can jump, and another process can add jobs.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// How soon a job that has to wait is looked at again.
const RETRY: Duration = Duration::from_secs(1);
const WAITING_JOBS_PER_RETRY: u32 = 20;
/// A job that brings its script or the bot down must not do so for ever.
const MAX_RUNS: u32 = 3;
const MAX_RUNNING_PER_SCRIPT: usize = 4;

// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Serialize, Deserialize)]
struct Job {
    name: String,
    data: Value,
    /// The conversation in which it was scheduled.
    chat: Option<String>,
    /// How often it has begun.
    runs: u32,
    /// The node on which it has last begun.
    node: Option<NodeId>,
}

impl Instance<'_> {
    async fn change_job(
        &mut self,
        id: &str,
        mut change: impl FnMut(Option<&str>) -> Option<String>,
    ) -> Result<(), String> {
        let (store, name) = (&*self.host.services.store, self.version.source.name());
        let namespace = self.version.storage(store).await.map_err(failed)?.jobs_namespace(name);
        let table = self.jobs.get_or_insert_with(|| {
            let limit = self.version.settings.limits.jobs;
            let too_many =
                format!("the script may have {limit} jobs scheduled; {}", raised_by(name, "jobs"));
            Table::new(namespace, (limit, too_many), self.version.quota())
        });
        table.change(store, (id, 0), |old| Ok(change(old))).await.map(drop)
    }

    pub(super) async fn schedule(
        &mut self,
        scope: &Scope,
        (name, time_ms): (String, i64),
        Packet { value: data, blobs }: Packet,
        owner: Option<EntryOwner>,
    ) -> Result<String, String> {
        if self.manifest.function(&Callee::Job(name.as_str().into())).is_none() {
            return Err(format!("the script has no job `{name}`; declare it with vicky.job first"));
        }
        let of_job = || self.calls.get(&scope.call)?.call.job.as_ref()?.chat.as_ref();
        let chat = scope.origin.as_ref().map(|(chat, _)| chat).or_else(of_job);
        let chat = scope.test_chat.as_ref().or(chat).map(ToString::to_string);
        let value = json!(Job { name, data, chat, runs: 0, node: None });
        let stored = entries::encode(&Packet { value, blobs }, &Labels { owner, expires_ms: None });
        let id = format!("{time_ms:015}-{:016x}", fastrand::u64(..));
        self.change_job(&id, |_| Some(stored.clone())).await?;
        self.host.jobs_changed.notify_one();
        Ok(id)
    }

    pub(super) async fn unschedule(&mut self, id: &str) -> Result<bool, String> {
        let mut was_there = false;
        let remove = |old: Option<&str>| {
            was_there = old.is_some();
            None
        };
        self.change_job(id, remove).await?;
        Ok(was_there)
    }
}

/// A job's namespace and id.
type JobKey = (String, String);

/// Runs the jobs of all live scripts when they are due.
pub(super) struct Runner {
    host: Arc<Host>,
    tasks: JoinSet<JobKey>,
    running: HashSet<JobKey>,
}

impl Runner {
    pub(super) async fn run(host: Arc<Host>) {
        let mut runner =
            Self { host: Arc::clone(&host), tasks: JoinSet::new(), running: HashSet::new() };
        while !host.stopping.is_cancelled() {
            let changed = host.board.changed.notified();
            let pause = runner.start_due_jobs().await.unwrap_or_else(|error| {
                tracing::error!("the jobs of scripts cannot be read: {error}");
                RETRY * 10
            });
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = changed => {}
                () = host.jobs_changed.notified() => {}
                () = host.stopping.cancelled() => {}
                Some(Ok(key)) = runner.tasks.join_next() => drop(runner.running.remove(&key)),
            }
        }
        // Jobs that have finished must be removed, or they would run again.
        runner.tasks.join_all().await;
    }

    /// Gives the time until there may be more to do.
    async fn start_due_jobs(&mut self) -> Result<Duration, StoreError> {
        let services = &self.host.services;
        // In a transcript, nothing else adds jobs, and a year must pass in a moment.
        let mut pause = if services.simulation.is_some() { Duration::MAX } else { LONGEST_SLEEP };
        if let Some(stands_by) = &services.standby
            && stands_by().await
        {
            return Ok(pause);
        }
        for (door, names) in self.host.board.jobs() {
            pause = pause.min(self.start_due_jobs_of(&door, &names).await?);
        }
        Ok(pause)
    }

    async fn start_due_jobs_of(
        &mut self,
        door: &Door,
        names: &[Arc<str>],
    ) -> Result<Duration, StoreError> {
        let store = Arc::clone(&self.host.services.store);
        let namespace =
            door.version.storage(&*store).await?.jobs_namespace(door.version.source.name());
        let (mut pause, mut after, mut page_entries) = (Duration::MAX, None::<String>, 1);
        let mut waiting = 0;
        loop {
            let page = vicky_core::StatePage {
                max_entries: page_entries,
                ..entries::page_after(after.as_deref())
            };
            let page = store.page(&namespace, page).await?;
            if page.is_empty() {
                return Ok(pause);
            }
            // Mostly the first job is not due yet.
            page_entries = entries::page_after(None).max_entries.min(page_entries * 8);
            for (id, stored) in page {
                let time_ms =
                    id.split('-').next().and_then(|time| time.parse::<i64>().ok()).unwrap_or(0);
                if let Ok(ahead @ 1..) =
                    u64::try_from(time_ms - self.host.now().wall.timestamp_millis())
                {
                    return Ok(pause.min(Duration::from_millis(ahead)));
                }
                if self.running.iter().filter(|(other, _)| *other == namespace).count()
                    >= MAX_RUNNING_PER_SCRIPT
                {
                    return Ok(pause);
                }
                after = Some(id.clone());
                if self.try_to_start(door, names, (namespace.clone(), id), stored).await?
                    == Start::Later
                {
                    // Each look reads all the jobs that wait, so with many it comes less often.
                    waiting += 1;
                    pause = RETRY * (1 + waiting / WAITING_JOBS_PER_RETRY);
                }
            }
        }
    }

    async fn try_to_start(
        &mut self,
        door: &Door,
        names: &[Arc<str>],
        key: JobKey,
        stored: String,
    ) -> Result<Start, StoreError> {
        let (host, script) = (Arc::clone(&self.host), door.version.source.name());
        let Packet { value, blobs } = entries::decode(&stored);
        // A job whose function is gone waits for a version that has it again.
        let job = serde_json::from_value::<Job>(value)
            .ok()
            .filter(|job| names.iter().any(|name| **name == job.name));
        let Some(mut job) = job.filter(|_| !self.running.contains(&key)) else {
            return Ok(Start::Settled);
        };
        let chat = job.chat.as_deref().and_then(|chat| chat.parse::<ConversationId>().ok());
        let is_on_other_node = match host.agent.cluster().zip(job.node) {
            Some((cluster, node)) => node != host.agent.node() && cluster.is_alive(node).await?,
            None => false,
        };
        if is_on_other_node || !(host.services.is_ready)(chat.as_ref()) {
            return Ok(Start::Later);
        }
        let (store, place) = (&*host.services.store, (key.0.as_str(), key.1.as_str()));
        if job.runs >= MAX_RUNS {
            tracing::error!(target: "script", "[{script}] the job {} is given up, as it was cut short {MAX_RUNS} times", job.name);
            return entries::swap(store, place, Some(&stored), None).await.map(|_| Start::Settled);
        }
        (job.runs, job.node) = (job.runs + 1, Some(host.agent.node()));
        let claimed = entries::encode(
            &Packet { value: json!(job), blobs: blobs.clone() },
            &Labels::of(&stored),
        );
        if !entries::swap(store, place, Some(&stored), Some(&claimed)).await? {
            return Ok(Start::Later);
        }
        self.running.insert(key.clone());
        let door = door.clone();
        self.tasks.spawn(async move {
            let (callee, invocation) = (
                Callee::Job(job.name.into()),
                Invocation::Job(RunningJob { id: key.1.clone(), chat }),
            );
            let outcome = door.send(&callee, invocation, Packet { value: job.data, blobs }).await;
            drop(door);
            let was_cut_short = outcome.is_err_and(|error| {
                matches!(error.kind(), ScriptErrorKind::Gone | ScriptErrorKind::Interrupted)
            });
            while !was_cut_short
                && entries::swap(&*host.services.store, (&key.0, &key.1), Some(&claimed), None)
                    .await
                    .is_err()
            {
                if host.stopping.run_until_cancelled(tokio::time::sleep(RETRY)).await.is_none() {
                    break;
                }
            }
            key
        });
        Ok(Start::Settled)
    }
}

#[derive(PartialEq)]
enum Start {
    /// It runs, or there is nothing to wait for.
    Settled,
    /// It waits for its channel, or for another node.
    Later,
}
