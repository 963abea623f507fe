//! Saying things in a session, and following what comes of them.

use futures_util::stream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    at_most,
    stream::{Events, Outlet},
};
use crate::{
    error::ApiError,
    events::Event,
    orders::Options,
    route::{Call, Nothing, Reply, Route},
    run_records::Run,
    sessions::test_group,
};

const MAX_NICKNAME_CHARS: usize = 64;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /api/sessions/{id}/prompt", "Start a run", prompt).accepting(),
        Route::new(
            "POST /api/sessions/{id}/steer",
            "Say something that enters the running turn at its next step",
            steer,
        )
        .accepting(),
        Route::new(
            "POST /api/sessions/{id}/follow-up",
            "Say something once the running turn is over",
            prompt,
        )
        .accepting(),
        Route::new(
            "POST /api/sessions/{id}/continue",
            "Have the model go on from where it stopped",
            go_on,
        )
        .accepting(),
        Route::new(
            "POST /api/sessions/{id}/abort",
            "Stop the runs that are under way; an admin stops everyone's",
            abort,
        ),
        Route::new("GET /api/sessions/{id}/events", "Follow a session", events),
    ]
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Prompt {
    /// A text that starts with `/name` is a command.
    #[serde(alias = "prompt")]
    message: String,
    /// In the test group, `group:0`: the member who says it.
    #[serde(rename = "as")]
    member: Option<Member>,
}

#[derive(Deserialize, JsonSchema)]
struct Member {
    name: String,
    /// False for a message that does not @ the bot.
    addressed: Option<bool>,
}

async fn say(call: Call, Prompt { message, member }: Prompt, steers: bool) -> Reply<Run> {
    at_most("as.name", member.as_ref().map(|it| &it.name), MAX_NICKNAME_CHARS)?;
    let plays = member.map(|it| (it.name, it.addressed.unwrap_or(true)));
    let options = Options { steers, plays, ..Options::default() };
    Ok(call.hub.start(&call.caller, &call.chat().await?, &message, options).await?.run.clone())
}

pub(super) async fn prompt(call: Call, prompt: Prompt) -> Reply<Run> {
    say(call, prompt, false).await
}

pub(super) async fn steer(call: Call, prompt: Prompt) -> Reply<Run> {
    say(call, prompt, true).await
}

async fn go_on(call: Call, _: Nothing) -> Reply<Run> {
    say(call, Prompt { message: "/continue".to_owned(), member: None }, false).await
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Aborted {
    /// How many turns were stopped.
    aborted: usize,
}

pub(super) async fn abort(call: Call, _: Nothing) -> Reply<Aborted> {
    let (chat, whose) = (call.chat().await?.conversation, call.own_only());
    Ok(Aborted { aborted: call.agent().stop_everywhere(&chat, whose.as_ref()).await? })
}

async fn events(call: Call, _: Nothing) -> Reply<Events> {
    let chat = call.chat().await?;
    if chat.is_group_or_private() && chat.conversation != test_group() {
        return Err(ApiError::refused("a platform's chat has no events; see /api/traces"));
    }
    let listener = call.hub.feeds.of(&chat.conversation).listen(call.last_event_id).await?;
    Ok(Outlet::open(&call)?.items(stream::unfold(Some(listener), async |mut listener| {
        let item = listener.as_mut()?.next().await;
        listener.take_if(|_| matches!(item.event, Event::Deleted));
        Some((item, listener))
    })))
}
