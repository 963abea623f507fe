//! What people do in Telegram, and the updates that the bot gets for it.

use serde_json::{Value, json};

use super::{BotApi, Posted, State, TELEGRAM_BOT, TOPIC};

pub(crate) fn telegram_user(id: i64) -> Value {
    if id == TELEGRAM_BOT {
        return json!({ "id": id, "is_bot": true, "first_name": "Vicky", "username": "vicky_bot" });
    }
    json!({ "id": id, "is_bot": false, "first_name": format!("user{id}") })
}

/// The content of a text message, with the entities that Telegram finds in it.
pub(crate) fn written(text: &str) -> Value {
    let (mut entities, mut offset) = (Vec::new(), 0);
    for word in text.split([' ', '\n']) {
        let length = word.encode_utf16().count();
        let kind = match word.chars().next() {
            Some('@') => Some("mention"),
            Some('/') => Some("bot_command"),
            _ => None,
        };
        entities
            .extend(kind.map(|kind| json!({ "type": kind, "offset": offset, "length": length })));
        offset += length + 1;
    }
    if entities.is_empty() {
        json!({ "text": text })
    } else {
        json!({ "text": text, "entities": entities })
    }
}

/// `content` as it is posted in a topic, where it replies to the topic's creation.
pub(crate) fn in_topic(chat: i64, mut content: Value) -> Value {
    content["message_thread_id"] = TOPIC.into();
    content["is_topic_message"] = true.into();
    content["reply_to_message"] = json!({
        "message_id": TOPIC, "date": 1, "chat": describe_chat(chat),
        "from": telegram_user(TELEGRAM_BOT),
        "forum_topic_created": { "name": "A topic", "icon_color": 7_322_096 },
    });
    content
}

fn describe_chat(id: i64) -> Value {
    if id > 0 {
        json!({ "id": id, "type": "private", "first_name": format!("user{id}") })
    } else {
        json!({ "id": id, "type": "supergroup", "title": "A group", "is_forum": true })
    }
}

impl State {
    pub(super) fn add_message(&mut self, chat: i64, user: i64, content: Value) -> Value {
        self.users.insert(user);
        let messages = self.chats.entry(chat).or_default();
        let mut message = json!({
            "message_id": messages.len() + 1, "date": chrono::Utc::now().timestamp(),
            "chat": describe_chat(chat), "from": telegram_user(user),
        });
        for (name, value) in content.as_object().unwrap() {
            message[name] = value.clone();
        }
        // Telegram gives a quoted message without the one that it quotes in turn.
        if let Some(Value::Object(quoted)) = message.get_mut("reply_to_message") {
            quoted.remove("reply_to_message");
        }
        messages.push(message.clone());
        message
    }

    fn add_file(&mut self, bytes: &[u8]) -> Value {
        let id = format!("file{}", self.files.len());
        self.files.insert(id.clone(), bytes.to_vec());
        json!({ "file_id": id, "file_unique_id": id, "file_size": bytes.len() })
    }

    /// The content of a message with a photo, which comes with a smaller copy.
    pub(crate) fn photo(&mut self, bytes: &[u8]) -> Value {
        let sizes = [(90, &b"a thumbnail"[..]), (800, bytes)].map(|(side, bytes)| {
            let mut size = self.add_file(bytes);
            (size["width"], size["height"]) = (side.into(), side.into());
            size
        });
        json!({ "photo": sizes })
    }

    /// The content of a message with a file.
    pub(crate) fn document(&mut self, name: &str, bytes: &[u8]) -> Value {
        let mut file = self.add_file(bytes);
        file["file_name"] = name.into();
        json!({ "document": file })
    }
}

impl BotApi {
    /// Someone posts a message with the fields of `content`. Gives the whole message.
    pub(crate) fn post(&self, chat: i64, user: i64, content: Value) -> Value {
        let message = self.state.lock().add_message(chat, user, content);
        self.add_update("message", message.clone());
        message
    }

    pub(crate) fn say(&self, chat: i64, user: i64, text: &str) -> Value {
        self.post(chat, user, written(text))
    }

    /// Someone presses the first button of a message.
    pub(crate) fn press(&self, user: i64, posted: &Posted) {
        let data = &posted.message["reply_markup"]["inline_keyboard"][0][0]["callback_data"];
        self.press_with(user, posted, data.as_str().expect("the message has no button"));
    }

    /// A client can send any data as the press of a button.
    pub(crate) fn press_with(&self, user: i64, posted: &Posted, data: &str) {
        let id = format!("9000{}", self.state.lock().last_update_id);
        self.state.lock().unanswered_presses.insert(id.clone());
        let query = json!({
            "id": id, "from": telegram_user(user), "message": posted.message,
            "chat_instance": "1", "data": data,
        });
        self.add_update("callback_query", query);
    }

    pub(crate) fn add_update(&self, kind: &str, content: Value) {
        let mut state = self.state.lock();
        state.last_update_id += 1;
        let update = json!({ "update_id": state.last_update_id, kind: content });
        state.updates.push_back(update);
        drop(state);
        self.changes.send_replace(());
    }
}
