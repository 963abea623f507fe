//! The VM's side of the host API: it runs calls, keeps them within bounds, and gathers the output.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use vicky_core::Zone;

use super::{
    Arguments, Declaration,
    arguments::{plain, read},
    declaration, functions,
};
use crate::{
    ScriptLimits, Source,
    packet::{Packet, count_markers},
    pattern::Patterns,
    protocol::{Delivery, Handle, Level, Output, Pretence, Request, RequestId, Schedule, Setup},
    settings::{file_too_large, raised_by},
};

/// With its envelope, a value must stay within what serde reads from a child process.
const MAX_DEPTH: usize = 100;
const MAX_OPEN_REQUESTS: usize = 1024;
const MAX_OPEN_BYTES: usize = 16 << 20;
const MAX_DECLARATIONS: usize = 256;
const MAX_DECLARED_BYTES: usize = 1 << 20;
const MAX_LOG_LINES_PER_STEP: usize = 100;
const MAX_LOG_CHARS: usize = 4000;

/// What a prelude does with a host call.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub(crate) enum Response {
    Return(Value),
    /// Like `Return`, for a value that holds bytes. A prelude gets those apart from the rest.
    #[serde(skip)]
    ReturnPacket(Packet),
    Throw(String),
    /// The result comes later, under this id.
    Wait(RequestId),
    /// Give the script an object that cancels this timer, or this `vicky.hears`.
    Timer(u64),
    /// This function will not be called again.
    Release(u64),
}

impl Response {
    /// Takes out the bytes, so that the rest can become JSON.
    pub(crate) fn split(self) -> (Self, Vec<Bytes>) {
        match self {
            Self::ReturnPacket(Packet { value, blobs }) => (Self::Return(value), blobs),
            other => (other, Vec::new()),
        }
    }
}

pub(crate) struct Bridge {
    pub(crate) source: Arc<Source>,
    pub(crate) limits: ScriptLimits,
    pub(crate) host_functions: Vec<String>,
    pub(crate) pretence: Option<Pretence>,
    pub(crate) language: String,
    pub(super) zone: Zone,
    /// The operator's settings for the script.
    pub(super) config: Value,
    /// Tells what `vicky.html` has made from data that only looks like it.
    pub(super) html_seal: u32,
    pub(super) patterns: Patterns,
    pretended_chance: fastrand::Rng,
    outputs: Vec<Output>,
    log_lines: usize,
    timers: HashSet<Handle>,
    /// The size of each `vicky.hears` that has not been cancelled.
    hearers: HashMap<Handle, usize>,
    /// The size of each request that has no answer yet.
    open: HashMap<RequestId, usize>,
    open_bytes: usize,
    last_request: RequestId,
    declarations: usize,
    declared_bytes: usize,
    /// The size of the arguments of the call that is running.
    call_bytes: usize,
}

impl Bridge {
    /// No value may leave a script if it is larger. Bytes in it have a limit of their own.
    pub(crate) const MAX_VALUE_BYTES: usize = 8 << 20;
    pub(crate) const TOO_LARGE: &str = "the value is larger than 8 MB; give long text as bytes";

    pub(crate) fn new(setup: Setup, pretence: Option<Pretence>) -> Self {
        Self {
            source: setup.source,
            limits: setup.limits,
            host_functions: setup.host_functions,
            pretence,
            zone: setup.zone.parse().unwrap_or_default(),
            language: setup.language,
            config: setup.config,
            html_seal: fastrand::u32(..),
            patterns: Patterns::default(),
            hearers: HashMap::new(),
            pretended_chance: fastrand::Rng::with_seed(0),
            outputs: Vec::new(),
            log_lines: 0,
            timers: HashSet::new(),
            open: HashMap::new(),
            open_bytes: 0,
            last_request: 0,
            declarations: 0,
            declared_bytes: 0,
            call_bytes: 0,
        }
    }

    /// The most bytes that one call may have in all, which is enough for a few files.
    pub(crate) fn max_blob_bytes(&self) -> usize {
        self.limits.file_bytes * 2
    }

    pub(crate) fn blob_too_large(&self) -> String {
        file_too_large("a run of bytes", self.source.name(), &self.limits)
    }

