//! `vicky run` on any chat platform, for tests that must hold on all of them.

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    eventually,
    model::says,
    peer::{BOT, Chat, Peer, at, image, quote, text},
    program::{Home, Process},
    qq_bot::{ACCESS_TOKEN, APP_ID, APP_SECRET, QqApi, openid},
    said::{Said, Shown},
    satori::{SATORI_TOKEN, SatoriServer},
    telegram::{
        BotApi, SUPERGROUP, TELEGRAM_SECRET, TELEGRAM_TOKEN,
        people::{telegram_user, written},
    },
    web::Web,
    world::{ADMIN, GROUP, MEMBER, World},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Platform {
    Qq,
    Telegram,
    QqBot,
    /// Its login on `discord`. It needs a Python, named in `TEST_PYTHON`.
    Satori,
}

impl Platform {
    /// The id that the agent, scripts and `groups` have for a person.
    pub(crate) fn user_id(self, user: i64) -> String {
        match self {
            Self::Qq => user.to_string(),
            Self::Telegram => format!("telegram:{user}"),
            Self::QqBot => format!("qqbot:{}", openid(user)),
            Self::Satori => format!("satori:discord:{user}"),
        }
    }

    pub(crate) fn group_id(self, group: i64) -> String {
        match self {
            Self::Qq => group.to_string(),
            Self::Telegram => format!("telegram:{}", telegram_chat(Chat::Group(group))),
            Self::QqBot | Self::Satori => self.user_id(group),
        }
    }

    pub(crate) fn config_key(self) -> &'static str {
        match self {
            Self::Qq => "oneBot",
            Self::QqBot => "qqBot",
            Self::Telegram | Self::Satori => self.name(),
        }
    }

    /// The name that scripts are told.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Qq => "qq",
            Self::Telegram => "telegram",
            Self::QqBot => "qqbot",
            Self::Satori => "satori",
        }
    }
}

fn telegram_chat(chat: Chat) -> i64 {
    match chat {
        Chat::Group(group) => SUPERGROUP + 300 - group,
        Chat::Private(user) => user,
    }
}

/// The key `telegram`, in which `ADMIN`, `GROUP` and `MEMBER` are known.
pub(crate) fn telegram_settings(api: &BotApi) -> Value {
    json!({
        "token": TELEGRAM_TOKEN, "apiUrl": api.url, "errorsToAdmins": false,
        "sendIntervalMs": 0, "groupSendIntervalMs": 0,
        "adminList": [ADMIN], "groupWhitelist": [SUPERGROUP], "userWhitelist": [MEMBER],
    })
}

/// The same for `qqBot`.
pub(crate) fn qq_bot_settings(api: &QqApi) -> Value {
    json!({
        "appId": APP_ID, "secret": APP_SECRET, "apiUrl": api.url, "errorsToAdmins": false, "sendIntervalMs": 0,
        "adminList": [openid(ADMIN)], "groupWhitelist": [openid(300)], "userWhitelist": [openid(MEMBER)],
    })
}

/// The same for `satori`.
fn satori_settings(server: &SatoriServer) -> Value {
    json!({
        "url": server.url, "token": SATORI_TOKEN, "errorsToAdmins": false, "sendIntervalMs": 0,
        "adminList": [format!("discord:{ADMIN}")], "groupWhitelist": ["discord:300"],
        "userWhitelist": [format!("discord:{MEMBER}")],
    })
}

/// Fails if a text holds a secret of any platform.
pub(crate) fn assert_no_secret(text: &str) {
    for secret in [TELEGRAM_SECRET, APP_SECRET, ACCESS_TOKEN, SATORI_TOKEN] {
        assert!(!text.contains(secret), "{secret} is in:\n{text}");
    }
}

/// Asserts that `check --connect` ends with `code` and says `expected` for these settings, and that
/// neither it nor `config` shows a secret.
pub(crate) async fn assert_check_says(settings: &Value, code: i32, expected: &str) {
    let home = Home::new();
    home.save("config.json", settings.to_string());
    let (checked, shown) = (home.run(&["check", "--connect"]).await, home.run(&["config"]).await);
    let report = [checked.out, checked.err].concat();
    assert!(checked.code == code && report.contains(expected), "{settings}: {report}");
    assert_no_secret(&[report, shown.out, shown.err].concat());
}

pub(crate) struct Scene {
    pub(crate) world: World,
    pub(crate) api: BotApi,
    /// The first of the platforms that are switched on.
    pub(crate) platform: Platform,
    has_qq: bool,
    qq_bot: Option<QqApi>,
    satori: Option<SatoriServer>,
    pub(crate) web: Web,
}

