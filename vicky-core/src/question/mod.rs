//! Questions that a program puts to the agent, and their answers as text, as a type or as events.
//!
//! A question takes the same way as a chat message through the hooks, the queue and the turn. It
//! differs in that its text is never a command, it shares its turn with no other message, and the
//! model's text is given in every mode.

mod asking;
mod error;
mod events;
mod format;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use self::asking::Asking;
pub(crate) use self::format::AnswerFormat;
pub use self::{error::AskError, events::Events};
use crate::{
    agent::Agent,
    conversation::Kind,
    gate::held::PendingApproval,
    identity::{ConversationId, Speaker},
    inbound::Inbound,
    mode::Mode,
    settings::{Pace, Settings},
    store::InMemoryStore,
};

/// The speaker of every question that is only text. No platform has such an id.
pub(crate) const ANONYMOUS: &str = "(anonymous)";

/// What [`Agent::ask`] takes.
///
/// Text alone is a question by itself: it has no history, and none is kept of it. Its speaker is the
/// member `(anonymous)`, so all such questions share one person's [limits](Settings::limits).
/// An [`Inbound`] names a conversation and a speaker, and goes on with that conversation.
#[derive(Debug, Clone)]
pub struct Question(Inbound);

impl From<Inbound> for Question {
    fn from(inbound: Inbound) -> Self {
        Self(inbound)
    }
}

impl From<String> for Question {
    fn from(text: String) -> Self {
        let inbound = Inbound::new(ConversationId::one_off(), Speaker::member(ANONYMOUS), text);
        Self(inbound.after(Vec::new()))
    }
}

impl From<&str> for Question {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Question {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

/// Marks an [`Inbound`] as a question.
#[derive(Clone, Default)]
pub(crate) struct QuestionOptions {
    pub(crate) format: Option<AnswerFormat>,
    /// The history of a question that has its own context. An approval goes on with it.
    pub(crate) scratch: InMemoryStore,
}

/// Switches off what only a chat needs.
pub(crate) fn adjust(settings: &mut Settings) {
    (settings.steering, settings.follow_up) = (None, Pace::OneAtATime);
    if !settings.mode.emit_agent_text {
        settings.mode = Mode::verbose().tools_enabled(settings.mode.tools_enabled);
    }
}

impl Agent {
    /// Asks a question, runs the tools that the model calls, and gives the model's answer.
    ///
    /// If a tool ends the turn, the answer is what the tools have said with
    /// [`with_reply`](crate::ToolResult::with_reply). Dropping the future stops the turn.
    ///
    /// Nobody can be asked anything in mid-turn. So a sub-agent's call that needs approval is
    /// refused, and no sub-agent can start in the background.
    ///
    /// ```
    /// use vicky_core::{Agent, Answer, testing::ScriptedModel};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let agent = Agent::builder(ScriptedModel::new([Answer::text("Clear it.")])).build()?;
    /// assert_eq!(agent.ask("/tmp is full").await?, "Clear it.");
    /// # Ok(())
    /// # }
    /// ```
    pub async fn ask(&self, question: impl Into<Question>) -> Result<String, AskError> {
        self.begin_question(question.into(), None, false).answer().await
    }

    /// Like [`Agent::ask`], but the answer is a `T`.
    ///
    /// The model is shown the schema of `T`, with its doc comments, and a provider that has
    /// structured output is told to enforce it. After an answer that does not fit, the model is
    /// told what is wrong and asked again, twice at most. The model goes on even after a tool that
    /// [ends the turn](crate::ToolResult::ending_turn).
    pub async fn ask_as<T: DeserializeOwned + JsonSchema>(
        &self,
        question: impl Into<Question>,
    ) -> Result<T, AskError> {
        let format = AnswerFormat::of::<T>();
        format
            .read(self.begin_question(question.into(), Some(format.clone()), false).answer().await?)
    }

    /// Like [`Agent::ask`], but gives all that happens on the way, and the answer piece by piece.
    /// It needs a tokio runtime.
    pub fn stream(&self, question: impl Into<Question>) -> Events {
        Events::new(self.begin_question(question.into(), None, true))
    }

    /// Runs a call that waits for approval, with all others that share its code. The model then goes
    /// on, and this gives its answer as [`Agent::ask`] does.
    ///
    /// The call has the rights that its owner had when it was made. The program must make sure
    /// that it is the owner who approves. To refuse the call, see [`Agent::decline`].
    ///
    /// After a restart, the model goes on from the conversation's stored history. What a question
    /// had besides that is gone, such as its own context and settings, or all of a question that was
    /// only text. If a sub-agent in a chat waits for the call, its own turn goes on, and the answer
    /// here is empty.
    pub async fn approve(&self, call: &PendingApproval) -> Result<String, AskError> {
        self.begin_approval(call, None).answer().await
    }

    /// Like [`Agent::approve`], for a call that [`Agent::ask_as`] has led to.
    pub async fn approve_as<T: DeserializeOwned + JsonSchema>(
        &self,
        call: &PendingApproval,
    ) -> Result<T, AskError> {
        let format = AnswerFormat::of::<T>();
        format.read(self.begin_approval(call, Some(format.clone())).answer().await?)
    }

    fn begin_question(
        &self,
        Question(inbound): Question,
        format: Option<AnswerFormat>,
        wants_deltas: bool,
    ) -> Asking {
        let inbound =
            inbound.with_question(QuestionOptions { format, ..QuestionOptions::default() });
        Asking::begin(self, Kind::Question, inbound.addressed(true), wants_deltas)
    }

    fn begin_approval(&self, call: &PendingApproval, format: Option<AnswerFormat>) -> Asking {
        let speaker = Speaker::new(call.user.clone(), call.role);
        let mut inbound = Inbound::new(call.conversation.clone(), speaker, "");
        if let Some(question) = self.gate().approvals.question_of(&call.user, &call.code) {
            (inbound.speaker.name, inbound.overrides) = (question.speaker.name, question.overrides);
        } else if call.had_own_context {
            inbound = inbound.after(Vec::new());
        }
        let options = QuestionOptions { format, ..inbound.question().cloned().unwrap_or_default() };
        Asking::begin(
            self,
            Kind::Approval(call.code.clone()),
            inbound.with_question(options),
            false,
        )
    }
}
