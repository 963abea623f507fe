//! `vicky run` between a peer and a model, for tests that read as conversations.

use rustix::process::Signal;
use serde_json::{Value, json};
use vicky_core::{SqliteStore, StateStore};

use super::{
    dialect::Dialect,
    model::{KEY, Model, says},
    peer::{BOT, Chat, Peer, Sent, TOKEN, at, text},
    program::{Home, Process, Transcript},
};

pub(crate) const ADMIN: i64 = 10001;
pub(crate) const MEMBER: i64 = 20002;
pub(crate) const STRANGER: i64 = 40004;
pub(crate) const GROUP: Chat = Chat::Group(300);

pub(crate) struct World {
    pub(crate) bot: Process,
    pub(crate) home: Home,
    pub(crate) peer: Peer,
    pub(crate) model: Model,
}

impl World {
    /// `settings` lie over a config in which `ADMIN`, `GROUP` and `MEMBER` are known.
    pub(crate) async fn start(settings: Value, files: &[(&str, &str)]) -> Self {
        Self::start_with(Dialect::NapCat, settings, files).await
    }

    pub(crate) async fn start_with(
        dialect: Dialect,
        settings: Value,
        files: &[(&str, &str)],
    ) -> Self {
        let world =
            Self::start_unconnected(Peer::start_as(BOT, dialect).await, settings, files).await;
        world.peer.connection(1).await;
        world
    }

    pub(crate) async fn start_unconnected(
        peer: Peer,
        settings: Value,
        files: &[(&str, &str)],
    ) -> Self {
        let (home, model) = (Home::new(), Model::start().await);
        let base = json!({
            "baseUrl": model.url, "apiKey": KEY, "model": "test", "mode": "VERBOSE", "language": "en",
            // A test asks again as soon as it hears a tool, and means that as a turn of its own.
            "steering": "off",
            "oneBot": {
                "url": peer.url, "token": TOKEN, "sendIntervalMs": 0, "errorsToAdmins": false,
                "adminList": [ADMIN], "groupWhitelist": [300, 301], "userWhitelist": [MEMBER],
            },
        });
        home.save("config.json", base.to_string()).save("config.local.json", settings.to_string());
        for (file, content) in files {
            home.save(file, content);
        }
        Self { bot: Process::start(&mut home.command(&["run"])), home, peer, model }
    }

    /// The same on the files of `vicky init`, and with nothing else set but the way to the stand-ins.
    pub(crate) async fn on_starter(settings: Value) -> Self {
        Self::on_starter_in(Home::new(), settings).await
    }

    pub(crate) async fn on_starter_in(home: Home, settings: Value) -> Self {
        let (model, peer) = (Model::start().await, Peer::start().await);
        home.does("init").await;
        let mut local = json!({
            "baseUrl": model.url, "apiKey": KEY, "model": "test",
            "oneBot": { "url": peer.url, "token": TOKEN, "adminList": [ADMIN], "groupWhitelist": [300] },
        });
        for (key, value) in settings.as_object().unwrap() {
            match (local[key].as_object_mut(), value.as_object()) {
                (Some(section), Some(more)) => section.extend(more.clone()),
                _ => local[key] = value.clone(),
            }
        }
        home.save("config.local.json", local.to_string());
        let world = Self { bot: Process::start(&mut home.command(&["run"])), home, peer, model };
        world.peer.connection(1).await;
        world
    }

    /// Replaces the settings of `start`, and waits until they hold.
    pub(crate) async fn configure(&self, settings: Value) {
        self.home.save("config.local.json", settings.to_string());
        self.log().shows("the new settings are in force").await;
    }

    /// Stops the bot, lets every reminder come due three days ago, and starts it again.
    pub(crate) async fn after_downtime(&mut self) {
        let connections = self.peer.state.lock().connections;
        self.bot.signal(Signal::TERM);
        self.bot.end().await;
        let store = SqliteStore::open(self.home.path("data/vicky.db")).await.unwrap();
        for (id, row) in store.list("reminders", "").await.unwrap() {
            let mut reminder: Value = serde_json::from_str(&row).unwrap();
            reminder["due"] = json!(chrono::Utc::now() - chrono::TimeDelta::days(3));
            store.put("reminders", &id, Some(&reminder.to_string())).await.unwrap();
        }
        store.close().await;
        self.bot = Process::start(&mut self.home.command(&["run"]));
        self.peer.connection(connections + 1).await;
    }

    /// Stops the bot, runs SQL on its database, as to let time pass, and starts it again.
    pub(crate) async fn after_sql(&mut self, sql: &str) {
        let connections = self.peer.state.lock().connections;
        self.bot.signal(Signal::TERM);
        self.bot.end().await;
        rusqlite::Connection::open(self.home.path("data/vicky.db"))
            .unwrap()
            .execute_batch(sql)
            .unwrap();
        self.bot = Process::start(&mut self.home.command(&["run"]));
        self.peer.connection(connections + 1).await;
    }

    pub(crate) fn log(&self) -> &Transcript {
        &self.bot.log
    }