    /// Runs the host function at `path`. `bytes` is the size of `values` without their `blobs`.
    pub(crate) fn call(
        &mut self,
        path: &str,
        token: String,
        values: Vec<Value>,
        blobs: Vec<Bytes>,
        bytes: usize,
    ) -> Response {
        self.call_bytes = bytes + blobs.iter().map(Bytes::len).sum::<usize>();
        let outcome = match path {
            _ if blobs.iter().any(|blob| blob.len() > self.limits.file_bytes) => {
                Err(self.blob_too_large())
            }
            _ if values.iter().any(|value| is_deeper(value, MAX_DEPTH)) => Err(format!(
                "the value cannot leave the script: it is nested over {MAX_DEPTH} deep"
            )),
            // Each use of the same bytes would be a copy in the host.
            _ if values.iter().map(|it| count_markers(it, &blobs)).sum::<usize>() > blobs.len() => {
                Err("a value that holds bytes cannot also have an object whose only key is `$bytes`".to_owned())
            }
            "exports" => self.declare_exports(values),
            "finish" => self.finish(values, blobs),
            "pretendedTime" => Ok(Response::Return(self.now().timestamp_millis().into())),
            "pretendedChance" => {
                let fixed = self.pretence.and_then(|pretence| pretence.random);
                Ok(Response::Return(fixed.unwrap_or_else(|| self.pretended_chance.f64()).into()))
            }
            _ if let Some(name) = path.strip_prefix("vicky.host.") => {
                let arguments = values
                    .into_iter()
                    .map(|value| as_numbers(Packet { value, blobs: blobs.clone() }));
                let arguments = arguments.collect::<Result<_, _>>();
                arguments.and_then(|arguments| {
                    self.request(Request::Host { name: name.to_owned(), arguments })
                })
            }
            _ => match functions::find(path) {
                Some(function) => (function.run)(
                    self,
                    &mut Arguments::new(values, function.parameters, token, blobs),
                )
                .map_err(|fault| format!("{path}: {fault}")),
                None => Err(format!("the host has no function {path}")),
            },
        };
        outcome.unwrap_or_else(Response::Throw)
    }

    fn declare_exports(&mut self, values: Vec<Value>) -> Result<Response, String> {
        let exports = read(values.into_iter().next().unwrap_or_default())?;
        for declaration in declaration::from_exports(&self.source, exports)? {
            self.declare(declaration)?;
        }
        Ok(Response::Return(Value::Null))
    }

    fn finish(&mut self, values: Vec<Value>, blobs: Vec<Bytes>) -> Result<Response, String> {
        let mut values = values.into_iter();
        let call = read(values.next().unwrap_or_default())?;
        let value = values.next().unwrap_or_default();
        self.emit(Output::Finished { call, outcome: Ok(Packet { value, blobs }) });
        Ok(Response::Return(Value::Null))
    }

    pub(super) fn now(&self) -> DateTime<Utc> {
        self.pretence
            .and_then(|it| DateTime::from_timestamp_millis(it.now_ms))
            .unwrap_or_else(Utc::now)
    }

    pub(crate) fn emit(&mut self, output: Output) {
        self.outputs.push(output);
    }

    pub(crate) fn take_outputs(&mut self) -> Vec<Output> {
        self.log_lines = 0;
        std::mem::take(&mut self.outputs)
    }

    /// Frees what a delivery settles.
    pub(crate) fn note(&mut self, delivery: &Delivery) {
        let (requests, functions): (&[_], &[_]) = match delivery {
            Delivery::Resolve { request, .. } | Delivery::Reject { request, .. } => {
                (&[*request], &[])
            }
            Delivery::Fire { function, last: true, .. } => (&[], &[*function]),
            Delivery::Forget { requests, functions } => (requests, functions),
            _ => return,
        };
        self.open_bytes -= requests.iter().filter_map(|it| self.open.remove(it)).sum::<usize>();
        for function in functions {
            self.timers.remove(function);
        }
    }

