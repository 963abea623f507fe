//! Who is speaking, and how to answer.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use vicky_core::ConversationId;

use super::{Topic, Type, function};
use crate::{
    api::{Arguments, Bridge, Draft, Response, arguments::duration},
    pattern::PatternSource,
    protocol::{Question, Request},
};

const PROMPT_WAIT: Duration = Duration::from_secs(60);
const MAX_PROMPT_WAIT: Duration = Duration::from_secs(600);
const HISTORY_LINES: usize = 100;
const MAX_HISTORY_LINES: usize = 10_000;
const MAX_PROMPT_CHARS: usize = 8000;
const MESSAGE_TO: &[&str] = &["id: Id", "message: Message"];
const QUESTION: &[&str] = &["message: Message", "options?: PromptOptions"];
const SENT: &str = "Promise<string>";
const TO_GROUP: &str =
    "Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`.";
const TO_PERSON: &str =
    "Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`.";
const RECALLS: &str = "Takes back a message of the script's, by the id that its send gave.";
const USER_ID: (&str, &str) = ("userId: string", "Who has sent it.");
const USER_NAME: (&str, &str) = ("userName: string", "What they call themselves. Do not trust it.");
const TEXT: (&str, &str) =
    ("text: string", "Its text, in which an @ reads `@20002` and a picture `[image]`.");
const MESSAGE_ID: (&str, &str) = ("messageId: string", "For a `reply` segment. It may be empty.");
const SEGMENTS: (&str, &str) =
    ("segments: Segment[]", "Its parts in order, without an @ that only calls the bot.");
const IMAGES: (&str, &str) = ("images: Attachment[]", "Its pictures and stickers.");
const MENTIONS: (&str, &str) = ("mentions: string[]", "The ids of the people whom it mentions.");
const QUOTE: (&str, &str) = (
    "quote?: Posted",
    "The message that it replies to. If that is gone or withheld, it has only its id.",
);

