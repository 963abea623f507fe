//! Message segments: read from arrays and CQ strings, written only as arrays.

use serde_json::{Map, Value, json};
use vicky_core::{Content, Segment};

use crate::event::id;

/// What the bot is called where QQ wants a name.
pub(crate) const OWN_NAME: &str = "Vicky";
const MAX_KEPT_BYTES: usize = 4096;
const MAX_KEPT_FIELDS: usize = 12;
const MAX_NAME_CHARS: usize = 80;

/// A segment as it arrives. Jobs store it: add, never rename or remove.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Part {
    pub(crate) kind: String,
    pub(crate) data: Map<String, Value>,
}

impl Part {
    fn text(text: String) -> Self {
        Self { kind: "text".to_owned(), data: Map::from_iter([("text".to_owned(), text.into())]) }
    }

    fn from_json(mut segment: Value) -> Option<Self> {
        let kind = segment.get("type")?.as_str()?.to_owned();
        let data = segment.get_mut("data").and_then(Value::as_object_mut).map(std::mem::take);
        Some(Self { kind, data: data.unwrap_or_default() })
    }

    /// The first of these fields that is there, as text.
    pub(crate) fn field(&self, keys: &[&str]) -> String {
        let value =
            keys.iter().find_map(|key| self.data.get(*key).filter(|it| !it.is_null() && *it != ""));
        value
            .map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
            .unwrap_or_default()
    }

    pub(crate) fn mentioned(&self) -> Option<String> {
        self.data.get("qq").filter(|_| self.kind == "at").and_then(id)
    }

    pub(crate) fn quoted(&self) -> Option<String> {
        self.data.get("id").filter(|_| self.kind == "reply").and_then(id)
    }

    /// Whether [`words`] keeps all that matters of it.
    pub(crate) fn is_words(&self) -> bool {
        ["text", "at", "face"].contains(&self.kind.as_str())
    }

    pub(crate) fn has_text(&self) -> bool {
        self.kind == "text" && !self.field(&["text"]).trim().is_empty()
    }

    pub(crate) fn is_image(&self) -> bool {
        self.kind == "image" || self.kind == "mface"
    }

    pub(crate) fn is_sticker(&self) -> bool {
        let is_marked = !["", "0"].contains(&self.field(&["sub_type", "subType"]).as_str());
        self.is_image() && (is_marked || self.data.contains_key("emoji_id"))
    }

    /// Lagrange puts the address in `file`. Others may give a path on their own machine.
    pub(crate) fn url(&self) -> Option<&str> {
        // A file's `file` is the name that its sender chose.
        let keys = ["url", "file"].into_iter().filter(|key| *key == "url" || self.kind != "file");
        let mut candidates = keys.filter_map(|key| self.data.get(key)?.as_str());
        candidates.find(|it| it.starts_with("https://") || it.starts_with("http://"))
    }

    pub(crate) fn image_name(&self) -> String {
        self.field(&["filename", "file", "emoji_id", "url"])
            .chars()
            .take(MAX_KEPT_BYTES / 16)
            .collect()
    }

    pub(crate) fn file_name(&self) -> String {
        self.field(&["file_name", "name", "file"]).chars().take(MAX_NAME_CHARS).collect()
    }

    /// Keeps what is needed to fetch it. A forward can come with all its messages inside.
    pub(crate) fn drop_bulk(&mut self) {
        let mut kept = 0;
        self.data.retain(|_, value| {
            let is_small =
                value.is_number() || value.as_str().is_some_and(|it| it.len() <= MAX_KEPT_BYTES);
            kept += usize::from(is_small);
            is_small && kept <= MAX_KEPT_FIELDS
        });
    }

    /// What the agent reads in its place.
    fn write_to(&self, text: &mut String) {
        match self.kind.as_str() {
            "text" => {
                text.push_str(self.data.get("text").and_then(Value::as_str).unwrap_or_default())
            }
            "at" => {
                // People pick an @ straight after a command's name.
                let gap =
                    if text.is_empty() || text.ends_with(char::is_whitespace) { "" } else { " " };
                text.extend([gap, "@", &self.data.get("qq").and_then(id).unwrap_or_default()]);
            }
            "reply" => {}
            "file" => text.extend(["[file: ", &self.file_name(), "]"]),
            "json" | "xml" => text.push_str("[card]"),
            "mface" => text.push_str("[image]"),
            other => text.extend(["[", other, "]"]),
        }
    }
}

/// A message as the agent reads it.
pub(crate) fn words(parts: &[Part]) -> String {
    let mut text = String::new();
    parts.iter().for_each(|part| part.write_to(&mut text));
    text.trim().to_owned()
}

/// The size of the strings in some segments.
pub(crate) fn bytes_in(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(bytes_in).sum(),
        Value::Object(fields) => fields.values().map(bytes_in).sum(),
        other => other.as_str().map_or(0, str::len),
    }
}

pub(crate) fn read(message: Value) -> Vec<Part> {
    match message {
        Value::String(text) => read_cq(&text),
        Value::Array(segments) => segments.into_iter().filter_map(Part::from_json).collect(),
        one => Part::from_json(one).into_iter().collect(),
    }
}

fn read_cq(mut rest: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some((before, (code, after))) =
        rest.split_once("[CQ:").and_then(|(before, tail)| Some((before, tail.split_once(']')?)))
    {
        parts.extend((!before.is_empty()).then(|| Part::text(unescape(before))));
        let mut fields = code.split(',');
        let kind = fields.next().unwrap_or_default().trim().to_owned();
        let pairs = fields.filter_map(|field| field.split_once('='));
        let value = |value: &str| unescape(&value.replace("&#44;", ",")).into();
        parts.push(Part {
            kind,
            data: pairs.map(|(key, it)| (key.to_owned(), value(it))).collect(),
        });
        rest = after;
    }
    parts.extend((!rest.is_empty()).then(|| Part::text(unescape(rest))));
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
        for text in vicky_core::testing::mangled(&samples, 20_000).filter(|it| !it.is_empty()) {
            assert!(!read_cq(&text).is_empty(), "{text:?}");
            words(&read_cq(&text));
            let escaped = text.replace('&', "&amp;").replace('[', "&#91;").replace(']', "&#93;");
            assert_eq!(read_cq(&escaped), [Part::text(text)]);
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
    fn odd_segments_are_skipped_or_named() {
        let odd = json!([7, { "data": {} }, { "type": "dice", "data": null }, { "type": "at", "data": { "qq": 8 } }]);
        assert_eq!(words(&read(odd)), "[dice] @8");
    }
}
