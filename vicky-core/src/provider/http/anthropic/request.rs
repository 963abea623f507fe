//! Writes the body of a request.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::{Value, json};

use super::answer::Blocks;
use crate::{
    history::{AnsweredCall, Message, Step},
    provider::{
        Request, Thinking, ThinkingSent,
        http::{
            adaptation::{Adaptation, Adaptations},
            answer_format::Format,
            dialect::{
                CallIds, Dialect, Server, Written, budget, fields, items_of, legal_name, overlay,
                result_text,
            },
        },
    },
    tool::ToolSpec,
};

/// The API demands a cap.
const DEFAULT_MAX_TOKENS: u32 = 8192;
const MIN_BUDGET: u32 = 1024;

pub(in crate::provider::http) struct Anthropic(pub(in crate::provider::http) Server);

#[derive(Clone, Copy, PartialEq)]
enum Thoughts {
    Dropped,
    Kept,
    /// Kept, for a model that cannot begin to think in the middle of a turn.
    Budgeted,
}

/// The messages so far, with a fingerprint of all that the model has been shown up to there.
#[derive(Default)]
struct Draft {
    messages: Vec<(&'static str, Vec<Value>)>,
    prefix: DefaultHasher,
    ids: CallIds,
    /// Whether the answer that began the running chain of calls starts with its thinking.
    chain_has_thought: Option<bool>,
}

impl Draft {
    fn add(&mut self, role: &'static str, blocks: impl IntoIterator<Item = Value>) {
        for block in blocks {
            (role, &block).hash(&mut self.prefix);
            match self.messages.last_mut() {
                Some((last, content)) if *last == role => content.push(block),
                _ => self.messages.push((role, vec![block])),
            }
        }
    }

    fn fingerprint(&self) -> String {
        format!("{:016x}", self.prefix.finish())
    }
}

fn text(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }))
}

fn image((media_type, data): (&str, &str)) -> Value {
    json!({ "type": "image", "source": { "type": "base64", "media_type": media_type, "data": data } })
}

fn tool(spec: &ToolSpec) -> Value {
    let mut schema = fields(spec.parameters.clone());
    // The gate still checks them.
    schema.retain(|key, _| !["oneOf", "anyOf", "allOf"].contains(&key.as_str()));
    json!({ "name": spec.name, "description": spec.description, "input_schema": schema })
}

/// Some servers refuse calls in the history unless tools of those names are defined.
fn tools_of_the_past(request: &Request) -> Vec<Value> {
    let calls = request.messages.iter().flat_map(|it| it.calls());
    let names: BTreeSet<_> = calls.map(|it| legal_name(&it.call.name)).collect();
    names.iter().map(|name| json!({ "name": name, "input_schema": { "type": "object" } })).collect()
}

fn cached(mut block: Value) -> Value {
    block["cache_control"] = json!({ "type": "ephemeral" });
    block
}

impl Anthropic {
    fn draft(&self, request: &Request, tools: &[Value], thoughts: Thoughts) -> Draft {
        let mut draft = Draft::default();
        (&request.system, tools).hash(&mut draft.prefix);
        for message in &request.messages {
            match &**message {
                Message::Assistant(step) => {
                    self.add_step(step, thoughts != Thoughts::Dropped, &mut draft)
                }
                other => {
                    // A turn that a tool ended would otherwise count as still running.
                    let opens_turn = matches!(other, Message::User(it) if !it.joins_turn);
                    if thoughts == Thoughts::Budgeted
                        && opens_turn
                        && draft.chain_has_thought == Some(false)
                    {
                        draft.add("assistant", text("(done)"));
                        draft.chain_has_thought = None;
                    }
                    let words = text(&other.for_model().unwrap_or_default());
                    draft.add("user", other.shown().map(image).chain(words));
                }
            }
        }
        draft
    }

    fn add_step(&self, step: &Step, with_thoughts: bool, draft: &mut Draft) {
        // A thinking block is bound to all that came before it, and is refused after any change.
        let stored = self.0.own_data(step).filter(|it| it["prefix"] == draft.fingerprint());
        let layout = stored.filter(|_| with_thoughts).map_or(&[][..], |it| items_of(&it["layout"]));
        let ids: Vec<_> = step.calls.iter().map(|it| draft.ids.unique(&it.call.id)).collect();
        let mut words = text(&step.text);
        let mut calls = step.calls.iter().zip(&ids).map(|(AnsweredCall { call, .. }, id)| {
            let input = fields_or_none(&call.arguments);
            json!({ "type": "tool_use", "id": id, "name": legal_name(&call.name), "input": input })
        });
        let placed = layout.iter().filter_map(|place| match place.as_str() {
            Some("text") => words.take(),
            Some(_) => calls.next(),
            None => Some(place.clone()),
        });
        let mut blocks: Vec<_> = placed.collect();
        blocks.extend(words.into_iter().chain(calls));
        let has_thought = layout.first().is_some_and(Value::is_object);
        draft.chain_has_thought =
            (!step.calls.is_empty()).then(|| draft.chain_has_thought.unwrap_or(has_thought));
        draft.add("assistant", blocks);

        let results = step.calls.iter().zip(ids).map(|(AnsweredCall { outcome, .. }, id)| {
            let content: Vec<_> =
                text(&result_text(outcome)).into_iter().chain(outcome.shown().map(image)).collect();
            json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": outcome.is_error })
        });
        draft.add("user", results);
    }
}

