//! Requests whose answers take a while. Dropping them cancels them.

use std::collections::HashMap;

use tokio::task::{AbortHandle, Id, JoinSet};

use super::{calls::Scope, requests::Wait, services::Answer};
use crate::{packet::Packet, protocol::RequestId};

pub(super) struct Waiting {
    pub(super) request: RequestId,
    pub(super) scope: Scope,
    pub(super) wait: Wait,
    task: AbortHandle,
}

#[derive(Default)]
pub(super) struct Waits {
    tasks: JoinSet<Result<Packet, String>>,
    waiting: HashMap<Id, Waiting>,
}

impl Waits {
    pub(super) fn start(&mut self, request: RequestId, scope: Scope, wait: Wait, answer: Answer) {
        let task = self.tasks.spawn(answer);
        self.waiting.insert(task.id(), Waiting { request, scope, wait, task });
    }

    /// The scopes of the requests that hold a connection or a response.
    pub(super) fn slow(&self) -> impl Iterator<Item = &Scope> {
        let is_slow = |waiting: &&Waiting| matches!(waiting.wait, Wait::Slow | Wait::Long(_));
        self.waiting.values().filter(is_slow).map(|waiting| &waiting.scope)
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.waiting.values().map(|waiting| &waiting.scope)
    }

    pub(super) fn cancel_where(&mut self, unwanted: impl Fn(&Waiting) -> bool) -> Vec<Waiting> {
        let cancelled = self.waiting.extract_if(|_, waiting| unwanted(waiting));
        cancelled.map(|(_, waiting)| waiting).inspect(|waiting| waiting.task.abort()).collect()
    }

    /// The next answer. With nothing waiting it never returns. It may be cancelled.
    pub(super) async fn next(&mut self) -> (Waiting, Result<Packet, String>) {
        while let Some(joined) = self.tasks.join_next_with_id().await {
            let (id, answer) =
                joined.unwrap_or_else(|error| (error.id(), Err("the host failed".to_owned())));
            if let Some(waiting) = self.waiting.remove(&id) {
                return (waiting, answer);
            }
        }
        std::future::pending().await
    }
}
