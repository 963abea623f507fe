//! After a restart, a message is submitted again before its row has been read.

use tokio::sync::Barrier;

use super::*;

/// A reminder has no id, and gets a new time whenever it fires.
#[tokio::test]
async fn a_copy_with_another_time_does_not_take_the_place_of_a_stored_message() {
    let (disk, log) = (Disk::new().await, Log::default());
    let slow = with_slow_tool(&log);
    let submit_at = async |process: &Process, time: &str| {
        let inbound = Inbound::new(group(), bob(), "report").at(time.parse().unwrap());
        assert_eq!(process.submit_with_key("due", inbound).await, Accepted::Stored);
    };
    let first = disk.start([calls("slow")], slow);
    submit_at(&first, "2026-01-05T09:00:00+08:00").await;
    first.end_in_slow_call(&log).await;

    let second = disk.start([calls("slow")], slow);
    submit_at(&second, "2026-01-05T09:00:02+08:00").await;
    until(async || log.read().matches("+slow").count() == 2).await;
    second.end().await;

    let _third = disk.start([Answer::text("done")], slow);
    assert_eq!(disk.settled().await, ["done"]);
}

#[tokio::test]
async fn the_recall_of_a_copy_reaches_the_stored_message() {
    let disk = Disk::new().await;
    disk.submit_during_shutdown("1", "oops").await;

    let second = disk.start([Answer::text("too late")], |builder| builder);
    let recall = async { second.chat.agent.take_back(&group(), "1") };
    tokio::join!(biased; second.submit("1", "oops"), recall);
    assert_eq!(disk.settled().await, [""; 0]);
}

/// Interrupts the turn of a burst. After the restart, its first message comes again and is recalled.
/// Gives what has been said, and the second process.
async fn recall_a_copy_of_the_first(texts: &[&str]) -> (Vec<String>, Process) {
    let (disk, log) = (Disk::new().await, Log::default());
    let set_up = |builder| settling(1000)(with_slow_tool(&log)(builder));
    let first = disk.start([calls("slow")], set_up);
    futures_util::future::join_all(texts.iter().map(|text| first.submit(text, text))).await;
    first.end_in_slow_call(&log).await;

    let second = disk.start([Answer::text("done")], set_up);
    let recall = async { second.chat.agent.take_back(&group(), texts[0]) };
    tokio::join!(biased; second.submit(texts[0], texts[0]), recall);
    (disk.settled().await, second)
}

#[tokio::test]
async fn the_recall_of_a_copy_ends_a_burst_of_that_message_alone() {
    assert_eq!(recall_a_copy_of_the_first(&["one"]).await.0, [""; 0]);
}

#[tokio::test]
async fn the_recall_of_a_copy_lets_a_turn_go_on_for_its_other_messages() {
    let (said, second) = recall_a_copy_of_the_first(&["one", "two"]).await;
    assert_eq!(said, ["done"]);
    assert_eq!(second.chat.questions(), ["two"]);
}

/// On QQ, two messages can have the same id.
#[tokio::test]
async fn another_message_with_the_same_id_is_not_taken_for_a_copy() {
    let disk = Disk::new().await;
    let process = disk.start([Answer::text("noon")], settling(1000));
    let submit = async |text: &str| {
        assert_eq!(process.submit_with_key(text, from_bob("1", text)).await, Accepted::Stored);
    };
    tokio::join!(biased; submit("what is"), submit("the time?"));
    assert_eq!(disk.settled().await, ["noon"]);
    assert_eq!(process.chat.questions(), ["what is\nthe time?"]);
}

/// Holds up each message until a number of them are in their hooks.
struct WaitsForAll(Barrier);

#[async_trait]
impl Hooks for WaitsForAll {
    fn wants(&self, point: HookPoint) -> bool {
        point == HookPoint::Message
    }

    async fn message(&self, _: &ToolContext) -> Decision<Rewrite> {
        self.0.wait().await;
        Decision::Keep
    }
}

#[tokio::test]
async fn a_follow_up_that_is_delivered_again_enters_its_turn_once() {
    let disk = Disk::new().await;
    let follow_up = async |process: &Process| {
        process.submit_with_key("2", from_bob("2", "the time?").addressed(false)).await
    };
    let first = disk.start([], settling(60_000));
    first.submit("1", "what is").await;
    assert_eq!(follow_up(&first).await, Accepted::Stored);
    first.end().await;

    let second = disk.start([Answer::text("noon")], settling(2000));
    second.chat.agent.add_hooks(Arc::new(WaitsForAll(Barrier::new(3))));
    // The process knows of no question yet, so the copy gets no row.
    assert_eq!(follow_up(&second).await, Accepted::Chatter);
    assert_eq!(disk.settled().await, ["noon"]);
    assert_eq!(second.chat.questions(), ["what is\nthe time?"]);
}
