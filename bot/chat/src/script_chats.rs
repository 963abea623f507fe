//! What scripts get of the chats: the parts and quotes of messages, files, the chat log and recalls.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    sync::OnceCell,
    time::{Instant, sleep, timeout},
};
use vicky_core::{
    Agent, ConversationId, HookPoint, Inbound, UserId, async_trait,
    chats::{ChatError, Chats, MediaKind, Posted, PostedMedia, PostedPart},
};

use crate::{
    adapter::DownloadError,
    components::Components,
    directory::LOOK_UP_TIMEOUT,
    ids::Ids,
    log::{Entry, Source, may_be_forgotten},
    message::{Address, FileRef, Message, Part, words},
    platform::Platform,
};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a recall waits for its message to go out, and how often it looks.
const SEND_TIMEOUT: Duration = Duration::from_secs(20);
const SEND_POLL: Duration = Duration::from_millis(250);

/// A message as it has arrived. It travels in [`Inbound::original`].
pub(crate) struct Original {
    parts: Vec<Part>,
    /// The message that it replies to, if the platform has delivered that with it.
    quoted: Option<Message>,
    /// The same for scripts. It is looked up once, however many of them ask.
    found: OnceCell<Option<Posted>>,
}

impl Original {
    /// With no parts, it does nothing.
    pub(crate) fn attach(inbound: &mut Inbound, parts: &[Part], quoted: Option<&Message>) {
        if !parts.is_empty() {
            inbound.original = Some(Arc::new(Self {
                parts: parts.to_vec(),
                quoted: quoted.cloned(),
                found: OnceCell::new(),
            }));
        }
    }

    fn of(inbound: &Inbound) -> Option<&Self> {
        inbound.original.as_deref()?.downcast_ref()
    }
}

/// What a [`PostedMedia::reference`] holds.
#[derive(Serialize, Deserialize)]
struct Reference {
    chat: String,
    origin: String,
    file: FileRef,
}

pub(crate) struct ScriptChats(pub(crate) Arc<Components>);

fn failed(reason: impl ToString) -> ChatError {
    ChatError::Failed(reason.to_string())
}

fn posted_parts(parts: &[Part], ids: &Ids, place: &Address) -> Vec<PostedPart> {
    let media = |kind, file: &FileRef| {
        let chat = ids.conversation(&place.chat).to_string();
        let origin = ids.origin(&Address { reply_token: None, ..place.clone() });
        let reference = Reference { chat, origin, file: file.clone() };
        let reference = serde_json::to_string(&reference).unwrap_or_default();
        PostedPart::Media(PostedMedia {
            kind,
            name: file.name.clone(),
            url: file.url.clone(),
            reference,
        })
    };
    let other = |kind: &str, text: &str| PostedPart::Other { kind: kind.into(), text: text.into() };
    let posted = parts.iter().filter_map(|part| {
        Some(match part {
            Part::Quote(_) => return None,
            Part::Text(text) => PostedPart::Text(text.clone()),
            Part::Mention(user) => PostedPart::Mention(ids.user(user)),
            Part::Image(file) | Part::Sticker(file) => media(MediaKind::Image, file),
            Part::Voice { file, .. } => media(MediaKind::Audio, file),
            Part::Other { kind, file: Some(file) } if kind.contains("video") => {
                media(MediaKind::Video, file)
            }
            Part::File(file) | Part::Other { file: Some(file), .. } => media(MediaKind::File, file),
            Part::Card { title, text } => {
                PostedPart::Card { title: title.clone(), text: text.clone() }
            }
            Part::Forward(_) => other("forward", ""),
            Part::Foreign { text, .. } => other("forward", text),
            Part::Labelled { kind, text } => other(kind, text),
            Part::Other { kind, file: None } => other(kind, ""),
        })
    });
    posted.collect()
}

/// The parts of a message whose text has become `text`. Its files stay, and the mentions that are still in it.
fn with_other_words(old: Vec<PostedPart>, mut text: &str) -> Vec<PostedPart> {
    let (mut parts, mut media) = (Vec::new(), Vec::new());
    for part in old {
        match &part {
            PostedPart::Media(_) => media.push(part),
            PostedPart::Mention(user)
                if let Some((before, after)) = text.split_once(&format!("@{user}")) =>
            {
                parts.extend([PostedPart::Text(before.to_owned()), part]);
                text = after;
            }
            _ => {}
        }
    }
    parts.push(PostedPart::Text(text.to_owned()));
    parts.retain(|part| !matches!(part, PostedPart::Text(text) if text.is_empty()));
    [parts, media].concat()
}

