//! Changes to requests that a server makes known only by refusing one.
//!
//! Model names change too often to key such rules on, so they are learnt. After a refusal,
//! [`diagnose`](super::diagnosis::diagnose) guesses an [`Adaptation`], and the request is sent again
//! with it. The guess is kept for later requests only if the server then answers.

use std::fmt;

use serde_json::{Map, Value};

use super::config::Api;
use crate::provider::Thinking;

/// Callers choose some values, such as the temperature, so the list needs a bound.
const MAX_ADAPTATIONS: usize = 64;
/// A model that has any levels has at least one of these.
const COMMON_LEVELS: [Thinking; 3] = [Thinking::Low, Thinking::Medium, Thinking::High];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Adaptation {
    /// The server has said to use the Responses API in place of Chat Completions.
    UseResponses,
    /// The server does not serve the Responses API, as happens with relays.
    NoResponses,
    /// GPT-5.4 and later take tools through Chat Completions only with the effort `none`.
    NoEffortWithTools,
    NoTools,
    NoStreaming,
    /// The model takes no thinking level at all.
    NoThinking,
    NoLevel(Thinking),
    /// Older models of Anthropic and Google take a number of tokens in place of a level.
    ThinkingAsBudget,
    /// DeepSeek and MiMo want `reasoning_content` on every assistant message.
    PadReasoning,
    NoReplayedReasoning,
    /// The stored reasoning in this request was refused. Later requests hold other reasoning, so
    /// this adaptation is never kept.
    DropStoredThoughts,
    /// The server wants `max_completion_tokens` in place of `max_tokens`.
    MaxCompletionTokens,
    /// The server takes `json_object` in place of a schema, in requests with this
    /// [key](super::answer_format::key).
    JsonMode(u64),
    /// The server takes no format for the answer in requests with this key.
    NoAnswerFormat(u64),
    /// An optional field. Only this value of it is left out, so that one caller's bad value does
    /// not cost other callers theirs.
    NoField(String, Value),
}

impl Adaptation {
    /// Whether requests now differ from what the operator has asked for, and not only in form.
    pub(super) fn overrules_settings(&self) -> bool {
        match self {
            Self::NoField(name, _) => !["stream_options", "include"].contains(&name.as_str()),
            other => matches!(
                other,
                Self::UseResponses
                    | Self::NoResponses
                    | Self::NoEffortWithTools
                    | Self::NoTools
                    | Self::NoStreaming
                    | Self::NoThinking
                    | Self::NoLevel(_)
            ),
        }
    }

    pub(super) fn changes_api(&self) -> bool {
        matches!(self, Self::UseResponses | Self::NoResponses)
    }

    fn is_about_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::NoField(name, _), Self::NoField(other_name, _)) => name == other_name,
            (Self::JsonMode(_), Self::JsonMode(_))
            | (Self::NoAnswerFormat(_), Self::NoAnswerFormat(_)) => true,
            _ => self == other,
        }
    }
}

/// Completes the sentence "Requests now go …".
impl fmt::Display for Adaptation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UseResponses => "through the Responses API",
            Self::NoResponses => "through Chat Completions",
            Self::NoEffortWithTools => "with thinking off when they have tools",
            Self::NoTools => "without tools, and the model's text is shown in every mode",
            Self::NoStreaming => "without streaming",
            Self::NoThinking => "without a thinking level",
            Self::NoLevel(level) => {
                return write!(f, "with the next thinking level in place of `{level}`");
            }
            Self::ThinkingAsBudget => "with the thinking level as a number of tokens",
            Self::PadReasoning => "with `reasoning_content` on every answer",
            Self::NoReplayedReasoning | Self::DropStoredThoughts => "without earlier reasoning",
            Self::MaxCompletionTokens => "with `max_completion_tokens`",
            Self::JsonMode(_) => "with `json_object` in place of an answer's schema",
            Self::NoAnswerFormat(_) => "with an answer's schema only in the prompt",
            Self::NoField(name, _) => return write!(f, "without `{name}`"),
        })
    }
}

/// The adaptations that apply to a request, oldest first.
#[derive(Debug, Clone, Default)]
pub(super) struct Adaptations(Vec<Adaptation>);

impl Adaptations {
    pub(super) fn has(&self, adaptation: &Adaptation) -> bool {
        self.0.contains(adaptation)
    }

    /// Adds an adaptation, and says whether it is the first about its subject.
    pub(super) fn add(&mut self, adaptation: Adaptation) -> bool {
        if self.has(&adaptation) {
            return false;
        }
        // Of these two opposites, the newer holds.
        if adaptation.changes_api() {
            self.0.retain(|known| !known.changes_api());
        }
        let same_subject = self.0.iter().position(|known| known.is_about_the_same(&adaptation));
        if let Some(oldest) = same_subject.filter(|_| self.0.len() >= MAX_ADAPTATIONS) {
            self.0.remove(oldest);
        }
        self.0.push(adaptation);
        same_subject.is_none()
    }

    /// The API to speak to a server that is set up for `configured`.
    pub(super) fn api(&self, configured: Api) -> Api {
        match configured {
            Api::OpenAi | Api::Responses if self.has(&Adaptation::NoResponses) => Api::OpenAi,
            Api::OpenAi if self.has(&Adaptation::UseResponses) => Api::Responses,
            other => other,
        }
    }

    /// The level to send for `wanted`: that level, or else the nearest that has not been refused.
    pub(super) fn level(&self, wanted: Option<Thinking>) -> Option<Thinking> {
        use Thinking::{High, Low, Max, Medium, Minimal, Off, XHigh};
        let is_refused = |level: &Thinking| self.has(&Adaptation::NoLevel(*level));
        let candidates: &[Thinking] = match wanted? {
            _ if self.has(&Adaptation::NoThinking) => &[],
            Off => &[Off, Minimal, Low, Medium, High],
            _ if COMMON_LEVELS.iter().all(is_refused) => &[],
            Minimal => &[Minimal, Low, Medium, High],
            Low => &[Low, Medium, High],
            Medium => &[Medium, High, Low],
            High => &[High, Medium, Low],
            XHigh => &[XHigh, High, Medium, Low],
            Max => &[Max, XHigh, High, Medium, Low],
        };
        candidates.iter().copied().find(|level| !is_refused(level))
    }

    pub(super) fn replays_reasoning(&self) -> bool {
        !self.has(&Adaptation::NoReplayedReasoning) && !self.has(&Adaptation::DropStoredThoughts)
    }

    pub(super) fn remove_refused_fields(&self, options: &mut Map<String, Value>) {
        for adaptation in &self.0 {
            if let Adaptation::NoField(name, value) = adaptation
                && options.get(name) == Some(value)
            {
                options.shift_remove(name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_refused_values_are_news_once_and_push_nothing_else_out() {
        let mut adaptations = Adaptations::default();
        adaptations.add(Adaptation::NoTools);
        let refused = |value: usize| Adaptation::NoField("temperature".to_owned(), value.into());
        let news = (0..1000).filter(|value| adaptations.add(refused(*value))).count();
        assert_eq!((news, adaptations.0.len()), (1, MAX_ADAPTATIONS));
        assert!(adaptations.has(&Adaptation::NoTools) && adaptations.has(&refused(999)));
    }
}
