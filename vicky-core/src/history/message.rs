//! The messages of a context. A call holds its outcome, so nothing can separate the two.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    attachments::Image,
    history::UserMessage,
    identity::{Role, UserId},
    provider::{Replay, ToolCall},
    text::{cut, estimate_tokens},
};

const SHRUNK_CHARS: usize = 300;
const BULKY_CHARS: usize = 2000;
/// Room for a name, or for the sentence that says how a call went.
const MAX_TRANSIENT_CHARS: usize = 80;
const IMAGE_TOKENS: usize = 1500;

/// One item of a conversation's context.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// What a person said.
    User(UserMessage),
    /// What the model said and did in one step.
    Assistant(Step),
    /// What the program told the model. Providers send it in the user's role.
    Notice(String),
    /// What stands for the turns that have left the context. It comes first, in the user's role.
    Summary(Summary),
}

/// The gist of old turns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// What a model or a hook wrote.
    pub text: String,
    /// The one person whose words alone it was made of, if there is one.
    pub(crate) author: Option<UserId>,
    /// The least role that may see it.
    pub(crate) role: Role,
    /// Whether its writer has also read the turns that stay in the context.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) covers_kept_turns: bool,
}

impl Summary {
    /// One line of JSON, so that nothing in it can pass for a speaker's line.
    pub(crate) fn line(text: &str) -> String {
        super::one_line(&serde_json::json!({ "kind": "summary of earlier turns", "text": text }))
    }
}

/// One answer of the model. It has text, calls, or both.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// What it wrote.
    pub text: String,
    /// Whether the chat was given that text.
    pub is_spoken: bool,
    /// What it called, in order.
    pub calls: Vec<AnsweredCall>,
    /// What its provider wants back with it.
    pub replay: Option<Replay>,
    /// Whether it had read what only admins may see. That outlasts the turn that brought it.
    pub(crate) knew_secrets: bool,
}

/// A call and what came of it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AnsweredCall {
    /// The call.
    pub call: ToolCall,
    /// Its result, or a note that none is known.
    pub outcome: Outcome,
}

/// What the model is told about a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The result, or the error.
    pub text: String,
    /// Whether the call failed or was refused.
    pub is_error: bool,
    /// The pictures that came with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The least role that may see `text`.
    pub(crate) role: Role,
    /// Whether `text` holds someone else's words.
    pub(crate) foreign: bool,
    /// Whether the model is not to be asked again after this step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ends_turn: bool,
    /// Whether the long texts of the call and of this leave the context when the next turn begins.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_transient: bool,
}

impl Outcome {
    /// The media types and base64 bytes of the pictures that the model is shown.
    pub fn shown(&self) -> impl Iterator<Item = (&str, &str)> {
        self.images.iter().filter_map(Image::content)
    }

    pub(crate) fn error(reason: impl std::fmt::Display) -> Self {
        Self {
            text: format!("Error: {reason}"),
            is_error: true,
            images: Vec::new(),
            role: Role::Member,
            foreign: false,
            ends_turn: false,
            is_transient: false,
        }
    }

    /// Stands for a result until one is stored, and for good if none ever is.
    pub(crate) fn unknown() -> Self {
        Self::error("outcome unknown. The turn was interrupted; the call may or may not have run.")
    }
}

