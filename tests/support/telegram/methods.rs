//! What each method does, and what it refuses.

use serde_json::{Value, json};

use super::{
    Posted, Refusal, State, TELEGRAM_BOT, TOPIC, mistake,
    people::telegram_user,
    refusal,
    request::{Call, only_fields},
};

const ENTITY_KINDS: &str =
    "bold italic underline strikethrough spoiler code pre blockquote text_link text_mention";

impl State {
    pub(super) fn carry_out(&mut self, call: &Call) -> Result<Value, Refusal> {
        let text = |name: &str| call.fields[name].as_str().unwrap_or_default();
        match call.method.as_str() {
            "getMe" => {
                let mut bot = telegram_user(TELEGRAM_BOT);
                bot["can_read_all_group_messages"] = (!self.has_privacy_mode).into();
                Ok(bot)
            }
            "getChat" => {
                let id = self.target(&call.fields)?;
                Ok(json!({ "id": id, "type": "supergroup", "title": "The group" }))
            }
            "getChatMember" => {
                self.target(&call.fields)?;
                let id =
                    call.fields["user_id"].as_i64().ok_or_else(|| mistake("invalid user_id"))?;
                let status = match id {
                    _ if self.administrators.contains(&id) => "administrator",
                    _ if id == TELEGRAM_BOT || self.users.contains(&id) => "member",
                    _ => "left",
                };
                Ok(json!({ "status": status, "user": telegram_user(id) }))
            }
            "deleteMessage" => {
                let messages = &self.chats[&self.target(&call.fields)?];
                let is_there =
                    messages.iter().any(|it| it["message_id"] == call.fields["message_id"]);
                is_there
                    .then_some(true.into())
                    .ok_or_else(|| refusal(400, "Bad Request: message to delete not found"))
            }
            "getUserProfilePhotos" => match call.fields["user_id"].as_i64() {
                Some(id) if self.users.contains(&id) => {
                    let photo = self.photo(format!("avatar of {id}").as_bytes());
                    Ok(json!({ "total_count": 1, "photos": [photo["photo"]] }))
                }
                _ => Err(refusal(400, "Bad Request: user not found")),
            },
            "deleteWebhook" => {
                self.has_webhook = false;
                Ok(true.into())
            }
            "getFile" => match self.files.get(text("file_id")) {
                None => Err(refusal(400, "Bad Request: invalid file_id")),
                Some(bytes) if bytes.len() > 20 << 20 => {
                    Err(refusal(400, "Bad Request: file is too big"))
                }
                Some(_) => {
                    let id = text("file_id");
                    let path = format!("files/{id}");
                    Ok(json!({ "file_id": id, "file_unique_id": id, "file_path": path }))
                }
            },
            "answerCallbackQuery" if self.unanswered_presses.remove(text("callback_query_id")) => {
                Ok(true.into())
            }
            "answerCallbackQuery" => Err(refusal(400, "Bad Request: query is too old")),
            "sendChatAction" if text("action") == "typing" => {
                self.target(&call.fields).map(|_| true.into())
            }
            "sendChatAction" => Err(mistake("wrong parameter action in request")),
            _ => self.send(call),
        }
    }

    fn target(&self, fields: &Value) -> Result<i64, Refusal> {
        let chat = &fields["chat_id"];
        let chat = (chat.as_i64().or_else(|| chat.as_str()?.parse().ok()))
            .ok_or_else(|| mistake("chat not found"))?;
        match self.chats.get(&chat) {
            None if chat > 0 => {
                Err(refusal(403, "Forbidden: bot can't initiate conversation with a user"))
            }
            None => Err(refusal(400, "Bad Request: chat not found")),
            Some(_) if fields.get("message_thread_id").is_some_and(|id| id != TOPIC) => {
                Err(mistake("message thread not found"))
            }
            Some(_) => Ok(chat),
        }
    }

    fn send(&mut self, call: &Call) -> Result<Value, Refusal> {
        let (fields, chat) = (&call.fields, self.target(&call.fields)?);
        let (key, entities_key, limit) = match call.method.as_str() {
            "sendMessage" => ("text", "entities", 4096),
            _ => ("caption", "caption_entities", 1024),
        };
        let text = fields[key].as_str().unwrap_or_default();
        if key == "text" && text.trim().is_empty() {
            return Err(mistake("message text is empty"));
        }
        if text.chars().count() > limit {
            return Err(mistake(&format!("message {key} is too long")));
        }
        let entities = self.read_entities(text, &fields[entities_key])?;
        let mut content = self.read_media(call)?;
        if !text.is_empty() {
            content[key] = text.into();
        }
        if let Some(reply) = fields.get("reply_parameters") {
            let id = &reply["message_id"];
            match self.chats[&chat].iter().find(|message| message["message_id"] == *id) {
                Some(quoted) => content["reply_to_message"] = quoted.clone(),
                None if reply["allow_sending_without_reply"] == true => {}
                None => return Err(refusal(400, "Bad Request: message to be replied not found")),
            }
        }
        if let Some(markup) = fields.get("reply_markup") {
            check_buttons(markup)?;
            content["reply_markup"] = markup.clone();
        }
        if let Some(topic) = fields.get("message_thread_id") {
            content["message_thread_id"] = topic.clone();
            content["is_topic_message"] = true.into();
        }
        let message = self.add_message(chat, TELEGRAM_BOT, content);
        self.unread.push_back(Posted {
            method: call.method.clone(),
            chat,
            text: text.trim().to_owned(),
            entities,
            file: call.upload.clone(),
            message: message.clone(),
        });
        Ok(message)
    }

