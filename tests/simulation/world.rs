//! All that outlasts the process: the stored data, the platform, and the journal.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    future::pending,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use vicky_core::{InMemoryStore, StoreError};

use crate::{
    journal::{Fact, Journal},
    schedule::{Action, Number, Schedule, up_to},
    stores::StoredRow,
};

/// While a schedule has faults left, one in this many reads and writes fails.
const OPERATIONS_PER_FAULT: u8 = 10;

pub(crate) struct World {
    pub(crate) schedule: Schedule,
    pub(crate) history: InMemoryStore,
    pub(crate) reminders: InMemoryStore,
    pub(crate) inbox: Mutex<Vec<StoredRow>>,
    /// The keys of the outbox's rows.
    pub(crate) outbox: Mutex<HashSet<(Number, String)>>,
    /// What the platform has yet to do.
    pub(crate) actions: Mutex<VecDeque<(Duration, Action)>>,
    /// The platform delivers these again after a start.
    pub(crate) unacknowledged: Mutex<BTreeSet<Number>>,
    faults_left: Mutex<u32>,
    life: Mutex<Option<Life>>,
    journal: Mutex<Journal>,
}

/// One life of the process.
struct Life {
    started: Instant,
    /// How many writes pass before the one at which the process is killed.
    writes_left: Option<u32>,
    killed: CancellationToken,
}

/// Waits for a random time. With a limit of zero, other tasks may or may not run meanwhile.
pub(crate) async fn pause(most_ms: u64) {
    match up_to(most_ms) {
        Duration::ZERO if fastrand::bool() => {}
        Duration::ZERO => tokio::task::yield_now().await,
        time => sleep(time).await,
    }
}

impl World {
    pub(crate) fn new(schedule: Schedule) -> Arc<Self> {
        Arc::new(Self {
            history: InMemoryStore::default(),
            reminders: InMemoryStore::default(),
            inbox: Mutex::default(),
            outbox: Mutex::default(),
            actions: Mutex::new(schedule.actions.iter().copied().collect()),
            unacknowledged: Mutex::default(),
            faults_left: Mutex::new(schedule.faults),
            life: Mutex::default(),
            journal: Mutex::default(),
            schedule,
        })
    }

    /// Gives a token that is cancelled when the write comes at which the process is to be killed.
    pub(crate) fn begin_life(&self, kill_at_write: Option<u32>) -> CancellationToken {
        let killed = CancellationToken::new();
        let life =
            Life { started: Instant::now(), writes_left: kill_at_write, killed: killed.clone() };
        *self.life.lock() = Some(life);
        self.note(Fact::Started);
        killed
    }

    pub(crate) fn note(&self, fact: Fact) {
        let time = self.life.lock().as_ref().unwrap().started.elapsed();
        let mut journal = self.journal.lock();
        journal.facts.push(fact);
        journal.times.push(time);
    }

    pub(crate) fn take_journal(&self) -> Journal {
        std::mem::take(&mut self.journal.lock())
    }

    /// Runs an operation of a store, which takes its time and may fail before or after its effect.
    pub(crate) async fn access<T>(
        &self,
        operation: &'static str,
        effect: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let fails = self.takes_fault();
        let has_effect = !fails || fastrand::bool();
        pause(self.schedule.store_ms).await;
        let outcome = if has_effect { Some(effect.await) } else { None };
        pause(self.schedule.store_ms).await;
        outcome.filter(|_| !fails).unwrap_or_else(|| {
            self.note(Fact::Fault { operation, has_effect });
            Err(StoreError::backend("the disk has failed"))
        })
    }

    /// Like [`World::access`], but the process may also be killed just before or after the effect.
    pub(crate) async fn write<T>(
        &self,
        operation: &'static str,
        effect: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let effect_or_kill = async {
            let Some(killed) = self.due_kill() else { return effect.await };
            if !killed.is_cancelled() && fastrand::bool() {
                effect.await.ok();
            }
            killed.cancel();
            pending().await
        };
        self.access(operation, effect_or_kill).await
    }

    fn takes_fault(&self) -> bool {
        let mut left = self.faults_left.lock();
        let fails = *left > 0 && fastrand::u8(..OPERATIONS_PER_FAULT) == 0;
        *left -= u32::from(fails);
        fails
    }

    fn due_kill(&self) -> Option<CancellationToken> {
        let mut life = self.life.lock();
        let Life { writes_left, killed, .. } = life.as_mut()?;
        let left = writes_left.as_mut()?;
        if *left == 0 {
            return Some(killed.clone());
        }
        *left -= 1;
        None
    }
}
