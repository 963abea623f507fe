//! Notices a model that goes round in circles.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use crate::history::AnsweredCall;

/// Counts, per call with its result, the steps that have had it since anything was last new.
#[derive(Default)]
pub(crate) struct Progress(HashMap<u64, u32>);

impl Progress {
    /// Takes a step, and gives the highest count among its calls.
    pub(crate) fn repeats(&mut self, step: &[AnsweredCall]) -> u32 {
        let prints: HashSet<u64> = step.iter().map(fingerprint).collect();
        // Checking the same thing again after a change is work, not a circle.
        if prints.iter().any(|print| !self.0.contains_key(print)) {
            self.0.values_mut().for_each(|count| *count = 0);
        }
        let counts = prints.into_iter().map(|print| {
            let count = self.0.entry(print).or_default();
            *count += 1;
            *count
        });
        counts.max().unwrap_or(0)
    }
}

fn fingerprint(AnsweredCall { call, outcome }: &AnsweredCall) -> u64 {
    let mut arguments = call.arguments.clone();
    Value::sort_all_objects(&mut arguments);
    let mut hasher = DefaultHasher::new();
    (&call.name, arguments.to_string(), &outcome.text).hash(&mut hasher);
    hasher.finish()
}
