//! Reads from a refusal which part of the request the server objects to. All APIs share these rules.

use serde_json::{Map, Value};

use super::{
    adaptation::Adaptation,
    config::Api,
    failure::{Failure, before_quoted_input},
};
use crate::{ProviderErrorKind as Kind, provider::Thinking};

/// What servers say of a field that they do not know.
const UNKNOWN_FIELD: &[&str] = &[
    "unknown parameter",
    "unknown field",
    "unknown name",
    "unsupported parameter",
    "unrecognized",
    "extra inputs",
];
const UNSUPPORTED: &[&str] =
    &["unsupported", "not support", "not permitted", "not allowed", "unknown", "不支持"];
/// A complaint about one tool's schema also has the word "tools", so these are whole phrases.
const NO_TOOLS: &[&str] = &[
    "not support tool",
    "not support function call",
    "n't support tool",
    "found that support tool use",
    "tools is not supported",
    "tools are not supported",
    "tool use is not supported",
    "tool calling is not supported",
    "function call is not supported",
    "function calling is not supported",
    "function calling is not enabled",
    "tools param requires",
    "--enable-auto-tool-choice",
    "不支持工具",
    "不支持函数调用",
    "不支持function",
];
const BAD_STORED_THOUGHTS: &[&str] = &[
    "signature",
    "bound to a different",
    "cannot be modified",
    "could not be verified",
    "could not be decrypted",
    "without its required",
    "items are not persisted",
];
/// The word "reasoning" alone will not do, because complaints about replayed reasoning have it too.
const ABOUT_THINKING: &[&str] =
    &["effort", "thinking", "思考", "reasoning is mandatory", "reasoning value", "think value"];
const ABOUT_ANSWER_FORMAT: &[&str] = &[
    "response_format",
    "response format",
    "text.format",
    "output_config",
    "output format",
    "structured output",
    "json_schema",
    "json_object",
    "json mode",
    "responsejsonschema",
    "response_mime_type",
    "responsemimetype",
    "response mime type",
    "grammar",
];
/// The fields in which the APIs and their imitators take a thinking level.
const THINKING_FIELDS: &[&str] = &[
    "reasoning_effort",
    "reasoning",
    "thinking",
    "enable_thinking",
    "thinking_budget",
    "output_config",
    "thinkingConfig",
];
/// These fields protect the operator's money or data. They go only if the server does not know them.
const GUARD_FIELDS: &[&str] =
    &["store", "max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"];

/// What the refused request held.
pub(super) struct Sent<'a> {
    pub(super) model: &'a str,
    pub(super) api: Api,
    /// Whether the server has ever answered through the Responses API.
    pub(super) has_responses_worked: bool,
    pub(super) has_tools: bool,
    /// Its [key](super::answer_format::key), if it asks for a typed answer.
    pub(super) format_key: Option<u64>,
    pub(super) is_streamed: bool,
    pub(super) level: Option<Thinking>,
    /// The fields of its body, apart from the messages and the tools.
    pub(super) options: Map<String, Value>,
}

/// A server's complaint, in lower case.
struct Refusal(String);

impl Refusal {
    /// Leaves out what only repeats the request: its input, and the model's name, as in
    /// `kimi-vl-thinking`.
    fn new(message: &str, model: &str) -> Self {
        let text = before_quoted_input(message).to_lowercase();
        let is_plain_word = model.chars().all(char::is_alphabetic);
        Self(if is_plain_word { text } else { text.replace(&model.to_lowercase(), "") })
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }

    /// Whether it names `field`, in snake case or camel case. A name that is also an ordinary
    /// word, such as `provider`, counts only where it is marked as a name.
    fn names(&self, field: &str) -> bool {
        let is_ordinary = field.chars().all(|c| c.is_ascii_lowercase()) && field != "temperature";
        let (text, field) = (self.0.replace('_', ""), field.replace('_', "").to_lowercase());
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        text.match_indices(&field).any(|(start, _)| {
            let before = text.get(..start).unwrap_or_default();
            let after = text.get(start + field.len()..).unwrap_or_default();
            let marks = ["'", "\"", "`", "supplied: ", "parameter: ", "field "];
            let is_marked = marks.iter().any(|mark| before.ends_with(mark));
            let is_whole_word = !before.ends_with(is_letter) && !after.starts_with(is_letter);
            is_whole_word && (is_marked || !is_ordinary)
        })
    }