fn from_platform(message: Message, ids: &Ids, place: &Address) -> Posted {
    Posted {
        id: message.id.unwrap_or_default(),
        user: (!message.sender.is_empty()).then(|| ids.user(&message.sender)),
        name: message.name,
        is_own: message.sender == place.account,
        time_ms: message.time.map(|seconds| seconds.saturating_mul(1000)),
        text: words(&message.parts, &ids.prefix),
        parts: posted_parts(&message.parts, ids, place),
    }
}

fn from_log(entry: &Entry, text: String) -> Posted {
    let Inbound { id, speaker, sent_at, .. } = &entry.inbound;
    Posted {
        id: id.clone().unwrap_or_default(),
        user: Some(speaker.id.clone()),
        name: speaker.name.clone(),
        is_own: entry.source() == Source::Own,
        time_ms: Some(sent_at.timestamp_millis()),
        text,
        parts: Vec::new(),
    }
}

impl ScriptChats {
    fn platform_of(&self, chat: &ConversationId) -> Result<&Platform, ChatError> {
        self.0
            .platforms
            .of(chat)
            .map(|it| &**it)
            .ok_or_else(|| failed(format!("{chat} is no chat")))
    }

    async fn fetch_file(
        &self,
        platform: &Platform,
        place: &Address,
        file: &FileRef,
        max_bytes: usize,
    ) -> Result<Vec<u8>, ChatError> {
        let download = async {
            let _permit = self.0.script_downloads.acquire().await;
            platform.adapter.download(place, file, max_bytes).await
        };
        match timeout(DOWNLOAD_TIMEOUT, download).await.map_err(|_| failed("it took too long"))? {
            Ok(bytes) => Ok(bytes),
            Err(DownloadError::TooLarge(_)) => Err(ChatError::TooLarge),
            Err(DownloadError::Failed(reason)) => Err(ChatError::Failed(reason)),
        }
    }

    /// Gives none if the message has been erased or withheld, or cannot be fetched.
    async fn find_quoted(&self, agent: &Agent, asked: &Inbound, id: &str) -> Option<Posted> {
        let (log, chat) = (&self.0.log, &asked.conversation);
        let Platform { ids, adapter, .. } = self.platform_of(chat).ok()?;
        let place = ids.address(chat, asked.route.as_deref());
        let fetch = async || match Original::of(asked)?.quoted.clone() {
            Some(delivered) => Some(delivered),
            None => timeout(LOOK_UP_TIMEOUT, adapter.message(&place, id)).await.ok()?,
        };
        if log.is_recalled(chat, id) {
            return None;
        }
        let forgotten = agent.forgotten(chat).await.ok()?;
        let logged = log.find_to_show(chat, &[id], &forgotten).await.pop();
        let Some(entry) = logged.filter(|entry| entry.source() != Source::Unheard) else {
            let message = fetch().await?;
            let is_erased = may_be_forgotten(&message, &place.account, ids, &forgotten);
            return (!is_erased).then(|| from_platform(message, ids, &place));
        };
        let readable = entry.readable(agent.has_hooks(HookPoint::Message))?;
        let mut posted = from_log(&entry, readable.text);
        // The log has mentions and the bot's own pictures only as words, and its links expire.
        let has_more_than_text =
            posted.text.contains(['@', '[']) && entry.readable_parts(false).is_some();
        let fetched = if has_more_than_text { fetch().await } else { None };
        let has_same_words = |message: &Message| {
            // An erasing may have cut something out of the bot's message.
            !posted.is_own
                || message.parts.iter().all(|part| match part {
                    Part::Text(text) => posted.text.contains(text.trim()),
                    _ => true,
                })
        };
        posted.parts = match fetched.filter(has_same_words) {
            Some(message) => posted_parts(&message.parts, ids, &place),
            None => {
                let text = Some(posted.text.replace("[image]", "")).filter(|it| !it.is_empty());
                let others = posted_parts(readable.parts, ids, &place);
                text.map(PostedPart::Text).into_iter().chain(others).collect()
            }
        };
        Some(posted)
    }

    /// The entries of the bot's message with this id of its sender's. A long message has several.
    async fn wait_until_sent(
        &self,
        chat: &ConversationId,
        id: &str,
        since_ms: i64,
    ) -> Vec<Arc<Entry>> {
        let is_it =
            |entry: &Arc<Entry>| entry.addressees.iter().any(|it| it.own_id.as_deref() == Some(id));
        let end = Instant::now() + SEND_TIMEOUT;
        loop {
            let mut entries = self.0.log.recent(Some(chat));
            if !entries.iter().any(is_it) {
                entries = self.0.log.first_since(chat, since_ms).await;
            }
            entries.retain(is_it);
            if !entries.is_empty() || Instant::now() >= end {
                return entries;
            }
            sleep(SEND_POLL).await;
        }
    }
}

