//! Large pictures, videos and files on their way out: the time that they get, and how NapCat gets them.
//!
//! NapCat reads each frame with a JSON5 parser that is written in JavaScript, and does nothing else
//! meanwhile. So a large payload goes ahead in chunks, and the action names the file that they make.

use std::{collections::VecDeque, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    error::ActionError,
    event::text,
    qq::{Implementation, Qq},
};

/// The slowest upload to QQ that NapCat waits for.
const BYTES_PER_SECOND: u64 = 256 << 10;
/// A payload with more characters of base64 than this is streamed.
const MAX_INLINE_CHARS: usize = 1 << 20;
/// NapCat decodes each chunk by itself, so the size is a multiple of four.
const CHUNK_CHARS: usize = 256 << 10;
/// NapCat deletes the file after this time, which outlasts the largest upload.
const RETENTION_MS: u64 = 10 * 60 * 1000;

#[derive(Debug, thiserror::Error)]
enum StreamError {
    #[error(transparent)]
    Action(#[from] ActionError),
    #[error("it is not plain base64")]
    Encoding,
    #[error("the last response names no file")]
    NoFile,
}

/// The base64 in a field, if the field holds a file's content.
fn payload<'a>(key: &str, value: &'a Value) -> Option<&'a str> {
    value.as_str().filter(|_| ["file", "image", "thumb"].contains(&key))?.strip_prefix("base64://")
}

fn payloads(params: &Value) -> Vec<&str> {
    match params {
        Value::Array(items) => items.iter().flat_map(payloads).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| {
                payload(key, value).map_or_else(|| payloads(value), |it| vec![it])
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// A copy of `params`. `paths` has an entry for each of its [`payloads`], in their order.
fn with_paths(params: &Value, paths: &mut VecDeque<Option<String>>) -> Value {
    match params {
        Value::Array(items) => items.iter().map(|item| with_paths(item, paths)).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| {
                let value = match payload(key, value) {
                    Some(_) => {
                        paths.pop_front().flatten().map_or_else(|| value.clone(), Value::from)
                    }
                    None => with_paths(value, paths),
                };
                (key.clone(), value)
            });
            Value::Object(fields.collect())
        }
        other => other.clone(),
    }
}

/// How much longer than usual an action may take, because the implementation responds only when QQ
/// has the files in `params`.
pub(crate) fn upload_time(params: &Value) -> Duration {
    let bytes = payloads(params).iter().map(|it| it.len() as u64 / 4 * 3).sum::<u64>();
    Duration::from_millis(bytes * 1000 / BYTES_PER_SECOND)
}

impl Qq {
    /// Streams the large payloads in `params` to NapCat, and gives `params` with their paths instead.
    /// Gives none if nothing was streamed. No chat sees anything of this, whatever fails.
    pub(crate) async fn stream_payloads(&self, params: &Value) -> Option<Value> {
        let (payloads, mut paths) = (payloads(params), VecDeque::new());
        let is_large = |payload: &str| payload.len() > MAX_INLINE_CHARS;
        if !payloads.iter().any(|it| is_large(it))
            || self.implementation().await != Implementation::NapCat
        {
            return None;
        }
        for payload in payloads {
            let path =
                if is_large(payload) { self.stream(payload).await.map(Some) } else { Ok(None) };
            match path {
                Ok(path) => paths.push_back(path),
                Err(error) => {
                    tracing::info!(
                        "a file goes in one frame, because streaming it failed: {error}"
                    );
                    return None;
                }
            }
        }
        Some(with_paths(params, &mut paths))
    }

    /// Gives the path of the file on NapCat's machine.
    async fn stream(&self, base64: &str) -> Result<String, StreamError> {
        let chunks = base64.as_bytes().chunks(CHUNK_CHARS);
        let (mut hasher, mut size) = (Sha256::new(), 0);
        for chunk in chunks.clone() {
            let bytes = BASE64_STANDARD.decode(chunk).map_err(|_| StreamError::Encoding)?;
            size += bytes.len();
            hasher.update(bytes);
            tokio::task::yield_now().await;
        }
        // NapCat joins the name to its temporary folder unchecked, so the name is never the sender's.
        let id = format!("vicky-{:032x}", fastrand::u128(..));
        let (checksum, total) = (format!("{:x}", hasher.finalize()), chunks.len());
        for (index, chunk) in chunks.enumerate() {
            let params = json!({
                "stream_id": id, "filename": id, "file_size": size, "expected_sha256": checksum,
                "total_chunks": total, "file_retention": RETENTION_MS,
                "chunk_index": index, "chunk_data": String::from_utf8_lossy(chunk),
            });
            self.call("upload_file_stream", params).await?;
        }
        let end = json!({ "stream_id": id, "is_complete": true, "file_retention": RETENTION_MS });
        match text(&self.call("upload_file_stream", end).await?, "file_path") {
            "" => Err(StreamError::NoFile),
            path => Ok(path.to_owned()),
        }
    }
}