impl Message {
    /// The text that a model reads in the user's role; none for the model's own message.
    pub fn for_model(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::User(user) => Some(user.labelled().into()),
            Self::Notice(text) => Some(text.into()),
            Self::Summary(summary) => Some(Summary::line(&summary.text).into()),
            Self::Assistant(_) => None,
        }
    }

    /// The media types and base64 bytes of the pictures that go with that text.
    pub fn shown(&self) -> impl Iterator<Item = (&str, &str)> {
        let user = if let Self::User(user) = self { Some(user) } else { None };
        user.into_iter().flat_map(|it| &it.images).filter_map(Image::content)
    }

    /// The calls that the model made in it.
    pub fn calls(&self) -> &[AnsweredCall] {
        if let Self::Assistant(step) = self { &step.calls } else { &[] }
    }

    fn outcomes(&mut self) -> impl Iterator<Item = &mut Outcome> {
        let calls =
            if let Self::Assistant(step) = self { step.calls.as_mut_slice() } else { &mut [] };
        calls.iter_mut().map(|answered| &mut answered.outcome)
    }

    fn all_shown(&self) -> impl Iterator<Item = (&str, &str)> {
        self.shown().chain(self.calls().iter().flat_map(|it| it.outcome.shown()))
    }

    pub(crate) fn image_bytes(&self) -> usize {
        self.all_shown().map(|(_, base64)| base64.len()).sum()
    }

    fn images(&mut self) -> Vec<&mut Image> {
        match self {
            Self::User(user) => user.images.iter_mut().collect(),
            other => other.outcomes().flat_map(|outcome| &mut outcome.images).collect(),
        }
    }

    pub(crate) fn hide_images(&mut self) {
        self.images().into_iter().for_each(Image::hide);
    }

    /// Gives its pictures the bytes that they have in an earlier copy of it. The store keeps none.
    pub(super) fn restore_images(&mut self, mut earlier: Self) {
        let mut shown = earlier.images().into_iter();
        // Erasing only ever removes pictures, so the rest are still in the same order.
        for image in self.images() {
            let is_same = |old: &&mut Image| {
                (&old.reference, &old.provenance) == (&image.reference, &image.provenance)
            };
            if let Some(old) = shown.find(is_same) {
                image.clone_from(old);
            }
        }
    }

    pub(super) fn shrink(&mut self) {
        self.hide_images();
        // What has been cut once is short enough to be left alone.
        let long = self.outcomes().filter(|it| it.text.chars().nth(2 * SHRUNK_CHARS).is_some());
        long.for_each(|outcome| cut(&mut outcome.text, SHRUNK_CHARS));
    }

    /// Whether [`Message::abridge`] would save more than it costs the provider's cache.
    pub(super) fn is_bulky(&self) -> bool {
        match self {
            Self::User(user) => user.chars_of_own_parts() > BULKY_CHARS,
            other => {
                other.calls().iter().any(|it| it.outcome.text.chars().nth(BULKY_CHARS).is_some())
            }
        }
    }

    pub(super) fn abridge(&mut self) {
        self.shrink();
        if let Self::User(user) = self {
            user.abridge(BULKY_CHARS / 4);
        }
    }

    pub(super) fn drop_background(&mut self) {
        if let Self::User(user) = self {
            user.drop_background();
        }
    }

    pub(super) fn has_transient_calls(&self) -> bool {
        self.calls().iter().any(|answered| answered.outcome.is_transient)
    }

    /// Leaves one line for each longer text of its transient calls.
    pub(super) fn drop_transient_texts(&mut self) {
        const LEFT_OUT: &str = "[left out after its turn]";
        let Self::Assistant(step) = self else { return };
        let shorten = |text: &mut String| {
            if text.trim().contains('\n') || text.chars().count() > MAX_TRANSIENT_CHARS {
                LEFT_OUT.clone_into(text);
            }
        };
        for AnsweredCall { call, outcome } in &mut step.calls {
            if std::mem::take(&mut outcome.is_transient) {
                shorten(&mut outcome.text);
                for value in
                    call.arguments.as_object_mut().into_iter().flat_map(|it| it.values_mut())
                {
                    if let Value::String(text) = value {
                        shorten(text);
                    }
                }
            }
        }
        // The model's reasoning and the provider's own copy of the step hold the same texts.
        step.replay = None;
    }

    pub(super) fn settle(&mut self, call: usize, outcome: Outcome) {
        if let Some(open) = self.outcomes().nth(call) {
            *open = outcome;
        }
    }

    /// Whether it holds words that `user` did not write and the model did not either.
    pub(crate) fn is_foreign_to(&self, user: &UserId) -> bool {
        match self {
            Self::User(message) => message.is_foreign_to(user),
            Self::Summary(summary) => summary.author.as_ref() != Some(user),
            other => other.calls().iter().any(|answered| answered.outcome.foreign),
        }
    }

    /// The least role that may see all of it.
    pub(crate) fn role(&self) -> Role {
        match self {
            Self::Summary(summary) => summary.role,
            Self::User(user) if user.is_for_admins => Role::Admin,
            other => other.calls().iter().map(|it| it.outcome.role).max().unwrap_or_default(),
        }
    }

    /// Whether it holds what the model kept to itself while it knew secrets.
    pub(super) fn has_asides(&self) -> bool {
        let Self::Assistant(step) = self else { return false };
        step.knew_secrets && (step.replay.is_some() || !(step.is_spoken || step.text.is_empty()))
    }

    /// The message with the results that `role` may not see replaced. If the model wrote it while
    /// it knew such results, what it kept to itself goes too.
    pub(crate) fn seen_by(self: &Arc<Self>, role: Role) -> Arc<Self> {
        const HIDDEN: &str = "[hidden: only admins see this result]";
        let step = match &**self {
            Self::Assistant(step) => step,
            Self::User(user) if self.role() > role => {
                let text = "[hidden: only admins see this prompt]".to_owned();
                return Arc::new(Self::User(UserMessage { text, ..user.clone() }));
            }
            _ if self.role() > role => return Arc::new(Self::Notice(HIDDEN.to_owned())),
            _ => return Arc::clone(self),
        };
        let knew_secrets = step.knew_secrets && role < Role::Admin;
        if self.role() <= role && !knew_secrets {
            return Arc::clone(self);
        }
        let mut step = step.clone();
        for answered in step.calls.iter_mut().filter(|answered| answered.outcome.role > role) {
            (answered.outcome.text, answered.outcome.images) = (HIDDEN.to_owned(), Vec::new());
        }
        if knew_secrets {
            step.replay = None;
            if !step.is_spoken {
                step.text = if step.calls.is_empty() { HIDDEN } else { "" }.to_owned();
            }
        }
        Arc::new(Self::Assistant(step))
    }

    pub(crate) fn estimate_tokens(&self) -> usize {
        IMAGE_TOKENS * self.all_shown().count()
            + match self {
                Self::User(user) => user.estimate_tokens(),
                Self::Summary(summary) => estimate_tokens(&summary.text),
                Self::Notice(text) => estimate_tokens(text),
                Self::Assistant(step) => {
                    let calls = step.calls.iter().map(|AnsweredCall { call, outcome }| {
                        estimate_tokens(&call.name)
                            + estimate_json(&call.arguments)
                            + estimate_tokens(&outcome.text)
                    });
                    let replay =
                        step.replay.as_ref().map_or(0, |replay| estimate_json(&replay.data));
                    estimate_tokens(&step.text) + calls.sum::<usize>() + replay
                }
            }
    }
}

pub(crate) fn estimate_json(value: &Value) -> usize {
    match value {
        Value::String(text) => estimate_tokens(text),
        Value::Array(items) => items.iter().map(estimate_json).sum(),
        Value::Object(fields) => fields.values().map(|field| 2 + estimate_json(field)).sum(),
        _ => 1,
    }
}
