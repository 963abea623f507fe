//! Posts one message of the outbox: as a passive reply while QQ takes one, and else as a push.
//!
//! QQ refuses a second reply with the same `msg_id` and `msg_seq`. Both come from the outbox row, so a
//! reply whose outcome is unknown is simply sent again. A push has no such key, and is never repeated.

use std::{num::NonZeroUsize, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Map, Value, json};
use vicky_chat::{
    Address, Chat, Delivery, Outgoing, SendError, UnconfirmedSend,
    link::{Media, PlatformError, first_text, text_at},
};
use vicky_core::Segment;

use crate::{
    api::{Api, PUSH_TOO_FAST},
    formatting,
    incoming::EVENT_TOKEN_PREFIX,
    uploading,
};

/// The older code for too many replies, and for too many pushes.
const TOO_MANY: i64 = 22009;
const DUPLICATE: i64 = 40_054_005;
const BOT_OFFLINE: i64 = 40_054_016;
/// The window or the count of replies is over, or QQ no longer knows the message or the event.
const NO_MORE_REPLIES: [i64; 8] =
    [TOO_MANY, 304_103, 40_034_005, 40_034_024, 40_034_025, 40_034_026, 40_034_027, 40_034_128];
/// The group or the person does not allow pushes.
const NO_PUSH: [i64; 3] = [40_034_102, 40_034_105, 40_054_013];
/// Tencent's own client keeps `msg_seq` within this.
const MAX_SEQ: u64 = 65_535;
/// A reply that gets no usable response is repeated for this long.
const MAX_DOUBT: Duration = Duration::from_secs(60);
const REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1023);

type Fields = Map<String, Value>;

/// Keeps the id that takes a recent message back, by the index that the chat layer knows it by.
pub(crate) struct Sender(Mutex<LruCache<String, String>>);

impl Default for Sender {
    fn default() -> Self {
        Self(LruCache::sparse(REMEMBERED).into())
    }
}

/// The request that posts a message, without what makes it a reply.
async fn body(api: &Api, chat: &Chat, message: &Outgoing) -> Result<Fields, SendError> {
    let text = Some(formatting::plain(message)).filter(|text| !text.trim().is_empty());
    let quote = message.content.segments().iter().find_map(|segment| match segment {
        Segment::Quote(id) => Some(json!({ "message_id": id })),
        _ => None,
    });
    let content = if let Some(media) = Media::all_in(&message.content)?.pop() {
        let file_info = uploading::upload(api, chat, media).await;
        let media = json!({ "file_info": file_info.map_err(PlatformError::before_posting)? });
        json!({ "msg_type": 7, "media": media, "content": text })
    } else if let Some(markdown) = formatting::markdown(message).filter(|_| !message.was_refused) {
        let keyboard = message.approval_button().as_deref().map(keyboard);
        json!({ "msg_type": 2, "markdown": { "content": markdown }, "keyboard": keyboard })
    } else {
        json!({ "msg_type": 0, "content": text })
    };
    let mut body = content.as_object().cloned().unwrap_or_default();
    body.insert("message_reference".into(), quote.into());
    body.insert("msg_seq".into(), (message.attempt_key % MAX_SEQ + 1).into());
    body.retain(|_, value| !value.is_null());
    Ok(body)
}

/// One button that anyone may press. The agent decides whose press counts.
fn keyboard(data: &str) -> Value {
    let button = json!({
        "id": "approve",
        "render_data": { "label": "✅ /approve", "visited_label": "✅ /approve", "style": 1 },
        "action": { "type": 1, "permission": { "type": 2 }, "data": data },
    });
    json!({ "content": { "rows": [{ "buttons": [button] }] } })
}

impl Sender {
    pub(crate) async fn send(
        &self,
        api: &Api,
        to: &Address,
        message: &Outgoing,
    ) -> Result<Option<String>, SendError> {
        let body = body(api, &to.chat, message).await?;
        if let Some(token) = &to.reply_token {
            match self.post(api, &to.chat, Some(token), body.clone()).await {
                Err(PlatformError::Refused { code, .. }) if NO_MORE_REPLIES.contains(&code) => {}
                reply => return reply.map_err(send_error),
            }
        }
        self.post(api, &to.chat, None, body).await.map_err(send_error)
    }

    /// Repeats a reply. If QQ takes no more replies, the first attempt may have become a push.
    pub(crate) async fn confirm(
        &self,
        api: &Api,
        to: &Address,
        send: &UnconfirmedSend<'_>,
    ) -> Delivery {
        // QQ promises to refuse a repeat only for the reply to a message.
        let token =
            to.reply_token.as_deref().filter(|token| !token.starts_with(EVENT_TOKEN_PREFIX));
        let Some(token) = token else { return Delivery::Unknown };
        let repeat = async {
            let body = body(api, &to.chat, send.message).await?;
            self.post(api, &to.chat, Some(token), body).await.map_err(send_error)
        };
        match repeat.await {
            Ok(id) => Delivery::Arrived(id),
            Err(SendError::Offline | SendError::RetryAfter(_)) => Delivery::AskLater,
            Err(SendError::Unknown(_)) if send.age < MAX_DOUBT => Delivery::AskLater,
            Err(_) => Delivery::Unknown,
        }
    }

    /// Gives the message's index, if QQ names it.
    async fn post(
        &self,
        api: &Api,
        chat: &Chat,
        token: Option<&str>,
        mut body: Fields,
    ) -> Result<Option<String>, PlatformError> {
        body.extend(token.map(|token| match token.strip_prefix(EVENT_TOKEN_PREFIX) {
            Some(event) => ("event_id".to_owned(), event.into()),
            None => ("msg_id".to_owned(), token.into()),
        }));
        let posted = match api.call_in(chat, Method::POST, &["messages"], Some(&body.into())).await
        {
            Err(PlatformError::Refused { code: DUPLICATE, .. }) => return Ok(None),
            result => result?,
        };
        let Some(index) = first_text(&posted, &["/ext_info/ref_idx", "/id"]) else {
            return Ok(None);
        };
        self.0.lock().put(index.to_owned(), text_at(&posted, "/id").to_owned());
        Ok(Some(index.to_owned()))
    }

    pub(crate) async fn recall(&self, api: &Api, chat: &Chat, index: &str) -> Result<(), String> {
        let id = self.0.lock().get(index).cloned();
        let id =
            id.ok_or("on QQ Bot, only the process that has sent a message can take it back")?;
        let recall = api.call_in(chat, Method::DELETE, &["messages", &id], None).await;
        recall.map(drop).map_err(|error| error.to_string())
    }
}

fn send_error(error: PlatformError) -> SendError {
    match error.refusal_code() {
        Some(BOT_OFFLINE) => SendError::Offline,
        Some(TOO_MANY | PUSH_TOO_FAST) => SendError::PushThrottled(error.to_string()),
        Some(code) if NO_PUSH.contains(&code) => SendError::PushRefused(error.to_string()),
        _ => error.into(),
    }
}
