//! `fetch`, and what reads its responses.

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use serde_json::Value;

use super::{Topic, Type, function, pages};
use crate::{
    api::{
        Arguments, Bridge, Response,
        arguments::{duration, plain, read},
    },
    packet::{Packet, blob},
    protocol::{HttpRequest, Request},
    settings::raised_by,
};

/// A browser leaves these out too. Without the first, no server compresses its response.
const IGNORED_HEADERS: [&str; 3] = ["accept-encoding", "connection", "content-length"];
/// A page must declare its encoding within this many bytes.
const DECLARATION_BYTES: usize = 1024;

pub(super) const TOPIC: Topic = Topic {
    name: "web",
    summary: "Requests, pages and feeds. In JS, `fetch` is a browser's, with `Headers`, `Response`, `FormData`, `Blob`, `File`, `AbortSignal` and a `body` that streams. The tables show what Lua has of it.",
    functions: &[
        function(
            "fetch",
            &["url: string", "options?: FetchOptions"],
            "Promise<Response>",
            "An HTTP request to a host in `permissions.net`.",
            fetch,
        ),
        function(
            "vicky.select",
            &["html: string", "css: string"],
            "Element[]",
            "The elements of a page that match a CSS selector.",
            pages::select,
        ),
        function(
            "vicky.feed",
            &["text: string | Bytes"],
            "FeedEntry[]",
            "The entries of an RSS, Atom or JSON feed, in the feed's order.",
            pages::feed,
        ),
    ],
    types: &[
        Type::Class(
            "FetchOptions",
            &[
                ("method?: string", "Default: `GET`."),
                (
                    "headers?: Record<string, string>",
                    "They do not follow a redirect to another server.",
                ),
                ("body?: any", "Text, bytes, a `FormData`, or any other value to send as JSON."),
                (
                    "timeoutMs?: number",
                    "Default: 15 s. At most 5 minutes, which do not count against the call. In a stream, each piece gets this long. In JS, a `signal` declares a time too.",
                ),
                ("redirect?: string", "`manual` gives a redirect as the response."),
            ],
        ),
        Type::Class(
            "Response",
            &[
                ("ok: boolean", "Whether the status is 2xx."),
                ("status: number", "The HTTP status."),
                ("url: string", "After redirects."),
                ("headers: Headers", "The response's headers."),
                (
                    "text: ReadText",
                    "The body, in the encoding that the response or the page declares.",
                ),
                ("json: ReadJson", "The body, parsed."),
                ("bytes: ReadBytes", "The body."),
                ("base64: ReadText", "The body in base64."),
                (
                    "read: ReadPiece",
                    "The next piece of the body as it comes, or null at its end. A stream may have any length.",
                ),
                ("readLine: ReadLine", "The next line as it comes, or null at the end."),
                ("close: Task", "Ends a stream that is no longer read."),
            ],
        ),
        Type::Class(
            "Headers",
            &[
                ("get: GetHeader", "One header, in any letter case."),
                ("getSetCookie: GetCookies", "Each `Set-Cookie` header."),
            ],
        ),
        Type::Class(
            "FormData",
            &[(
                "append: AppendField",
                "Adds text, or bytes with a file name. Lua makes a form with `FormData.new()`.",
            )],
        ),
        Type::Callback(
            "AppendField",
            &["name: string", "value: string | Bytes", "fileName?: string"],
            "void",
        ),
        Type::Callback("GetHeader", &["name: string"], "string | null"),
        Type::Callback("GetCookies", &[], "string[]"),
        Type::Callback("ReadText", &[], "Promise<string>"),
        Type::Callback("ReadJson", &[], "Promise<any>"),
        Type::Callback("ReadPiece", &[], "Promise<Bytes | null>"),
        Type::Callback("ReadLine", &[], "Promise<string | null>"),
        Type::Record(
            "Element",
            &[
                ("tag: string", "Such as `a`."),
                ("text: string", "All text in it, with each run of white space as one space."),
                ("html: string", "What is inside it. Give that to `vicky.select` to look further."),
                ("attrs: Record<string, string>", "Its attributes."),
            ],
        ),
        Type::Record(
            "FeedEntry",
            &[
                ("id: string", "It stays the same from one fetch to the next."),
                ("title: string", "Its title."),
                ("link: string", "The address of its page."),
                ("summary: string", "Its summary, or else its content, as plain text."),
                ("html: string", "Its content, or else its summary, as the feed has it."),
                ("author: string", "It may be empty."),
                ("timeMs?: number", "When it was published, in milliseconds since 1970."),
                ("images: string[]", "The addresses of its pictures."),
                ("feedTitle: string", "The title of the feed."),
            ],
        ),
    ],
};

/// Other options of the browser's `fetch`, such as `cache`, mean nothing here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FetchOptions {
    method: Option<String>,
    /// An object, or a list of pairs.
    headers: Value,
    body: Value,
    #[serde(alias = "timeout")]
    timeout_ms: Option<f64>,
    /// The time after which the script's signal aborts it, if the signal may abort it at all.
    signal_ms: Option<f64>,
    redirect: Option<String>,
}

/// One field of a `FormData`, as a prelude gives it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FormField {
    name: String,
    value: Value,
    file_name: Option<String>,
    #[serde(rename = "type")]
    media_type: Option<String>,
}

