//! Reads what a script wants to send: text, or segments in OneBot's notation.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use vicky_core::{Segment, chats::MediaKind};

use super::arguments::id;
use crate::packet::{Packet, blob};

const MAX_SEGMENTS: usize = 100;
const MAX_FILE_NAME_CHARS: usize = 120;
const MEDIA_TYPES: [&str; 5] = ["image", "audio", "record", "video", "file"];

/// A message whose files the host may have yet to get.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Draft(pub(crate) Vec<Piece>);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Piece {
    Ready(Segment),
    Media { kind: MediaKind, name: String, source: MediaSource },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum MediaSource {
    Url(String),
    /// The sealed reference of a part of someone's message.
    Posted(String),
}

impl Draft {
    pub(crate) fn read(Packet { value, blobs }: Packet) -> Result<Self, String> {
        Self::read_value(&value, &blobs)
    }

    fn read_value(value: &Value, blobs: &[Bytes]) -> Result<Self, String> {
        let parts = parts_of(value);
        if parts.len() > MAX_SEGMENTS {
            return Err(format!("a message has at most {MAX_SEGMENTS} segments"));
        }
        parts.into_iter().map(|part| piece(part, blobs)).collect::<Result<_, _>>().map(Self)
    }

    /// The message that a returned value is, if it has a segment in it or is a list of strings. Other data may have a `type`
    /// too, so only a fault in a file's segment is an error.
    pub(crate) fn returned(value: &Value, blobs: &[Bytes]) -> Option<Result<Self, String>> {
        let parts = parts_of(value);
        let has_file = parts.iter().any(|part| {
            let is_media = part
                .get("type")
                .and_then(Value::as_str)
                .is_some_and(|it| MEDIA_TYPES.contains(&it));
            (is_media && part.get("data").is_some()) || blob(blobs, part).is_some()
        });
        // `[text, ...pictures]` must not turn into JSON when there are no pictures.
        let is_words = value.as_array().is_some_and(|it| {
            !parts.is_empty() && it.iter().all(|it| it.is_string() || is_nothing(it))
        });
        if !has_file && !is_words && parts.iter().all(|part| part.get("type").is_none()) {
            return None;
        }
        Some(Self::read_value(value, blobs)).filter(|read| read.is_ok() || has_file)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.0.iter().all(|piece| match piece {
            Piece::Ready(Segment::Text(text)) => text.trim().is_empty(),
            other => matches!(other, Piece::Ready(Segment::Quote(_))),
        })
    }
}

/// What `won && vicky.at(id)` gives if nobody has won.
fn is_nothing(value: &Value) -> bool {
    matches!(value, Value::Null | Value::Bool(false))
}

/// A list may hold lists, as in `["Look:", ctx.images]`.
fn parts_of(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(parts) => {
            parts.iter().filter(|it| !is_nothing(it)).flat_map(parts_of).collect()
        }
        one => vec![one],
    }
}

fn piece(part: &Value, blobs: &[Bytes]) -> Result<Piece, String> {
    let text = |text: &str| Ok(Piece::Ready(Segment::Text(text.to_owned())));
    match part {
        Value::String(words) => return text(words),
        Value::Number(_) | Value::Bool(_) => return text(&part.to_string()),
        _ if blob(blobs, part).is_some() => {
            return Err(
                "say what the bytes are, with vicky.image, vicky.audio, vicky.video or vicky.file"
                    .to_owned(),
            );
        }
        Value::Object(_) => {}
        _ => return Err("expected text or segments".to_owned()),
    }
    let kind = part.get("type").and_then(Value::as_str).unwrap_or_default();
    let data = part.get("data").unwrap_or(part);
    let field = |name: &str| {
        data.get(name)
            .and_then(id)
            .ok_or_else(|| format!("a segment of type `{kind}` needs `{name}`"))
    };
    let ready =
        match kind {
            "text" | "card" | "other" => match data.get("text") {
                Some(Value::String(words)) => return text(words),
                _ => field("text").map(Segment::Text),
            },
            "at" => field("qq").map(Segment::Mention),
            "face" => field("id").map(Segment::Emoji),
            "reply" => field("id").map(Segment::Quote),
            "image" => return media(MediaKind::Image, data, blobs),
            "audio" | "record" => return media(MediaKind::Audio, data, blobs),
            "video" => return media(MediaKind::Video, data, blobs),
            "file" => return media(MediaKind::File, data, blobs),
            _ => Err("a segment's `type` is text, at, image, audio, video, file, face or reply"
                .to_owned()),
        };
    ready.map(Piece::Ready)
}

/// A path would be read on the machine that runs QQ, so none is passed on.
fn media(kind: MediaKind, data: &Value, blobs: &[Bytes]) -> Result<Piece, String> {
    let name = file_name(data.get("name").and_then(Value::as_str).unwrap_or_default());
    let text =
        |key| data.get(key).and_then(Value::as_str).map(str::trim).filter(|it| !it.is_empty());
    let ready = |base64: String| Ok(Piece::Ready(media_segment(kind, &name, base64)));
    if let Some(bytes) = data.get("file").and_then(|file| blob(blobs, file)) {
        return if bytes.is_empty() {
            Err("it has no bytes".to_owned())
        } else {
            ready(BASE64_STANDARD.encode(bytes))
        };
    }
    if let Some(reference) = text("ref") {
        return Ok(Piece::Media { kind, name, source: MediaSource::Posted(reference.to_owned()) });
    }
    let file = text("url").or(text("file")).unwrap_or_default();
    let in_data_url =
        file.strip_prefix("data:").and_then(|url| Some(url.split_once(";base64,")?.1));
    match file.strip_prefix("base64://").or(in_data_url) {
        Some(base64) => ready(base64.to_owned()),
        None if !file.starts_with("https://") && !file.starts_with("http://") => {
            Err("give its bytes, or a `file` that starts with https://, http:// or base64://; \
             vicky.fs.readBytes reads a file"
                .to_owned())
        }
        None if kind == MediaKind::Image => Ok(Piece::Ready(Segment::ImageUrl(file.to_owned()))),
        None => Ok(Piece::Media { kind, name, source: MediaSource::Url(file.to_owned()) }),
    }
}

/// A platform may join the name to a folder of its own.
fn file_name(given: &str) -> String {
    let plain =
        given.chars().map(|c| if c.is_control() || r#"/\:*?"<>|"#.contains(c) { '_' } else { c });
    let name = String::from_iter(plain.take(MAX_FILE_NAME_CHARS));
    if name.trim_matches(['.', ' ']).is_empty() { "file".to_owned() } else { name }
}

pub(crate) fn media_segment(kind: MediaKind, name: &str, base64: String) -> Segment {
    match kind {
        MediaKind::Image => Segment::ImageData(base64),
        MediaKind::Audio => Segment::Audio(base64),
        MediaKind::Video => Segment::Video(base64),
        MediaKind::File => Segment::file(name, base64),
    }
}
