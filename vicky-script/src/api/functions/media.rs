//! The parts of a message, and drawing.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Topic, Type, function, give,
    markup::{self, HTML},
};
use crate::{
    Card, Markup,
    api::{Arguments, Bridge, Draft, Response, arguments::read},
    packet::{Packet, blob},
    protocol::Request,
};

const CONTENT: &[&str] = &["content: Content"];

pub(super) const TOPIC: Topic = Topic {
    name: "media",
    summary: "Pictures, sound, files and mentions in messages, and cards that are drawn as pictures.",
    functions: &[
        function("vicky.image", CONTENT, "Segment", "A picture.", |_, given| part("image", given)),
        function(
            "vicky.audio",
            CONTENT,
            "Segment",
            "A voice message, best as MP3. It goes by itself.",
            |_, given| part("audio", given),
        ),
        function(
            "vicky.video",
            CONTENT,
            "Segment",
            "A video, as MP4. It goes by itself.",
            |_, given| part("video", given),
        ),
        function(
            "vicky.file",
            &["content: Content", "name: string"],
            "Segment",
            "A file. It goes by itself.",
            |_, given| part("file", given),
        ),
        function("vicky.at", &["id: Id"], "Segment", "An @ of a person.", |_, given| {
            give(json!({ "type": "at", "data": { "qq": given.id()? } }))
        }),
        function(
            "vicky.avatar",
            &["id: Id"],
            "Promise<Bytes | null>",
            "A person's profile picture, or null. This needs no permission.",
            |bridge, given| bridge.request(Request::Avatar(given.id()?)),
        ),
        function(
            "vicky.render",
            &["card: Card"],
            "Promise<Bytes>",
            "Draws a card as a PNG picture.",
            render,
        ),
        function(
            "vicky.html",
            &["template: Template", "...values: any"],
            "Html",
            "Puts values into HTML or SVG so that they stay text. In JS it is a tag for a template, and in Lua each `%s`, `%d` or `%.1f` takes a value. An `Html` goes in as it is, a list item by item, and bytes as the address of a picture.",
            markup::html,
        ),
        function(
            "vicky.escape",
            &["text: string"],
            "string",
            "Makes text safe to put into HTML, SVG or Markdown.",
            markup::escape,
        ),
    ],
    types: &[
        Type::Native("Bytes", "Uint8Array", "buffer"),
        Type::Native(
            "Content",
            "Bytes | ArrayBuffer | Blob | Attachment | string",
            "Bytes | Attachment | string",
        ),
        Type::Native("Template", "TemplateStringsArray | string", "string"),
        Type::Native("Html", "{ readonly $html: string }", "{ [string]: any }"),
        Type::Alias("Part", "string | Segment"),
        Type::Alias("Message", "Part | Part[]"),
        Type::Record(
            "Segment",
            &[
                (
                    "type: string",
                    "`text`, `at`, `image`, `audio`, `video`, `file`, `face` or `reply`. A person's message may also have `card` and `other`.",
                ),
                (
                    "data: Record<string, any>",
                    "`text` for text, `qq` for an @, and `id` for a face or a reply. The functions above make the rest. A card has `title` and `text`, and `other` has `kind` and `text`.",
                ),
                (
                    "bytes?: ReadBytes",
                    "In a person's message, each picture, voice message, video and file is an `Attachment`.",
                ),
            ],
        ),
        Type::Record(
            "Attachment",
            &[
                ("type: string", "`image`, `audio`, `video` or `file`."),
                (
                    "data: Record<string, any>",
                    "With this it can be sent on as it is, until the script is reloaded.",
                ),
                ("name: string", "Its file name."),
                (
                    "url: string",
                    "A link that soon expires. It is empty on Telegram, whose links hold the bot's token.",
                ),
                ("bytes: ReadBytes", "Downloads it. This needs no permission."),
            ],
        ),
        Type::Callback("ReadBytes", &[], "Promise<Bytes>"),
        Type::Record(
            "Card",
            &[
                ("html?: string | Html", "HTML with CSS. It runs no scripts."),
                (
                    "markdown?: string",
                    "Markdown with tables and formulas. HTML in it stays text, and pictures are left out.",
                ),
                ("svg?: string | Html", "SVG."),
                (
                    "width?: number",
                    "In CSS pixels, up to 2,000. Default: 600, or an SVG's own. HTML and Markdown get two pixels for each.",
                ),
                (
                    "images?: Record<string, Bytes>",
                    "Pictures for `<img src=\"NAME\">`. One with an address is fetched if `net` allows that.",
                ),
            ],
        ),
    ],
};

fn part(kind: &str, given: &mut Arguments) -> Result<Response, String> {
    let Packet { value: content, blobs } = given.take_packet(Ok)?;
    let mut data = match content.get("data") {
        Some(Value::Object(attachment)) => attachment.clone(),
        _ => Map::from_iter([("file".to_owned(), content)]),
    };
    if kind == "file" {
        match given.take::<Option<String>>()? {
            Some(name) => drop(data.insert("name".to_owned(), name.into())),
            None if data.contains_key("name") => {}
            None => return Err("`name`: a file needs one, such as report.txt".to_owned()),
        }
    }
    let segment = Packet { value: json!({ "type": kind, "data": data }), blobs };
    let has_bytes = segment.blobs.first().is_some_and(|bytes| !bytes.is_empty());
    if !has_bytes {
        Draft::read(segment.clone())?;
    }
    Ok(Response::ReturnPacket(segment))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {html: \"<h1>Hello</h1>\"}")]
struct GivenCard {
    html: Option<Value>,
    markdown: Option<Value>,
    svg: Option<Value>,
    width: Option<f64>,
    #[serde(default)]
    images: Map<String, Value>,
}

fn render(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let card = given.take_packet(|Packet { value, blobs }| {
        let card: GivenCard = read(value)?;
        let (markup, source) = match (card.html, card.markdown, card.svg) {
            (Some(source), None, None) => (Markup::Html, source),
            (None, Some(Value::Object(_)), None) => {
                return Err("for Markdown, use vicky.escape".to_owned());
            }
            (None, Some(source), None) => (Markup::Markdown, source),
            (None, None, Some(source)) => (Markup::Svg, source),
            _ => return Err("give one of `html`, `markdown` and `svg`".to_owned()),
        };
        let source =
            source.get(HTML).unwrap_or(&source).as_str().ok_or("its source must be a string")?;
        let pictures = card.images.iter().map(|(name, picture)| match blob(&blobs, picture) {
            Some(bytes) => Ok((name.clone(), bytes.clone())),
            None => Err(format!("`images.{name}` must be bytes, as from `await picture.bytes()`")),
        });
        let pictures = pictures.collect::<Result<BTreeMap<_, _>, _>>()?;
        Ok(Card {
            markup,
            source: source.to_owned(),
            width: card.width.map(|it| it as u32),
            pictures,
        })
    })?;
    bridge.request(Request::Render(card))
}