pub(super) const TOPIC: Topic = Topic {
    name: "chat",
    summary: "Who is speaking, and how to answer, ask and send. A send returns once the message is stored, and gives an id for `recall`.",
    functions: &[
        function(
            "ctx.reply",
            &["message: Message"],
            SENT,
            "Sends to this chat, also after the call is over.",
            |bridge, given| {
                bridge.request(Request::Reply {
                    place: given.place()?,
                    draft: given.take_packet(Draft::read)?,
                })
            },
        ),
        function(
            "ctx.prompt",
            QUESTION,
            "Promise<string | null>",
            "Asks, and gives the text of this person's next message here, or null if none comes. The wait does not count against the call.",
            |bridge, given| ask(bridge, given, false),
        ),
        function(
            "ctx.ask",
            QUESTION,
            "Promise<Posted | null>",
            "The same, but gives the whole message.",
            |bridge, given| ask(bridge, given, true),
        ),
        function("ctx.sendGroupMessage", MESSAGE_TO, SENT, TO_GROUP, send_to_group),
        function("ctx.sendMessage", MESSAGE_TO, SENT, TO_PERSON, send_to_person),
        function("vicky.sendGroupMessage", MESSAGE_TO, SENT, TO_GROUP, send_to_group),
        function("vicky.sendMessage", MESSAGE_TO, SENT, TO_PERSON, send_to_person),
        function(
            "vicky.send",
            &["conversationId: string", "message: Message"],
            SENT,
            "Sends to either kind of chat. The id is as in `ctx.conversationId`.",
            |bridge, given| send(bridge, given.conversation()?, given),
        ),
        function("ctx.recall", &["id: string"], "Promise<void>", RECALLS, recall),
        function("vicky.recall", &["id: string"], "Promise<void>", RECALLS, recall),
        function(
            "vicky.history",
            &["conversationId: string", "options?: HistoryOptions"],
            "Promise<Logged[]>",
            "A chat's latest messages from the chat log, oldest first.",
            history,
        ),
        function(
            "vicky.startTurn",
            &["conversationId: string", "prompt: string"],
            "Promise<void>",
            "Has the bot speak first in a chat, with its persona, the history and a member's rights. It returns once the turn is queued.",
            start_turn,
        ),
    ],
    types: &[
        Type::Record(
            "Context",
            &[
                ("userId: string", "Who speaks."),
                USER_NAME,
                ("groupId: string", "Empty outside a group."),
                ("conversationId: string", "Such as `group:300` or `private:20002`."),
                ("platform: string", "`qq`, `qqbot`, `telegram`, `satori`, `terminal` or `api`."),
                ("role: Role", "A `moderator` owns or administers this group."),
                ("isAdmin: boolean", "Whether they are one of the bot's admins."),
                (
                    "message: string",
                    "The text of their message, in which an @ reads `@20002` and a picture `[image]`.",
                ),
                ("text: string", "The same."),
                MESSAGE_ID,
                SEGMENTS,
                IMAGES,
                MENTIONS,
                QUOTE,
            ],
        ),
        Type::Record(
            "Posted",
            &[USER_ID, USER_NAME, TEXT, MESSAGE_ID, SEGMENTS, IMAGES, MENTIONS, QUOTE],
        ),
        Type::Alias("Id", "string | number"),
        Type::Record(
            "PromptOptions",
            &[
                ("timeoutMs?: number", "Default: one minute. At most ten."),
                (
                    "anyone?: boolean",
                    "Takes the answer from anyone in the chat. Their commands pass by.",
                ),
                (
                    "pattern?: Pattern",
                    "Takes only a message that matches. Others pass by. It can have no look-around or back-reference.",
                ),
            ],
        ),
        Type::Record(
            "HistoryOptions",
            &[
                (
                    "sinceMs?: number",
                    "Leaves out what came before this time, in milliseconds since 1970.",
                ),
                ("limit?: number", "Default: 100. At most 10,000."),
            ],
        ),
        Type::Record(
            "Logged",
            &[
                USER_ID,
                USER_NAME,
                TEXT,
                MESSAGE_ID,
                ("timeMs: number", "When, in milliseconds since 1970."),
                ("isBot: boolean", "Whether it is the bot's own."),
            ],
        ),
    ],
};

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object such as {timeoutMs: 5000}"
)]
struct PromptOptions {
    timeout_ms: Option<f64>,
    anyone: bool,
    pattern: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object such as {limit: 50}")]
struct HistoryOptions {
    since_ms: Option<f64>,
    limit: Option<usize>,
}

fn ask(bridge: &mut Bridge, given: &mut Arguments, wants_all: bool) -> Result<Response, String> {
    let draft = given.take_packet(Draft::read)?;
    let options = given.take::<Option<PromptOptions>>()?.unwrap_or_default();
    let pattern = options.pattern.map(PatternSource::read).transpose()?;
    pattern.iter().try_for_each(|pattern| bridge.patterns.get(pattern).map(drop))?;
    bridge.request(Request::Ask(Question {
        place: given.place()?,
        draft,
        wait: options.timeout_ms.map_or(PROMPT_WAIT, duration).min(MAX_PROMPT_WAIT),
        is_open: options.anyone,
        pattern,
        wants_all,
    }))
}

fn send(bridge: &mut Bridge, to: String, given: &mut Arguments) -> Result<Response, String> {
    bridge.request(Request::Send { to, draft: given.take_packet(Draft::read)? })
}

fn send_to_group(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    send(bridge, ConversationId::group(given.id()?).to_string(), given)
}

fn send_to_person(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    send(bridge, ConversationId::private(given.id()?).to_string(), given)
}

fn recall(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    bridge.request(Request::Recall(given.id()?))
}

fn history(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (chat, options) =
        (given.conversation()?, given.take::<Option<HistoryOptions>>()?.unwrap_or_default());
    let limit = options.limit.unwrap_or(HISTORY_LINES);
    if limit > MAX_HISTORY_LINES {
        return Err(format!("`limit` is at most {MAX_HISTORY_LINES}"));
    }
    bridge.request(Request::History {
        chat,
        since_ms: options.since_ms.unwrap_or(0.0) as i64,
        limit,
    })
}

fn start_turn(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (chat, prompt) = (given.conversation()?, given.take::<String>()?);
    if prompt.trim().is_empty() || prompt.chars().nth(MAX_PROMPT_CHARS).is_some() {
        return Err(format!("a prompt has 1 to {MAX_PROMPT_CHARS} characters"));
    }
    bridge.request(Request::StartTurn { chat, prompt })
}