#[async_trait]
impl Chats for ScriptChats {
    fn platform(&self, chat: &ConversationId) -> Option<String> {
        self.0.platforms.of(chat).map(|platform| platform.ids.platform.clone())
    }

    fn parts(&self, message: &Inbound) -> Option<Vec<PostedPart>> {
        let (original, ids) =
            (Original::of(message)?, &self.0.platforms.of(&message.conversation)?.ids);
        let place = ids.address(&message.conversation, message.route.as_deref());
        let mut parts = posted_parts(&original.parts, ids, &place);
        // A hook has changed the words, or they were merged with those of other messages.
        if words(&original.parts, &ids.prefix) != message.text {
            parts = with_other_words(parts, &message.text);
        }
        Some(parts)
    }

    async fn quoted(&self, agent: &Agent, message: &Inbound) -> Option<Posted> {
        let original = Original::of(message)?;
        let id = original.parts.iter().find_map(Part::quoted)?;
        let found =
            original.found.get_or_init(|| self.find_quoted(agent, message, id)).await.clone();
        Some(Posted { id: id.to_owned(), ..found.unwrap_or_default() })
    }

    async fn download(&self, reference: &str, max_bytes: usize) -> Result<Vec<u8>, ChatError> {
        let Reference { chat, origin, file } = serde_json::from_str(reference).map_err(failed)?;
        if file.size.is_some_and(|size| size > max_bytes as u64) {
            return Err(ChatError::TooLarge);
        }
        let chat = chat.parse().map_err(failed)?;
        let platform = self.platform_of(&chat)?;
        self.fetch_file(platform, &platform.ids.address(&chat, Some(&origin)), &file, max_bytes)
            .await
    }

    async fn avatar(&self, user: &UserId, max_bytes: usize) -> Result<Option<Vec<u8>>, ChatError> {
        let chat = ConversationId::private(user.as_str());
        let Ok(platform) = self.platform_of(&chat) else { return Ok(None) };
        let account = platform.logged_in_for(&chat).ok_or_else(|| failed("the bot is offline"))?;
        let place = Address::new(platform.ids.chat(&chat), account);
        match timeout(LOOK_UP_TIMEOUT, platform.adapter.avatar(&place)).await.ok().flatten() {
            Some(file) => self.fetch_file(platform, &place, &file, max_bytes).await.map(Some),
            None => Ok(None),
        }
    }

    async fn history(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        since_ms: i64,
        limit: usize,
    ) -> Result<Vec<Posted>, ChatError> {
        let unreadable = |error| {
            tracing::warn!("the chat log was not read: {error}");
            failed("the chat log cannot be read")
        };
        let forgotten = agent.forgotten(chat).await.map_err(unreadable)?;
        let mut entries = self.0.log.read_back(chat, limit).await.map_err(unreadable)?;
        self.0.log.drop_doubtful(&mut entries, &forgotten);
        entries.retain(|entry| {
            entry.source() != Source::Unheard
                && entry.inbound.sent_at.timestamp_millis() >= since_ms
        });
        let has_hooks = agent.has_hooks(HookPoint::Message);
        let readable = entries
            .iter()
            .filter_map(|entry| Some(from_log(entry, entry.readable(has_hooks)?.text)));
        Ok(readable.collect())
    }

    async fn recall(
        &self,
        chat: &ConversationId,
        id: &str,
        since_ms: i64,
    ) -> Result<(), ChatError> {
        let Platform { ids, adapter, .. } = self.platform_of(chat)?;
        let entries = self.wait_until_sent(chat, id, since_ms).await;
        if entries.is_empty() {
            return Err(failed(
                "that message has not gone out, or is too old, or has been taken back",
            ));
        }
        for entry in entries {
            if entry.addressees.iter().any(|part| part.own_id.as_deref() != Some(id)) {
                return Err(failed("in a backlog, that answer has shared a message with others"));
            }
            let posted = entry
                .inbound
                .id
                .as_deref()
                .ok_or_else(|| failed("the platform has given it no id"))?;
            let place = Address::new(ids.chat(chat), &entry.account);
            adapter.recall(&place, posted).await.map_err(ChatError::Failed)?;
            self.0.log.recall(chat, posted);
        }
        Ok(())
    }
}
