//! What the operator decides for each script.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vicky_core::Zone;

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
    /// The heap. Default: 64 MB.
    pub memory_bytes: usize,
    /// All its files together. Default: 256 KB.
    pub source_bytes: usize,
    /// Brackets within brackets in JS and TS source. Default: 200.
    pub nesting: usize,
    /// Timers and schedules at one time. Default: 256.
    pub timers: usize,
    /// Messages per minute, beyond the first ten replies of each call. Default: 60.
    pub sends_per_minute: u32,
    /// Calls of `fetch`, `vicky.llm`, `vicky.onebot` and `callTool` per minute. Default: 120.
    pub requests_per_minute: u32,
    /// What `vicky.kv` holds, and as much again for `vicky.fs`. Default: 4 MB.
    pub stored_bytes: usize,
}

impl Default for ScriptLimits {
    fn default() -> Self {
        Self {
            run: Duration::from_secs(2),
            call: Duration::from_secs(30),
            load: Duration::from_secs(10),
            memory_bytes: 64 << 20,
            source_bytes: 256 << 10,
            nesting: 200,
            timers: 256,
            sends_per_minute: 60,
            requests_per_minute: 120,
            stored_bytes: 4 << 20,
        }
    }
}

impl ScriptLimits {
    /// Within these bounds no sum overflows, and no engine reads 0 as "unlimited".
    pub(crate) fn sane(mut self) -> Self {
        for time in [&mut self.run, &mut self.call, &mut self.load] {
            *time = (*time).min(Duration::from_secs(24 * 3600));
        }
        self.memory_bytes = self.memory_bytes.max(1 << 20);
        self.source_bytes = self.source_bytes.min(16 << 20);
        self
    }
}
