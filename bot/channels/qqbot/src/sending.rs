//! Posts one message of the outbox: as a passive reply while QQ takes one, and else as a push.
//!
//! QQ refuses a second reply with the same `msg_id` and `msg_seq`. Both come from the outbox row, so a
//! reply whose outcome is unknown is simply sent again. A push has no such key, and is never repeated.

use std::{num::NonZeroUsize, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use vicky_chat::{
    Address, Chat, Delivery, Outgoing, SendError, UnconfirmedSend,
    link::{Media, PlatformError, text_at},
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
/// The group or the person does not allow pushes, or their quota is used up.
const NO_PUSH: [i64; 5] = [TOO_MANY, PUSH_TOO_FAST, 40_034_102, 40_034_105, 40_054_013];
/// A reply that gets no usable response is repeated for this long.
const MAX_DOUBT: Duration = Duration::from_secs(60);
const REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1023);

/// Keeps the id that takes a recent message back, by the index that the chat layer knows it by.
pub(crate) struct Sender(Mutex<LruCache<String, String>>);

impl Default for Sender {
    fn default() -> Self {
        Self(LruCache::sparse(REMEMBERED).into())
    }
}

fn code_of<T>(result: &Result<T, PlatformError>) -> i64 {
    if let Err(PlatformError::Refused { code, .. }) = result { *code } else { 0 }
}

/// The forms that the message can take, the richest first. A field that is `null` is not sent.
async fn forms(api: &Api, chat: &Chat, message: &Outgoing) -> Result<Vec<Value>, SendError> {
    let text = Some(formatting::plain(message)).filter(|text| !text.trim().is_empty());
    let quote = message.content.segments().iter().find_map(|segment| match segment {
        Segment::Quote(id) => Some(json!({ "message_id": id })),
        _ => None,
    });
    if let Some(media) = Media::all_in(&message.content)?.pop() {
        let file_info = uploading::upload(api, chat, media).await;
        let media = json!({ "file_info": file_info.map_err(PlatformError::before_posting)? });
        return Ok(vec![
            json!({ "msg_type": 7, "media": media, "content": text, "message_reference": quote }),
        ]);
    }
    let markdown = formatting::markdown(message).map(|markdown| {
        json!({
            "msg_type": 2, "markdown": { "content": markdown }, "message_reference": quote,
            "keyboard": message.approval_button().as_deref().map(keyboard),
        })
    });
    let plain = json!({ "msg_type": 0, "content": text, "message_reference": quote });
    Ok(markdown.into_iter().chain([plain]).collect())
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
        let (chat, forms) = (&to.chat, forms(api, &to.chat, message).await?);
        if let Some(token) = &to.reply_token {
            let reply = self.post(api, chat, Some(token), &forms, message.attempt_key).await;
            if !NO_MORE_REPLIES.contains(&code_of(&reply)) {
                return reply.map_err(send_error);
            }
        }
        let push = self.post(api, chat, None, &forms, message.attempt_key).await;
        match (code_of(&push), push) {
            (TOO_MANY | PUSH_TOO_FAST, Err(error)) => {
                Err(SendError::PushThrottled(error.to_string()))
            }
            (code, Err(error)) if NO_PUSH.contains(&code) => {
                Err(SendError::PushRefused(error.to_string()))
            }
            (_, push) => push.map_err(send_error),
        }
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
            let forms = forms(api, &to.chat, send.message).await?;
            self.post(api, &to.chat, Some(token), &forms, send.message.attempt_key)
                .await
                .map_err(send_error)
        };
        match repeat.await {
            Ok(id) => Delivery::Arrived(id),
            Err(SendError::Offline | SendError::RetryAfter(_)) => Delivery::AskLater,
            Err(SendError::Unknown(_)) if send.age < MAX_DOUBT => Delivery::AskLater,
            Err(_) => Delivery::Unknown,
        }
    }

    /// Posts the first form that QQ takes, and gives the message's index if QQ names it.
    async fn post(
        &self,
        api: &Api,
        chat: &Chat,
        token: Option<&str>,
        forms: &[Value],
        attempt_key: u64,
    ) -> Result<Option<String>, PlatformError> {
        let mut result = Ok(Value::Null);
        for (form, number) in forms.iter().zip(0..) {
            let mut body = form.as_object().cloned().unwrap_or_default();
            body.retain(|_, value| !value.is_null());
            // Each form has its own number, in case QQ counts one that it has refused as used.
            let seq =
                (attempt_key.wrapping_mul(2) + number) % u64::from(i32::MAX.unsigned_abs()) + 1;
            body.insert("msg_seq".into(), seq.into());
            body.extend(token.map(|token| match token.strip_prefix(EVENT_TOKEN_PREFIX) {
                Some(event) => ("event_id".to_owned(), event.into()),
                None => ("msg_id".to_owned(), token.into()),
            }));
            result = api.call_in(chat, Method::POST, &["messages"], Some(&body.into())).await;
            match code_of(&result) {
                DUPLICATE => return Ok(None),
                0 | BOT_OFFLINE => break,
                code if NO_MORE_REPLIES.contains(&code) || NO_PUSH.contains(&code) => break,
                _ => {}
            }
        }
        let posted = result?;
        let (id, index) = (text_at(&posted, "/id"), text_at(&posted, "/ext_info/ref_idx"));
        let index = if index.is_empty() { id } else { index };
        self.0.lock().put(index.to_owned(), id.to_owned());
        Ok(Some(index.to_owned()).filter(|index| !index.is_empty()))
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
    match error {
        PlatformError::Refused { code: BOT_OFFLINE, .. } => SendError::Offline,
        other => other.into(),
    }
}
