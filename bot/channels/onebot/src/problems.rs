//! Why links are down.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use vicky_chat::LinkProblem;

/// Clients choose the accounts that they name.
const MAX_PROBLEMS: usize = 32;

/// The latest problem of each link, by the server that is dialled or the account that has dialled us.
#[derive(Default)]
pub(crate) struct Problems(Mutex<BTreeMap<String, LinkProblem>>);

impl Problems {
    /// A problem that names no account keeps that of the one before it.
    pub(crate) fn note(&self, link: &str, mut problem: LinkProblem) {
        let mut problems = self.0.lock();
        let earlier = problems.remove(link);
        problem.account = problem.account.or(earlier.and_then(|earlier| earlier.account));
        if problems.len() < MAX_PROBLEMS {
            problems.insert(link.to_owned(), problem);
        }
    }

    pub(crate) fn end(&self, link: &str) {
        self.0.lock().remove(link);
    }

    pub(crate) fn end_all(&self) {
        self.0.lock().clear();
    }

    pub(crate) fn all(&self) -> Vec<LinkProblem> {
        self.0.lock().values().cloned().collect()
    }
}
