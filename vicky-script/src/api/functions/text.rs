//! Logging, codecs and hashes.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use encoding_rs::Encoding;
use hmac::{
    KeyInit, Mac, SimpleHmac,
    digest::{Digest, block_api::BlockSizeUser},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, quirks};

use super::{Topic, Type, function, give, give_bytes};
use crate::{
    api::{Arguments, Bridge, Response, arguments::read},
    protocol::Level,
};

const ANYTHING: &[&str] = &["...values: any"];
const TEXT: &[&str] = &["text: string"];
const LOGS: &str = "Writes to the log.";
const URI_COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

pub(super) const TOPIC: Topic = Topic {
    name: "text",
    summary: "Logging, JSON, URLs, codecs and hashes. JS also has `URL`, `URLSearchParams`, `TextEncoder`, `TextDecoder`, `atob`, `btoa`, `structuredClone` and `crypto.getRandomValues` as in a browser, and the common part of Node's `Buffer`.",
    functions: &[
        function("print", ANYTHING, "void", LOGS, |bridge, given| bridge.log(Level::Info, given)),
        function("println", ANYTHING, "void", LOGS, |bridge, given| bridge.log(Level::Info, given)),
        function("console.log", ANYTHING, "void", LOGS, |bridge, given| {
            bridge.log(Level::Info, given)
        }),
        function("console.info", ANYTHING, "void", LOGS, |bridge, given| {
            bridge.log(Level::Info, given)
        }),
        function(
            "console.debug",
            ANYTHING,
            "void",
            "Writes to the log if `debug` is set.",
            |bridge, given| bridge.log(Level::Debug, given),
        ),
        function("console.warn", ANYTHING, "void", "Logs a warning.", |bridge, given| {
            bridge.log(Level::Warn, given)
        }),
        function("console.error", ANYTHING, "void", "Logs an error.", |bridge, given| {
            bridge.log(Level::Error, given)
        }),
        function("JSON.stringify", &["value: any"], "string", "A value as JSON.", |_, given| {
            give(given.take_packet(Ok)?.into_readable().to_string())
        })
        .for_lua_only(),
        function("JSON.parse", TEXT, "any", "JSON as a value.", |_, given| {
            give(
                serde_json::from_str::<Value>(&given.take::<String>()?)
                    .map_err(|error| error.to_string())?,
            )
        })
        .for_lua_only(),
        function(
            "URL.parse",
            &["url: string", "base?: string"],
            "UrlParts | null",
            "The parts of a URL, or null.",
            parse_url,
        ),
        function("encodeURIComponent", TEXT, "string", "Makes text fit for a URL.", |_, given| {
            give(utf8_percent_encode(&given.take::<String>()?, URI_COMPONENT).to_string())
        })
        .for_lua_only(),
        function("decodeURIComponent", TEXT, "string", "Undoes that.", |_, given| {
            give(
                percent_decode_str(&given.take::<String>()?)
                    .decode_utf8()
                    .map_err(|error| error.to_string())?,
            )
        })
        .for_lua_only(),
        function(
            "vicky.base64.encode",
            &["data: string | Bytes"],
            "string",
            "Bytes, or text as UTF-8, in base64.",
            |_, given| give(BASE64_STANDARD.encode(given.bytes()?)),
        ),
        function("vicky.base64.decode", TEXT, "string", "Base64 as text.", |_, given| {
            give(String::from_utf8_lossy(&from_base64(&given.take::<String>()?)?))
        }),
        function(
            "vicky.base64.decodeBytes",
            &["text: string | Bytes"],
            "Bytes",
            "Base64 as bytes.",
            |_, given| give_bytes(from_base64(given.bytes()?)?),
        ),
        function(
            "vicky.decode",
            &["bytes: Bytes", "charset?: string"],
            "string",
            "Bytes as text. The charset is a name such as `gbk`. Default: `utf-8`.",
            |_, given| {
                let bytes = given.bytes()?;
                give(given.take_with(encoding)?.decode(&bytes).0)
            },
        ),
        function(
            "vicky.hash",
            &["algorithm: Algorithm", "data: string | Bytes"],
            "string",
            "A hash, in hex.",
            |_, given| give(digest(given.take()?, None, &given.bytes()?)),
        ),
        function(
            "vicky.hmac",
            &["algorithm: Algorithm", "key: string | Bytes", "data: string | Bytes"],
            "string",
            "An HMAC, in hex.",
            |_, given| give(digest(given.take()?, Some(&given.bytes()?), &given.bytes()?)),
        ),
        function("crypto.randomUUID", &[], "string", "A random UUID.", |_, _| {
            give(uuid::Uuid::new_v4().to_string())
        }),
    ],
    types: &[
        Type::Alias("Algorithm", r#""md5" | "sha1" | "sha256" | "sha512""#),
        Type::Record(
            "UrlParts",
            &[
                ("href: string", "All of it."),
                ("origin: string", "`https://example.com:8443`"),
                ("protocol: string", "`https:`"),
                ("username: string", "Before the `@`."),
                ("password: string", "Before the `@`."),
                ("host: string", "`example.com:8443`"),
                ("hostname: string", "`example.com`"),
                ("port: string", "`8443`"),
                ("pathname: string", "`/a/b`"),
                ("search: string", "`?q=1`"),
                ("hash: string", "`#top`"),
            ],
        ),
    ],
};

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

fn digest(algorithm: Algorithm, key: Option<&[u8]>, text: &[u8]) -> String {
    fn with<D: Digest + BlockSizeUser>(key: Option<&[u8]>, text: &[u8]) -> String {
        // HMAC takes a key of any length.
        match key.and_then(|key| SimpleHmac::<D>::new_from_slice(key).ok()) {
            Some(mac) => hex::encode(mac.chain_update(text).finalize().into_bytes()),
            None => hex::encode(D::digest(text)),
        }
    }
    match algorithm {
        Algorithm::Md5 => with::<md5::Md5>(key, text),
        Algorithm::Sha1 => with::<sha1::Sha1>(key, text),
        Algorithm::Sha256 => with::<sha2::Sha256>(key, text),
        Algorithm::Sha512 => with::<sha2::Sha512>(key, text),
    }
}

/// It takes base64 with or without padding and line breaks, and in the alphabet for URLs too.
fn from_base64(text: impl AsRef<[u8]>) -> Result<Vec<u8>, String> {
    let letters = text.as_ref().iter().filter(|byte| !byte.is_ascii_whitespace() && **byte != b'=');
    let letters = Vec::from_iter(letters.map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => *other,
    }));
    BASE64_STANDARD_NO_PAD.decode(letters).map_err(|error| error.to_string())
}

pub(super) fn encoding(label: Value) -> Result<&'static Encoding, String> {
    let label = read::<Option<String>>(label)?.unwrap_or_else(|| "utf-8".to_owned());
    Encoding::for_label(label.as_bytes()).ok_or_else(|| format!("there is no encoding `{label}`"))
}

fn parse_url(_: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (text, base) = (given.take::<String>()?, given.take::<Option<String>>()?);
    let parsed = base.map_or_else(|| Url::parse(&text), |base| Url::parse(&base)?.join(&text));
    give(parsed.ok().map(|url| {
        json!({
            "href": url.as_str(), "origin": quirks::origin(&url), "protocol": quirks::protocol(&url),
            "username": url.username(), "password": quirks::password(&url), "host": quirks::host(&url),
            "hostname": quirks::hostname(&url), "port": quirks::port(&url), "pathname": url.path(),
            "search": quirks::search(&url), "hash": quirks::hash(&url),
        })
    }))
}
