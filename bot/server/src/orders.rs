//! From what a caller asks for to a message for the agent.

use serde::{Deserialize, Serialize};
use vicky_core::{Earlier, Inbound, Language, Speaker};

use crate::{
    access::Caller,
    error::ApiError,
    route::Reply,
    server::Hub,
    sessions::{Chat, Session, test_group},
};

const MAX_MESSAGE_CHARS: usize = 100_000;

/// What differs for one message. The inbox stores it: add, never rename or remove.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    pub(crate) model: Option<String>,
    pub(crate) system_prompt: Option<String>,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_tokens: Option<u32>,
    /// Whether it may enter the running turn.
    pub(crate) steers: bool,
    /// The member of the test group who says it, and whether to the bot.
    pub(crate) plays: Option<(String, bool)>,
    /// For a message outside any session: each text before it, and whether the model wrote that.
    pub(crate) context: Option<Vec<(bool, String)>>,
    /// The language of what the program itself says, in place of the bot's.
    pub(crate) language: Option<Language>,
}

impl Options {
    /// Lays the session's settings and these over the conversation's.
    pub(crate) fn tailor(&self, inbound: Inbound, session: &Session) -> Inbound {
        if inbound.conversation.namespace().is_none() {
            return inbound;
        }
        let (session, system_prompt) = (session.clone(), self.system_prompt.clone());
        let Self { temperature, max_tokens, language, .. } = *self;
        inbound.adjusting(move |settings| {
            session.adjust(settings);
            settings.language = language.unwrap_or(settings.language);
            system_prompt.iter().for_each(|prompt| settings.persona.clone_from(prompt));
            (settings.temperature, settings.max_tokens) = (temperature, max_tokens);
        })
    }

    pub(crate) fn check(&self, chat: &Chat, text: &str) -> Reply<()> {
        let is_test_group = chat.conversation == test_group();
        if text.trim().is_empty() {
            Err(ApiError::invalid("message: it is empty"))
        } else if text.chars().nth(MAX_MESSAGE_CHARS).is_some() {
            Err(ApiError::too_large(format!("message: it may have {MAX_MESSAGE_CHARS} characters")))
        } else if chat.is_group_or_private() && !is_test_group {
            Err(ApiError::forbidden(
                "nobody speaks in a platform's chat through the API; try the test group, `group:0`",
            ))
        } else if self.plays.is_some() && !is_test_group {
            Err(ApiError::invalid("as: only the test group, `group:0`, has members to play"))
        } else if self.temperature.is_some_and(|it| !(0.0..=2.0).contains(&it)) {
            Err(ApiError::invalid("temperature: it is from 0 to 2"))
        } else if self.max_tokens == Some(0) {
            Err(ApiError::invalid("the cap on tokens is at least 1"))
        } else {
            Ok(())
        }
    }
}

impl Hub {
    /// A message of the caller's, under the session's settings.
    pub(crate) fn inbound(
        &self,
        caller: &Caller,
        chat: &Chat,
        text: &str,
        options: &Options,
    ) -> Inbound {
        let mut inbound = Inbound::new(chat.conversation.clone(), caller.speaker(), text)
            .at(self.settings().zone.now());
        if let Some((name, is_addressed)) = &options.plays {
            let id = format!("test{}", vicky_core::text::fingerprint(&[name]) % 1_000_000);
            (inbound.speaker, inbound.addressed) = (Speaker::member(id).named(name), *is_addressed);
        }
        inbound.follows_up = !options.steers && !chat.is_group_or_private();
        inbound.foreign =
            chat.session.system_prompt.is_some() && chat.session.created_by != caller.name;
        if chat.is_sessionless() {
            let context = options.context.clone().unwrap_or_default();
            // An earlier answer may pass on what a web page said.
            inbound.foreign = context.iter().any(|(is_answer, _)| *is_answer);
            let earlier = |(is_answer, text)| {
                if is_answer { Earlier::Answered(text) } else { Earlier::Said(text) }
            };
            inbound = inbound.after(context.into_iter().map(earlier).collect());
        }
        options.tailor(inbound, &chat.session)
    }
}
