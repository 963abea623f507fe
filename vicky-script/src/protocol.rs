//! What the host and a VM say to each other: one [`Input`], then one [`Step`], in strict turns.
//! All of it is plain data, so the VM may be anywhere.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use vicky_core::Content;

use crate::{ScriptError, ScriptLimits, Source, api::Declaration};

pub(crate) type CallId = u64;
pub(crate) type RequestId = u64;

/// A function that stays in the VM. It travels as `{"$function": N}`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(expecting = "a function")]
pub(crate) struct Handle {
    #[serde(rename = "$function")]
    pub(crate) id: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) action: Action,
    /// Only in a transcript.
    pub(crate) pretence: Option<Pretence>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Action {
    /// Compiles the script and runs its top level, as this call.
    Start(CallId, Box<Setup>),
    Deliver(Delivery),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) source: Arc<Source>,
    pub(crate) limits: ScriptLimits,
    pub(crate) config: Value,
    pub(crate) zone: String,
    /// The names under `vicky.host`.
    pub(crate) host_functions: Vec<String>,
}

/// What a script is to take for the time, and for chance.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Pretence {
    pub(crate) now_ms: i64,
    /// Every random number; none for a sequence that is the same in each run.
    pub(crate) random: Option<f64>,
}

/// What a prelude is handed.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub(crate) enum Delivery {
    Start {
        call: CallId,
        config: Value,
    },
    Call {
        call: CallId,
        function: Handle,
        context: Option<Context>,
        arguments: Vec<Value>,
    },
    /// A timer is due. With `last`, it is forgotten afterwards.
    Fire {
        call: CallId,
        function: Handle,
        last: bool,
    },
    Resolve {
        request: RequestId,
        value: Value,
    },
    Reject {
        request: RequestId,
        message: String,
    },
    /// These will never be answered or fired.
    Forget {
        requests: Vec<RequestId>,
        functions: Vec<Handle>,
    },
}

/// The data of a `ctx`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Context {
    /// A [`Place`] as JSON. The prelude passes it to `ctx` functions.
    pub(crate) token: String,
    pub(crate) fields: Value,
}

/// Where a `ctx` belongs. A script may keep one long after its call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) call: CallId,
    pub(crate) conversation: String,
    pub(crate) user: String,
    /// A keyed hash of the rest, which only the host can make.
    pub(crate) seal: u64,
}

/// All that a VM did for one input.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) outputs: Vec<Output>,
    /// Why the VM can do no more.
    pub(crate) death: Option<ScriptError>,
}

impl Step {
    pub(crate) fn death(reason: ScriptError) -> Self {
        Self { outputs: Vec::new(), death: Some(reason) }
    }
}

/// An input or a step as it travels between processes.
pub(crate) fn json_line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Output {
    Finished {
        call: CallId,
        outcome: Result<Value, ScriptError>,
    },
    /// An error that no call is waiting for, such as a rejection that nobody handled.
    Stray(ScriptError),
    Log {
        level: Level,
        text: String,
    },
    Declare(Declaration),
    StartTimer {
        function: Handle,
        schedule: Schedule,
    },
    CancelTimer(Handle),
    Request {
        id: RequestId,
        request: Request,
    },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Schedule {
    Once(Duration),
    Every(Duration),
    Cron(String),
}

/// Something that only the host can do.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Reply { place: Place, content: Content },
    Send { to: String, content: Content },
    Prompt { place: Place, content: Content, wait: Duration },
    Sleep(Duration),
    Kv(KvRequest),
    File(FileRequest),
    Fetch(HttpRequest),
    Llm { prompt: String, system: String },
    OneBot { action: String, params: Value },
    CallTool { place: Option<Place>, name: String, arguments: Value },
    Host { name: String, arguments: Vec<Value> },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum KvRequest {
    Get(String),
    Set(String, Value, Option<EntryOwner>),
    List(String),
    Add(String, f64),
}

/// The person with whom an entry of `vicky.kv` is forgotten. It is stored with the entry.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct EntryOwner {
    pub(crate) conversation_id: String,
    pub(crate) user_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) message_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum FileRequest {
    Read(String),
    Write(String, String),
    Append(String, String),
    Delete(String),
    List(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HttpRequest {
    pub(crate) url: String,
    pub(crate) method: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
}
