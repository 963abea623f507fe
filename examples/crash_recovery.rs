//! Answers a message even though the process ends in the middle of its turn.
//!
//! Run `cargo run --example crash_recovery -- bot.db` twice. The first run ends abruptly in a tool.
//! The second finds the message in the inbox, and the model learns that the call's outcome is unknown.
#![allow(clippy::print_stdout)]

use std::sync::Arc;

use tokio::sync::Notify;
use vicky_core::{
    Agent, Answer, ConversationId, Event, Inbound, Speaker, SqliteStore, StoreError, async_trait,
    coordination::{Channel, Opened, Queued, Responder, Submission, Tag},
    serde_json::json,
    testing::ScriptedModel,
    tool,
};

/// The name by which the inbox knows this program's one channel.
const ROUTE: &str = "stdout";

/// Boil water.
#[tool]
async fn boil() {
    std::process::exit(1)
}

#[derive(Clone, Default)]
struct Stdout {
    finished: Arc<Notify>,
}

#[async_trait]
impl Channel for Stdout {
    fn routes(&self) -> Vec<String> {
        vec![ROUTE.to_owned()]
    }

    /// New messages and those from before a crash both come through here.
    async fn open(&self, message: &Queued) -> Result<Option<Opened>, StoreError> {
        Ok(Some(Opened::new(message.inbound.clone(), Arc::new(self.clone()))))
    }
}

impl Responder for Stdout {
    /// After a crash, an event may come again with the same `Tag::name`. A channel that must not
    /// repeat itself stores those names.
    fn emit(&self, event: Event, _: Tag) {
        if let Some(text) = event.chat_text() {
            println!("{text}");
        }
    }

    fn finished(&self) {
        self.finished.notify_one();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args().nth(1).ok_or("name a file for the database")?;
    let is_first_run = !tokio::fs::try_exists(&file).await?;
    // For a real model, use `HttpProvider`.
    let model = ScriptedModel::new([if is_first_run {
        Answer::default().with_call("boil", json!({}))
    } else {
        Answer::text("I was interrupted. Please check the kettle.")
    }]);
    let store = SqliteStore::open(file).await?;
    let inbox = Arc::new(store.clone());
    let agent = Agent::builder(model).store(store).inbox(inbox).tool(boil_tool()).build()?;

    if is_first_run {
        let message = Inbound::new(ConversationId::private("ann"), Speaker::member("ann"), "Tea!");
        // A message with the same key is handled only once.
        agent.submit(Submission::new(message, "ann/1", ROUTE)).await?;
    }
    let channel = Stdout::default();
    tokio::select! {
        never = agent.serve(Arc::new(channel.clone())) => match never {},
        () = channel.finished.notified() => Ok(()),
    }
}
