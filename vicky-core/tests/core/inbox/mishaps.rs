//! A shutdown, a failed write or a recall comes at an awkward moment.

use tokio::sync::Notify;

use super::*;

#[tokio::test(start_paused = true)]
async fn the_shutdown_of_one_turn_does_not_start_the_next() {
    let log = Log::default();
    let chat = Chat::new([calls("slow")], with_slow_tool(&log));
    for text in ["one", "two", "three", "four"] {
        chat.start(bob(), text);
        sleep(Duration::from_secs(1)).await;
    }
    chat.agent.shutdown(Duration::ZERO).await;
    assert_eq!(chat.questions(), ["one"]);
}

/// Waits until the progress of an open row has `fragment`.
async fn until_saved(disk: &Disk, fragment: &str) {
    let request = SyncRequest {
        node: 0,
        conversation: group(),
        new_rows: Vec::new(),
        after: 0,
        preferred: 0,
    };
    until(async || {
        let rows = disk.store.sync(request.clone()).await.unwrap().rows;
        rows.iter().flat_map(|row| &row.progress).any(|progress| progress.contains(fragment))
    })
    .await;
}

#[tokio::test]
async fn the_interrupted_turn_of_a_burst_goes_on_before_one_from_between_its_messages() {
    let (disk, log) = (Disk::new().await, Log::default());
    let set_up = |builder: AgentBuilder| {
        let seen = log.clone();
        let ask = tool_fn(ToolSpec::command("ask", "Ask."), move |_, _| {
            let seen = seen.clone();
            async move {
                while seen.read().is_empty() {
                    sleep(Duration::from_millis(5)).await;
                }
                Ok(ToolResult::new("").asking("between"))
            }
        });
        let builder = builder.tools([ask, log.tool(named("slow"), FOR_EVER)]);
        builder.settings(|it| it.settle = Duration::from_secs(2))
    };
    let first = disk.start([calls("slow")], set_up);
    tokio::join!(first.submit("1", "one"), first.submit("2", "/ask"), first.submit("3", "two"));
    until_saved(&disk, "between").await;
    first.end().await;

    let second = disk.start(["a", "b"].map(Answer::text), set_up);
    assert_eq!(disk.settled().await, ["a", "b"]);
    assert_eq!(second.chat.questions(), ["one\ntwo", "between"]);
}

async fn interrupt_a_turn_behind_a_recalled_message(disk: &Disk) {
    let log = Log::default();
    let first = disk.start([calls("slow")], with_slow_tool(&log));
    let recall = async { first.chat.agent.take_back(&group(), STUCK) };
    tokio::join!(first.submit(STUCK, "recalled"), recall);
    first.submit("2", "interrupted").await;
    first.end_in_slow_call(&log).await;
}

#[tokio::test]
async fn an_interrupted_turn_goes_on_before_a_recalled_message_whose_row_stayed_open() {
    let disk = Disk::new().await;
    interrupt_a_turn_behind_a_recalled_message(&disk).await;

    let second = disk.start(["a", "b"].map(Answer::text), |builder| builder);
    assert_eq!(disk.settled().await, ["a", "b"]);
    assert_eq!(second.chat.questions(), ["interrupted", "recalled"]);
}

