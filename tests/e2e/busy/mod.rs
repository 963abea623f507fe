//! A busy group of strangers: what it costs, and how the bot reads and writes there.

mod bill;
mod fairness;
mod help;
mod manner;
mod moderators;
mod prompt;
mod seeing;
mod speaking;

use crate::prelude::*;

/// What DeepSeek's filter answers to any request that holds [`FILTERED_WORD`].
fn filter(request: &Value) -> Option<&'static str> {
    request.to_string().contains(FILTERED_WORD).then_some("Content Exists Risk")
}

const FILTERED_WORD: &str = "敏感词";
