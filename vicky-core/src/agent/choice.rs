//! The model and the thinking level that have been chosen for one conversation.

use serde::{Deserialize, Serialize};

use crate::{
    agent::Agent,
    identity::ConversationId,
    provider::{Model, Thinking},
    settings::Settings,
    store::StoreError,
};

const NAMESPACE: &str = "choices";

/// What has been chosen for a conversation, over its [`Settings`]. It is stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Choice {
    /// The name of one of [`Settings::models`].
    pub model: Option<String>,
    /// The thinking level of its turns, whichever model answers.
    pub thinking: Option<Thinking>,
}

impl Choice {
    /// The chosen model, or the usual one if there is none of that name.
    pub fn model_in<'a>(&self, settings: &'a Settings) -> &'a Model {
        let chosen = settings.models.iter().find(|it| Some(&it.name) == self.model.as_ref());
        chosen.unwrap_or(&settings.model)
    }
}

fn read(stored: Option<&str>) -> Choice {
    stored.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

impl Agent {
    /// What has been chosen for a conversation.
    pub async fn choice(&self, conversation: &ConversationId) -> Result<Choice, StoreError> {
        Ok(read(
            self.conversations().state.get(NAMESPACE, &conversation.to_string()).await?.as_deref(),
        ))
    }

    /// Changes that, from the conversation's next turn on.
    pub async fn choose(
        &self,
        conversation: &ConversationId,
        change: impl Fn(&mut Choice),
    ) -> Result<Choice, StoreError> {
        let key = conversation.to_string();
        loop {
            let old = self.conversations().state.get(NAMESPACE, &key).await?;
            let mut choice = read(old.as_deref());
            change(&mut choice);
            let new = serde_json::to_string(&choice).map_err(StoreError::backend)?;
            let new = Some(new.as_str()).filter(|_| choice != Choice::default());
            if self.conversations().state.swap(NAMESPACE, &key, old.as_deref(), new).await? {
                return Ok(choice);
            }
        }
    }
}