    fn is_about_tools(&self) -> bool {
        // A path such as `tools[3].strict` or `tools.3.strict` is about one field of one tool.
        let is_unknown =
            self.says(UNKNOWN_FIELD) && self.names("tools") && !self.says(&["tools[", "tools."]);
        let is_narrower = self.says(&["parallel", "thinking", "effort", "support tool_choice"]);
        (self.says(NO_TOOLS) || is_unknown) && !is_narrower
    }

    fn is_about_streaming(&self) -> bool {
        let is_mentioned = self.names("stream") || self.says(&["streaming"]);
        is_mentioned && self.says(UNSUPPORTED) || self.says(&["verified to stream"])
    }

    fn is_about_thinking(&self, sent: &Sent<'_>) -> bool {
        // Some Gemini models say no more to a budget of zero than that an argument is invalid.
        let is_zero_budget = sent.api == Api::Gemini && sent.level == Some(Thinking::Off);
        // Thinking blocks, and reasoning that must be passed back, are about the history.
        self.says(ABOUT_THINKING) && !self.says(&["block", "passed back"])
            || sent.api == Api::Responses && self.names("reasoning")
            || is_zero_budget && self.says(&["invalid argument"])
    }

    /// The optional field that it objects to.
    fn field(&self, sent: &Sent<'_>) -> Option<Adaptation> {
        let is_meant = |name: &str| match name {
            "model" | "stream" => false,
            "include" if self.says(&["encrypted content is not supported"]) => true,
            // With a level, a nearer level is tried. Without one, the field came from `extra_body`.
            _ if THINKING_FIELDS.contains(&name) => {
                sent.level.is_none() && (self.names(name) || self.is_about_thinking(sent))
            }
            _ if GUARD_FIELDS.contains(&name) => self.names(name) && self.says(UNKNOWN_FIELD),
            _ => self.names(name),
        };
        let (name, value) = sent.options.iter().find(|(name, _)| is_meant(name))?;
        Some(Adaptation::NoField(name.clone(), value.clone()))
    }

    fn level(&self, sent: &Sent<'_>) -> Option<Adaptation> {
        let level = sent.level.filter(|_| self.is_about_thinking(sent))?;
        Some(if self.says(UNKNOWN_FIELD) || self.says(&["does not support thinking"]) {
            Adaptation::NoThinking
        } else {
            Adaptation::NoLevel(level)
        })
    }
}

/// The most likely remedy for a failure, among those that `was_tried` does not rule out.
pub(super) fn diagnose(
    failure: &Failure,
    sent: &Sent<'_>,
    was_tried: impl Fn(&Adaptation) -> bool,
) -> Option<Adaptation> {
    let refusal = Refusal::new(&failure.message, sent.model);
    let remedies =
        if failure.kind == Kind::Rejected { remedies(&refusal, sent) } else { Vec::new() };
    let lacks_route = matches!(failure.status, Some(404 | 405 | 501)) && failure.kind != Kind::UnknownModel
        // The relay new-api says this, with status 500, for a model whose vendor lacks the API.
        || refusal.says(&["not implemented"]);
    // A relay that has passed on the advice to use Responses may refuse it there in any words.
    let has_refused_advice = was_tried(&Adaptation::UseResponses)
        && matches!(failure.kind, Kind::Rejected | Kind::UnknownModel)
        && !sent.has_responses_worked;
    let back_to_chat = (sent.api == Api::Responses && (lacks_route || has_refused_advice))
        .then_some(Adaptation::NoResponses);
    remedies.into_iter().chain(back_to_chat).find(|remedy| !was_tried(remedy))
}

