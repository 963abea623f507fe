//! Messages that are submitted to the inbox, through restarts. The simulation tries many more schedules.

mod copies;
mod mishaps;
mod reminders;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::json;
use tokio::{task::JoinHandle, time::sleep};
use vicky_core::{
    coordination::{
        Accepted, Channel, Handling, InboxStore, NewInboxRow, Opened, Queued, Responder,
        Submission, SyncRequest, Tag,
    },
    *,
};

use crate::support::*;

const ROUTE: &str = "line";

/// The key of a message, the name of an event about it, and that event's text.
type Said = (String, Option<String>, String);

#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Vec<Said>>>);

impl Outbox {
    fn said(&self) -> Vec<String> {
        self.0.lock().iter().map(|(.., text)| text.clone()).collect()
    }
}

#[async_trait]
impl Channel for Outbox {
    fn routes(&self) -> Vec<String> {
        vec![ROUTE.to_owned()]
    }

    async fn open(&self, message: &Queued) -> Result<Option<Opened>, StoreError> {
        let is_stuck = message.key == STUCK && !message.is_resumed;
        let responder =
            Arc::new(ToOutbox { outbox: self.clone(), key: message.key.clone(), is_stuck });
        Ok(Some(Opened { inbound: message.inbound.clone(), handling: Handling::Full, responder }))
    }
}

struct ToOutbox {
    outbox: Outbox,
    key: String,
    is_stuck: bool,
}

/// What is said about the message with this key is never stored, unless the message is resumed.
const STUCK: &str = "stuck";

#[async_trait]
impl Responder for ToOutbox {
    async fn flush(&self) {
        if self.is_stuck {
            std::future::pending().await
        }
    }

    fn emit(&self, event: Event, Tag { name, .. }: Tag) {
        let Self { outbox: Outbox(rows), key, .. } = self;
        let mut rows = rows.lock();
        let is_repeat = name.is_some() && rows.iter().any(|row| (&row.0, &row.1) == (key, &name));
        if let Some(text) = event.chat_text().filter(|_| !is_repeat) {
            rows.push((key.clone(), name, text.to_owned()));
        }
    }
}

/// The data that outlasts a process.
struct Disk {
    store: SqliteStore,
    outbox: Outbox,
}

struct Process {
    chat: Chat,
    serving: JoinHandle<()>,
}

impl Disk {
    async fn new() -> Self {
        Self { store: SqliteStore::open(":memory:").await.unwrap(), outbox: Outbox::default() }
    }

    fn start(
        &self,
        answers: impl IntoIterator<Item = Answer>,
        set_up: impl FnOnce(AgentBuilder) -> AgentBuilder,
    ) -> Process {
        let store = || self.store.clone();
        let chat = Chat::new(answers, |builder| {
            set_up(builder.store(store()).state(store()).inbox(Arc::new(store())))
        });
        let (agent, channel) = (chat.agent.clone(), Arc::new(self.outbox.clone()));
        Process { chat, serving: tokio::spawn(async move { match agent.serve(channel).await {} }) }
    }

    /// Leaves a stored message whose handling has not begun.
    async fn submit_during_shutdown(&self, id: &str, text: &str) {
        let process = self.start([], |builder| builder);
        process.chat.agent.shutdown(Duration::ZERO).await;
        process.submit(id, text).await;
        process.end().await;
    }

    /// Waits until all rows are finished, and gives what has been said.
    async fn settled(&self) -> Vec<String> {
        until(async || !self.store.has_open_rows(&group()).await.unwrap()).await;
        self.outbox.said()
    }
}

impl Process {
    async fn submit(&self, id: &str, text: &str) {
        assert_eq!(self.submit_with_key(id, from_bob(id, text)).await, Accepted::Stored);
    }

    async fn submit_with_key(&self, key: &str, inbound: Inbound) -> Accepted {
        self.chat.agent.submit(Submission::new(inbound, key, ROUTE)).await.unwrap()
    }

    /// Ends the process once it has called the tool of [`with_slow_tool`].
    async fn end_in_slow_call(self, log: &Log) {
        until(async || log.read() == "+slow").await;
        self.end().await;
    }

    async fn end(self) {
        self.chat.agent.shutdown(Duration::ZERO).await;
        self.serving.abort();
    }
}

