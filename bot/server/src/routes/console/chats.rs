//! The list of chats, the threads of the console's own, and posting in the test group.

use std::borrow::Cow;

use axum::extract::{FromRequest, Multipart, Request};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use vicky_core::{ConversationId, Message, Role};

use super::{NameQuery, Part, has_words};
use crate::{
    error::ApiError,
    route::{Call, Input, Nothing, Reply, Route, typed},
    routes::{Limit, at_most, documents},
    test_group::Post,
    threads::{File, Item, Kind},
};

const MAX_NICKNAME_CHARS: usize = 64;
/// That is about what QQ takes.
const MAX_POST_CHARS: usize = 5000;
const MAX_FILES: usize = 9;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/console/chats", "Search the chats, the latest first", list),
        Route::new(
            "GET /api/console/chats/{id}",
            "Show a chat of the console, or the test group",
            thread,
        ),
        Route::new("GET /api/console/chats/{id}/file", "Give a picture or a file from it", file),
        Route::new("POST /api/console/test-group", "Post a message in the test group", post),
    ]
}

#[derive(Serialize, JsonSchema)]
struct ListedChat {
    /// The id of a session, or of a platform's chat, such as `group:300`.
    id: String,
    name: Option<String>,
    /// When a session was made, or a platform's chat last had a message.
    time: Option<DateTime<Utc>>,
}

async fn list(
    call: Call,
    NameQuery { query, offset, limit }: NameQuery,
) -> Reply<Part<ListedChat>> {
    let sessions = call.hub.sessions(&call.caller).await?.into_iter();
    let mut chats = Vec::from_iter(sessions.map(|session| ListedChat {
        id: session.session_id,
        name: session.name,
        time: session.created_at,
    }));
    let (groups, recent) = (call.known_groups().await?, call.host.chats.recent(None));
    for (chat, time_us) in call.host.chats.active_chats().await? {
        let of_group =
            groups.iter().find(|group| group.chat == chat).map(|group| group.name.clone());
        let of_person = || {
            let mut speakers = recent.iter().rev().map(|message| &message.record.speaker);
            speakers.find(|speaker| speaker.id.as_str() == chat.key()).map(|it| it.name.clone())
        };
        if !vicky_chat::is_test_chat(&chat) {
            let (name, time) =
                (of_group.unwrap_or_else(of_person), DateTime::from_timestamp_micros(time_us));
            chats.push(ListedChat { id: chat.to_string(), name, time });
        }
    }
    chats.retain(|chat| {
        has_words(&query, [chat.id.as_str(), chat.name.as_deref().unwrap_or_default()])
    });
    chats.sort_by(|a, b| b.time.cmp(&a.time).then_with(|| b.id.cmp(&a.id)));
    Ok(Part::of(chats, offset, limit.get()))
}

