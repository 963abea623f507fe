//! What a VM is to hear next.

use std::collections::VecDeque;

use super::calls::Scope;
use crate::protocol::{CallId, Delivery};

const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Ready {
    queue: VecDeque<(Scope, Delivery, usize)>,
    bytes: usize,
}

impl Ready {
    pub(super) fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub(super) fn push(&mut self, scope: Scope, delivery: Delivery, bytes: usize) {
        self.bytes += bytes;
        self.queue.push_back((scope, delivery, bytes));
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.queue.iter().map(|(scope, ..)| scope)
    }

    /// The oldest that is wanted.
    pub(super) fn take(&mut self, wanted: impl Fn(&Scope) -> bool) -> Option<(Scope, Delivery)> {
        let position = self.queue.iter().position(|(scope, ..)| wanted(scope))?;
        let (scope, delivery, bytes) = self.queue.remove(position)?;
        self.bytes -= bytes;
        Some((scope, delivery))
    }

    /// Turns the results that wait for a call into errors, so that it does not go on with its work.
    pub(super) fn reject_results_for(&mut self, call: CallId, reason: &str) {
        for (_, delivery, _) in self.queue.iter_mut().filter(|(scope, ..)| scope.call == call) {
            if let Delivery::Resolve { request, .. } = *delivery {
                *delivery = Delivery::Reject { request, message: reason.to_owned() };
            }
        }
    }

    pub(super) fn scopes_mut(&mut self) -> impl Iterator<Item = &mut Scope> {
        self.queue.iter_mut().map(|(scope, ..)| scope)
    }
}
