//! A bot whose author has made the mistake that the variable `MISTAKE` names.
#![allow(clippy::panic, clippy::unwrap_used)]

use std::{
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

use vicky::{
    State, ToolResult, ToolSpec, adapter::*, async_trait, script::host_function, tool, tool_fn,
};

struct Db;

/// Count the rows.
#[tool]
async fn count(_db: State<Db>) -> u32 {
    0
}

#[host_function]
async fn size(_cache: State<Vec<u8>>) -> u32 {
    0
}

/// Panics in its first `run` and in its first `send`, and prints what it is given after that.
#[derive(Default)]
struct Shaky {
    name: &'static str,
    has_run: AtomicBool,
    has_sent: AtomicBool,
}

#[async_trait]
impl Adapter for Shaky {
    fn platform(&self) -> &str {
        self.name
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn run(&self, events: EventSender) {
        assert!(self.has_run.swap(true, Ordering::Relaxed), "the first run");
        events.set_accounts(vec![("bot".to_owned(), true)]);
        for id in ["1", "2"] {
            let parts = vec![Part::Text("/whoami".to_owned())];
            let message =
                Message { id: Some(id.into()), sender: id.into(), parts, ..Message::default() };
            let place = Address::new(Chat::group("g"), "bot");
            events.send(Event::Message(Incoming::new(place, message))).await.unwrap();
        }
        std::future::pending().await
    }

    async fn send(&self, _: &Address, message: &Outgoing) -> Result<Option<String>, SendError> {
        assert!(self.has_sent.swap(true, Ordering::Relaxed), "the first send");
        tracing::warn!("posted: {}", message.content);
        Ok(None)
    }

    async fn download(&self, _: &Address, _: &FileRef, _: usize) -> Result<Vec<u8>, DownloadError> {
        Err(DownloadError::TooLarge(0))
    }
}

fn main() -> ExitCode {
    let mistake = std::env::var("MISTAKE").unwrap_or_default();
    if mistake == "runtime" {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        return runtime.block_on(async { vicky::main() });
    }
    if mistake == "thread" {
        std::thread::spawn(|| {
            loop {
                std::thread::park();
            }
        });
    }
    let shaky = |name| Shaky { name, ..Shaky::default() };
    vicky::main_with(async |bot| {
        if mistake == "no state" {
            return Ok(bot);
        }
        if mistake == "own log" {
            tracing_subscriber::fmt().with_writer(std::io::stderr).init();
        }
        if mistake == "warning" {
            tracing::warn!("there is no menu");
        }
        let bot = bot.with_state(Db);
        Ok(match mistake.as_str() {
            "failure" => Err(anyhow::anyhow!("connection refused").context("no database"))?,
            "no state for scripts" => bot.host_function(size_function()),
            "tool twice" => bot.tool(count_tool()),
            "taken name" => {
                let spec = ToolSpec::new("current_time", "Say the time.");
                bot.tool(tool_fn(spec, async |_, _| Ok(ToolResult::new("noon"))))
            }
            "platform taken" => bot.adapter(shaky("telegram")),
            "platform with a colon" => bot.adapter(shaky("a:b")),
            // Its name starts like the route of the HTTP API.
            "panics" => bot.adapter(shaky("apiary")),
            _ => bot,
        })
    })
}
