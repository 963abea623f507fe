//! What a channel lays over a conversation's settings and history for one message.

use std::{fmt, sync::Arc};

use crate::{
    agent::choice::Choice, inbound::Inbound, question::QuestionOptions, settings::Settings,
};

/// A message of a context that the channel supplies.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Earlier {
    /// The speaker said this.
    Said(String),
    /// The model answered this.
    Answered(String),
}

type Adjust = dyn Fn(&mut Settings) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct MessageOverrides {
    pub(crate) adjust: Option<Arc<Adjust>>,
    pub(crate) choice: Option<Choice>,
    pub(crate) context: Option<Vec<Earlier>>,
    question: Option<QuestionOptions>,
}

impl Inbound {
    /// Has `adjust` change the conversation's settings for this message alone. It must not block.
    #[must_use]
    pub fn adjusting(self, adjust: impl Fn(&mut Settings) + Send + Sync + 'static) -> Self {
        self.overridden(|it| it.adjust = Some(Arc::new(adjust)))
    }

    /// Puts `choice` in the place of the conversation's own, for this message alone.
    #[must_use]
    pub fn choosing(self, choice: Choice) -> Self {
        self.overridden(|it| it.choice = Some(choice))
    }

    /// Gives its turn this context in place of the conversation's history. Nothing of it is stored,
    /// and the turn has no long-term memory.
    #[must_use]
    pub fn after(self, context: Vec<Earlier>) -> Self {
        self.overridden(|it| it.context = Some(context))
    }

    pub(crate) fn with_question(self, options: QuestionOptions) -> Self {
        self.overridden(|it| it.question = Some(options))
    }

    /// Gives none for a chat message.
    pub(crate) fn question(&self) -> Option<&QuestionOptions> {
        self.overrides.as_ref()?.question.as_ref()
    }

    fn overridden(mut self, change: impl FnOnce(&mut MessageOverrides)) -> Self {
        change(Arc::make_mut(self.overrides.get_or_insert_default()));
        self
    }

    pub(crate) fn choice(&self) -> Option<Choice> {
        self.overrides.as_ref()?.choice.clone()
    }

    /// Whether it was given a context with [`Inbound::after`].
    pub fn has_own_context(&self) -> bool {
        self.own_context().is_some()
    }

    pub(crate) fn own_context(&self) -> Option<&[Earlier]> {
        self.overrides.as_ref()?.context.as_deref()
    }
}

impl fmt::Debug for MessageOverrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessageOverrides").field("choice", &self.choice).finish_non_exhaustive()
    }
}
