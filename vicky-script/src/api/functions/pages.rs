//! `vicky.select` and `vicky.feed`.

use feed_rs::model::{Entry, Text};
use scraper::{ElementRef, Html, Selector};
use serde_json::{Map, Value, json};

use super::give;
use crate::{
    api::{Arguments, Bridge, Response},
    packet::{Packet, blob},
};

/// Each element repeats all that is inside it, so a broad selector multiplies the page.
const MAX_SELECTED_BYTES: usize = 32 << 20;
/// Outside a table, a parser drops its parts. Each of these names the tags that it needs around it.
const TABLE_PARTS: [(&[&str], &str); 2] =
    [(&["<td", "<th>", "<th "], "<table><tr>"), (&["<tr>", "<tr ", "<thead", "<tbody"], "<table>")];

fn parse(html: &str) -> Html {
    let starts_with = |tags: &[&str]| tags.iter().any(|tag| html.trim_start().starts_with(tag));
    match TABLE_PARTS.iter().find(|(tags, _)| starts_with(tags)) {
        Some((_, around)) => Html::parse_document(&format!("{around}{html}")),
        None => Html::parse_document(html),
    }
}

fn text_of(element: ElementRef<'_>) -> String {
    Vec::from_iter(String::from_iter(element.text()).split_whitespace()).join(" ")
}

pub(super) fn select(_: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (html, css) = (given.take::<String>()?, given.take::<String>()?);
    let selector = Selector::parse(&css)
        .map_err(|error| format!("`{css}` is no CSS selector that it knows: {error}"))?;
    let (page, mut elements, mut bytes) = (parse(&html), Vec::new(), 0);
    for element in page.select(&selector) {
        let (text, inner) = (text_of(element), element.inner_html());
        bytes += text.len() + inner.len();
        if bytes > MAX_SELECTED_BYTES {
            return Err("the selector matches too much; make it narrower".to_owned());
        }
        let attrs = Map::from_iter(
            element.value().attrs().map(|(name, value)| (name.to_owned(), value.into())),
        );
        elements.push(
            json!({ "tag": element.value().name(), "text": text, "html": inner, "attrs": attrs }),
        );
    }
    give(elements)
}

pub(super) fn feed(_: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let bytes = given.take_packet(|Packet { value, blobs }| match &value {
        // Text has been decoded, so the encoding in its XML declaration no longer holds.
        Value::String(text) => {
            let declared =
                text.trim_start().strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>"));
            Ok(declared.map_or(text.as_str(), |(_, rest)| rest).trim_start().to_owned().into())
        }
        other => {
            blob(&blobs, other).cloned().ok_or_else(|| "expected a string or bytes".to_owned())
        }
    })?;
    // By default, an entry with neither id nor link would get a random id each time.
    let parser = feed_rs::parser::Builder::new().id_generator(|_, _, _| String::new()).build();
    let feed = parser
        .parse(&*bytes)
        .map_err(|error| format!("it is no RSS, Atom or JSON feed: {error}"))?;
    let feed_title = plain(feed.title);
    give(Vec::from_iter(feed.entries.into_iter().map(|entry| describe(entry, &feed_title))))
}

fn plain(text: Option<Text>) -> String {
    match text {
        Some(text) if text.content_type.subty() == "html" => {
            text_of(parse(&text.content).root_element())
        }
        Some(text) => text.content.trim().to_owned(),
        None => String::new(),
    }
}

fn describe(entry: Entry, feed_title: &str) -> Value {
    let is_page =
        |link: &&feed_rs::model::Link| link.rel.as_deref().is_none_or(|rel| rel == "alternate");
    let link =
        entry.links.iter().find(is_page).or(entry.links.first()).map_or("", |link| &link.href);
    let (summary, content) =
        (entry.summary.map(|it| it.content), entry.content.and_then(|it| it.body));
    let html = content.clone().or(summary.clone()).unwrap_or_default();
    let (summary, page) =
        (text_of(parse(&summary.or(content).unwrap_or_default()).root_element()), parse(&html));
    let inline = page.root_element().descendent_elements().filter(|it| it.value().name() == "img");
    let attached = entry.media.iter().flat_map(|media| {
        let pictures = media
            .content
            .iter()
            .filter(|it| it.content_type.as_ref().is_some_and(|it| it.ty() == "image"));
        let thumbnails = media.thumbnails.iter().map(|it| it.image.uri.clone());
        pictures.filter_map(|it| Some(it.url.as_ref()?.to_string())).chain(thumbnails)
    });
    let images =
        Vec::from_iter(attached.chain(inline.filter_map(|it| Some(it.attr("src")?.to_owned()))));
    let title = plain(entry.title);
    let id = [entry.id.as_str(), link, &title, &summary].into_iter().find(|it| !it.is_empty());
    json!({
        "id": id.unwrap_or_default(),
        "title": title,
        "link": link,
        "summary": summary,
        "html": html,
        "author": entry.authors.into_iter().find_map(|it| it.name.or(it.email)).unwrap_or_default(),
        "timeMs": entry.published.or(entry.updated).map(|time| time.timestamp_millis()),
        "images": images,
        "feedTitle": feed_title,
    })
}
