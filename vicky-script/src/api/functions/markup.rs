//! `vicky.html` and `vicky.escape`, which keep people's words from becoming markup.

use std::fmt::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde_json::{Value, json};

use super::give;
use crate::{
    api::{
        Arguments, Bridge, Response,
        arguments::{plain, read},
    },
    packet::{Packet, blob},
};

/// The key under which an `Html` has its text.
pub(super) const HTML: &str = "$html";

/// Markup with places for values.
struct Template {
    /// It has one piece more than there are places.
    pieces: Vec<String>,
    /// For each place that takes a number, how many decimals it shows.
    decimals: Vec<Option<usize>>,
}

impl Template {
    /// Reads the strings of a tag, or one string in the manner of `string.format`. Any other `%`
    /// stays, since CSS has many.
    fn read(value: Value) -> Result<Self, String> {
        let Value::String(text) = value else {
            let pieces: Vec<String> = read(value)?;
            return Ok(Self { decimals: vec![None; pieces.len().saturating_sub(1)], pieces });
        };
        let (mut pieces, mut decimals, mut piece, mut rest) =
            (Vec::new(), Vec::new(), String::new(), text.as_str());
        while let Some((before, after)) = rest.split_once('%') {
            piece.push_str(before);
            if let Some((digits, after)) = split_place(after) {
                pieces.push(std::mem::take(&mut piece));
                decimals.push(digits);
                rest = after;
            } else {
                piece.push('%');
                rest = after.strip_prefix('%').unwrap_or(after);
            }
        }
        pieces.push(piece + rest);
        Ok(Self { pieces, decimals })
    }
}

/// If the text after a `%` names a place, gives its decimals and what follows it.
fn split_place(text: &str) -> Option<(Option<usize>, &str)> {
    let mut rest = text.chars();
    let decimals = match rest.next()? {
        's' => None,
        'd' => Some(0),
        'f' => Some(6),
        '.' => Some(rest.next()?.to_digit(10).filter(|_| rest.next() == Some('f'))? as usize),
        _ => return None,
    };
    Some((decimals, rest.as_str()))
}

/// Whether markup that ends so is inside `<style>` or a `style` attribute.
fn ends_in_style(markup: &str) -> bool {
    let is_open = |start: &str, end: &str| {
        markup.rsplit_once(start).is_some_and(|(_, rest)| !rest.contains(end))
    };
    is_open("<style", "</style") || is_open("style=\"", "\"") || is_open("style='", "'")
}

/// No escape keeps these from being read as CSS.
fn has_css_syntax(text: &str) -> bool {
    let text = text.to_lowercase();
    ["url(", "image-set(", ";", "{", "}", "\\"].iter().any(|it| text.contains(it))
}

struct Writer {
    text: String,
    seal: u32,
}

impl Writer {
    fn add(&mut self, value: &Value, blobs: &[Bytes], is_in_style: bool) -> Result<(), String> {
        match value {
            Value::Null | Value::Bool(false) => {}
            Value::Array(items) => {
                items.iter().try_for_each(|it| self.add(it, blobs, is_in_style))?
            }
            _ if let Some(bytes) = blob(blobs, value) => {
                self.text.push_str("data:text/plain;base64,");
                BASE64_STANDARD.encode_string(bytes, &mut self.text);
            }
            _ if let Some(Value::String(markup)) = value.get(HTML)
                && value.get("seal") == Some(&self.seal.into()) =>
            {
                self.text.push_str(markup);
            }
            other => {
                let text = plain(other.clone());
                if is_in_style && has_css_syntax(&text) {
                    return Err(
                        "a value in a style must be one plain value, such as a colour or a length"
                            .to_owned(),
                    );
                }
                // A colour or a length may stand in a style sheet, where no entity is read.
                self.text.push_str(&escaped(&text, |c| "&<>\"'=".contains(c)));
            }
        }
        Ok(())
    }
}

pub(super) fn html(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let Template { pieces, decimals } = given.take_with(Template::read)?;
    let mut values = Vec::from_iter(given.rest());
    if values.len() != decimals.len() {
        return Err(format!(
            "it has {} places such as `%s`, and {} values",
            decimals.len(),
            values.len()
        ));
    }
    let (mut writer, mut markup) =
        (Writer { text: String::new(), seal: bridge.html_seal }, String::new());
    let mut places = values.iter_mut().zip(decimals);
    for piece in pieces {
        writer.text.push_str(&piece);
        markup.push_str(&piece.to_lowercase());
        let Some((Packet { value, blobs }, decimals)) = places.next() else { break };
        if let Some((number, decimals)) = value.as_f64().zip(decimals) {
            *value = format!("{number:.decimals$}").into();
        }
        writer.add(value, blobs, ends_in_style(&markup))?;
    }
    give(json!({ HTML: writer.text, "seal": writer.seal }))
}

pub(super) fn escape(_: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    give(escaped(&plain(given.take()?), |c| c.is_ascii_punctuation() || "\n\r".contains(c)))
}

/// HTML, XML and Markdown all read a numeric entity as the character, and never as markup.
fn escaped(text: &str, is_markup: fn(char) -> bool) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        if is_markup(character) {
            write!(safe, "&#{};", u32::from(character)).ok();
        } else {
            safe.push(character);
        }
    }
    safe
}
