//! Message segments: read from arrays and CQ strings, written only as arrays.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use vicky_chat::{FileRef, OWN_NAME, Part};
use vicky_core::{Content, Segment};

use crate::event::{id, text};

/// Parts are kept in memory and stored, so no field may be of any size.
const MAX_FIELD_BYTES: usize = 4096;
const MAX_IMAGE_NAME_CHARS: usize = 256;
const MAX_NAME_CHARS: usize = 80;
const MAX_LABEL_CHARS: usize = 24;
/// The key in [`FileRef::details`] for what `get_image` calls a picture. Only pictures have it.
pub(crate) const PICTURE: &str = "picture";

/// The same for what `get_record` calls a voice message.
pub(crate) const VOICE: &str = "voice";
/// The ids and names of QQ's own faces. Only NapCat sends a name with the id, and not always.
const FACES: &str = include_str!("faces.txt");
/// What QQ gives as the summary of a picture that has none.
const EMPTY_SUMMARIES: [&str; 4] = ["", "图片", "动画表情", "商城表情"];
/// The fields in which segments of any other kind say something.
const WORDY_FIELDS: [&str; 7] = ["title", "content", "text", "summary", "name", "fileName", "url"];
const MAX_CARD_BYTES: usize = 64 << 10;

/// A segment as it arrives. Version 0.1.0 stored it in this form.
#[derive(Debug, PartialEq, Deserialize)]
struct Raw {
    kind: String,
    data: Map<String, Value>,
}

fn cut(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}

fn labelled(kind: &str, text: &str) -> Part {
    let kind = kind.to_owned();
    if text.is_empty() {
        Part::Other { kind, file: None }
    } else {
        Part::Labelled { kind, text: cut(text, MAX_LABEL_CHARS) }
    }
}

impl Raw {
    fn text(text: String) -> Self {
        Self { kind: "text".to_owned(), data: Map::from_iter([("text".to_owned(), text.into())]) }
    }

    fn from_json(mut segment: Value) -> Option<Self> {
        let Value::String(kind) = segment.get_mut("type")?.take() else { return None };
        let data = segment.get_mut("data").and_then(Value::as_object_mut).map(std::mem::take);
        Some(Self { kind, data: data.unwrap_or_default() })
    }