/// A message of the bot.
#[derive(Debug)]
pub(crate) struct Heard {
    pub(crate) text: String,
    pub(crate) has_picture: bool,
    /// The kind and the bytes of what it has uploaded: `image`, `audio`, `video` or `file:NAME`.
    pub(crate) upload: Option<(String, Vec<u8>)>,
    /// What a reply to it has to name.
    reference: Value,
}

impl From<Shown> for Heard {
    fn from(Shown { id, text, upload, .. }: Shown) -> Self {
        let has_picture = upload.as_ref().is_some_and(|(kind, _)| kind == "image");
        Self { text, has_picture, upload, reference: id.into() }
    }
}

impl Scene {
    /// Only `platforms` are switched on.
    pub(crate) async fn start(
        platforms: &[Platform],
        mut settings: Value,
        files: &[(&str, &str)],
    ) -> Self {
        let (api, has_qq) = (BotApi::start().await, platforms.contains(&Platform::Qq));
        let (mut qq_bot, mut satori) = (None, None);
        for platform in platforms {
            let usual = match platform {
                Platform::Qq => continue,
                Platform::Telegram => telegram_settings(&api),
                Platform::QqBot => qq_bot_settings(qq_bot.insert(QqApi::start().await)),
                Platform::Satori => satori_settings(satori.insert(SatoriServer::start().await)),
            };
            let section = &mut settings[platform.config_key()];
            let given = std::mem::replace(section, usual);
            for (key, value) in given.as_object().into_iter().flatten() {
                section[key] = value.clone();
            }
        }
        if !has_qq {
            settings["oneBot"] = Value::Null;
        }
        let world = World::start_unconnected(Peer::start().await, settings, files).await;
        world.peer.connection(has_qq.into()).await;
        let scene = Self {
            world,
            api,
            platform: platforms[0],
            has_qq,
            qq_bot,
            satori,
            web: Web::start().await,
        };
        scene.has_connected().await;
        scene
    }

    /// Waits for the platforms that would not deliver what is said before the bot has connected.
    pub(crate) async fn has_connected(&self) {
        if self.qq_bot.is_some() {
            self.world.log().has("Connected to QQ Bot").await;
        }
        if self.satori.is_some() {
            self.world.log().has("Connected to Satori").await;
        }
    }

    pub(crate) fn qq_bot(&self) -> &QqApi {
        self.qq_bot.as_ref().unwrap()
    }

    pub(crate) fn satori(&self) -> &SatoriServer {
        self.satori.as_ref().unwrap()
    }

    pub(crate) async fn restart(&mut self, signal: Signal) {
        self.stop(signal).await;
        self.start_again().await;
    }

    pub(crate) async fn stop(&mut self, signal: Signal) {
        self.world.bot.signal(signal);
        self.world.bot.end().await;
        assert_no_secret(&self.world.log().text());
    }

    pub(crate) async fn start_again(&mut self) {
        let world = &mut self.world;
        let connections = world.peer.state.lock().connections;
        world.bot = Process::start(&mut world.home.command(&["run"]));
        world.peer.connection(connections + usize::from(self.has_qq)).await;
        self.has_connected().await;
    }

