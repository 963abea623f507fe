//! Writes the body of a request.

use serde_json::{Map, Value, json};

use super::{answer::Parts, schema};
use crate::{
    history::{AnsweredCall, Message, Step},
    provider::{
        Request, Thinking, ThinkingSent,
        http::{
            adaptation::{Adaptation, Adaptations},
            answer_format::Format,
            dialect::{
                Dialect, PICTURES_OF_RESULTS, Server, Written, budget, fields, legal_name, overlay,
                result_text,
            },
        },
    },
    tool::ToolSpec,
};

/// Stands for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(in crate::provider::http) struct Gemini(pub(in crate::provider::http) Server);

/// Other APIs also let a name begin with a digit or a hyphen.
pub(super) fn function_name(name: &str) -> String {
    let name = legal_name(name);
    if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
        format!("_{name}")
    } else {
        name
    }
}

fn declaration(spec: &ToolSpec) -> Value {
    let mut declaration =
        json!({ "name": function_name(&spec.name), "description": spec.description });
    if let Some((key, schema)) = schema::parameters(&spec.parameters) {
        declaration[key] = schema;
    }
    declaration
}

fn image((media_type, data): (&str, &str)) -> Value {
    json!({ "inlineData": { "mimeType": media_type, "data": data } })
}

fn content(role: &str, parts: impl Iterator<Item = Value>) -> Value {
    Value::from_iter([("role", Value::from(role)), ("parts", parts.collect())])
}

impl Gemini {
    fn add_step(&self, step: &Step, adaptations: &Adaptations, contents: &mut Vec<Value>) {
        let own = self.0.own_data(step).filter(|_| adaptations.replays_reasoning());
        let attached = |answered: &AnsweredCall, key: &str| {
            own.and(answered.call.extra.as_ref()).map_or(Value::Null, |extra| extra[key].clone())
        };
        let words = (!step.text.is_empty()).then(|| {
            let signature = own.map(|it| &it["thoughtSignature"]);
            fields(json!({ "text": step.text, "thoughtSignature": signature })).into()
        });
        let calls = step.calls.iter().enumerate().map(|(index, it)| {
            let (name, args) = (function_name(&it.call.name), it.call.arguments.as_object());
            let call = fields(json!({ "id": attached(it, "id"), "name": name, "args": args }));
            let signature = if own.is_none() && index == 0 {
                UNSIGNED.into()
            } else {
                attached(it, "thoughtSignature")
            };
            fields(json!({ "functionCall": call, "thoughtSignature": signature })).into()
        });
        contents.push(content("model", words.into_iter().chain(calls)));
        if step.calls.is_empty() {
            return;
        }
        let results = step.calls.iter().map(|it| {
            let key = if it.outcome.is_error { "error" } else { "output" };
            let (name, response) =
                (function_name(&it.call.name), json!({ key: result_text(&it.outcome) }));
            let result = json!({ "id": attached(it, "id"), "name": name, "response": response });
            json!({ "functionResponse": fields(result) })
        });
        contents.push(content("user", results));
        // Only the newest models take pictures inside a result.
        let mut pictures = step.calls.iter().flat_map(|it| it.outcome.shown()).peekable();
        if pictures.peek().is_some() {
            let lead = json!({ "text": PICTURES_OF_RESULTS });
            contents.push(content("user", [lead].into_iter().chain(pictures.map(image))));
        }
    }
}

impl Dialect for Gemini {
    fn write(&self, request: &Request, adaptations: &Adaptations) -> serde_json::Result<Written> {
        let config = &self.0.config;
        let thinking = config.level(request.thinking, adaptations).map(|level| match level {
            Thinking::Off => json!({ "thinkingBudget": 0 }),
            _ if adaptations.has(&Adaptation::ThinkingAsBudget) => {
                json!({ "includeThoughts": true, "thinkingBudget": budget(level.min(Thinking::High)) })
            }
            _ => {
                let level = level.min(Thinking::High).as_str().to_uppercase();
                json!({ "includeThoughts": true, "thinkingLevel": level })
            }
        });
        let generation = fields(json!({
            "maxOutputTokens": config.cap_for(request),
            "temperature": request.temperature.or(config.temperature),
            "thinkingConfig": thinking,
        }));
        let mut body = fields(json!({ "generationConfig": generation }));
        overlay(&mut body, &config.extra_body);
        // This API keeps its options one level down.
        let mut options = Map::new();
        if let Some(Value::Object(generation)) = body.get_mut("generationConfig") {
            // A level that was chosen for this request, as by `/think`, counts before `extra_body`.
            if let Some(thinking) = thinking.filter(|_| request.thinking.is_some()) {
                generation.insert("thinkingConfig".to_owned(), thinking);
            }
            adaptations.remove_refused_fields(generation);
            options.clone_from(generation);
            if let Some(format) = Format::of(request, adaptations) {
                generation.insert("responseMimeType".to_owned(), "application/json".into());
                generation.insert("responseJsonSchema".to_owned(), format.for_gemini().clone());
            }
        }
        if !request.tools.is_empty() {
            let declarations: Vec<_> = request.tools.iter().map(|it| declaration(it)).collect();
            body.insert("tools".to_owned(), json!([{ "functionDeclarations": declarations }]));
        }
        if !request.system.is_empty() {
            body.insert(
                "systemInstruction".to_owned(),
                json!({ "parts": [{ "text": request.system }] }),
            );
        }
        let mut contents = Vec::new();
        for message in &request.messages {
            match &**message {
                Message::Assistant(step) => self.add_step(step, adaptations, &mut contents),
                other => {
                    let words = json!({ "text": other.for_model() });
                    contents.push(content("user", other.shown().map(image).chain([words])));
                }
            }
        }
        body.insert("contents".to_owned(), contents.into());
        let assembler = Box::new(Parts::new(&self.0.origin, request.tools.clone()));
        Ok(Written { body: serde_json::to_vec(&body)?, options, assembler })
    }

    fn thinking_sent(&self, level: Thinking) -> ThinkingSent {
        ThinkingSent::Level(level.min(Thinking::High))
    }
}
