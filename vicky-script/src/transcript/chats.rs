//! The chat platform that a transcript plays: its messages, their parts and its log.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use vicky_core::{
    Agent, Content, ConversationId, Inbound, Messenger, SendError, UserId,
    chats::{ChatError, Chats, MediaKind, Posted, PostedMedia, PostedPart},
};

use super::pictures::{self, Pictures};
use crate::{apart::Said, host::simulation::Simulation};

/// The name of the bot in a transcript.
pub(super) const BOT: &str = "bot";
const MAX_LOGGED: usize = 10_000;

pub(super) struct StagedChats {
    platform: String,
    said: Said,
    simulation: Arc<Simulation>,
    pictures: Pictures,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    messages: VecDeque<Logged>,
    /// How many there have ever been.
    count: usize,
    /// An attachment's reference is its place in this list.
    attachments: Vec<Bytes>,
}

struct Logged {
    chat: ConversationId,
    posted: Posted,
    /// The id by which a script can take it back.
    own_id: Option<String>,
}

/// What [`Inbound::original`] holds.
struct Original {
    parts: Vec<PostedPart>,
    quoted: Option<Posted>,
}

impl StagedChats {
    pub(super) fn new(
        platform: &str,
        said: Said,
        simulation: Arc<Simulation>,
        pictures: Pictures,
    ) -> Self {
        Self { platform: platform.to_owned(), said, simulation, pictures, log: Mutex::default() }
    }

    /// Gives a person's message its id, its parts, and the latest message of `quoting` as its quote.
    pub(super) fn post(&self, message: &mut Inbound, quoting: Option<&str>) -> Result<(), String> {
        let parts = self.parts_of(&message.text)?;
        let quoted = quoting.map(|who| self.latest_of(who, &message.conversation)).transpose()?;
        message.text = String::from_iter(parts.iter().map(|part| match part {
            PostedPart::Text(text) => text.clone(),
            PostedPart::Mention(user) => format!("@{user}"),
            _ => pictures::MARK.to_owned(),
        }));
        let posted = Posted {
            user: Some(message.speaker.id.clone()),
            name: message.speaker.name.clone(),
            text: message.text.clone(),
            parts: parts.clone(),
            ..Posted::default()
        };
        message.id = Some(self.record(&message.conversation, posted, None));
        message.original = Some(Arc::new(Original { parts, quoted }));
        Ok(())
    }

    fn latest_of(&self, who: &str, chat: &ConversationId) -> Result<Posted, String> {
        let is_wanted = |it: &&Logged| {
            it.chat == *chat && it.posted.user.as_ref().is_some_and(|user| user.as_str() == who)
        };
        let latest = self.log.lock().messages.iter().rfind(is_wanted).map(|it| it.posted.clone());
        latest.ok_or_else(|| format!("{who} has said nothing in this chat that could be quoted"))
    }

    fn parts_of(&self, mut text: &str) -> Result<Vec<PostedPart>, String> {
        let (mut parts, mut is_in_word) = (Vec::new(), false);
        while let Some(first) = text.chars().next() {
            let after_first = text.strip_prefix(first).unwrap_or_default();
            let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
            let may_mention = first == '@' && !is_in_word;
            let name =
                after_first.split(|c| !may_mention || !is_in_name(c)).next().unwrap_or_default();
            is_in_word = first.is_ascii_alphanumeric();
            text = if let Some((file, rest)) = pictures::split_mark(text) {
                parts.push(self.attach(file)?);
                rest
            } else if !name.is_empty() {
                parts.push(PostedPart::Mention(name.into()));
                after_first.strip_prefix(name).unwrap_or_default()
            } else {
                match parts.last_mut() {
                    Some(PostedPart::Text(words)) => words.push(first),
                    _ => parts.push(PostedPart::Text(first.into())),
                }
                after_first
            };
        }
        Ok(parts)
    }

    fn attach(&self, file: Option<&str>) -> Result<PostedPart, String> {
        let (bytes, mut log) = (self.pictures.read(file)?, self.log.lock());
        let reference = log.attachments.len().to_string();
        log.attachments.push(bytes);
        let name = file.unwrap_or("image.png").to_owned();
        Ok(PostedPart::Media(PostedMedia { kind: MediaKind::Image, name, url: None, reference }))
    }

    /// Gives the message's id.
    fn record(&self, chat: &ConversationId, mut posted: Posted, own_id: Option<String>) -> String {
        let mut log = self.log.lock();
        log.count += 1;
        let id = log.count.to_string();
        (posted.id, posted.time_ms) = (id.clone(), Some(self.simulation.now().timestamp_millis()));
        if log.messages.len() == MAX_LOGGED {
            log.messages.pop_front();
        }
        log.messages.push_back(Logged { chat: chat.clone(), posted, own_id });
        id
    }
}

fn original(message: &Inbound) -> Option<&Original> {
    message.original.as_ref()?.downcast_ref()
}

impl Messenger for StagedChats {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        if !content.is_blank() {
            let text = content.to_string();
            let posted = Posted {
                user: Some(BOT.into()),
                name: BOT.to_owned(),
                is_own: true,
                parts: vec![PostedPart::Text(text.clone())],
                text,
                ..Posted::default()
            };
            self.record(to, posted, content.id().map(str::to_owned));
        }
        self.said.send(to, content)
    }
}

#[async_trait]
impl Chats for StagedChats {
    fn platform(&self, _: &ConversationId) -> Option<String> {
        Some(self.platform.clone())
    }

    fn parts(&self, message: &Inbound) -> Option<Vec<PostedPart>> {
        Some(original(message)?.parts.clone())
    }

    async fn quoted(&self, _: &Agent, message: &Inbound) -> Option<Posted> {
        original(message)?.quoted.clone()
    }

    async fn download(&self, reference: &str, max_bytes: usize) -> Result<Vec<u8>, ChatError> {
        let log = self.log.lock();
        match reference.parse().ok().and_then(|place: usize| log.attachments.get(place)) {
            Some(bytes) if bytes.len() > max_bytes => Err(ChatError::TooLarge),
            Some(bytes) => Ok(bytes.to_vec()),
            None => Err(ChatError::Failed("there is no such attachment".to_owned())),
        }
    }

    async fn avatar(&self, _: &UserId, _: usize) -> Result<Option<Vec<u8>>, ChatError> {
        Ok(self.pictures.read(None).ok().map(Vec::from))
    }

    async fn history(
        &self,
        _: &Agent,
        chat: &ConversationId,
        since_ms: i64,
        limit: usize,
    ) -> Result<Vec<Posted>, ChatError> {
        let log = self.log.lock();
        let wanted = log
            .messages
            .iter()
            .filter(|it| it.chat == *chat && it.posted.time_ms >= Some(since_ms));
        let mut latest = Vec::from_iter(wanted.rev().take(limit).map(|it| it.posted.clone()));
        latest.reverse();
        Ok(latest)
    }

    async fn recall(&self, chat: &ConversationId, id: &str, _: i64) -> Result<(), ChatError> {
        let mut log = self.log.lock();
        let place = log.messages.iter().position(|it| it.own_id.as_deref() == Some(id));
        let gone = place.and_then(|place| log.messages.remove(place));
        let gone = gone.ok_or_else(|| ChatError::Failed("there is no such message".to_owned()))?;
        let notice = self.said.send(chat, format!("[recalled] {}", gone.posted.text).into());
        notice.map_err(|error| ChatError::Failed(error.to_string()))
    }
}