#[derive(Deserialize, JsonSchema)]
struct ThreadQuery {
    /// Only items before the one with this id.
    before: Option<u64>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thread {
    /// Newest first.
    items: Vec<Item>,
    /// Whether there are older ones.
    has_more: bool,
    /// Whether a turn runs or waits.
    busy: bool,
}

async fn thread(call: Call, ThreadQuery { before, limit }: ThreadQuery) -> Reply<Thread> {
    let chat = call.chat().await?;
    let busy = call.agent().is_busy(&chat.conversation).await?;
    let mut items = call.hub.threads.page(&chat.conversation, before, limit.get() + 1).await?;
    let has_more = items.len() > limit.get();
    items.truncate(limit.get());
    if !has_more && !chat.is_group_or_private() {
        let oldest = items.last().map(|item| item.id).or(before).unwrap_or(u64::MAX);
        items.extend(from_history(&call, &chat.conversation, oldest).await?.into_iter().rev());
    }
    Ok(Thread { items, has_more, busy })
}

/// The turns of the context that began before the thread's oldest item. A chat from an earlier
/// release has only these.
async fn from_history(call: &Call, chat: &ConversationId, oldest: u64) -> Reply<Vec<Item>> {
    /// A message is in the thread a moment after its time.
    const MARGIN_US: u64 = 5_000_000;
    let mut items = Vec::new();
    for message in call.agent().history(chat, Role::Admin).await? {
        match &*message {
            Message::User(user)
                if user.sent_at.timestamp_micros().unsigned_abs().saturating_add(MARGIN_US)
                    >= oldest =>
            {
                break;
            }
            Message::User(user) => {
                items.push(Item {
                    name: user.speaker.name.clone(),
                    ..Item::new(Kind::User, &user.text)
                });
            }
            Message::Assistant(step) => {
                let kind = if step.is_spoken { Kind::Assistant } else { Kind::Aside };
                let text = Item { is_markdown: step.is_spoken, ..Item::new(kind, &step.text) };
                items.extend(Some(text).filter(|item| !item.text.is_empty()));
                items.extend(message.calls().iter().map(|answered| Item {
                    name: answered.call.name.clone(),
                    arguments: answered.call.arguments.clone(),
                    has_failed: answered.outcome.is_error,
                    ..Item::new(Kind::Call, &answered.outcome.text)
                }));
            }
            _ => {}
        }
    }
    // These ids come before all real ones, and keep the order.
    Ok(items.into_iter().zip(1..).map(|(item, id)| Item { id, ..item }).collect())
}

#[derive(Deserialize, JsonSchema)]
struct FileQuery {
    item: u64,
    index: usize,
}

#[derive(Serialize, JsonSchema)]
struct FileData {
    /// In base64.
    data: String,
}

async fn file(call: Call, FileQuery { item, index }: FileQuery) -> Reply<FileData> {
    let data = call.hub.threads.file(&call.chat().await?.conversation, item, index).await?;
    Ok(FileData { data: data.ok_or_else(|| ApiError::no_such("file"))? })
}

struct PostForm {
    post: Post,
    files: Vec<File>,
}

impl JsonSchema for PostForm {
    fn schema_name() -> Cow<'static, str> {
        "PostForm".into()
    }

    fn json_schema(schemas: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({
            "type": "object",
            "properties": {
                "post": schemas.subschema_for::<Post>(),
                "file": { "type": "string", "format": "binary", "description": "It may come several times." },
            },
            "required": ["post"],
        })
    }
}

impl PostForm {
    async fn fill(mut form: Multipart) -> Reply<Self> {
        let (mut post, mut files) = (Post::default(), Vec::new());
        while let Some(field) = form.next_field().await.map_err(documents::broken)? {
            let name = field.file_name().map(str::to_owned);
            let bytes = field.bytes().await.map_err(documents::broken)?;
            match name {
                Some(_) if files.len() == MAX_FILES => {
                    return Err(ApiError::invalid(format!("a message may have {MAX_FILES} files")));
                }
                Some(name) => files.push(File {
                    name,
                    is_picture: vicky_chat::is_picture(&bytes),
                    url: None,
                    data: Some(BASE64_STANDARD.encode(bytes)),
                }),
                None => post = typed(&mut serde_json::Deserializer::from_slice(&bytes))?,
            }
        }
        Ok(Self { post, files })
    }
}

impl Input for PostForm {
    const MEDIA_TYPE: &str = "multipart/form-data";

    async fn read(call: &Call, request: Request) -> Reply<Self> {
        let _place = call.hub.allowances.upload(&call.caller)?;
        let form = Multipart::from_request(request, &()).await.map_err(ApiError::invalid)?;
        let filled = tokio::time::timeout(documents::TIMEOUT, Self::fill(form)).await;
        filled.map_err(|_| ApiError::new(408, "timeout", "the upload took too long"))?
    }
}

async fn post(call: Call, PostForm { post, files }: PostForm) -> Reply<Nothing> {
    at_most("name", Some(&post.name), MAX_NICKNAME_CHARS)?;
    at_most("text", Some(&post.text), MAX_POST_CHARS)?;
    if post.name.trim().is_empty() || (post.text.trim().is_empty() && files.is_empty()) {
        return Err(ApiError::invalid("a message needs a name, and a text or a file"));
    }
    let language = call.language()?;
    super::settings::to_the_end(
        async move { call.hub.test_group.post(post, files, language).await },
    )
    .await?;
    Ok(Nothing {})
}
