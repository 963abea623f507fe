//! Who is speaking, and how to answer.

use std::time::Duration;

use serde::Deserialize;
use vicky_core::ConversationId;

use super::{Topic, Type, function};
use crate::{
    api::{Arguments, Bridge, Response, content::content},
    protocol::Request,
};

const PROMPT_WAIT: Duration = Duration::from_secs(60);
const MAX_PROMPT_WAIT: Duration = Duration::from_secs(600);
const MESSAGE_TO: &[&str] = &["id: Id", "message: Message"];
const TO_GROUP: &str =
    "Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`.";
const TO_PERSON: &str =
    "Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`.";

pub(super) const TOPIC: Topic = Topic {
    name: "chat",
    summary: "Who is speaking, and how to answer, ask and send.",
    functions: &[
        function(
            "ctx.reply",
            &["message: Message"],
            "Promise<void>",
            "Sends to this chat, also after the call is over.",
            |bridge, given| {
                bridge.request(Request::Reply {
                    place: given.place()?,
                    content: given.take_with(content)?,
                })
            },
        ),
        function(
            "ctx.prompt",
            &["message: Message", "options?: PromptOptions"],
            "Promise<string | null>",
            "Asks, and gives this person's next message here, or null if none comes. The wait does not count against the call.",
            prompt,
        ),
        function("ctx.sendGroupMessage", MESSAGE_TO, "Promise<void>", TO_GROUP, send_to_group),
        function("ctx.sendMessage", MESSAGE_TO, "Promise<void>", TO_PERSON, send_to_person),
        function("vicky.sendGroupMessage", MESSAGE_TO, "Promise<void>", TO_GROUP, send_to_group),
        function("vicky.sendMessage", MESSAGE_TO, "Promise<void>", TO_PERSON, send_to_person),
    ],
    types: &[
        Type::Record(
            "Context",
            &[
                ("userId: string", "Who speaks."),
                ("userName: string", "What they call themselves. Do not trust it."),
                ("groupId: string", "Empty outside a group."),
                ("conversationId: string", "Such as `group:300` or `private:20002`."),
                ("isAdmin: boolean", "Whether they are one of the bot's admins."),
                (
                    "message: string",
                    "Their text, in which an @ reads `@20002` and a picture `[image]`.",
                ),
                ("messageId: string", "For a `reply` segment. It may be empty."),
            ],
        ),
        Type::Alias("Id", "string | number"),
        Type::Alias("Part", "string | Segment"),
        Type::Alias("Message", "Part | Part[]"),
        Type::Record(
            "Segment",
            &[
                ("type: string", "`text`, `at`, `image`, `face` or `reply`."),
                (
                    "data: Record<string, Id>",
                    "In that order: `text`, `qq`, `file` (`https://…` or `base64://…`), `id`, `id`.",
                ),
            ],
        ),
        Type::Record(
            "PromptOptions",
            &[("timeoutMs?: number", "Default: one minute. At most ten.")],
        ),
    ],
};

#[derive(Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object such as {timeoutMs: 5000}"
)]
struct PromptOptions {
    timeout_ms: Option<u64>,
}

fn prompt(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let content = given.take_with(content)?;
    let wait = given.take::<Option<PromptOptions>>()?.unwrap_or_default().timeout_ms;
    let wait = wait.map_or(PROMPT_WAIT, Duration::from_millis).min(MAX_PROMPT_WAIT);
    bridge.request(Request::Prompt { place: given.place()?, content, wait })
}

fn send_to_group(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let to = ConversationId::group(given.id()?).to_string();
    bridge.request(Request::Send { to, content: given.take_with(content)? })
}

fn send_to_person(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let to = ConversationId::private(given.id()?).to_string();
    bridge.request(Request::Send { to, content: given.take_with(content)? })
}
