//! The Bot API's objects, with the fields that the adapter uses.

use std::{collections::HashMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The bot, as Telegram describes it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct BotAccount {
    /// Its user id.
    pub id: i64,
    /// The name with which people mention it, without the `@`.
    pub username: String,
    /// Whether privacy mode is off. While it is on, Telegram withholds most group messages from a
    /// bot that is not an administrator of the group.
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

impl fmt::Display for BotAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{} ({})", self.username, self.id)?;
        if !self.can_read_all_group_messages {
            f.write_str(
                ". Privacy mode hides most group messages from it: make it an administrator, or \
                 use /setprivacy at @BotFather and add it to its groups again.",
            )?;
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
pub(crate) struct Update {
    pub(crate) message: Option<Message>,
    pub(crate) callback_query: Option<CallbackQuery>,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub(crate) message_id: i64,
    pub(crate) date: i64,
    pub(crate) chat: Chat,
    pub(crate) from: Option<User>,
    pub(crate) sender_chat: Option<Chat>,
    pub(crate) message_thread_id: Option<i64>,
    #[serde(default)]
    pub(crate) is_topic_message: bool,
    pub(crate) reply_to_message: Option<Box<Message>>,
    pub(crate) forward_origin: Option<Origin>,
    pub(crate) via_bot: Option<User>,
    #[serde(default, alias = "caption")]
    pub(crate) text: String,
    #[serde(default, alias = "caption_entities")]
    pub(crate) entities: Vec<Entity>,
    /// One picture in several sizes.
    #[serde(default)]
    pub(crate) photo: Vec<File>,
    pub(crate) sticker: Option<File>,
    pub(crate) document: Option<File>,
    pub(crate) animation: Option<File>,
    pub(crate) audio: Option<File>,
    pub(crate) video: Option<File>,
    pub(crate) video_note: Option<File>,
    pub(crate) voice: Option<File>,
    #[serde(default)]
    pub(crate) new_chat_members: Vec<User>,
    pub(crate) left_chat_member: Option<User>,
    pub(crate) migrate_to_chat_id: Option<i64>,
    /// All other fields.
    #[serde(flatten)]
    pub(crate) others: HashMap<String, Value>,
}

#[derive(Deserialize)]
pub(crate) struct Chat {
    pub(crate) id: i64,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    #[serde(default)]
    pub(crate) title: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct User {
    pub(crate) id: i64,
    pub(crate) is_bot: bool,
    pub(crate) first_name: String,
    #[serde(skip_serializing)]
    pub(crate) last_name: Option<String>,
    #[serde(skip_serializing)]
    pub(crate) username: Option<String>,
}

impl User {
    pub(crate) fn name(&self) -> String {
        match &self.last_name {
            Some(last_name) => format!("{} {last_name}", self.first_name),
            None => self.first_name.clone(),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct ChatMember {
    pub(crate) status: String,
    pub(crate) user: User,
}

/// Who first wrote a forwarded message.
#[derive(Deserialize)]
pub(crate) struct Origin {
    pub(crate) sender_user: Option<User>,
    pub(crate) sender_user_name: Option<String>,
    #[serde(alias = "sender_chat")]
    pub(crate) chat: Option<Chat>,
}

/// A marked stretch of a text. Its offset and length count UTF-16 units.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Entity {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) offset: usize,
    pub(crate) length: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) user: Option<User>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) language: Option<String>,
}

/// A text with its entities.
#[derive(Clone, Default)]
pub(crate) struct Formatted {
    pub(crate) text: String,
    pub(crate) entities: Vec<Entity>,
    /// The length of `text` in UTF-16 units.
    units: usize,
}

impl Formatted {
    pub(crate) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.units += text.encode_utf16().count();
    }

    /// An entity that starts at the end of the text so far.
    pub(crate) fn open(&self, kind: &str) -> Entity {
        Entity { kind: kind.to_owned(), offset: self.units, ..Entity::default() }
    }

    pub(crate) fn close(&mut self, entity: Entity) {
        let length = self.units.saturating_sub(entity.offset);
        self.entities.extend((length > 0).then_some(Entity { length, ..entity }));
    }

    pub(crate) fn push_marked(&mut self, text: &str, entity: Entity) {
        self.push(text);
        self.close(entity);
    }
}

/// The fields that photos, stickers, documents and recordings have between them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct File {
    /// What a sticker stands for.
    pub(crate) emoji: Option<String>,
    pub(crate) file_id: String,
    pub(crate) file_name: Option<String>,
    pub(crate) file_size: Option<u64>,
    pub(crate) width: u32,
    pub(crate) is_animated: bool,
    pub(crate) is_video: bool,
    pub(crate) thumbnail: Option<Box<File>>,
}

#[derive(Deserialize)]
pub(crate) struct CallbackQuery {
    pub(crate) id: String,
    pub(crate) from: User,
    pub(crate) message: Option<Message>,
    pub(crate) data: Option<String>,
}