/// Reports a failure for the entries that have a text in them, after it has stored them.
struct FailsAfterWriting(InMemoryStore, &'static str);

impl FailsAfterWriting {
    fn text(text: &'static str) -> Self {
        Self(InMemoryStore::default(), text)
    }
}

#[async_trait]
impl Store for FailsAfterWriting {
    async fn append(&self, chat: &ConversationId, entry: Entry) -> Result<(), StoreError> {
        let Self(store, text) = self;
        let fails = entry.body.contains(text);
        store.append(chat, entry).await?;
        if fails { Err(StoreError::backend("the link broke")) } else { Ok(()) }
    }

    async fn ancestors(
        &self,
        chat: &ConversationId,
        from: Option<EntryId>,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        self.0.ancestors(chat, from, limit).await
    }

    async fn landmarks(
        &self,
        _: &ConversationId,
        _: EntryId,
        _: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        Ok(Vec::new())
    }

    async fn remove(&self, chat: &ConversationId) -> Result<(), StoreError> {
        self.0.remove(chat).await
    }
}

/// The tool `wait`, and what lets it end.
fn waiting_tool() -> (Arc<dyn Tool>, Arc<Notify>) {
    let release = Arc::new(Notify::new());
    let released = Arc::clone(&release);
    let wait = tool_fn(named("wait"), move |_, _| {
        let released = Arc::clone(&released);
        async move {
            released.notified().await;
            Ok(ToolResult::new("over"))
        }
    });
    (wait, release)
}

#[tokio::test]
async fn a_message_that_joined_a_turn_by_a_write_that_seemed_to_fail_is_answered_once() {
    let (disk, (wait, release)) = (Disk::new().await, waiting_tool());
    let answers = [calls("wait"), Answer::text("both"), Answer::text("again")];
    let process =
        disk.start(answers, |it| it.tool(wait).store(FailsAfterWriting::text("and another")));
    process.submit("1", "a question").await;
    until(async || process.chat.model.requests().len() == 1).await;
    process.submit("2", "and another").await;
    // The answer to a command shows that the message before it has joined the queue.
    process.submit("3", "/approve").await;
    until(async || disk.outbox.said().len() == 1).await;
    release.notify_one();
    assert_eq!(disk.settled().await[1..], ["both"]);
    assert_eq!(process.chat.questions(), ["a question", "and another"]);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_turn_tells_the_chat_of_no_failure_of_the_store() {
    let slow = Log::default().tool(named("slow"), FOR_EVER);
    let store = FailsAfterWriting::text("This turn was stopped");
    let chat = Chat::new([calls("slow")], |it| it.tool(slow).store(store));
    let stop = async {
        sleep(Duration::from_secs(1)).await;
        chat.agent.stop(&group(), None)
    };
    let (heard, stopped) = tokio::join!(chat.say(bob(), "go"), stop);
    assert_eq!((stopped, heard.ending.unwrap(), heard.said), (1, Ending::Aborted, Vec::new()));
}

#[tokio::test]
async fn a_turn_that_had_overtaken_goes_on_first_also_if_its_message_is_delivered_again() {
    let disk = Disk::new().await;
    interrupt_a_turn_behind_a_recalled_message(&disk).await;

    let second = disk.start(["a", "b"].map(Answer::text), |builder| builder);
    // The message is submitted before the agent has read the inbox.
    second.submit("2", "interrupted").await;
    assert_eq!(disk.settled().await, ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_command_that_is_running_at_a_stop_gets_no_turn_afterwards() {
    let ask = tool_fn(ToolSpec::command("ask", "Ask."), |_, _| async {
        sleep(Duration::from_secs(1)).await;
        Ok(ToolResult::new("").asking("a question"))
    });
    let chat = Chat::new([Answer::text("an answer")], |builder| builder.tool(ask));
    let (asked, _) = tokio::join!(chat.say(bob(), "/ask"), chat.say(bob(), "/stop"));
    assert_eq!((asked.ending.unwrap(), chat.model.requests().len()), (Ending::Aborted, 0));
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_stopped_just_as_it_could_go_on_begins_nothing_more() {
    let (wait, release) = waiting_tool();
    let chat = Chat::new([calls("wait"), Answer::text("too late")], |builder| builder.tool(wait));
    let turn = chat.start(bob(), "go");
    sleep(Duration::from_secs(1)).await;
    release.notify_one();
    turn.abort();
    assert_eq!((turn.await.unwrap(), chat.model.requests().len()), (Ending::Aborted, 1));
}

#[tokio::test(start_paused = true)]
async fn a_recall_takes_only_its_own_message_out_of_a_burst_that_waits_for_its_turn() {
    let (wait, release) = waiting_tool();
    let answers = [calls("wait"), Answer::text("a"), Answer::text("b"), Answer::text("c")];
    let chat =
        Chat::new(answers, |it| it.tool(wait).settings(|it| it.settle = Duration::from_secs(1)));
    chat.start(alice(), "before");
    sleep(Duration::from_secs(2)).await;
    for word in ["one", "two", "three"] {
        let mut inbound = Inbound::new(group(), bob(), word);
        inbound.id = Some(word.to_owned());
        chat.agent.receive(inbound, testing::Recorder::default());
    }
    let last = chat.start(Speaker::member("3"), "after");
    sleep(Duration::from_secs(2)).await;
    for recalled in ["one", "three"] {
        chat.agent.take_back(&group(), recalled);
    }
    release.notify_one();
    last.await.unwrap();
    assert_eq!(chat.questions(), ["before", "two", "after"]);
}

#[tokio::test]
async fn a_message_that_is_delivered_again_while_the_inbox_is_read_keeps_the_order() {
    let disk = Disk::new().await;
    disk.submit_during_shutdown("1", "one").await;

    let second = disk.start(["a", "b", "c"].map(Answer::text), |builder| builder);
    let meanwhile = async {
        tokio::task::yield_now().await;
        tokio::join!(second.submit("3", "three"), second.submit("1", "one"))
    };
    tokio::join!(second.submit("2", "two"), meanwhile);
    disk.settled().await;
    assert_eq!(second.chat.questions(), ["one", "two", "three"]);
}

/// Holds up the message "slow" until the model has been asked.
struct HoldsUp(testing::ScriptedModel);

#[async_trait]
impl Hooks for HoldsUp {
    fn wants(&self, point: HookPoint) -> bool {
        point == HookPoint::Message
    }

    async fn message(&self, context: &ToolContext) -> Decision<Rewrite> {
        while context.inbound().text == "slow" && self.0.requests().is_empty() {
            sleep(Duration::from_millis(5)).await;
        }
        Decision::Keep
    }
}

#[tokio::test]
async fn after_a_restart_a_message_goes_back_to_the_burst_that_had_it() {
    let (disk, log) = (Disk::new().await, Log::default());
    let set_up = |builder| settling(1000)(with_slow_tool(&log)(builder));
    let first = disk.start([calls("slow")], set_up);
    first.chat.agent.add_hooks(Arc::new(HoldsUp(first.chat.model.clone())));
    tokio::join!(first.submit("1", "slow"), first.submit("2", "two"), first.submit("3", "three"));
    first.end_in_slow_call(&log).await;

    let second = disk.start(["a", "b"].map(Answer::text), set_up);
    assert_eq!(disk.settled().await, ["a", "b"]);
    assert_eq!(second.chat.questions(), ["two\nthree", "slow"]);
}

#[tokio::test]
async fn a_begun_turn_takes_in_no_later_message_when_settling_is_switched_on() {
    let (disk, log) = (Disk::new().await, Log::default());
    let slow = with_slow_tool(&log);
    let first = disk.start([calls("slow")], slow);
    first.submit("1", "one").await;
    until(async || log.read() == "+slow").await;
    first.submit("2", "two").await;
    first.end().await;

    let second = disk.start(["a", "b"].map(Answer::text), |builder| settling(1000)(slow(builder)));
    assert_eq!(disk.settled().await, ["a", "b"]);
    assert_eq!(second.chat.questions(), ["one", "two"]);
}

/// The rows of a burst are finished one by one, so a crash can come when only the first is open.
#[tokio::test]
async fn the_first_message_of_a_burst_finds_its_turn_without_the_others() {
    let (disk, log) = (Disk::new().await, Log::default());
    let set_up = |builder| settling(1000)(with_slow_tool(&log)(builder));
    let first = disk.start([calls("slow")], set_up);
    let mut late = Inbound::new(group(), bob(), "two");
    late.sent_at += Duration::from_secs(11 * 60);
    tokio::join!(biased; first.submit("1", "one"), first.submit_with_key("2", late));
    first.end_in_slow_call(&log).await;
    disk.store.finish(0, "2", None).await.unwrap();

    let second = disk.start([Answer::text("done")], set_up);
    assert_eq!(disk.settled().await, ["done"]);
    assert_eq!(second.chat.questions(), ["one\ntwo"]);
    assert!(second.chat.results()[0].contains("outcome unknown"));
}

/// Another program's lock on the database. It ends just before any turn would write.
struct Lock(Mutex<Option<rusqlite::Connection>>);

#[async_trait]
impl Hooks for Lock {
    fn wants(&self, point: HookPoint) -> bool {
        point == HookPoint::BeforeTurn
    }

    async fn before_turn(&self, _: &ToolContext) -> Decision<String> {
        self.0.lock().take();
        Decision::Keep
    }
}

/// Interrupts a turn, and starts again on a locked database. There, a new message fails to be
/// stored, so the open rows are not read either. Gives the outcome of a turn that has no row.
async fn turn_without_row_beside_a_failed_write(comes_first: bool) -> Result<Ending, TurnError> {
    let (folder, log) = (tempfile::tempdir().unwrap(), Log::default());
    let path = folder.path().join("vicky.db");
    let disk = Disk { store: SqliteStore::open(&path).await.unwrap(), outbox: Outbox::default() };
    let first = disk.start([calls("slow")], with_slow_tool(&log));
    first.submit("1", "interrupted").await;
    first.end_in_slow_call(&log).await;

    let other_program = rusqlite::Connection::open(&path).unwrap();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();
    let lock = Arc::new(Lock(Mutex::new(Some(other_program))));
    let second = disk.start(["resumed", "later"].map(Answer::text), |builder| builder);
    second.chat.agent.add_hooks(Arc::clone(&lock) as _);
    let start_turn = || second.chat.start(alice(), "without a row");
    let early_turn = comes_first.then(start_turn);
    let new = Submission::new(Inbound::new(group(), bob(), "new"), "2", ROUTE);
    let refused = second.chat.agent.submit(new);
    let outcome = early_turn.unwrap_or_else(start_turn).await;
    refused.await.unwrap_err();
    lock.0.lock().take();
    assert_eq!(disk.settled().await, ["resumed"]);
    outcome
}

#[tokio::test]
async fn a_turn_that_waits_for_the_inbox_fails_with_it_and_does_not_pass_an_interrupted_one() {
    let outcome = turn_without_row_beside_a_failed_write(true).await;
    assert!(matches!(outcome, Err(TurnError::Store(_))), "{outcome:?}");
}

#[tokio::test]
async fn after_a_failed_write_an_interrupted_turn_still_goes_on_first() {
    assert_eq!(turn_without_row_beside_a_failed_write(false).await.unwrap(), Ending::Answered);
}
