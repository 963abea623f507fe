//! The test group: a chat platform that the console plays.
//!
//! It is an adapter like any other, so its messages pass the same lists, wake rules, hooks, limits
//! and outbox as those of a real group. What a platform would keep is in its thread.

use std::{
    collections::HashMap,
    fmt,
    future::pending,
    sync::{Arc, OnceLock},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use vicky_chat::{
    Adapter, Address, Capabilities, Chat, DownloadError, Event, EventSender, FileRef, Incoming,
    Member, Message, OWN_NAME, Outgoing, Part, SendError, TEST_GROUP, TEST_PLATFORM,
};
use vicky_core::{
    Content, ConversationId, Language, StateStore, StoreError, async_trait, forgetting::recordable,
    text::fingerprint,
};

use crate::{
    error::ApiError,
    sessions::test_group,
    threads::{File, Item, Kind, MAX_ITEMS, ThreadEraser, Threads},
};

const ACCOUNT: &str = "bot";

/// Who a person in the test group is to the bot.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TestRole {
    #[default]
    Member,
    Moderator,
    Admin,
}

/// A message that someone posts in the test group.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Post {
    /// The nickname. Each is a person of its own, but all admins are one.
    pub(crate) name: String,
    pub(crate) role: TestRole,
    /// `@NAME` in it mentions the bot, or someone who has spoken in the group.
    pub(crate) text: String,
    /// The id of the message that it quotes.
    pub(crate) quote: Option<u64>,
}

/// The adapter of the test group.
pub struct TestGroup {
    pub(crate) threads: Arc<Threads>,
    /// The title and the capabilities of the platform that the test group stands for.
    imitated: Mutex<(&'static str, Capabilities)>,
    language: Mutex<Language>,
    /// It is there while the adapter runs.
    events: Mutex<Option<EventSender>>,
    /// Also gets each message of the bot's in the group.
    listener: OnceLock<Box<dyn Fn(Content) + Send + Sync>>,
}

/// The platform's own form of an id.
fn bare(user: &str) -> &str {
    user.strip_prefix(TEST_PLATFORM).and_then(|rest| rest.strip_prefix(':')).unwrap_or(user)
}

/// Splits a text at its mentions. `names` has the id for each name.
fn parts_of(text: &str, names: &HashMap<String, String>) -> Vec<Part> {
    let (mut parts, mut words, mut rest) = (Vec::new(), String::new(), text);
    while let Some((before, after)) = rest.split_once('@') {
        words.push_str(before);
        let named = names.iter().filter_map(|(name, id)| Some((after.strip_prefix(name)?, id)));
        match named.min_by_key(|(after_name, _)| after_name.len()) {
            Some((after_name, id)) => {
                parts.extend([Part::Text(std::mem::take(&mut words)), Part::Mention(id.clone())]);
                rest = after_name;
            }
            None => {
                words.push('@');
                rest = after;
            }
        }
    }
    parts.push(Part::Text(words + rest));
    parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
    parts
}

fn message_of(item: &Item, names: &HashMap<String, String>) -> Message {
    let files = item.files.iter().enumerate().map(|(index, file)| {
        let id = format!("{}.{index}", item.id);
        let reference = FileRef { name: file.name.clone(), id, ..FileRef::default() };
        if file.is_picture { Part::Image(reference) } else { Part::File(reference) }
    });
    let quote = item.quote.clone().map(Part::Quote);
    Message {
        id: Some(item.id.to_string()),
        time: Some(item.time_ms() / 1000),
        sender: item.user.as_deref().map_or(ACCOUNT, bare).to_owned(),
        name: item.name.clone(),
        parts: quote.into_iter().chain(parts_of(&item.text, names)).chain(files).collect(),
    }
}

impl TestGroup {
    /// The id of the test group's admin, in the platform's own form.
    pub const ADMIN: &str = "admin";

    /// `store` keeps its messages.
    pub fn new(store: Arc<dyn StateStore>) -> Self {
        Self {
            threads: Arc::new(Threads::new(store)),
            imitated: Mutex::default(),
            language: Mutex::default(),
            events: Mutex::default(),
            listener: OnceLock::new(),
        }
    }

    /// Has the group behave as one on the platform with this title and these capabilities.
    pub fn imitate(&self, title: &'static str, capabilities: Capabilities) {
        *self.imitated.lock() = (title, capabilities);
    }

    /// Sets the language of the group's name.
    pub fn set_language(&self, language: Language) {
        *self.language.lock() = language;
    }

    /// Lets a forgetting reach the test group's messages, and those of the console's own chats.
    pub fn eraser(&self) -> ThreadEraser {
        ThreadEraser(Arc::clone(&self.threads))
    }

    /// Shows a message that was for a real chat, and has been kept back.
    pub fn show_held(&self, to: &ConversationId, content: &Content) {
        let item = Item::of_content(Kind::Held, content, str::to_owned);
        self.threads.add_soon(&test_group(), Item { to: Some(to.to_string()), ..item });
    }

    pub(crate) fn listen(&self, listener: impl Fn(Content) + Send + Sync + 'static) {
        self.listener.set(Box::new(listener)).ok();
    }

    /// The bot, and all who have spoken. Someone's latest name comes last.
    async fn people(&self) -> Result<Vec<Member>, StoreError> {
        let items = self.threads.page(&test_group(), None, MAX_ITEMS).await?;
        let spoken = items.into_iter().rev().filter_map(|item| Some((item.user?, item.name)));
        let all = spoken.chain([(ACCOUNT.to_owned(), OWN_NAME.to_owned())]);
        let names: HashMap<_, _> = all.map(|(id, name)| (bare(&id).to_owned(), name)).collect();
        Ok(names.into_iter().map(|(id, name)| Member { id, name, is_moderator: false }).collect())
    }