    pub(crate) async fn restart(&mut self, signal: Signal) {
        let connections = self.peer.state.lock().connections;
        self.bot.signal(signal);
        assert_eq!(self.bot.end().await.success(), signal != Signal::KILL, "{}", self.log().text());
        self.bot = Process::start(&mut self.home.command(&["run"]));
        self.peer.connection(connections + 1).await;
    }

    pub(crate) fn person(&self, user: i64, chat: Chat) -> Person<'_> {
        Person { world: self, user, chat }
    }

    pub(crate) fn member(&self) -> Person<'_> {
        self.person(MEMBER, GROUP)
    }

    pub(crate) fn admin(&self) -> Person<'_> {
        self.person(ADMIN, GROUP)
    }

    /// The admin in a private chat.
    pub(crate) fn owner(&self) -> Person<'_> {
        self.person(ADMIN, Chat::Private(ADMIN))
    }

    pub(crate) async fn next_sent(&self) -> Sent {
        self.peer.next_sent().await.unwrap_or_else(|| {
            panic!(
                "the bot said nothing. Its log:\n{}\n{:?}",
                self.log().text(),
                self.model.complaints()
            )
        })
    }

    /// Proves silence without a clock: turns and messages keep their order in a chat, so if the
    /// next message answers a new turn, nothing came before it.
    pub(crate) async fn stays_silent(&self) {
        const PROBE: &str = "are you there?";
        self.model.will([says("yes").and_calls("reply", json!({ "text": "yes" }))]);
        self.admin().asks(PROBE).hears("yes").await;
        assert_eq!(self.model.saw("user").pop().unwrap(), PROBE, "something else started a turn");
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.model.complaints(), [""; 0]);
            assert_eq!(self.peer.state.lock().complaints, [""; 0]);
            let log = self.log().text();
            assert!(![KEY, TOKEN, "panicked"].iter().any(|it| log.contains(it)), "{log}");
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Person<'a> {
    world: &'a World,
    user: i64,
    chat: Chat,
}

impl Person<'_> {
    pub(crate) fn says(self, words: &str) -> Self {
        self.posts(json!([text(words)]))
    }

    /// With an @ of the bot.
    pub(crate) fn asks(self, words: &str) -> Self {
        self.posts(json!([at(BOT), text(&format!(" {words}"))]))
    }

    pub(crate) fn posts(self, message: Value) -> Self {
        self.sends(message);
        self
    }

    /// Gives the message's id.
    pub(crate) fn sends(self, message: Value) -> i64 {
        self.world.peer.post(self.chat, self.user, message)
    }

    /// Says a command again until its answer holds `fragment`.
    pub(crate) async fn polls(self, command: &str, fragment: &str) -> String {
        let deadline = std::time::Instant::now() + super::PATIENCE;
        loop {
            let answer = self.says(command).answer().await;
            if answer.contains(fragment) {
                return answer;
            }
            assert!(std::time::Instant::now() < deadline, "{fragment:?} is not in {answer:?}");
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }

    /// Sends the code in a request for approval.
    pub(crate) fn approves(self, question: &str) -> Self {
        let code = question.split("/approve ").nth(1).unwrap().split(' ').next().unwrap();
        self.says(&format!("/approve {code}"))
    }

    /// Calls a tool with no model, and gives what the chat gets first.
    pub(crate) async fn uses(self, tool: &str, arguments: Value) -> String {
        self.says(&format!("/tool {tool} {arguments}")).answer().await
    }

    /// For a tool that has both outputs. Gives the one for the chat.
    pub(crate) async fn sees_from(self, tool: &str, arguments: Value) -> String {
        let shown = self.uses(tool, arguments).await;
        self.hears_about("The user has seen").await;
        shown
    }

    /// Has a turn, and gives the whole request that the model got.
    pub(crate) async fn tells(self, words: &str) -> String {
        self.world.model.will([says("ok")]);
        self.asks(words).hears("ok").await;
        self.world.model.last_request().to_string()
    }

    /// Like `tells`, in a turn that opens what only admins have in a group.
    pub(crate) async fn tells_with_admin_tools(self, words: &str) -> String {
        self.world.model.will([super::model::calls("open_tools", json!({ "name": "admin" }))]);
        self.tells(words).await
    }

    pub(crate) async fn answer(self) -> String {
        let sent = self.world.next_sent().await;
        assert_eq!(sent.chat, self.chat, "{sent:?}");
        sent.text
    }

    /// Like `answer`, but passes over the source of a draft, which goes to the admin in private.
    pub(crate) async fn answer_beside_drafts(self) -> String {
        loop {
            let sent = self.world.next_sent().await;
            if sent.chat == self.chat {
                return sent.text;
            }
            assert!(
                sent.chat == Chat::Private(ADMIN) && sent.text.contains("which you asked for in"),
                "{sent:?}"
            );
        }
    }

    pub(crate) async fn hears(self, words: &str) -> Self {
        assert_eq!(self.answer().await, words, "the log:\n{}", self.world.log().text());
        self
    }

    pub(crate) async fn hears_about(self, fragment: &str) -> String {
        let answer = self.answer().await;
        assert!(
            answer.contains(fragment),
            "{fragment:?} is not in {answer:?}. The log:\n{}",
            self.world.log().text()
        );
        answer
    }
}