    pub(crate) fn person(&self, user: i64, chat: Chat) -> Speaker<'_> {
        Speaker { scene: self, platform: self.platform, user, chat }
    }

    pub(crate) fn private(&self, user: i64) -> Speaker<'_> {
        self.person(user, Chat::Private(user))
    }

    pub(crate) fn member(&self) -> Speaker<'_> {
        self.person(MEMBER, GROUP)
    }

    pub(crate) fn admin(&self) -> Speaker<'_> {
        self.person(ADMIN, GROUP)
    }

    /// A stand-in shows a message before it confirms that. This waits until the bot has noted each.
    pub(crate) async fn has_noted_its_sends(&self) {
        let database = rusqlite::Connection::open(self.world.home.path("data/vicky.db")).unwrap();
        let query = "SELECT count(*) FROM outbox WHERE state = 'sending'";
        let in_flight = || database.query_row(query, [], |row| row.get::<_, i64>(0)).unwrap();
        eventually(|| "the end of a send".to_owned(), || in_flight() == 0).await;
    }

    /// Waits until the position from which a restart resumes has passed all that was said so far.
    pub(crate) async fn has_stored_position(&self) {
        let database = rusqlite::Connection::open(self.world.home.path("data/vicky.db")).unwrap();
        let query = "SELECT value FROM state WHERE namespace = 'checkpoints'";
        let stored =
            || database.query_row(query, [], |row| row.get::<_, String>(0)).unwrap_or_default();
        let is_latest = |position: Value| match self.platform {
            Platform::QqBot => {
                position["seq"] == self.qq_bot().state.lock().gateway.latest_number()
            }
            _ => position == self.satori().state.lock().events - 1,
        };
        let what = || format!("a later position than {}", stored());
        eventually(what, || serde_json::from_str(&stored()).is_ok_and(is_latest)).await;
    }

    /// Whether the bot has taken this message back.
    pub(crate) fn has_recalled(&self, message: &Heard) -> bool {
        match self.platform {
            Platform::Qq => self.world.peer.state.lock().actions.iter().any(|(action, params)| {
                action == "delete_msg" && params["message_id"] == message.reference
            }),
            Platform::Telegram => self
                .api
                .calls("deleteMessage")
                .iter()
                .any(|it| it["message_id"] == message.reference["message_id"]),
            Platform::QqBot => {
                self.qq_bot().state.lock().recalled.iter().any(|id| message.reference == **id)
            }
            Platform::Satori => {
                self.satori().reports("deleted").iter().any(|it| it["id"] == message.reference)
            }
        }
    }

    /// See [`World::stays_silent`].
    pub(crate) async fn stays_silent(&self) {
        self.world.model.will([says("yes")]);
        self.admin().asks("are you there?").hears("yes").await;
        assert_eq!(self.world.model.saw("user").pop().unwrap(), "are you there?");
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.api.complaints(), [""; 0]);
            if let Some(qq_bot) = &self.qq_bot {
                assert_eq!(qq_bot.state.lock().complaints, [""; 0]);
            }
            if let Some(satori) = &self.satori {
                assert_eq!(satori.reports("complaint"), Vec::<Value>::new());
            }
            assert_no_secret(&self.world.log().text());
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Speaker<'a> {
    scene: &'a Scene,
    platform: Platform,
    user: i64,
    chat: Chat,
}