/// One refusal can match several rules, so they are ordered from the most exact wording to the
/// vaguest. "Temperature must be 1 when thinking is enabled" is thus about the temperature.
fn remedies(refusal: &Refusal, sent: &Sent<'_>) -> Vec<Adaptation> {
    let says = |phrases: &[&str]| refusal.says(phrases);
    let is_chat = sent.api == Api::OpenAi;
    let can_budget = matches!(sent.api, Api::Anthropic | Api::Gemini);
    let lacks_levels =
        says(&["adaptive", "the effort parameter", "thinking level is not supported"]);
    let refused_format =
        sent.format_key.filter(|_| says(ABOUT_ANSWER_FORMAT) && !says(&["effort"]));
    let guesses = [
        refused_format.filter(|_| is_chat).map(Adaptation::JsonMode),
        refused_format.map(Adaptation::NoAnswerFormat),
        (is_chat && says(&["v1/responses", "responses api"])).then_some(Adaptation::UseResponses),
        (is_chat && says(&["must be passed back", "reasoning_content is missing"]))
            .then_some(Adaptation::PadReasoning),
        says(BAD_STORED_THOUGHTS).then_some(Adaptation::DropStoredThoughts),
        (is_chat && sent.has_tools && says(&["reasoning_effort"]) && says(&["tools"]))
            .then_some(Adaptation::NoEffortWithTools),
        (sent.options.contains_key("max_tokens") && is_chat && says(&["max_completion_tokens"]))
            .then_some(Adaptation::MaxCompletionTokens),
        refusal.field(sent),
        (sent.is_streamed && refusal.is_about_streaming()).then_some(Adaptation::NoStreaming),
        (sent.has_tools && refusal.is_about_tools()).then_some(Adaptation::NoTools),
        (can_budget && lacks_levels && sent.level > Some(Thinking::Off))
            .then_some(Adaptation::ThinkingAsBudget),
        refusal.level(sent),
        (says(&["reasoning"]) && says(UNSUPPORTED)).then_some(Adaptation::NoReplayedReasoning),
    ];
    guesses.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::dialect::fields, *};

    fn remedy(message: &str) -> Option<String> {
        let options = fields(json!({
            "model": "m", "temperature": 0.5, "top_k": 3, "max_tokens": 99, "store": false,
            "provider": { "data_collection": "deny" }, "reasoning_effort": "none",
        }));
        let level = Some(Thinking::Off);
        let sent = Sent {
            model: "kimi-vl-thinking",
            api: Api::OpenAi,
            has_responses_worked: false,
            has_tools: true,
            format_key: None,
            is_streamed: true,
            level,
            options,
        };
        diagnose(&Failure::permanent(Kind::Rejected, message), &sent, |_| false)
            .map(|remedy| remedy.to_string())
    }

    #[test]
    fn each_servers_words_lead_to_the_part_that_it_refuses() {
        for (message, meant) in [
            ("registry.ollama.ai/library/tiny:1b does not support tools", "without tools"),
            ("library/kimi-vl-thinking:latest does not support tools", "without tools"),
            ("No endpoints found that support tool use.", "without tools"),
            ("tools param requires --jinja flag", "without tools"),
            ("\"auto\" tool choice requires --enable-auto-tool-choice", "without tools"),
            ("Unrecognized request argument supplied: tools", "without tools"),
            ("invalid temperature: only 1 is allowed for this model", "without `temperature`"),
            ("temperature may only be set to 1 when thinking is enabled", "without `temperature`"),
            ("Unknown name \"topK\"", "without `top_k`"),
            ("Unknown parameter: 'store'.", "without `store`"),
            ("该模型始终思考，不支持关闭思考", "in place of `none`"),
            ("Reasoning is mandatory for this endpoint and cannot be disabled.", "in place of"),
            ("invalid reasoning value: 'none' (must be \"high\" or \"low\")", "in place of"),
            ("think value \"none\" is not supported for this model", "in place of"),
            ("property 'reasoning_content' is unsupported", "without earlier reasoning"),
            ("Unsupported parameter: 'reasoning_effort'", "without a thinking level"),
            ("'max_tokens' is not supported. Use 'max_completion_tokens'", "max_completion_tokens"),
            ("Your organization must be verified to stream this model", "without streaming"),
            ("This model is only supported in v1/responses", "through the Responses API"),
        ] {
            let remedy = remedy(message);
            assert!(remedy.as_ref().is_some_and(|it| it.contains(meant)), "{message}: {remedy:?}");
        }
    }

    #[test]
    fn a_word_that_only_occurs_in_a_refusal_costs_no_setting() {
        for message in [
            "Provider returned error: image input is not supported",
            "Invalid schema for function 'roll' (param `tools[3].function.parameters`)",
            "Unknown parameter: 'tools[0].function.strict'",
            "parallel tool calling is not supported",
            "Invalid max_tokens value, the valid range is [1, 64]",
            "could not store the file",
            "{'loc': 'body', 'msg': 'Extra inputs are not permitted', 'input': {'store': False}}",
            "upstream error: unsupported image",
        ] {
            assert_eq!(remedy(message), None, "{message}");
        }
    }
}