fn fields_or_none(arguments: &Value) -> Value {
    if arguments.is_object() { arguments.clone() } else { json!({}) }
}

impl Dialect for Anthropic {
    fn write(&self, request: &Request, adaptations: &Adaptations) -> serde_json::Result<Written> {
        let config = &self.0.config;
        let wants_budget = adaptations.has(&Adaptation::ThinkingAsBudget);
        let tools = match request.tools.is_empty() {
            true => tools_of_the_past(request),
            false => request.tools.iter().map(|it| tool(it)).collect(),
        };
        let mut level = config.level(request.thinking, adaptations);
        let thoughts = match level {
            _ if level == Some(Thinking::Off) || !adaptations.replays_reasoning() => {
                Thoughts::Dropped
            }
            Some(_) if wants_budget => Thoughts::Budgeted,
            _ => Thoughts::Kept,
        };
        let mut draft = self.draft(request, &tools, thoughts);
        let most = config.cap_for(request).unwrap_or(DEFAULT_MAX_TOKENS + level.map_or(0, budget));
        // With a budget, thinking cannot begin in the middle of a chain of calls.
        if wants_budget
            && (draft.chain_has_thought == Some(false) || most <= MIN_BUDGET)
            && level.take_if(|it| *it > Thinking::Off).is_some()
        {
            draft = self.draft(request, &tools, Thoughts::Dropped);
        }
        let (thinking, effort) = match level {
            None => (Value::Null, None),
            Some(Thinking::Off) => (json!({ "type": "disabled" }), None),
            Some(level) if wants_budget => {
                let tokens = budget(level.max(Thinking::Low)).min(most / 4 * 3).max(MIN_BUDGET);
                (json!({ "type": "enabled", "budget_tokens": tokens }), None)
            }
            Some(level) => (json!({ "type": "adaptive" }), Some(level.max(Thinking::Low))),
        };
        let takes_temperature = level <= Some(Thinking::Off);
        let assembler = Box::new(Blocks::new(&self.0.origin, draft.fingerprint()));
        if let Some((_, content)) = draft.messages.last_mut()
            && let Some(last) = content.pop()
        {
            content.push(cached(last));
        }
        let level_fields = fields(json!({
            "thinking": thinking,
            "output_config": effort.map(|it| json!({ "effort": it })),
        }));
        let mut body = fields(json!({
            "model": config.model,
            "max_tokens": most,
            "stream": config.streams(adaptations),
            "temperature": request.temperature.or(config.temperature).filter(|_| takes_temperature),
            "tool_choice": (request.tools.is_empty() && !tools.is_empty()).then(|| json!({ "type": "none" })),
        }));
        overlay(&mut body, &level_fields);
        overlay(&mut body, &config.extra_body);
        // A level that was chosen for this request, as by `/think`, counts before `extra_body`.
        if request.thinking.is_some() && level.is_some() {
            body.shift_remove("thinking");
            overlay(&mut body, &level_fields);
        }
        adaptations.remove_refused_fields(&mut body);
        let options = body.clone();
        if let Some(format) = Format::of(request, adaptations).and_then(|it| it.for_anthropic()) {
            overlay(&mut body, &fields(json!({ "output_config": { "format": format } })));
        }
        let message = |(role, content): (&str, Vec<Value>)| {
            Value::from_iter([("role", Value::from(role)), ("content", content.into())])
        };
        body.extend((!tools.is_empty()).then(|| ("tools".to_owned(), tools.into())));
        body.extend(text(&request.system).map(|it| ("system".to_owned(), json!([cached(it)]))));
        body.insert("messages".to_owned(), draft.messages.into_iter().map(message).collect());
        Ok(Written { body: serde_json::to_vec(&body)?, options, assembler })
    }

    fn thinking_sent(&self, level: Thinking) -> ThinkingSent {
        ThinkingSent::Level(if level == Thinking::Minimal { Thinking::Low } else { level })
    }
}