    async fn ids_by_name(&self) -> Result<HashMap<String, String>, StoreError> {
        let mut people = self.people().await?;
        // The bot keeps its name, even if a member takes the same.
        people.sort_by_key(|member| member.id == ACCOUNT);
        Ok(people.into_iter().map(|member| (member.name, member.id)).collect())
    }

    /// Posts a message, and returns once the chat layer has it.
    pub(crate) async fn post(
        &self,
        post: Post,
        files: Vec<File>,
        language: Language,
    ) -> Result<(), ApiError> {
        let is_off = || ApiError::refused(language.texts().console_test_group_off());
        let events = self.events.lock().clone().ok_or_else(is_off)?;
        let sender = match post.role {
            TestRole::Admin => Self::ADMIN.to_owned(),
            _ => (fingerprint(&[&post.name]) % 1_000_000).to_string(),
        };
        let mut item = Item {
            user: Some(format!("{TEST_PLATFORM}:{sender}")),
            name: post.name,
            quote: post.quote.map(|id| id.to_string()),
            files,
            ..Item::new(Kind::User, recordable(&post.text))
        };
        let names = self.ids_by_name().await?;
        item.id = self.threads.add(&test_group(), item.clone()).await?;
        let message = message_of(&Item { text: post.text, ..item.clone() }, &names);
        let mut incoming = Incoming::new(Address::new(Chat::group(TEST_GROUP), ACCOUNT), message);
        incoming.is_from_moderator = Some(post.role == TestRole::Moderator);
        if let Err(error) = events.send(Event::Message(incoming)).await {
            self.threads.remove(&test_group(), &item).await.ok();
            return Err(ApiError::unavailable("the message was not taken", error));
        }
        Ok(())
    }

    async fn item(&self, id: &str) -> Option<Item> {
        self.threads.item(&test_group(), id.parse().ok()?).await.ok()?
    }
}

#[async_trait]
impl Adapter for TestGroup {
    fn platform(&self) -> &str {
        TEST_PLATFORM
    }

    /// The model is told the same as in the most common real group.
    fn title(&self) -> &str {
        self.imitated.lock().0
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            typing_lasts: None,
            redelivers: false,
            allows_one_connection: false,
            ..self.imitated.lock().1.clone()
        }
    }

    async fn run(&self, events: EventSender) {
        events.set_accounts(vec![(ACCOUNT.to_owned(), true)]);
        *self.events.lock() = Some(events);
        pending().await
    }

    async fn send(&self, to: &Address, message: &Outgoing) -> Result<Option<String>, SendError> {
        let people = self.people().await.map_err(|_| SendError::Offline)?;
        let name_of = |id: &str| {
            people
                .iter()
                .find(|member| member.id == id)
                .map_or(id, |member| &member.name)
                .to_owned()
        };
        let item = Item {
            name: OWN_NAME.to_owned(),
            is_markdown: message.is_markdown,
            to: (!to.chat.is_group()).then(|| name_of(&to.chat.id)),
            ..Item::of_content(Kind::Assistant, &message.content, name_of)
        };
        let added = self.threads.add(&test_group(), item).await;
        let id = added.map_err(|error| SendError::Unknown(error.to_string()))?;
        if let Some(listener) = self.listener.get().filter(|_| to.chat.is_group()) {
            listener(message.content.clone());
        }
        Ok(Some(id.to_string()))
    }

    async fn download(
        &self,
        _: &Address,
        file: &FileRef,
        max_bytes: usize,
    ) -> Result<Vec<u8>, DownloadError> {
        let read = async {
            let (id, index) = file.id.split_once('.')?;
            let data =
                self.threads.file(&test_group(), id.parse().ok()?, index.parse().ok()?).await;
            BASE64_STANDARD.decode(data.ok()??).ok()
        };
        match read.await {
            Some(bytes) if bytes.len() > max_bytes => Err(DownloadError::TooLarge(max_bytes)),
            Some(bytes) => Ok(bytes),
            None => Err(DownloadError::Failed("the test group no longer has it".to_owned())),
        }
    }

    async fn recall(&self, _: &Address, id: &str) -> Result<(), String> {
        let item = self.item(id).await.ok_or("there is no such message")?;
        self.threads.remove(&test_group(), &item).await.map_err(|error| error.to_string())
    }

    async fn message(&self, from: &Address, id: &str) -> Option<Message> {
        let item = self.item(id).await.filter(|item| item.to.is_none() && from.chat.is_group())?;
        Some(message_of(&item, &self.ids_by_name().await.ok()?))
    }

    async fn group_name(&self, _: &Address) -> Option<String> {
        Some(self.language.lock().texts().console_test_group_name().to_owned())
    }

    async fn member(&self, place: &Address, user: &str) -> Option<Member> {
        self.members(place).await.into_iter().find(|member| member.id == user)
    }

    async fn members(&self, _: &Address) -> Vec<Member> {
        self.people().await.unwrap_or_default()
    }
}

impl fmt::Debug for TestGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestGroup").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_at_mentions_the_longest_name_that_fits_and_is_otherwise_text() {
        let names =
            [("Ann", "1"), ("Ann Lee", "2")].map(|(name, id)| (name.into(), id.into())).into();
        let text = |words: &str| Part::Text(words.to_owned());
        assert_eq!(
            parts_of("@Ann Lee, mail a@b.example or @Ann", &names),
            [Part::Mention("2".into()), text(", mail a@b.example or "), Part::Mention("1".into())]
        );
    }
}