    /// The first of these fields that is there, as text.
    fn field(&self, keys: &[&str]) -> String {
        let usable = |key: &&str| match self.data.get(*key)? {
            Value::String(text) if (1..=MAX_FIELD_BYTES).contains(&text.len()) => {
                Some(text.clone())
            }
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        keys.iter().find_map(usable).unwrap_or_default()
    }

    /// `url_keys` are the fields that may hold its link. They may also hold a path on the
    /// implementation's machine.
    fn file(&self, name: String, url_keys: &[&str], details: Value) -> FileRef {
        let is_link = |url: &String| url.starts_with("https://") || url.starts_with("http://");
        FileRef {
            name,
            id: self.field(&["file_id", "id"]),
            url: url_keys.iter().map(|key| self.field(&[key])).find(is_link),
            size: self.field(&["file_size", "size"]).parse().ok(),
            transcript: None,
            details,
        }
    }

    /// A file's `file` is the name that its sender chose, and so is never taken for a link.
    fn document(&self) -> FileRef {
        let name = cut(&self.field(&["file_name", "name", "file"]), MAX_NAME_CHARS);
        let busid = self.field(&["busid"]).parse::<i64>().ok();
        self.file(name, &["url"], json!({ "busid": busid }))
    }

    /// Lagrange puts the link in `file`.
    fn picture(&self) -> Part {
        let name = cut(&self.field(&["filename", "file", "emoji_id", "url"]), MAX_IMAGE_NAME_CHARS);
        let file = self.file(name, &["url", "file"], json!({ PICTURE: self.field(&["file"]) }));
        let is_marked = !["", "0"].contains(&self.field(&["sub_type", "subType"]).as_str());
        if is_marked || self.data.contains_key("emoji_id") {
            Part::Sticker(file)
        } else {
            Part::Image(file)
        }
    }

    fn card(&self) -> Part {
        let card = match self.data.get("data") {
            Some(Value::String(json)) if json.len() <= MAX_CARD_BYTES => {
                serde_json::from_str(json).unwrap_or_default()
            }
            Some(card @ Value::Object(_)) => card.clone(),
            _ => Value::Null,
        };
        let details = card.get("meta").and_then(Value::as_object).into_iter().flat_map(Map::values);
        let keys = ["title", "name", "nickname", "desc", "address", "jumpUrl", "qqdocurl"];
        let lines = details.flat_map(|detail| keys.map(|key| text(detail, key)));
        let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
        let title =
            Some(text(&card, "prompt")).filter(|it| !it.is_empty()).or(lines.first().copied());
        let title = cut(title.unwrap_or_default(), MAX_NAME_CHARS);
        Part::Card { title, text: cut(&lines.join("\n"), MAX_FIELD_BYTES) }
    }

    fn xml_card(&self) -> Part {
        let xml = self.field(&["data"]);
        let between = |open: &str, close: &str| Some(xml.split_once(open)?.1.split_once(close)?.0);
        let title = between("brief=\"", "\"").unwrap_or_default();
        let details =
            [between("<title>", "<"), between("<summary>", "<"), between(" url=\"", "\"")];
        let text = Vec::from_iter(details.into_iter().flatten()).join("\n");
        Part::Card { title: cut(title, MAX_NAME_CHARS), text }
    }

    fn face_name(&self) -> String {
        let given = self.data.get("raw").map(|raw| text(raw, "faceText")).unwrap_or_default();
        let id = self.field(&["id"]);
        let known = || FACES.lines().find_map(|line| line.strip_prefix(&id)?.strip_prefix(' '));
        let name = Some(given).filter(|name| !name.is_empty()).or_else(known).unwrap_or_default();
        name.trim_matches(['/', '[', ']']).to_owned()
    }

    /// The words that a shop's sticker stands for.
    fn summary(&self) -> Option<Part> {
        if !["image", "mface"].contains(&self.kind.as_str()) {
            return None;
        }
        let summary = self.field(&["summary"]);
        let summary =
            Some(summary.trim_matches(['[', ']'])).filter(|it| !EMPTY_SUMMARIES.contains(it))?;
        Some(labelled("sticker", summary))
    }

    /// A segment of a kind that is only known by its words.
    fn wordy(&self) -> Part {
        let keys = match self.kind.as_str() {
            "location" => &["title", "content", "lat", "lon"][..],
            "contact" => &["type", "id"],
            _ => &WORDY_FIELDS,
        };
        let words = keys.iter().map(|key| self.field(&[key])).filter(|words| !words.is_empty());
        let (kind, text) = (cut(&self.kind, MAX_NAME_CHARS), Vec::from_iter(words).join(" "));
        if text.is_empty() {
            Part::Other { kind, file: None }
        } else {
            Part::Foreign { source: kind, text }
        }
    }

    fn into_parts(self) -> impl Iterator<Item = Part> {
        let summary = self.summary();
        self.into_part().into_iter().chain(summary)
    }

    fn into_part(mut self) -> Option<Part> {
        Some(match self.kind.as_str() {
            "text" => match self.data.get_mut("text")?.take() {
                Value::String(text) => Part::Text(text),
                _ => return None,
            },
            "at" => Part::Mention(self.data.get("qq").and_then(id).unwrap_or_default()),
            "reply" => Part::Quote(id(self.data.get("id")?)?),
            "image" | "mface" => self.picture(),
            "file" => Part::File(self.document()),
            "forward" => Part::Forward(self.field(&["id"])),
            "json" | "lightapp" | "miniapp" => self.card(),
            "xml" => self.xml_card(),
            "face" => labelled("face", &self.face_name()),
            "dice" => labelled("dice", &self.field(&["result"])),
            "rps" => {
                let hands = [("1", "paper"), ("2", "scissors"), ("3", "rock")];
                let hand = hands.into_iter().find(|(id, _)| *id == self.field(&["result"]));
                labelled("rps", hand.unwrap_or_default().1)
            }
            "record" => {
                let details = json!({ VOICE: self.field(&["file"]) });
                let file = self.file("voice.mp3".to_owned(), &["url", "file"], details);
                Part::Voice { kind: self.kind, file }
            }
            "video" => {
                let file = self.file(String::new(), &["url", "file"], Value::Null);
                Part::Other { kind: self.kind, file: Some(file) }
            }
            _ => self.wordy(),
        })
    }
}

pub(crate) fn read(message: Value) -> Vec<Part> {
    match message {
        Value::String(text) => read_cq(&text).into_iter().flat_map(Raw::into_parts).collect(),
        Value::Array(segments) => {
            segments.into_iter().filter_map(Raw::from_json).flat_map(Raw::into_parts).collect()
        }
        one => Raw::from_json(one).into_iter().flat_map(Raw::into_parts).collect(),
    }
}

/// Reads the segments that version 0.1.0 stored with a waiting message.
pub(crate) fn read_stored(segments: Value) -> Vec<Part> {
    let segments = Vec::<Raw>::deserialize(segments).unwrap_or_default();
    segments.into_iter().flat_map(Raw::into_parts).collect()
}

/// Reads the `file` of the notice of an upload.
pub(crate) fn read_upload(file: &Value) -> Option<FileRef> {
    Some(Raw { kind: "file".to_owned(), data: file.as_object()?.clone() }.document())
}

fn read_cq(mut rest: &str) -> Vec<Raw> {
    let mut parts = Vec::new();
    while let Some((before, (code, after))) =
        rest.split_once("[CQ:").and_then(|(before, tail)| Some((before, tail.split_once(']')?)))
    {
        parts.extend((!before.is_empty()).then(|| Raw::text(unescape(before))));
        let mut fields = code.split(',');
        let kind = fields.next().unwrap_or_default().trim().to_owned();
        let pairs = fields.filter_map(|field| field.split_once('='));
        let value = |value: &str| unescape(&value.replace("&#44;", ",")).into();
        parts
            .push(Raw { kind, data: pairs.map(|(key, it)| (key.to_owned(), value(it))).collect() });
        rest = after;
    }
    parts.extend((!rest.is_empty()).then(|| Raw::text(unescape(rest))));
    parts
}

fn unescape(text: &str) -> String {
    text.replace("&#91;", "[").replace("&#93;", "]").replace("&amp;", "&")
}

/// In an array, no text can turn into a CQ code. Ids are strings, as Lagrange demands.
pub(crate) fn write(content: &Content) -> Value {
    let segment = |segment: &Segment| {
        let (kind, key, value) = match segment {
            Segment::Text(text) => ("text", "text", text.clone()),
            Segment::Mention(user) => ("at", "qq", user.clone()),
            Segment::ImageUrl(url) => ("image", "file", url.clone()),
            Segment::ImageData(data) => ("image", "file", format!("base64://{data}")),
            Segment::Audio(data) => ("record", "file", format!("base64://{data}")),
            Segment::Video(data) => ("video", "file", format!("base64://{data}")),
            Segment::Emoji(id) => ("face", "id", id.clone()),
            Segment::Quote(id) => ("reply", "id", id.clone()),
            other => ("text", "text", Content::from(vec![other.clone()]).to_string()),
        };
        json!({ "type": kind, "data": { key: value } })
    };
    content.segments().iter().map(segment).collect()
}

/// The parts of a merged message, in the one form that all implementations take.
pub(crate) fn write_nodes(pieces: &[Content], account: &str) -> Value {
    let node = |piece| json!({ "type": "node", "data": { "user_id": account, "nickname": OWN_NAME, "content": write(piece) } });
    pieces.iter().map(node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cq_string_is_read_and_escaped_text_stays_text() {
        let samples = [
            "[CQ:reply,id=-1][CQ:at,qq=1] a &#91;b&#93; &amp;#91;",
            "你好[CQ:image,file=a&#44;b,url=http://x/?a=1&amp;b][CQ:face,id=1]",
        ];
        for text in crate::mangled::mangled(&samples, 20_000).filter(|it| !it.is_empty()) {
            assert!(!read_cq(&text).is_empty(), "{text:?}");
            read(text.as_str().into());
            let escaped = text.replace('&', "&amp;").replace('[', "&#91;").replace(']', "&#93;");
            assert_eq!(read_cq(&escaped), [Raw::text(text)]);
        }
    }

    #[test]
    fn a_cq_string_reads_like_its_array() {
        let string = "[CQ:reply,id=-5][CQ:at,qq=7] &#91;CQ:at,qq=all&#93; &amp;#91;\
                      [CQ:image,url=http://h/?a=1&amp;b=2&#44;3]末尾[CQ:open";
        let array = json!([
            { "type": "reply", "data": { "id": "-5" } },
            { "type": "at", "data": { "qq": "7" } },
            { "type": "text", "data": { "text": " [CQ:at,qq=all] &#91;" } },
            { "type": "image", "data": { "url": "http://h/?a=1&b=2,3" } },
            { "type": "text", "data": { "text": "末尾[CQ:open" } },
        ]);
        assert_eq!(read(string.into()), read(array));
    }

    #[test]
    fn segments_that_the_first_release_stored_are_read() {
        let stored = json!([{ "kind": "reply", "data": { "id": "-5" } }]);
        assert_eq!(read_stored(stored), [Part::Quote("-5".to_owned())]);
    }

    #[test]
    fn each_kind_of_segment_reads_as_what_it_says() {
        let card = json!({ "prompt": "[分享]火锅攻略", "meta": {}, "padding": "x".repeat(5000) });
        for (kind, data, words) in [
            ("face", json!({ "id": "9999", "raw": { "faceText": "/捂脸" } }), "[face: 捂脸]"),
            ("face", json!({ "id": 14, "raw": { "faceText": null } }), "[face: 微笑]"),
            ("face", json!({}), "[face]"),
            ("image", json!({ "emoji_id": "a", "summary": "[开心]" }), "[image][sticker: 开心]"),
            ("image", json!({ "sub_type": 1, "summary": "[动画表情]" }), "[image]"),
            ("dice", json!({ "result": "5" }), "[dice: 5]"),
            ("rps", json!({ "result": 3 }), "[rps: rock]"),
            ("markdown", json!({ "content": "今日**运势**" }), "[markdown] 今日**运势**"),
            ("json", json!({ "data": card.to_string() }), "[card: [分享]火锅攻略]"),
            (
                "xml",
                json!({ "data": "<msg brief=\"[签到]\"><title>t</title></msg>" }),
                "[card: [签到]]",
            ),
            (
                "location",
                json!({ "lat": 31.2, "lon": "121.5", "title": "外滩" }),
                "[location] 外滩 31.2 121.5",
            ),
            (
                "share",
                json!({ "title": "新闻", "url": "https://a.example" }),
                "[share] 新闻 https://a.example",
            ),
            ("contact", json!({ "type": "qq", "id": "7" }), "[contact] qq 7"),
            ("record", json!({ "file": "a.amr" }), "[record]"),
        ] {
            assert_eq!(
                vicky_chat::words(&read(json!([{ "type": kind, "data": data }])), ""),
                words
            );
        }
    }

    #[test]
    fn odd_segments_are_skipped_or_named() {
        let odd = json!([7, { "data": {} }, { "type": "dice", "data": null }, { "type": "at", "data": { "qq": 8 } }]);
        assert_eq!(vicky_chat::words(&read(odd), ""), "[dice] @8");
    }
}
