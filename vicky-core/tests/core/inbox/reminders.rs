//! A run of a reminder leaves the list and enters the inbox in one write.

use std::path::PathBuf;

use rusqlite::Connection;
use tempfile::TempDir;
use tokio::sync::Notify;

use super::*;

/// A database file with the reminders 1 and 2, which are due in that order.
struct Due {
    disk: Disk,
    path: PathBuf,
    _folder: TempDir,
}

impl Due {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vicky.db");
        let store = SqliteStore::open(&path).await.unwrap();
        for (id, text) in [(1, "tea"), (2, "cake")] {
            let reminder = json!({
                "id": id, "conversation": group().to_string(), "creator": bob(), "text": text,
                "is_task": false, "foreign": false, "due": format!("2020-01-0{id}T00:00:00Z"),
            });
            store.put("reminders", &id.to_string(), Some(&reminder.to_string())).await.unwrap();
        }
        Self { disk: Disk { store, outbox: Outbox::default() }, path, _folder: folder }
    }

    /// Changes the file as another process would.
    fn execute(&self, sql: &str) {
        Connection::open(&self.path).unwrap().execute_batch(sql).unwrap();
    }

    async fn listed(&self) -> Vec<String> {
        self.disk.store.keys("reminders").await.unwrap()
    }

    /// Starts a process, and runs its clock until `end` resolves. Gives the texts of the reminders
    /// that the chat has got by then.
    async fn run_clock(&self, venue: impl Venue, end: impl AsyncFnOnce(&Reminders)) -> Vec<String> {
        let process = self.disk.start([], |builder| builder);
        let reminders = Reminders::new(Arc::new(self.disk.store.clone()));
        tokio::select! {
            never = reminders.run(&process.chat.agent, &venue) => match never {},
            () = end(&reminders) => {}
        }
        let said = self.disk.settled().await;
        process.end().await;
        let text_of =
            |line: &str| Some(line.split_once("Reminder: ")?.1.split_once(" (")?.0.into());
        said.iter().map(|line| text_of(line).unwrap()).collect()
    }

    async fn fire_all(&self, venue: impl Venue) -> Vec<String> {
        self.run_clock(venue, async |_| until(async || self.listed().await.is_empty()).await).await
    }
}

/// Admits every reminder, and calls its function between the clock's read and its write.
struct Room<F>(F);

impl<F: Fn(&Inbound) + Sync> Venue for Room<F> {
    fn admit(&self, due: &Inbound) -> Admission {
        (self.0)(due);
        Admission::As(Role::Member)
    }

    fn sink(&self, _: &mut Inbound) -> Box<dyn Sink> {
        panic!("a reminder has gone past the inbox")
    }

    fn route(&self, _: &Inbound) -> Option<String> {
        Some(ROUTE.to_owned())
    }
}

#[tokio::test]
async fn a_reminder_that_is_cancelled_as_it_comes_due_does_not_fire() {
    let due = Due::new().await;
    let cancel_the_first = Room(|inbound: &Inbound| {
        if inbound.text == "tea" {
            due.execute("DELETE FROM state WHERE namespace = 'reminders' AND key = '1'");
        }
    });
    assert_eq!(due.fire_all(cancel_the_first).await, ["cake"]);
}

#[tokio::test]
async fn a_reminder_that_is_edited_as_it_comes_due_fires_with_its_new_text() {
    let due = Due::new().await;
    let edit_the_second = Room(|inbound: &Inbound| {
        if inbound.text == "cake" {
            due.execute("UPDATE state SET value = replace(value, '\"cake\"', '\"pie\"')");
        }
    });
    assert_eq!(due.fire_all(edit_the_second).await, ["tea", "pie"]);
}

#[tokio::test]
async fn if_either_half_of_the_write_fails_the_reminder_stays_listed_and_unsent() {
    for half in ["DELETE ON state", "INSERT ON inbox"] {
        let due = Due::new().await;
        due.execute(&format!(
            "CREATE TRIGGER fault BEFORE {half} BEGIN SELECT RAISE(ABORT, 'no room'); END"
        ));
        let tried = Notify::new();
        // The second try shows that the first one has ended.
        let two_tries = async |reminders: &Reminders| {
            tried.notified().await;
            reminders.look_again();
            tried.notified().await;
        };
        let sent = due.run_clock(Room(|_: &Inbound| tried.notify_one()), two_tries).await;
        assert_eq!(sent, [""; 0], "{half}");
        assert_eq!(due.listed().await, ["1", "2"], "{half}");

        due.execute("DROP TRIGGER fault");
        assert_eq!(due.fire_all(Room(|_: &Inbound| {})).await, ["tea", "cake"], "{half}");
    }
}
