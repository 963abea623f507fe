//! One request, one answer.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    at_most,
    sessions::MAX_PROMPT_CHARS,
    stream::{Events, Outlet},
};
use crate::{
    orders::Options,
    route::{Call, Reply, Route},
    run_records::Run,
    runs::Started,
    sessions::Chat,
};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /api/chat", "Ask, and wait for the answer", chat),
        Route::new("POST /api/chat/stream", "Ask, and follow the answer", chat_stream),
        Route::new(
            "POST /api/ai_ops",
            "Investigate the alerts that are firing, and follow the report",
            ai_ops,
        )
        .for_admins(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Question {
    /// A text that starts with `/name` is a command.
    #[serde(alias = "prompt")]
    pub(super) message: String,
    /// The session to say it in.
    #[serde(alias = "session_id")]
    pub(super) session_id: Option<String>,
    /// One of `GET /api/models`. It and the rest hold for this message alone.
    #[serde(alias = "modelId")]
    model: Option<String>,
    /// It takes the place of the persona.
    #[serde(alias = "system_prompt")]
    system_prompt: Option<String>,
    #[schemars(range(min = 0, max = 2))]
    temperature: Option<f64>,
    #[schemars(range(min = 1))]
    #[serde(alias = "max_tokens")]
    max_tokens: Option<u32>,
}

impl Question {
    pub(super) fn options(&self, call: &Call) -> Reply<Options> {
        at_most("systemPrompt", self.system_prompt.as_ref(), MAX_PROMPT_CHARS)?;
        let (model, system_prompt) =
            (call.checked_model(self.model.clone())?, self.system_prompt.clone());
        let Self { temperature, max_tokens, .. } = *self;
        Ok(Options { model, system_prompt, temperature, max_tokens, ..Options::default() })
    }

    async fn ask(self, call: &Call) -> Reply<Started> {
        let chat = match &self.session_id {
            Some(id) => call.hub.chat(&call.caller, id).await?,
            None => call.sessionless_chat(&self.message).await?,
        };
        call.hub.start(&call.caller, &chat, &self.message, self.options(call)?).await
    }
}

async fn chat(call: Call, question: Question) -> Reply<Run> {
    question.ask(&call).await?.finished().await
}

async fn chat_stream(call: Call, question: Question) -> Reply<Events> {
    Ok(Outlet::open(&call)?.run(question.ask(&call).await?))
}

#[derive(Deserialize, JsonSchema)]
struct Incident {
    /// What to look into. Without it, all that is firing.
    message: Option<String>,
}

async fn ai_ops(call: Call, Incident { message }: Incident) -> Reply<Events> {
    let (outlet, command) =
        (Outlet::open(&call)?, format!("/aiops {}", message.unwrap_or_default()));
    Ok(outlet.run(
        call.hub
            .start(&call.caller, &Chat::sessionless(&call.caller)?, &command, Options::default())
            .await?,
    ))
}
