//! Takes the bot's files: small ones in one call, and large ones in parts.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use base64::{Engine, prelude::BASE64_STANDARD};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::calls::{Outcome, Refusal, mistake, only_fields, refusal};
use crate::support::peer::Chat;

const MAX_INLINE_BYTES: usize = 5_000_000;
const BLOCK_BYTES: usize = 4 << 20;
const HASHED_START_BYTES: usize = 10_002_432;

struct Plan {
    description: Value,
    /// Each part that the storage has, with whether the client has confirmed it.
    parts: BTreeMap<u64, (Vec<u8>, bool)>,
}

#[derive(Default)]
pub(crate) struct Uploads {
    /// An upload's id is its place here, and so is a file's.
    plans: Vec<Plan>,
    files: Vec<(Chat, String, Vec<u8>)>,
    /// The next confirmation of a part is refused as too early.
    pub(crate) is_storage_slow: bool,
}

fn md5(bytes: &[u8]) -> String {
    Md5::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Uploads {
    /// A file can go only to the chat that it was uploaded for.
    pub(super) fn file(&self, chat: Chat, info: &str) -> Result<(String, Vec<u8>), Refusal> {
        let file = info
            .parse()
            .ok()
            .and_then(|place: usize| self.files.get(place))
            .filter(|file| file.0 == chat);
        file.map(|(_, kind, bytes)| (kind.clone(), bytes.clone()))
            .ok_or_else(|| mistake(304_080, "文件信息无效"))
    }

    fn plan(&mut self, id: &str) -> Result<&mut Plan, Refusal> {
        let plan = id.parse().ok().and_then(|place: usize| self.plans.get_mut(place));
        plan.ok_or_else(|| mistake(40_093_000, "there is no such upload"))
    }

    pub(super) fn prepare(&mut self, url: &str, body: &Value) -> Outcome {
        only_fields(body, &["file_type", "file_size", "file_name", "md5", "sha1", "md5_10m"])?;
        let size = body["file_size"]
            .as_u64()
            .filter(|_| body["sha1"].as_str().is_some_and(|it| it.len() == 40));
        let size = size.ok_or_else(|| mistake(40_093_000, "file_size or sha1 is wrong"))?;
        let id = self.plans.len().to_string();
        self.plans.push(Plan { description: body.clone(), parts: BTreeMap::new() });
        let part = |index| json!({ "index": index, "presigned_url": format!("{url}/storage/{id}/{index}?sign=x") });
        let parts = Vec::from_iter((1..=size.div_ceil(BLOCK_BYTES as u64)).map(part));
        // QQ writes 64-bit numbers as strings.
        Ok(json!({ "upload_id": id, "block_size": BLOCK_BYTES.to_string(), "parts": parts }))
    }

    pub(super) fn store_part(&mut self, id: &str, index: &str, bytes: &[u8]) -> StatusCode {
        let Ok(plan) = self.plan(id) else { return StatusCode::FORBIDDEN };
        plan.parts.insert(index.parse().unwrap(), (bytes.to_vec(), false));
        StatusCode::OK
    }

    pub(super) fn confirm_part(&mut self, body: &Value) -> Outcome {
        only_fields(body, &["upload_id", "part_index", "block_size", "md5"])?;
        if std::mem::take(&mut self.is_storage_slow) {
            return Err(refusal(40_093_001, "请重试"));
        }
        let plan = self.plan(body["upload_id"].as_str().unwrap_or_default())?;
        match body["part_index"].as_u64().and_then(|index| plan.parts.get_mut(&index)) {
            Some((bytes, is_confirmed))
                if body["block_size"] == bytes.len() && body["md5"] == md5(bytes) =>
            {
                *is_confirmed = true;
                Ok(json!({}))
            }
            _ => Err(mistake(40_093_000, "the storage has no such part")),
        }
    }

    pub(super) fn finish(&mut self, chat: Chat, body: &Value) -> Outcome {
        only_fields(
            body,
            &["file_type", "url", "file_data", "file_name", "srv_send_msg", "upload_id"],
        )?;
        let (description, bytes) = match (body["upload_id"].as_str(), body["url"].as_str()) {
            (Some(id), _) => self.assemble(id)?,
            _ if body["srv_send_msg"] != false => {
                return Err(mistake(40_011_000, "that would be a push"));
            }
            (None, Some(url)) => (body.clone(), url.as_bytes().to_vec()),
            (None, None) => {
                let bytes = BASE64_STANDARD.decode(body["file_data"].as_str().unwrap_or("?")).ok();
                let bytes = bytes.filter(|bytes| bytes.len() <= MAX_INLINE_BYTES);
                (
                    body.clone(),
                    bytes
                        .ok_or_else(|| mistake(850_031, "file_data is too large, or no base64"))?,
                )
            }
        };
        let kind = match (description["file_type"].as_u64(), description["file_name"].as_str()) {
            (Some(1), _) if bytes.starts_with(b"BM") => {
                return Err(refusal(850_019, "富媒体文件格式不支持"));
            }
            (Some(1), _) => "image".to_owned(),
            (Some(2), _) => "video".to_owned(),
            (Some(3), _) => "audio".to_owned(),
            (Some(4), Some(name)) => format!("file:{name}"),
            _ => return Err(mistake(40_011_000, "file_type or file_name is wrong")),
        };
        self.files.push((chat, kind, bytes));
        Ok(
            json!({ "file_uuid": "uuid", "file_info": (self.files.len() - 1).to_string(), "ttl": 3600 }),
        )
    }

    fn assemble(&mut self, id: &str) -> Result<(Value, Vec<u8>), Refusal> {
        let Plan { description, parts } = self.plan(id)?;
        let confirmed = parts.values().filter(|(_, is_confirmed)| *is_confirmed);
        let bytes = Vec::from_iter(confirmed.map(|(bytes, _)| bytes.as_slice())).concat();
        let start = &bytes[..bytes.len().min(HASHED_START_BYTES)];
        if description["md5"] != md5(&bytes) || description["md5_10m"] != md5(start) {
            return Err(mistake(40_093_000, "the parts do not make that file"));
        }
        Ok((description.clone(), bytes))
    }
}
