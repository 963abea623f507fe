//! A script's own data.

use serde::Deserialize;
use serde_json::Value;

use super::{Topic, Type, function};
use crate::{
    api::{
        Arguments, Bridge, Response,
        arguments::{duration, read},
    },
    packet::Packet,
    protocol::{EntryOptions, FileRequest, KvRequest, Request},
};

const MAX_KEY_BYTES: usize = 256;
const FILE_TEXT: &[&str] = &["path: string", "content: string | Bytes"];

pub(super) const TOPIC: Topic = Topic {
    name: "storage",
    summary: "The script's own data, kept over reloads and restarts. `vicky.fs` needs the permission `fs`, and stays in `data/scripts/NAME/`.",
    functions: &[
        function(
            "vicky.kv.get",
            &["key: Id"],
            "Promise<any>",
            "The value, or null.",
            |bridge, given| kv(bridge, KvRequest::Get(key(given)?)),
        ),
        function(
            "vicky.kv.set",
            &["key: Id", "value: any", "options?: EntryOptions"],
            "Promise<void>",
            "Stores any JSON value, which may hold bytes. Null deletes. Name an owner for whatever holds a person's words or name.",
            |bridge, given| {
                kv(
                    bridge,
                    KvRequest::Set(key(given)?, given.take_packet(Ok)?, entry_options(given)?),
                )
            },
        ),
        function(
            "vicky.kv.delete",
            &["key: Id"],
            "Promise<void>",
            "Removes a key.",
            |bridge, given| {
                kv(bridge, KvRequest::Set(key(given)?, Packet::default(), EntryOptions::default()))
            },
        ),
        function(
            "vicky.kv.list",
            &["prefix?: string", "page?: Page"],
            "Promise<Entry[]>",
            "The entries whose keys start with `prefix`, sorted by key.",
            |bridge, given| {
                let prefix = given.take::<Option<_>>()?.unwrap_or_default();
                let Page { after, limit } = given.take::<Option<_>>()?.unwrap_or_default();
                kv(bridge, KvRequest::List { prefix, after, limit })
            },
        ),
        function(
            "vicky.kv.incr",
            &["key: Id", "by?: number", "options?: EntryOptions"],
            "Promise<number>",
            "Adds 1, or `by`, in one step, and gives the sum. The options count only when the key is new, so a counter ends on time.",
            |bridge, given| {
                let (key, amount) = (key(given)?, given.take::<Option<_>>()?.unwrap_or(1.0));
                kv(bridge, KvRequest::Add(key, amount, entry_options(given)?))
            },
        ),
        function(
            "vicky.fs.read",
            &["path: string"],
            "Promise<string | null>",
            "A file's text, or null.",
            |bridge, given| file(bridge, FileRequest::Read(given.take()?)),
        ),
        function(
            "vicky.fs.readBytes",
            &["path: string"],
            "Promise<Bytes | null>",
            "A file's bytes, or null.",
            |bridge, given| file(bridge, FileRequest::ReadBytes(given.take()?)),
        ),
        function(
            "vicky.fs.write",
            FILE_TEXT,
            "Promise<void>",
            "Replaces a file, and makes its folders.",
            |bridge, given| file(bridge, FileRequest::Write(given.take()?, given.bytes()?)),
        ),
        function(
            "vicky.fs.append",
            FILE_TEXT,
            "Promise<void>",
            "Adds to a file.",
            |bridge, given| file(bridge, FileRequest::Append(given.take()?, given.bytes()?)),
        ),
        function(
            "vicky.fs.delete",
            &["path: string"],
            "Promise<void>",
            "Removes a file or an empty folder.",
            |bridge, given| file(bridge, FileRequest::Delete(given.take()?)),
        ),
        function(
            "vicky.fs.list",
            &["path?: string"],
            "Promise<string[]>",
            "The names in a folder, sorted. A folder's ends in `/`.",
            |bridge, given| {
                file(bridge, FileRequest::List(given.take::<Option<_>>()?.unwrap_or_default()))
            },
        ),
    ],
    types: &[
        Type::Record("Entry", &[("key: string", "Its key."), ("value: any", "Its value.")]),
        Type::Record(
            "EntryOptions",
            &[
                ("ttlMs?: number", "The entry is gone after this long."),
                ("conversationId?: string", "The owner's chat, as in `ctx`."),
                (
                    "userId?: string",
                    "The owner. The entry is erased when this person sends `/forget all` there.",
                ),
                (
                    "messageId?: string",
                    "It is also erased when this message of theirs is forgotten or taken back.",
                ),
            ],
        ),
        Type::Record(
            "Page",
            &[
                ("after?: string", "The last key of the page before."),
                (
                    "limit?: number",
                    "At most this many entries. Large values may end a page sooner, so read on until one is empty.",
                ),
            ],
        ),
    ],
};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {after: key, limit: 100}")]
struct Page {
    after: Option<String>,
    limit: Option<usize>,
}

fn key(given: &mut Arguments) -> Result<String, String> {
    given.take_with(|value| match value {
        Value::String(key) if key.len() > MAX_KEY_BYTES => {
            Err(format!("a key has at most {MAX_KEY_BYTES} bytes"))
        }
        Value::String(key) => Ok(key),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err("expected a string".to_owned()),
    })
}

/// Only an object counts, because a Lua call such as `gsub` adds a second value to the arguments.
pub(super) fn entry_options(given: &mut Arguments) -> Result<EntryOptions, String> {
    given.take_with(|value| {
        let Value::Object(mut fields) = value else { return Ok(EntryOptions::default()) };
        let lifetime = fields.shift_remove("ttlMs").map(read::<f64>).transpose()?.map(duration);
        if let Some(unknown) = fields
            .keys()
            .find(|key| !["conversationId", "userId", "messageId"].contains(&key.as_str()))
        {
            return Err(format!(
                "unknown field `{unknown}`; there are ttlMs, conversationId, userId and messageId"
            ));
        }
        let owner = (!fields.is_empty()).then(|| read(fields.into())).transpose()?;
        Ok(EntryOptions { owner, lifetime })
    })
}

fn kv(bridge: &mut Bridge, request: KvRequest) -> Result<Response, String> {
    bridge.request(Request::Kv(request))
}

fn file(bridge: &mut Bridge, request: FileRequest) -> Result<Response, String> {
    bridge.request(Request::File(request))
}
