//! So many of something in a minute.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;
use vicky_core::UserId;

use super::calls::Scope;
use crate::protocol::CallId;

const SPAN: Duration = Duration::from_secs(60);
/// A budget too small to share is not shared.
const MIN_SHARE: usize = 16;

pub(super) struct Budget {
    limit: usize,
    spent: VecDeque<(Instant, Option<(UserId, CallId)>)>,
}

impl Budget {
    pub(super) fn per_minute(limit: u32) -> Self {
        Self { limit: limit as usize, spent: VecDeque::new() }
    }

    /// Takes one, if one is left.
    pub(super) fn spend(&mut self) -> bool {
        self.take(None)
    }

    /// Takes one, unless that person's other calls have had half of all. A person who floods a
    /// script then leaves the other half to everybody else, while one call may still use it all.
    pub(super) fn spend_for(&mut self, scope: &Scope) -> bool {
        self.take(scope.origin.as_ref().map(|(_, user)| (user.clone(), scope.call)))
    }

    fn take(&mut self, spender: Option<(UserId, CallId)>) -> bool {
        let now = Instant::now();
        while self.spent.pop_front_if(|(then, _)| now - *then >= SPAN).is_some() {}
        let share = (self.limit / 2).max(MIN_SHARE);
        let has_had_share = |(user, call): &(UserId, CallId)| {
            let earlier = self.spent.iter().filter_map(|(_, earlier)| earlier.as_ref());
            earlier.filter(|(by, in_call)| by == user && in_call != call).count() >= share
        };
        let is_left = self.spent.len() < self.limit
            && (self.spent.len() < share || !spender.as_ref().is_some_and(has_had_share));
        self.spent.extend(is_left.then_some((now, spender)));
        is_left
    }
}
