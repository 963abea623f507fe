//! What the host and a VM say to each other: one [`Input`], then one [`Step`], in strict turns.
//! All of it is plain data, so the VM may be anywhere.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Card, ScriptError, ScriptLimits, Source,
    api::{Declaration, Draft},
    packet::Packet,
    pattern::PatternSource,
};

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
    /// Goes on with the start, now that the host has looked for what [`Step::wanted`] named.
    Imported(Imported),
    Deliver(Delivery),
}

/// What an `import` or a `require` in one file asks for.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Import {
    pub(crate) importer: String,
    pub(crate) specifier: String,
    pub(crate) is_require: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Imported {
    /// For each import, the path of its file, or why there is none.
    pub(crate) links: Vec<(Import, Result<String, String>)>,
    /// Those of the files that the VM has not had yet.
    pub(crate) files: Vec<(String, Bytes)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) source: Arc<Source>,
    pub(crate) limits: ScriptLimits,
    pub(crate) config: Value,
    pub(crate) zone: String,
    /// A tag such as `zh-CN`.
    pub(crate) language: String,
    /// Whether the VM has a process of its own, so that a crash harms nothing else.
    pub(crate) is_isolated: bool,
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
        blobs: Vec<Bytes>,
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
        blobs: Vec<Bytes>,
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

impl Delivery {
    /// Takes out the bytes that its values stand for, so that the rest can become JSON.
    pub(crate) fn take_blobs(&mut self) -> Vec<Bytes> {
        match self {
            Self::Call { blobs, .. } | Self::Resolve { blobs, .. } => std::mem::take(blobs),
            _ => Vec::new(),
        }
    }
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
    /// Imports that the VM cannot start without, and that are not among the script's own files.
    pub(crate) wanted: Vec<Import>,
    /// Why the VM can do no more.
    pub(crate) death: Option<ScriptError>,
}

impl Step {
    pub(crate) fn death(reason: ScriptError) -> Self {
        Self { death: Some(reason), ..Self::default() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Output {
    Finished {
        call: CallId,
        outcome: Result<Packet, ScriptError>,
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
    /// Ends the `vicky.hears` that has this function.
    StopHearing(Handle),
    /// The script no longer wants an answer to this request.
    Abort(RequestId),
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
    Reply {
        place: Place,
        draft: Draft,
    },
    Send {
        to: String,
        draft: Draft,
    },
    Ask(Question),
    Recall(String),
    /// The bytes of a part of someone's message, by its sealed reference.
    Download(String),
    /// A person's profile picture, by their id.
    Avatar(String),
    History {
        chat: String,
        since_ms: i64,
        limit: usize,
    },
    StartTurn {
        chat: String,
        prompt: String,
    },
    Sleep(Duration),
    Kv(KvRequest),
    File(FileRequest),
    Schedule {
        job: String,
        time_ms: i64,
        data: Packet,
        owner: Option<EntryOwner>,
    },
    Unschedule(String),
    Fetch(HttpRequest),
    /// More of a response's body, by the id of its stream.
    Read(u64, Amount),
    Render(Card),
    Status,
    Llm {
        prompt: String,
        system: String,
    },
    OneBot {
        action: String,
        params: Value,
    },
    Telegram {
        method: String,
        params: Value,
    },
    CallTool {
        place: Option<Place>,
        name: String,
        arguments: Value,
    },
    Host {
        name: String,
        arguments: Vec<Value>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) place: Place,
    pub(crate) draft: Draft,
    pub(crate) wait: Duration,
    /// Whether anyone in the chat may answer.
    pub(crate) is_open: bool,
    /// What an answer must match.
    pub(crate) pattern: Option<PatternSource>,
    /// Whether the script gets the whole answer, and not only its text.
    pub(crate) wants_all: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Amount {
    Piece,
    Rest,
    /// Closes the stream.
    Nothing,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum KvRequest {
    Get(String),
    Set(String, Packet, EntryOptions),
    List { prefix: String, after: Option<String>, limit: Option<usize> },
    Add(String, f64, EntryOptions),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct EntryOptions {
    pub(crate) owner: Option<EntryOwner>,
    pub(crate) lifetime: Option<Duration>,
}

/// The person with whom an entry of `vicky.kv` is forgotten. It is stored with the entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    ReadBytes(String),
    Write(String, Bytes),
    Append(String, Bytes),
    Delete(String),
    List(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HttpRequest {
    pub(crate) url: String,
    pub(crate) method: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Bytes,
    /// The time that the script has declared for it.
    pub(crate) timeout: Option<Duration>,
    pub(crate) follows_redirects: bool,
}