impl Speaker<'_> {
    /// Someone else, who has the same number on another platform.
    pub(crate) fn on(self, platform: Platform) -> Self {
        Self { platform, ..self }
    }

    /// Posts on QQ, on Telegram or elsewhere, and gives what a reply to the message has to name.
    fn post(self, on_qq: Value, on_telegram: Value, elsewhere: &[Said<'_>]) -> Value {
        let Self { scene, chat, user, .. } = self;
        match self.platform {
            Platform::Qq => scene.world.peer.post(chat, user, on_qq).into(),
            Platform::Telegram => scene.api.post(telegram_chat(chat), user, on_telegram),
            Platform::QqBot => scene.qq_bot().post(chat, user, elsewhere).into(),
            Platform::Satori => scene.satori().post(chat, user, elsewhere).into(),
        }
    }

    fn posts(self, on_qq: Value, on_telegram: Value, elsewhere: &[Said<'_>]) -> Self {
        self.post(on_qq, on_telegram, elsewhere);
        self
    }

    /// Posts words, perhaps after an @ of the bot, and gives the message's id.
    pub(crate) fn writes(self, words: &str, mentions_bot: bool) -> String {
        let reference = if mentions_bot {
            let words = format!(" {words}");
            let on_telegram = written(&format!("@vicky_bot{words}"));
            self.post(
                json!([at(BOT), text(&words)]),
                on_telegram,
                &[Said::AtBot, Said::Words(&words)],
            )
        } else {
            self.post(json!([text(words)]), written(words), &[Said::Words(words)])
        };
        let id = reference.get("message_id").unwrap_or(&reference);
        id.as_str().map_or_else(|| id.to_string(), str::to_owned)
    }

    pub(crate) fn says(self, words: &str) -> Self {
        self.writes(words, false);
        self
    }

    /// With an @ of the bot.
    pub(crate) fn asks(self, words: &str) -> Self {
        self.writes(words, true);
        self
    }

    pub(crate) fn replies(self, to: &Heard, words: &str) -> Self {
        self.posts(
            json!([quote(to.reference.as_i64().unwrap_or_default()), text(words)]),
            json!({ "text": words, "reply_to_message": to.reference }),
            &[Said::Quote(to.reference.as_str().unwrap_or_default()), Said::Words(words)],
        )
    }

    fn post_picture(self, name: &str, picture: &[u8]) -> Value {
        let on_telegram = self.scene.api.state.lock().photo(picture);
        self.post(
            json!([image(&self.scene.web.put(name, picture))]),
            on_telegram,
            &[Said::Picture(picture)],
        )
    }

    pub(crate) fn shows(self, picture: &[u8]) -> Self {
        self.post_picture("picture", picture);
        self
    }

    /// Words with a picture after them.
    pub(crate) fn shows_with(self, words: &str, picture: &[u8]) -> Self {
        let mut on_telegram = self.scene.api.state.lock().photo(picture);
        on_telegram["caption"] = words.into();
        self.posts(
            json!([text(words), image(&self.scene.web.put("picture", picture))]),
            on_telegram,
            &[Said::Words(words), Said::Picture(picture)],
        )
    }

    /// Words with an @ of `user` after them.
    pub(crate) fn mentions(self, words: &str, user: i64) -> Self {
        let entity = json!({
            "type": "text_mention", "offset": words.encode_utf16().count(), "length": 3, "user": telegram_user(user),
        });
        self.posts(
            json!([text(words), at(user)]),
            json!({ "text": format!("{words}Ann"), "entities": [entity] }),
            &[Said::Words(words), Said::At(user)],
        )
    }

    /// Posts a picture, and then replies to it with words.
    pub(crate) fn quotes_picture(self, picture: &[u8], words: &str) -> Self {
        let reference = self.post_picture("quoted", picture);
        self.replies(
            &Heard { text: String::new(), has_picture: true, upload: None, reference },
            words,
        )
    }

    /// As one who administers the group on its platform.
    pub(crate) fn moderates(self, words: &str) -> Self {
        let Self { scene, chat, user, .. } = self;
        match self.platform {
            Platform::Qq => {
                scene.world.peer.post_as(
                    chat,
                    user,
                    json!({ "role": "admin" }),
                    json!([text(words)]),
                );
                return self;
            }
            Platform::Telegram => scene.api.state.lock().administrators.push(user),
            Platform::QqBot => scene.qq_bot().state.lock().administrators.push(user),
            Platform::Satori => scene.satori().state.lock().administrators.push(user),
        }
        self.says(words)
    }

    pub(crate) fn uploads(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let Scene { world, api, web, .. } = self.scene;
        world.peer.state.lock().qq.files.push((name.to_owned(), web.put("file", content)));
        let file =
            json!({ "file": name, "file_id": "0-0", "file_size": content.len().to_string() });
        let on_telegram = api.state.lock().document(name, content);
        self.posts(
            json!([{ "type": "file", "data": file }]),
            on_telegram,
            &[Said::File(name, content)],
        )
    }

    /// The bot's next message on official QQ or on Satori, with the request that has posted it.
    pub(crate) async fn next_shown(self) -> Shown {
        let log = || self.scene.world.log().text();
        let shown = match self.platform {
            Platform::QqBot => self.scene.qq_bot().next_shown(log).await,
            _ => self.scene.satori().next_shown(log).await,
        };
        assert_eq!(shown.chat, self.chat, "{shown:?}");
        shown
    }

    pub(crate) async fn next(self) -> Heard {
        let Scene { world, api, .. } = self.scene;
        match self.platform {
            Platform::Qq => {
                let sent = world.next_sent().await;
                assert_eq!(sent.chat, self.chat, "{sent:?}");
                let has_picture = sent.segments.to_string().contains(r#""type":"image""#);
                let upload = sent.text.split_once(":base64://").map(|(kind, data)| {
                    (
                        kind.replace("record", "audio"),
                        BASE64_STANDARD.decode(data).unwrap_or_default(),
                    )
                });
                Heard { text: sent.text, has_picture, upload, reference: sent.id.into() }
            }
            Platform::Telegram => {
                let posted = api.next_posted_or(|| world.log().text()).await;
                assert_eq!(posted.chat, telegram_chat(self.chat), "{posted:?}");
                let has_picture = posted.method == "sendPhoto";
                let upload = posted.file.map(|(name, bytes)| match posted.method.as_str() {
                    "sendPhoto" | "sendAnimation" => ("image".to_owned(), bytes),
                    "sendVoice" => ("audio".to_owned(), bytes),
                    "sendVideo" => ("video".to_owned(), bytes),
                    _ => (format!("file:{name}"), bytes),
                });
                Heard { text: posted.text, has_picture, upload, reference: posted.message }
            }
            Platform::QqBot | Platform::Satori => self.next_shown().await.into(),
        }
    }

    pub(crate) async fn hears(self, words: &str) -> Self {
        assert_eq!(self.next().await.text, words, "the log:\n{}", self.scene.world.log().text());
        self
    }

    pub(crate) async fn hears_about(self, fragment: &str) -> String {
        let (answer, log) = (self.next().await.text, self.scene.world.log().text());
        assert!(answer.contains(fragment), "{fragment:?} is not in {answer:?}. The log:\n{log}");
        answer
    }

    /// Has a turn, and gives the whole request that the model got.
    pub(crate) async fn tells(self, words: &str) -> String {
        self.scene.world.model.will([says("ok")]);
        self.asks(words).hears("ok").await;
        self.scene.world.model.last_request().to_string()
    }
}
