//! A script's own data.

use serde_json::Value;

use super::{Topic, Type, function};
use crate::{
    api::{Arguments, Bridge, Response},
    protocol::{EntryOwner, FileRequest, KvRequest, Request},
};

const MAX_KEY_BYTES: usize = 256;
const FILE_TEXT: &[&str] = &["path: string", "text: string"];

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
            &["key: Id", "value: any", "owner?: Owner"],
            "Promise<void>",
            "Stores any JSON value. Null deletes. Name an `owner` for whatever holds a person's words or name.",
            |bridge, given| kv(bridge, KvRequest::Set(key(given)?, given.take()?, owner(given)?)),
        ),
        function(
            "vicky.kv.delete",
            &["key: Id"],
            "Promise<void>",
            "Removes a key.",
            |bridge, given| kv(bridge, KvRequest::Set(key(given)?, Value::Null, None)),
        ),
        function(
            "vicky.kv.list",
            &["prefix?: string"],
            "Promise<Entry[]>",
            "The entries whose keys start with `prefix`, sorted by key.",
            |bridge, given| {
                kv(bridge, KvRequest::List(given.take::<Option<_>>()?.unwrap_or_default()))
            },
        ),
        function(
            "vicky.kv.incr",
            &["key: Id", "by?: number"],
            "Promise<number>",
            "Adds 1, or `by`, in one step, and gives the sum.",
            |bridge, given| {
                kv(bridge, KvRequest::Add(key(given)?, given.take::<Option<_>>()?.unwrap_or(1.0)))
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
            "vicky.fs.write",
            FILE_TEXT,
            "Promise<void>",
            "Replaces a file, and makes its folders.",
            |bridge, given| file(bridge, FileRequest::Write(given.take()?, given.take()?)),
        ),
        function(
            "vicky.fs.append",
            FILE_TEXT,
            "Promise<void>",
            "Adds to a file.",
            |bridge, given| file(bridge, FileRequest::Append(given.take()?, given.take()?)),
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
            "Owner",
            &[
                ("conversationId: string", "As in `ctx`."),
                (
                    "userId: string",
                    "The entry is erased when this person sends `/forget all` there.",
                ),
                (
                    "messageId?: string",
                    "It is also erased when this message of theirs is forgotten or taken back.",
                ),
            ],
        ),
    ],
};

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
fn owner(given: &mut Arguments) -> Result<Option<EntryOwner>, String> {
    given.take_with(|value| match value {
        Value::Object(_) => serde_json::from_value(value).map_err(|error| error.to_string()),
        _ => Ok(None),
    })
}

fn kv(bridge: &mut Bridge, request: KvRequest) -> Result<Response, String> {
    bridge.request(Request::Kv(request))
}

fn file(bridge: &mut Bridge, request: FileRequest) -> Result<Response, String> {
    bridge.request(Request::File(request))
}
