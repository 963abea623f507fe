//! A chunk of a stream in its usual shape. Any other field or type makes it no such chunk.
#![expect(dead_code, reason = "naming a field lets it pass")]

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::answer::REASONING_FIELDS;

type Ignored = Option<IgnoredAny>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Chunk<'a> {
    #[serde(borrow)]
    pub(super) choices: Vec<Choice<'a>>,
    #[serde(default)]
    pub(super) usage: Value,
    id: Ignored,
    object: Ignored,
    created: Ignored,
    model: Ignored,
    provider: Ignored,
    service_tier: Ignored,
    system_fingerprint: Ignored,
    obfuscation: Ignored,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Choice<'a> {
    #[serde(borrow)]
    pub(super) delta: Delta<'a>,
    finish_reason: Option<Text<'a>>,
    native_finish_reason: Ignored,
    index: Ignored,
    logprobs: Ignored,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Delta<'a> {
    #[serde(borrow)]
    content: Option<Text<'a>>,
    reasoning_content: Option<Text<'a>>,
    reasoning: Option<Text<'a>>,
    reasoning_text: Option<Text<'a>>,
    pub(super) tool_calls: Option<Vec<Value>>,
    role: Ignored,
}

/// Directly inside an `Option`, serde would copy it.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn or_empty<'a>(text: &'a Option<Text<'_>>) -> &'a str {
    text.as_ref().map_or("", |it| &it.0)
}

impl Choice<'_> {
    pub(super) fn finish_reason(&self) -> &str {
        or_empty(&self.finish_reason)
    }
}

impl Delta<'_> {
    pub(super) fn content(&self) -> &str {
        or_empty(&self.content)
    }

    /// In the order of [`REASONING_FIELDS`].
    pub(super) fn reasoning(&self) -> [&str; REASONING_FIELDS.len()] {
        [&self.reasoning_content, &self.reasoning, &self.reasoning_text].map(or_empty)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::answer::AnswerBuilder, *};
    use crate::provider::http::dialect::Assembler;

    fn chunk(delta: Value) -> Value {
        json!({ "id": "a", "choices": [{ "delta": delta, "finish_reason": null }], "usage": null })
    }

    #[test]
    fn a_plain_chunk_means_what_its_tree_means() {
        let call = json!({ "index": 0, "id": "c", "function": { "name": "f", "arguments": "{" } });
        let rest = json!({ "index": 0, "function": { "arguments": "\"a\":1}" } });
        for field in REASONING_FIELDS {
            let (mut plain, mut tree) = <(Box<AnswerBuilder>, Box<AnswerBuilder>)>::default();
            let (mut shown, mut shown_by_tree) = (String::new(), String::new());
            for chunk in [
                json!({ "choices": [] }),
                chunk(json!({ "role": "assistant", "content": null, "tool_calls": null })),
                chunk(json!({ "reasoning_text": "once", field: "once" })),
                chunk(json!({ "content": "你\n好", field: "" })),
                chunk(json!({ "tool_calls": [call] })),
                chunk(json!({ "tool_calls": [rest] })),
                json!({ "choices": [], "usage": { "prompt_tokens": 7 } }),
                json!({ "choices": [{ "delta": {}, "finish_reason": "LENGTH" }] }),
                json!({ "choices": [{ "delta": {}, "finish_reason": "" }, { "delta": { "content": "x" } }] }),
            ] {
                let is_taken = plain.add_plain(&chunk.to_string(), &mut |it| shown.push_str(it));
                assert_eq!(is_taken.ok(), Some(true), "{chunk}");
                assert!(tree.add(&chunk, true, &mut |it| shown_by_tree.push_str(it)).is_ok());
                assert_eq!(plain.has_answer(), tree.has_answer(), "{chunk}");
                assert_eq!(plain.has_ended(), tree.has_ended(), "{chunk}");
            }
            let answer = plain.finish("here").ok().unwrap();
            assert_eq!((&*shown, &*answer.reasoning, answer.cut_off), ("你\n好", "once", true));
            assert_eq!(answer.calls[0].arguments, json!({ "a": 1 }));
            assert_eq!((shown, Some(answer)), (shown_by_tree, tree.finish("here").ok()));
        }
    }

    #[test]
    fn a_chunk_that_could_mean_more_is_not_plain() {
        for chunk in [
            chunk(json!({ "content": [{ "text": "a" }] })),
            chunk(json!({ "refusal": "no" })),
            chunk(json!({ "reasoning_details": [{}] })),
            chunk(json!({ "function_call": {} })),
            json!({ "choices": [{ "delta": {}, "usage": {} }] }),
            json!({ "choices": [{ "delta": {}, "error": "no" }] }),
            json!({ "choices": [{ "message": {} }] }),
            json!({ "choices": [], "error": "no" }),
        ] {
            assert!(serde_json::from_str::<Chunk<'_>>(&chunk.to_string()).is_err(), "{chunk}");
        }
    }
}