fn fetch(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (url, options) = (given.take()?, given.take::<Option<FetchOptions>>()?.unwrap_or_default());
    let pairs: Vec<(String, Value)> = match options.headers {
        Value::Object(fields) => fields.into_iter().collect(),
        other => read::<Option<_>>(other)
            .map_err(|fault| format!("`headers`: {fault}"))?
            .unwrap_or_default(),
    };
    let mut headers =
        Vec::from_iter(pairs.into_iter().map(|(name, value)| (name.to_lowercase(), plain(value))));
    let is_form = options.body.get("$form").is_some();
    let (body, media_type) =
        encode_body(Packet { value: options.body, blobs: given.blobs.clone() })?;
    // Only the form's own type names its boundary.
    headers.retain(|(name, _)| {
        !(IGNORED_HEADERS.contains(&name.as_str()) || is_form && name == "content-type")
    });
    if headers.iter().all(|(name, _)| name != "content-type") {
        headers.extend(media_type.map(|media_type| ("content-type".to_owned(), media_type)));
    }
    let longest = bridge.limits.max_fetch.max(bridge.limits.fetch);
    let declared = options.timeout_ms.map(duration);
    if declared.is_some_and(|declared| declared > longest) {
        let key = raised_by(bridge.source.name(), "maxFetchMs");
        return Err(format!("`timeoutMs` is at most {}; {key}", longest.as_millis()));
    }
    // The signal's own error should be the one that the script sees.
    let by_signal =
        options.signal_ms.map(|ms| (duration(ms) + Duration::from_secs(1)).min(longest));
    bridge.request(Request::Fetch(HttpRequest {
        url,
        method: options.method.unwrap_or("GET".to_owned()),
        headers,
        body,
        timeout: declared.or(by_signal),
        follows_redirects: options.redirect.as_deref() != Some("manual"),
    }))
}

/// The bytes of a body, and its media type if it has one.
fn encode_body(Packet { value, blobs }: Packet) -> Result<(Bytes, Option<String>), String> {
    Ok(match value {
        Value::Null => (Bytes::new(), None),
        _ if let Some(bytes) = blob(&blobs, &value) => (bytes.clone(), None),
        Value::Object(ref fields) if let Some(form) = fields.get("$form") => {
            // Lua cannot tell an empty list from an empty object.
            let fields = if form.is_array() { read(form.clone())? } else { Vec::new() };
            multipart(fields, &blobs)
        }
        _ if !blobs.is_empty() => {
            return Err("JSON cannot hold bytes; use vicky.base64.encode, or a FormData".to_owned());
        }
        Value::Object(_) | Value::Array(_) => {
            (value.to_string().into(), Some("application/json".to_owned()))
        }
        other => (plain(other).into(), None),
    })
}

fn multipart(fields: Vec<FormField>, blobs: &[Bytes]) -> (Bytes, Option<String>) {
    let (boundary, mut body) = (format!("vicky-{}", uuid::Uuid::new_v4().simple()), Vec::new());
    let in_header = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    for FormField { name, value, file_name, media_type } in fields {
        let bytes = blob(blobs, &value).cloned();
        let mut head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"",
            in_header(&name)
        );
        if bytes.is_some() || file_name.is_some() {
            let file_name = file_name.as_deref().unwrap_or("blob");
            let guessed = || mime_guess::from_path(file_name).first_or_octet_stream().to_string();
            let media_type = media_type.filter(|it| !it.is_empty()).unwrap_or_else(guessed);
            head += &format!(
                "; filename=\"{}\"\r\nContent-Type: {}",
                in_header(file_name),
                in_header(&media_type)
            );
        }
        let content = bytes.unwrap_or_else(|| plain(value).into());
        for piece in [head.as_bytes(), b"\r\n\r\n", &content, b"\r\n"] {
            body.extend_from_slice(piece);
        }
    }
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    (body.into(), Some(format!("multipart/form-data; boundary={boundary}")))
}

/// Decodes a body as a browser does a page: by its byte order mark, its header, its own declaration,
/// or else as UTF-8.
pub(super) fn body_as_text<'a>(body: &'a [u8], content_type: Option<&str>) -> Cow<'a, str> {
    let start = String::from_utf8_lossy(body.get(..DECLARATION_BYTES).unwrap_or(body));
    let in_markup = || {
        let markup = start.trim_start().strip_prefix('<')?;
        markup.split('<').find_map(|tag| match tag.get(..4)?.to_lowercase().as_str() {
            "meta" => encoding_after("charset=", tag),
            "?xml" => encoding_after("encoding=", tag),
            _ => None,
        })
    };
    let declared = content_type.and_then(|it| encoding_after("charset=", it));
    // Markup that could be read as ASCII is not in UTF-16, whatever it says.
    declared.or_else(|| Some(in_markup()?.output_encoding())).unwrap_or(UTF_8).decode(body).0
}

fn encoding_after(key: &str, text: &str) -> Option<&'static Encoding> {
    let text = text.to_lowercase();
    let value = text.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']);
    Encoding::for_label(value.split(['"', '\'', ' ', ';', '>', '/']).next()?.as_bytes())
}
