//! Posts one message of the outbox.
//!
//! Text, or one picture or file with a caption, takes one request. Anything more takes several, and
//! once the first has succeeded, no failure may tell the outbox that nothing was posted.

use std::time::Duration;

use serde_json::{Map, Value, json};
use vicky_chat::{
    Address, Outgoing, SendError,
    link::{Media, PlatformError, Upload, UploadKind},
};
use vicky_core::Segment;

use crate::{
    api::Api,
    formatting::{self, Names},
    wire::Formatted,
};

const MAX_CAPTION_CHARS: usize = 1024;
const MAX_PHOTO_BYTES: usize = 10 << 20;
/// The longest pause that is waited out between two requests for one message.
const MAX_PAUSE: Duration = Duration::from_secs(60);

type Fields = Map<String, Value>;

/// Gives the id of the first message that was posted.
pub(crate) async fn send(
    api: &Api,
    names: &Names,
    to: &Address,
    message: &Outgoing,
) -> Result<Option<String>, SendError> {
    let text = formatting::format(&message.content, message.is_markdown, names);
    let mut media = Media::all_in(&message.content)?.into_iter().peekable();
    let captioned = media.next_if(|_| text.text.chars().count() <= MAX_CAPTION_CHARS);

    let mut result = post(api, options(to, message), &text, captioned.as_ref()).await;
    if result.as_ref().is_err_and(blames_entities) {
        let text = formatting::plain(&message.content);
        result = post(api, options(to, message), &text, captioned.as_ref()).await;
    }
    let id = result?.get("message_id").map(Value::to_string);

    let no_text = Formatted::default();
    for media in media {
        let mut result = post(api, target(to), &no_text, Some(&media)).await;
        if let Err(PlatformError::RetryAfter(pause)) = result
            && pause <= MAX_PAUSE
        {
            tokio::time::sleep(pause).await;
            result = post(api, target(to), &no_text, Some(&media)).await;
        }
        result.map_err(|error| SendError::Unknown(format!("only a part was posted: {error}")))?;
    }
    Ok(id)
}

/// The fields that name a chat and its topic.
pub(crate) fn target(to: &Address) -> Fields {
    let mut fields = Fields::from_iter([("chat_id".to_owned(), to.chat.id.as_str().into())]);
    if let Some(thread) = to.thread.as_deref().and_then(|thread| thread.parse::<i64>().ok()) {
        fields.insert("message_thread_id".into(), thread.into());
    }
    fields
}

fn options(to: &Address, message: &Outgoing) -> Fields {
    let mut fields = target(to);
    for segment in message.content.segments() {
        if let Segment::Quote(id) = segment
            && let Ok(id) = id.parse::<i32>()
        {
            let reply = json!({ "message_id": id, "allow_sending_without_reply": true });
            fields.insert("reply_parameters".into(), reply);
        }
    }
    if let Some((code, data)) = message.approval_code.as_ref().zip(message.approval_button()) {
        let button = json!({ "text": format!("✅ /approve {code}"), "callback_data": data });
        fields.insert("reply_markup".into(), json!({ "inline_keyboard": [[button]] }));
    }
    fields
}

/// The method and its field for an upload that Telegram can show, and that is no mere document.
fn way_to_show(upload: &Upload) -> Option<(&'static str, &'static str)> {
    match upload.kind {
        UploadKind::Picture if upload.media_type == "image/gif" => {
            Some(("sendAnimation", "animation"))
        }
        UploadKind::Picture if upload.bytes.len() <= MAX_PHOTO_BYTES => {
            Some(("sendPhoto", "photo"))
        }
        UploadKind::Voice => Some(("sendVoice", "voice")),
        UploadKind::Video => Some(("sendVideo", "video")),
        UploadKind::Picture | UploadKind::File => None,
    }
}

/// Posts one Telegram message. A photo that Telegram refuses, for its shape or because its address
/// gave none, goes as a file or as a link instead.
async fn post(
    api: &Api,
    mut fields: Fields,
    text: &Formatted,
    media: Option<&Media>,
) -> Result<Value, PlatformError> {
    let Some(media) = media else { return post_text(api, fields, text).await };
    let without_caption = fields.clone();
    fields.insert("caption".into(), text.text.as_str().into());
    fields.insert("caption_entities".into(), json!(text.entities));
    match media {
        Media::PictureUrl(url) => {
            fields.insert("photo".into(), url.as_str().into());
            match api.call("sendPhoto", &fields).await {
                Err(PlatformError::Refused { .. }) => {
                    let mut text = text.clone();
                    text.push(&format!("\n{url}"));
                    post_text(api, without_caption, &text).await
                }
                result => result,
            }
        }
        Media::Upload(file) => {
            if let Some((method, field)) = way_to_show(file) {
                match api.upload(method, &fields, field, file).await {
                    Err(error @ PlatformError::Refused { .. }) if !blames_entities(&error) => {}
                    result => return result,
                }
            }
            api.upload("sendDocument", &fields, "document", file).await
        }
    }
}

async fn post_text(
    api: &Api,
    mut fields: Fields,
    text: &Formatted,
) -> Result<Value, PlatformError> {
    fields.insert("text".into(), text.text.as_str().into());
    fields.insert("entities".into(), json!(text.entities));
    // For a preview, Telegram fetches the link at once. That would carry off whatever a prompt
    // injection has made the model put into the address.
    fields.insert("link_preview_options".into(), json!({ "is_disabled": true }));
    api.call("sendMessage", &fields).await
}

/// Telegram refuses a link that it finds malformed, and a mention of someone it does not know.
fn blames_entities(error: &PlatformError) -> bool {
    let PlatformError::Refused { reason, .. } = error else { return false };
    let reason = reason.to_lowercase();
    ["entity", "entities", "user not found"].iter().any(|words| reason.contains(words))
}
