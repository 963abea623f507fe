//! What the operator decides for each script.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vicky_core::{Language, Zone};

/// The settings of one script. A change reloads it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ScriptSettings {
    /// What the script sees as `vicky.config`.
    pub config: Value,
    /// What it may use.
    pub limits: ScriptLimits,
    /// The zone of its schedules and of `vicky.now()`.
    pub zone: Zone,
    /// What it sees as `vicky.language`.
    pub language: Language,
    /// Whether it runs in a child process even if it is trusted. Only there can it be stopped when
    /// it is stuck in native code.
    pub isolate: bool,
    /// The proxy for its `fetch`, as in [`FetchRequest::proxy`](vicky_core::net::FetchRequest::proxy).
    pub proxy: Option<String>,
}

impl Default for ScriptSettings {
    fn default() -> Self {
        Self {
            config: json!({}),
            limits: ScriptLimits::default(),
            zone: Zone::default(),
            language: Language::default(),
            isolate: false,
            proxy: None,
        }
    }
}

/// What one script may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScriptLimits {
    /// Running without waiting for anything. Default: 2 s.
    pub run: Duration,
    /// One call of a tool, command or hook, with its waits. Default: 30 s.
    pub call: Duration,
    /// The top level, `onLoad` and `onUnload`, each. Default: 10 s.
    pub load: Duration,
    /// The heap. Default: 128 MB.
    pub memory_bytes: usize,
    /// Its files together, with the data and the packages that they import. Default: 16 MB.
    pub source_bytes: usize,
    /// Brackets within brackets in JS and TS source. Default: 200.
    pub nesting: usize,
    /// Timers and schedules at one time. Default: 256.
    pub timers: usize,
    /// Messages per minute, beyond the first ten replies of each call. Default: 60.
    pub sends_per_minute: u32,
    /// Calls of `fetch`, `vicky.llm`, `vicky.render`, `callTool` and the like per minute. Default: 120.
    pub requests_per_minute: u32,
    /// What `vicky.kv` holds, and as much again for `vicky.fs` and for jobs. Default: 256 MB.
    pub stored_bytes: usize,
    /// One response, download, picture or file. Default: 20 MB.
    pub file_bytes: usize,
    /// A `fetch` that declares no time. Default: 15 s.
    pub fetch: Duration,
    /// The longest time that a `fetch` may declare. Default: 5 minutes.
    pub max_fetch: Duration,
    /// Jobs that are scheduled at one time. Default: 10,000.
    pub jobs: usize,
    /// The body of a request to one of its routes. Default: 1 MB.
    pub route_bytes: usize,
    /// Requests to its routes per minute. Default: 120.
    pub routes_per_minute: u32,
}

impl Default for ScriptLimits {
    fn default() -> Self {
        Self {
            run: Duration::from_secs(2),
            call: Duration::from_secs(30),
            load: Duration::from_secs(10),
            memory_bytes: 128 << 20,
            source_bytes: 16 << 20,
            nesting: 200,
            timers: 256,
            sends_per_minute: 60,
            requests_per_minute: 120,
            stored_bytes: 256 << 20,
            file_bytes: 20 << 20,
            fetch: Duration::from_secs(15),
            max_fetch: Duration::from_secs(300),
            jobs: 10_000,
            route_bytes: 1 << 20,
            routes_per_minute: 120,
        }
    }
}

impl ScriptLimits {
    /// Within these bounds no sum overflows, and no engine reads 0 as "unlimited".
    pub(crate) fn sane(mut self) -> Self {
        for time in
            [&mut self.run, &mut self.call, &mut self.load, &mut self.fetch, &mut self.max_fetch]
        {
            *time = (*time).min(Duration::from_secs(24 * 3600));
        }
        self.memory_bytes = self.memory_bytes.max(1 << 20);
        self.source_bytes = self.source_bytes.min(128 << 20);
        self.file_bytes = self.file_bytes.min(256 << 20);
        self
    }
}

/// The end of an error about a limit: the key with which the operator raises it.
pub(crate) fn raised_by(script: &str, key: &str) -> String {
    format!("`scripts.limits.{script}.{key}` raises that")
}

/// The error for a response, a download or a value that has more bytes than `limits` allow.
pub(crate) fn file_too_large(what: &str, script: &str, limits: &ScriptLimits) -> String {
    format!("{what} is larger than {} MB; {}", limits.file_bytes >> 20, raised_by(script, "fileMb"))
}