async fn until(is_met: impl AsyncFn() -> bool) {
    let poll = async {
        while !is_met().await {
            sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap();
}

const FOR_EVER: u64 = 600_000;

fn from_bob(id: &str, text: &str) -> Inbound {
    let mut inbound = Inbound::new(group(), bob(), text);
    inbound.id = Some(id.to_owned());
    inbound
}

/// Adds the tool `slow`, whose calls outlast the test.
fn with_slow_tool(log: &Log) -> impl Fn(AgentBuilder) -> AgentBuilder + Copy {
    move |builder| builder.tool(log.tool(named("slow"), FOR_EVER))
}

fn settling(ms: u64) -> impl Fn(AgentBuilder) -> AgentBuilder {
    move |builder| builder.settings(|it| it.settle = Duration::from_millis(ms))
}

#[tokio::test]
async fn stored_messages_go_on_in_order_before_new_ones_and_a_begun_call_is_not_repeated() {
    let (disk, log) = (Disk::new().await, Log::default());
    let slow = with_slow_tool(&log);
    let first = disk.start([calls("slow")], slow);
    first.submit("1", "one").await;
    first.submit("2", "two").await;
    first.end_in_slow_call(&log).await;

    let second = disk.start(["a", "b", "c"].map(Answer::text), slow);
    second.submit("3", "three").await;
    assert_eq!(disk.settled().await, ["a", "b", "c"]);
    assert_eq!(second.chat.questions(), ["one", "two", "three"]);
    assert!(second.chat.results()[0].contains("outcome unknown"));
    assert_eq!(log.read(), "+slow");
}

#[tokio::test]
async fn a_message_that_is_delivered_again_is_answered_once() {
    let disk = Disk::new().await;
    for answer in ["first", "second"] {
        let process = disk.start([Answer::text(answer)], |builder| builder);
        tokio::join!(process.submit("1", "hello"), process.submit("1", "hello"));
        assert_eq!(disk.settled().await, ["first"]);
        process.end().await;
    }
}

#[tokio::test]
async fn a_message_that_comes_during_the_shutdown_is_answered_after_the_next_start() {
    let disk = Disk::new().await;
    disk.submit_during_shutdown("1", "hello").await;
    assert!(disk.outbox.said().is_empty());

    let _second = disk.start([Answer::text("at last")], |builder| builder);
    assert_eq!(disk.settled().await, ["at last"]);
}

#[tokio::test]
async fn a_command_that_was_cut_short_is_not_run_again_and_the_chat_is_told() {
    let (disk, log) = (Disk::new().await, Log::default());
    let pay =
        |builder: AgentBuilder| builder.tool(log.tool(ToolSpec::command("pay", "Pay."), FOR_EVER));
    let first = disk.start([], pay);
    first.submit("1", "/pay").await;
    until(async || log.read() == "+pay").await;
    first.end().await;

    let _second = disk.start([], pay);
    assert_eq!(
        disk.settled().await,
        ["A restart interrupted /pay, so its outcome is unknown. Check before you try again."]
    );
    assert_eq!(log.read(), "+pay");
}

#[tokio::test]
async fn messages_that_were_waiting_for_a_pause_are_merged_after_a_restart() {
    let disk = Disk::new().await;
    let first = disk.start([], settling(60_000));
    first.submit("1", "what is").await;
    first.submit("2", "the time?").await;
    first.end().await;

    let second = disk.start([Answer::text("noon")], settling(200));
    assert_eq!(disk.settled().await, ["noon"]);
    assert_eq!(second.chat.questions(), ["what is\nthe time?"]);
}

#[tokio::test]
async fn a_turn_as_the_first_release_stored_it_goes_on() {
    let disk = Disk::new().await;
    let payload = json!({
        "speaker": alice(), "text": "/not a command", "sent_at": "2026-01-05T09:00:00+08:00", "id": "7",
        "occasion": "asked", "foreign": false, "follows_up": true, "details": "",
    });
    let (key, route, payload) = ("old".into(), ROUTE.into(), payload.to_string());
    let new_rows = vec![NewInboxRow {
        key,
        speaker: alice().id,
        route,
        payload,
        summary: None,
        state_change: None,
    }];
    let request = SyncRequest { node: 0, conversation: group(), new_rows, after: 0, preferred: 0 };
    disk.store.sync(request).await.unwrap();

    let process = disk.start([Answer::text("ok")], |builder| builder);
    assert_eq!(disk.settled().await, ["ok"]);
    assert_eq!(process.chat.questions(), ["/not a command"]);
}

#[tokio::test(start_paused = true)]
async fn each_member_has_a_rate_for_commands_and_hears_of_it_once() {
    let ping = fixed(ToolSpec::command("ping", "Ping."), ToolResult::new("pong"));
    let chat = Chat::new([], |it| it.tool(ping).settings(|it| it.limits.commands_per_minute = 2));
    let mut said = Vec::new();
    for text in ["/ping", "/unknown", "/ping", "/ping"] {
        said.extend(chat.say(bob(), text).await.said);
    }
    let too_fast = "You are sending commands too fast. Try again in a minute.";
    assert_eq!(said, ["pong", "There is no command /unknown.", too_fast]);
    for _ in 0..3 {
        assert_eq!(chat.say(alice(), "/ping").await.said, ["pong"]);
    }
    sleep(Duration::from_secs(60)).await;
    assert_eq!(chat.say(bob(), "/ping").await.said, ["pong"]);
}