    pub(super) fn log(
        &mut self,
        level: Level,
        arguments: &mut Arguments,
    ) -> Result<Response, String> {
        self.log_lines += 1;
        if self.log_lines <= MAX_LOG_LINES_PER_STEP {
            let words = arguments.rest().map(|value| plain(value.into_readable()));
            let text = words.collect::<Vec<_>>().join(" ").chars().take(MAX_LOG_CHARS).collect();
            self.emit(Output::Log { level, text });
        }
        Ok(Response::Return(Value::Null))
    }

    pub(super) fn declare(&mut self, declaration: Declaration) -> Result<Response, String> {
        self.declarations += 1;
        self.declared_bytes = self.declared_bytes.saturating_add(self.call_bytes);
        if self.declarations > MAX_DECLARATIONS || self.declared_bytes > MAX_DECLARED_BYTES {
            return Err(format!("a script may declare {MAX_DECLARATIONS} things, of 1 MB in all"));
        }
        if let Declaration::Hears(_, function) = &declaration {
            self.hearers.insert(*function, self.call_bytes);
        }
        self.emit(Output::Declare(declaration));
        Ok(Response::Return(Value::Null))
    }

    pub(super) fn start_timer(
        &mut self,
        function: Handle,
        schedule: Schedule,
    ) -> Result<u64, String> {
        if self.timers.len() >= self.limits.timers {
            let (limit, key) = (self.limits.timers, raised_by(self.source.name(), "timers"));
            return Err(format!("the script already has {limit} timers and tasks; {key}"));
        }
        self.timers.insert(function);
        self.emit(Output::StartTimer { function, schedule });
        Ok(function.id)
    }

    pub(super) fn cancel_timer(&mut self, id: Option<u64>) -> Response {
        if let Some((function, bytes)) = id.and_then(|id| self.hearers.remove_entry(&Handle { id }))
        {
            self.declarations -= 1;
            self.declared_bytes -= bytes;
            let declares = |it: &Output| matches!(it, Output::Declare(Declaration::Hears(_, f)) if *f == function);
            match self.outputs.iter().rposition(declares) {
                Some(position) => drop(self.outputs.remove(position)),
                None => self.emit(Output::StopHearing(function)),
            }
            return Response::Release(function.id);
        }
        let Some(function) = id.map(|id| Handle { id }).filter(|it| self.timers.remove(it)) else {
            return Response::Return(Value::Null);
        };
        // Starting and cancelling in a loop must not pile up output.
        let started =
            |it: &Output| matches!(it, Output::StartTimer { function: f, .. } if *f == function);
        match self.outputs.iter().rposition(started) {
            Some(position) => drop(self.outputs.remove(position)),
            None => self.emit(Output::CancelTimer(function)),
        }
        Response::Release(function.id)
    }

    pub(super) fn abort(&mut self, request: RequestId) {
        if self.open.contains_key(&request)
            && !self.outputs.iter().any(|it| matches!(it, Output::Abort(id) if *id == request))
        {
            self.emit(Output::Abort(request));
        }
    }

    pub(super) fn request(&mut self, request: Request) -> Result<Response, String> {
        if self.open.len() >= MAX_OPEN_REQUESTS
            || self.open_bytes + self.call_bytes > MAX_OPEN_BYTES + self.max_blob_bytes()
        {
            return Err("too many host calls are waiting; await them".to_owned());
        }
        self.last_request += 1;
        let id = self.last_request;
        self.open.insert(id, self.call_bytes);
        self.open_bytes += self.call_bytes;
        self.emit(Output::Request { id, request });
        Ok(Response::Wait(id))
    }
}

/// Plain JSON for a tool or a function of the embedding program's, with bytes as lists of numbers.
pub(super) fn as_numbers(packet: Packet) -> Result<Value, String> {
    const MAX_BYTES: usize = 1 << 20;
    if packet.blobs.iter().map(Bytes::len).sum::<usize>() > MAX_BYTES {
        return Err("this takes only JSON; vicky.base64.encode makes text of bytes".to_owned());
    }
    Ok(packet.into_json(|bytes| bytes.to_vec().into()))
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => {
            levels == 0 || fields.values().any(|field| is_deeper(field, levels - 1))
        }
        _ => false,
    }
}
