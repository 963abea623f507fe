//! A perfect prefix cache, and the bill that it leads to.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

/// Chinese has about one token for each character, and JSON or English one for four bytes.
const BYTES_PER_TOKEN: usize = 3;

/// What the requests so far have cost.
#[derive(Default, Clone)]
pub(crate) struct Bill {
    pub(crate) requests: usize,
    pub(crate) summaries: usize,
    /// The bytes of JSON with which no earlier request has begun.
    pub(crate) missed_bytes: usize,
    prefixes: HashSet<u64>,
}

impl Bill {
    /// Gives the request's tokens, and how many of them were cached. A provider reads the tools
    /// first. A message is a hit or a miss as a whole, so no real cache is counted as better than it is.
    pub(super) fn add(&mut self, request: &Value) -> (usize, usize) {
        let messages = request["messages"].as_array().unwrap();
        let (mut hasher, mut all, mut missed) = (DefaultHasher::new(), 0, 0);
        for part in [&request["tools"]].into_iter().chain(messages).map(Value::to_string) {
            part.hash(&mut hasher);
            all += part.len();
            missed += if self.prefixes.insert(hasher.finish()) { part.len() } else { 0 };
        }
        self.requests += 1;
        self.summaries += usize::from(super::asks_for_summary(request));
        self.missed_bytes += missed;
        (all / BYTES_PER_TOKEN, (all - missed) / BYTES_PER_TOKEN)
    }
}
