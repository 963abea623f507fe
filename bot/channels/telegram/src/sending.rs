//! Posts one message of the outbox.
//!
//! Text, or one picture or file with a caption, takes one request. Anything more takes several, and
//! once the first has succeeded, no failure may tell the outbox that nothing was posted.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};
use vicky_chat::{Address, Outgoing, SendError};
use vicky_core::Segment;

use crate::{
    api::{Api, Upload, web_url},
    error::TelegramError,
    formatting::{self, Names},
    wire::{APPROVAL_PREFIX, Formatted},
};

const MAX_CAPTION_CHARS: usize = 1024;
const MAX_PHOTO_BYTES: usize = 10 << 20;
/// The longest pause that is waited out between two requests for one message.
const MAX_PAUSE: Duration = Duration::from_secs(60);

type Fields = Map<String, Value>;

enum Media {
    PhotoUrl(String),
    /// It goes by this method and in this field, or as a document if Telegram refuses that.
    Shown(&'static str, &'static str, Upload),
    Document(Upload),
}

/// Gives the id of the first message that was posted.
pub(crate) async fn send(
    api: &Api,
    names: &Names,
    to: &Address,
    message: &Outgoing,
) -> Result<Option<String>, SendError> {
    let text = formatting::format(&message.content, message.is_markdown, names);
    let media = message.content.segments().iter().filter_map(|part| read_media(part).transpose());
    let mut media = media.collect::<Result<Vec<_>, _>>()?.into_iter().peekable();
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
        if let Err(TelegramError::RetryAfter(pause)) = result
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
        // The press of a button has an id that is no number, and cannot be quoted.
        if let Segment::Quote(id) = segment
            && let Ok(id) = id.parse::<i32>()
        {
            let reply = json!({ "message_id": id, "allow_sending_without_reply": true });
            fields.insert("reply_parameters".into(), reply);
        }
    }
    if let Some(code) = &message.approval_code {
        let (label, data) = (format!("✅ /approve {code}"), format!("{APPROVAL_PREFIX}{code}"));
        let button = json!({ "text": label, "callback_data": data });
        fields.insert("reply_markup".into(), json!({ "inline_keyboard": [[button]] }));
    }
    fields
}

fn read_media(segment: &Segment) -> Result<Option<Media>, SendError> {
    let upload = |name: &str, data: &str| match BASE64_STANDARD.decode(data) {
        Ok(bytes) => Ok(Upload { name: name.to_owned(), bytes }),
        Err(_) => Err(SendError::Rejected("the data is not base64".to_owned())),
    };
    Ok(Some(match segment {
        Segment::ImageUrl(url) if let Some(url) = web_url(url) => Media::PhotoUrl(url.into()),
        // Telegram would take this for a file's id, or for a path on its server.
        Segment::ImageUrl(_) => {
            return Err(SendError::Rejected("a picture needs an http(s) address".to_owned()));
        }
        // These letters are the start of every such file in base64.
        Segment::ImageData(data) if data.starts_with("R0lGOD") => {
            Media::Shown("sendAnimation", "animation", upload("picture.gif", data)?)
        }
        Segment::ImageData(data) => {
            let file = upload(
                if data.starts_with("iVBOR") { "picture.png" } else { "picture.jpg" },
                data,
            )?;
            if file.bytes.len() <= MAX_PHOTO_BYTES {
                Media::Shown("sendPhoto", "photo", file)
            } else {
                Media::Document(file)
            }
        }
        Segment::Audio(data) => {
            let name = if data.starts_with("T2dnU") { "voice.ogg" } else { "voice.mp3" };
            Media::Shown("sendVoice", "voice", upload(name, data)?)
        }
        Segment::Video(data) => Media::Shown("sendVideo", "video", upload("video.mp4", data)?),
        Segment::File { name, data, .. } => Media::Document(upload(name, data)?),
        _ => return Ok(None),
    }))
}

/// Posts one Telegram message. A photo that Telegram refuses, for its shape or because its address
/// gave none, goes as a file or as a link instead.
async fn post(
    api: &Api,
    mut fields: Fields,
    text: &Formatted,
    media: Option<&Media>,
) -> Result<Value, TelegramError> {
    let Some(media) = media else { return post_text(api, fields, text).await };
    let without_caption = fields.clone();
    fields.insert("caption".into(), text.text.as_str().into());
    fields.insert("caption_entities".into(), json!(text.entities));
    match media {
        Media::PhotoUrl(url) => {
            fields.insert("photo".into(), url.as_str().into());
            match api.call("sendPhoto", &fields).await {
                Err(TelegramError::Refused(_)) => {
                    let mut text = text.clone();
                    text.push(&format!("\n{url}"));
                    post_text(api, without_caption, &text).await
                }
                result => result,
            }
        }
        Media::Shown(method, field, file) => match api.upload(method, &fields, field, file).await {
            Err(error @ TelegramError::Refused(_)) if !blames_entities(&error) => {
                api.upload("sendDocument", &fields, "document", file).await
            }
            result => result,
        },
        Media::Document(file) => api.upload("sendDocument", &fields, "document", file).await,
    }
}

async fn post_text(
    api: &Api,
    mut fields: Fields,
    text: &Formatted,
) -> Result<Value, TelegramError> {
    fields.insert("text".into(), text.text.as_str().into());
    fields.insert("entities".into(), json!(text.entities));
    // For a preview, Telegram fetches the link at once. That would carry off whatever a prompt
    // injection has made the model put into the address.
    fields.insert("link_preview_options".into(), json!({ "is_disabled": true }));
    api.call("sendMessage", &fields).await
}

/// Telegram refuses a link that it finds malformed, and a mention of someone it does not know.
fn blames_entities(error: &TelegramError) -> bool {
    let TelegramError::Refused(reason) = error else { return false };
    let reason = reason.to_lowercase();
    ["entity", "entities", "user not found"].iter().any(|words| reason.contains(words))
}