    fn read_entities(&self, text: &str, entities: &Value) -> Result<Vec<String>, Refusal> {
        let units: Vec<u16> = text.encode_utf16().collect();
        let read = |entity: &Value| {
            only_fields(entity, "type offset length url user language")?;
            let kind = (ENTITY_KINDS.split(' ').find(|kind| entity["type"] == *kind))
                .ok_or_else(|| mistake("can't parse MessageEntity: Unsupported type specified"))?;
            let number = |name: &str| entity[name].as_u64().map(|number| number as usize);
            let covered = (number("offset").zip(number("length")))
                .and_then(|(offset, length)| units.get(offset..offset + length))
                .and_then(|units| String::from_utf16(units).ok())
                .filter(|covered| !covered.is_empty())
                .ok_or_else(|| mistake("entity ends after the text, or within a character"))?;
            let url = entity["url"].as_str().and_then(|url| url::Url::parse(url).ok());
            let user = entity["user"]["id"].as_i64();
            match kind {
                "text_link" if !url.is_some_and(|url| url.authority().contains('.')) => {
                    Err(refusal(400, "Bad Request: entity URL is invalid: Wrong HTTP URL"))
                }
                "text_mention" if !user.is_some_and(|user| self.users.contains(&user)) => {
                    Err(refusal(400, "Bad Request: user not found"))
                }
                _ => Ok(format!("{kind} {covered}")),
            }
        };
        let entities = entities.as_array().map_or(&[][..], Vec::as_slice);
        if entities.len() > 100 {
            return Err(mistake("there are more entities than Telegram keeps"));
        }
        entities.iter().map(read).collect()
    }

    /// Fetches no address. One that ends with `.png` counts as a picture.
    fn read_media(&mut self, call: &Call) -> Result<Value, Refusal> {
        match (call.method.as_str(), &call.upload, call.fields["photo"].as_str()) {
            ("sendMessage", ..) => Ok(json!({})),
            (_, Some((_, bytes)), _) if bytes.is_empty() => {
                Err(refusal(400, "Bad Request: file must be non-empty"))
            }
            (
                "sendDocument" | "sendAnimation" | "sendVoice" | "sendVideo",
                Some((name, bytes)),
                _,
            ) => Ok(self.document(name, bytes)),
            ("sendPhoto", Some((_, bytes)), _) if bytes.len() > 10 << 20 => {
                Err(mistake("file is too big for a photo"))
            }
            ("sendPhoto", Some((_, bytes)), _) => {
                let picture = image::load_from_memory(bytes)
                    .map_err(|_| refusal(400, "Bad Request: IMAGE_PROCESS_FAILED"))?;
                let (width, height) = (picture.width(), picture.height());
                if width + height > 10_000 || width.max(height) > 20 * width.min(height) {
                    return Err(refusal(400, "Bad Request: PHOTO_INVALID_DIMENSIONS"));
                }
                Ok(self.photo(bytes))
            }
            ("sendPhoto", None, Some(url)) if url.starts_with("http") && url.ends_with(".png") => {
                Ok(self.photo(url.as_bytes()))
            }
            ("sendPhoto", None, Some(url)) if url.starts_with("http") => {
                Err(refusal(400, "Bad Request: failed to get HTTP URL content"))
            }
            _ => Err(mistake("there is no file in the request")),
        }
    }
}

fn check_buttons(markup: &Value) -> Result<(), Refusal> {
    let rows = markup["inline_keyboard"].as_array().ok_or_else(|| mistake("no keyboard"))?;
    for row in rows {
        for button in row.as_array().ok_or_else(|| mistake("a row must be an Array"))? {
            only_fields(button, "text callback_data")?;
            let data = button["callback_data"].as_str().unwrap_or_default();
            if !button["text"].is_string() || !(1..=64).contains(&data.len()) {
                return Err(mistake("BUTTON_DATA_INVALID"));
            }
        }
    }
    Ok(())
}
