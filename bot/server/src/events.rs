//! What listeners are told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{error::ApiError, run_records::Run};

/// An event's data. Its `type` is also its name in the stream.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum Event {
    /// A message has been accepted.
    AgentStart {
        message: String,
        name: String,
    },
    /// The run goes on after it was cut off, or had to wait for the database. Drop a message of
    /// its that has had no end.
    Resumed,
    /// The first thing has come of it.
    TurnStart,
    /// The role is `assistant`, `tool` or `program`.
    MessageStart {
        role: String,
    },
    /// A piece of the message.
    Text {
        delta: String,
    },
    /// The whole message. One that is not `final` was written on the way, and a chat would not get it.
    MessageEnd {
        text: String,
        #[serde(rename = "final")]
        is_final: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
    },
    ToolStart {
        tool_name: String,
        tool_call_id: String,
        arguments: Value,
    },
    ToolProgress {
        tool_name: String,
        tool_call_id: String,
        text: String,
    },
    ToolEnd {
        tool_name: String,
        tool_call_id: String,
        result: String,
        is_error: bool,
    },
    /// A risky call waits for `POST /api/approvals/{code}`.
    ApprovalNeeded {
        code: String,
        text: String,
    },
    TurnEnd,
    Error {
        error: ApiError,
    },
    /// The last event of a run.
    Done {
        run: Box<Run>,
    },
    /// The session is gone, and the stream ends.
    Deleted,
    /// Events were dropped before this listener had read them. Read `messages` again.
    Gap,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Attachment {
    ImageUrl {
        url: String,
    },
    /// `data` is base64.
    Image {
        data: String,
    },
    File {
        name: String,
        data: String,
    },
}
