//! `vicky.status`

use serde_json::{Value, json};

/// The figures of the machine. This blocks.
pub(super) fn read() -> Value {
    let file = |name: &str| std::fs::read_to_string(format!("/proc/{name}")).unwrap_or_default();
    let first_number = |text: &str| text.split_whitespace().next()?.parse::<f64>().ok();
    let memory = file("meminfo");
    let bytes = |label: &str| Some(first_number(memory.split_once(label)?.1)? as u64 * 1024);
    json!({
        "cores": std::thread::available_parallelism().map_or(1, usize::from),
        "load": first_number(&file("loadavg")),
        "memoryBytes": bytes("MemTotal:"),
        "availableBytes": bytes("MemAvailable:"),
        "uptimeMs": first_number(&file("uptime")).map(|seconds| (seconds * 1000.0) as u64),
    })
}
