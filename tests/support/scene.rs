//! `vicky run` on any chat platform, for tests that must hold on all of them.

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    model::says,
    peer::{BOT, Chat, Peer, at, image, quote, text},
    program::Process,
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
}

impl Platform {
    /// The id that the agent, scripts and `groups` have for a person.
    pub(crate) fn user_id(self, user: i64) -> String {
        match self {
            Self::Qq => user.to_string(),
            Self::Telegram => format!("telegram:{user}"),
        }
    }

    pub(crate) fn group_id(self, group: i64) -> String {
        match self {
            Self::Qq => group.to_string(),
            Self::Telegram => format!("telegram:{}", telegram_chat(Chat::Group(group))),
        }
    }

    pub(crate) fn config_key(self) -> &'static str {
        match self {
            Self::Qq => "oneBot",
            Self::Telegram => "telegram",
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

pub(crate) struct Scene {
    pub(crate) world: World,
    pub(crate) api: BotApi,
    /// The first of the platforms that are switched on.
    pub(crate) platform: Platform,
    has_qq: bool,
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

impl Scene {
    /// Only `platforms` are switched on.
    pub(crate) async fn start(
        platforms: &[Platform],
        mut settings: Value,
        files: &[(&str, &str)],
    ) -> Self {
        let (api, has_qq) = (BotApi::start().await, platforms.contains(&Platform::Qq));
        if platforms.contains(&Platform::Telegram) {
            let given = std::mem::replace(&mut settings["telegram"], telegram_settings(&api));
            for (key, value) in given.as_object().into_iter().flatten() {
                settings["telegram"][key] = value.clone();
            }
        }
        if !has_qq {
            settings["oneBot"] = Value::Null;
        }
        let world = World::start_unconnected(Peer::start().await, settings, files).await;
        world.peer.connection(has_qq.into()).await;
        Self { world, api, platform: platforms[0], has_qq, web: Web::start().await }
    }

    pub(crate) async fn restart(&mut self, signal: Signal) {
        let world = &mut self.world;
        let connections = world.peer.state.lock().connections;
        world.bot.signal(signal);
        world.bot.end().await;
        assert!(!world.log().text().contains(TELEGRAM_SECRET), "{}", world.log().text());
        world.bot = Process::start(&mut world.home.command(&["run"]));
        world.peer.connection(connections + usize::from(self.has_qq)).await;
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
            let log = self.world.log().text();
            assert!(!log.contains(TELEGRAM_SECRET), "{log}");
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

    fn posts(self, on_qq: Value, on_telegram: Value) -> Self {
        let Scene { world, api, .. } = self.scene;
        match self.platform {
            Platform::Qq => _ = world.peer.post(self.chat, self.user, on_qq),
            Platform::Telegram => _ = api.post(telegram_chat(self.chat), self.user, on_telegram),
        }
        self
    }

    pub(crate) fn says(self, words: &str) -> Self {
        self.posts(json!([text(words)]), written(words))
    }

    /// With an @ of the bot.
    pub(crate) fn asks(self, words: &str) -> Self {
        let words = format!(" {words}");
        self.posts(json!([at(BOT), text(&words)]), written(&format!("@vicky_bot{words}")))
    }

    pub(crate) fn replies(self, to: &Heard, words: &str) -> Self {
        let on_qq = json!([quote(to.reference.as_i64().unwrap_or_default()), text(words)]);
        self.posts(on_qq, json!({ "text": words, "reply_to_message": to.reference }))
    }

    pub(crate) fn shows(self, picture: &[u8]) -> Self {
        let on_telegram = self.scene.api.state.lock().photo(picture);
        self.posts(json!([image(&self.scene.web.put("picture", picture))]), on_telegram)
    }

    /// Words with a picture after them.
    pub(crate) fn shows_with(self, words: &str, picture: &[u8]) -> Self {
        let mut on_telegram = self.scene.api.state.lock().photo(picture);
        on_telegram["caption"] = words.into();
        self.posts(
            json!([text(words), image(&self.scene.web.put("picture", picture))]),
            on_telegram,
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
        )
    }

    /// Posts a picture, and then replies to it with words.
    pub(crate) fn quotes_picture(self, picture: &[u8], words: &str) -> Self {
        let Scene { world, api, web, .. } = self.scene;
        let shown = match self.platform {
            Platform::Qq => world
                .peer
                .post(self.chat, self.user, json!([image(&web.put("quoted", picture))]))
                .into(),
            Platform::Telegram => {
                let photo = api.state.lock().photo(picture);
                api.post(telegram_chat(self.chat), self.user, photo)
            }
        };
        self.replies(
            &Heard { text: String::new(), has_picture: true, upload: None, reference: shown },
            words,
        )
    }

    /// As one who administers the group on its platform.
    pub(crate) fn moderates(self, words: &str) -> Self {
        let Scene { world, api, .. } = self.scene;
        api.state.lock().administrators.push(self.user);
        match self.platform {
            Platform::Qq => {
                _ = world.peer.post_as(
                    self.chat,
                    self.user,
                    json!({ "role": "admin" }),
                    json!([text(words)]),
                )
            }
            Platform::Telegram => _ = self.says(words),
        }
        self
    }

    pub(crate) fn uploads(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let Scene { world, api, web, .. } = self.scene;
        world.peer.state.lock().qq.files.push((name.to_owned(), web.put("file", content)));
        let file =
            json!({ "file": name, "file_id": "0-0", "file_size": content.len().to_string() });
        let on_telegram = api.state.lock().document(name, content);
        self.posts(json!([{ "type": "file", "data": file }]), on_telegram)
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
