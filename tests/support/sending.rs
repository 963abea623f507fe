//! What the peer makes of a message that the bot sends.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    dialect::{Dialect, Failure},
    peer::{Chat, Sent, State, text},
};

/// Where NapCat keeps the files that it has been streamed.
const TEMPORARY: &str = "/app/.config/QQ/NapCat/temp/";

/// The two moments at which the bot cannot know what has become of a send.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    /// The send has left the bot, and QQ never takes it.
    BeforeDelivery,
    /// The chat has the message, and the bot gets no response.
    AfterDelivery,
}

pub(super) struct Interruption {
    pub(super) sends_before: usize,
    pub(super) moment: Moment,
    pub(super) callback: Box<dyn FnOnce(usize) + Send>,
}

/// What `upload_file_stream` has brought.
#[derive(Default)]
pub(crate) struct Uploads {
    /// By `stream_id`: the parameters that opened the stream, and its chunks.
    streams: HashMap<String, (Value, BTreeMap<u64, Vec<u8>>)>,
    /// The finished files, by path.
    pub(crate) files: HashMap<String, Vec<u8>>,
}

impl Uploads {
    fn finish(&mut self, id: &str) -> Result<Value, Failure> {
        let (opening, chunks) = self.streams.remove(id).unwrap();
        let bytes = Vec::from_iter(chunks.values().map(Vec::as_slice)).concat();
        let name = opening["filename"].as_str().unwrap_or(id);
        let path = format!("{TEMPORARY}{name}");
        if opening["total_chunks"] != chunks.len() || opening["file_size"] != bytes.len() {
            Err(Failure::BadParameter("a chunk is missing"))
        } else if opening["expected_sha256"] != format!("{:x}", Sha256::digest(&bytes)) {
            Err(Failure::BadParameter("SHA256 mismatch"))
        } else if name.contains(['/', '\\']) || self.files.insert(path.clone(), bytes).is_some() {
            Err(Failure::BadParameter("the name leaves the folder, or replaces a file"))
        } else {
            Ok(json!({ "type": "response", "status": "file_complete", "file_path": path }))
        }
    }

    /// A streamed file reads like one that came in the frame.
    fn resolve(&self, file: &str) -> Result<String, Failure> {
        match self.files.get(file) {
            Some(bytes) => Ok(format!("base64://{}", BASE64_STANDARD.encode(bytes))),
            None if file.starts_with(TEMPORARY) => Err(Failure::BadParameter("no such file")),
            None => Ok(file.to_owned()),
        }
    }
}

impl State {
    /// As NapCat does, it reads a stream's description only from the first call, decodes each chunk
    /// by itself, and never finishes a file in a call that has a chunk.
    pub(super) fn take_chunk(&mut self, params: &Value) -> Result<Value, Failure> {
        if self.qq.dialect != Dialect::NapCat {
            return Err(Failure::UnknownAction);
        }
        self.streaming_fails.map_or(Ok(()), |reason| Err(Failure::Refused(reason)))?;
        let id = params["stream_id"].as_str().ok_or(Failure::BadParameter("stream_id"))?;
        let streams = &mut self.uploads.streams;
        let (opening, chunks) =
            streams.entry(id.to_owned()).or_insert_with(|| (params.clone(), BTreeMap::new()));
        let total =
            opening["total_chunks"].as_u64().ok_or(Failure::BadParameter("total_chunks"))?;
        let Some(data) = params["chunk_data"].as_str() else { return self.uploads.finish(id) };
        let index = params["chunk_index"].as_u64().filter(|index| *index < total);
        chunks.insert(
            index.ok_or(Failure::BadParameter("chunk_index"))?,
            BASE64_STANDARD.decode(data).map_err(|_| Failure::BadParameter("chunk_data"))?,
        );
        Ok(json!({ "type": "stream", "status": "chunk_received", "received_chunks": chunks.len() }))
    }

    /// Fails a send that QQ does not take, and keeps it in `refused`.
    pub(super) fn admit_send(&mut self, sent: &Sent) -> Result<(), Failure> {
        let reason = match sent.chat {
            _ if !self.qq.is_logged_in => {
                "EventChecker Failed: sendMsg, result 1006514: 网络连接异常"
            }
            Chat::Group(group) if self.qq.is_bot_muted(group) => {
                "EventChecker Failed: sendMsg, result 120"
            }
            _ if self.sends_to_refuse > 0 => {
                self.sends_to_refuse -= 1;
                "EventChecker Failed: sendMsg, result -1"
            }
            _ => return Ok(()),
        };
        self.refused.push(sent.clone());
        Err(Failure::Refused(reason))
    }

    /// Takes the planned interruption if this send is the one that it waits for.
    pub(super) fn due_interruption(&mut self) -> Option<Interruption> {
        let planned = self.interruption.as_mut()?;
        if planned.sends_before == 0 {
            return self.interruption.take();
        }
        planned.sends_before -= 1;
        None
    }

    pub(super) fn read_send(&self, action: &str, params: &Value) -> Result<Sent, Failure> {
        let is_group = action.contains("_group_")
            || (action == "send_msg" && params["message_type"] == "group");
        let (group, user) = (params["group_id"].as_i64(), params["user_id"].as_i64());
        let chat = match (group, user) {
            (Some(group), _) if is_group => Chat::Group(group),
            (Some(group), Some(user))
                if self.qq.dialect == Dialect::NapCat && !self.qq.members.contains_key(&user) =>
            {
                Chat::Group(group)
            }
            (_, Some(user)) if !is_group => Chat::Private(user),
            _ => return Err(Failure::BadParameter("no numeric id")),
        };
        let segments = match action {
            "send_group_forward_msg" | "send_private_forward_msg" => self
                .merging_fails
                .map_or_else(|| unfolded(params), |reason| Err(Failure::Refused(reason)))?,
            "send_group_msg" | "send_private_msg" | "send_msg" => params["message"].clone(),
            "upload_group_file" | "upload_private_file" => {
                match (params["name"].as_str(), params["file"].as_str()) {
                    _ if matches!(self.qq.dialect, Dialect::Lagrange | Dialect::GoCqhttp) => {
                        return Err(Failure::Refused("it takes only a path on its own disk"));
                    }
                    (Some(name), Some(file)) => {
                        json!([text(&format!("file:{name}:{}", self.uploads.resolve(file)?))])
                    }
                    _ => return Err(Failure::BadParameter("no name or file")),
                }
            }
            _ => return Err(Failure::UnknownAction),
        };
        let (mut words, mut quoted) = (String::new(), None);
        for segment in segments
            .as_array()
            .filter(|it| !it.is_empty())
            .ok_or(Failure::BadParameter("no segment array"))?
        {
            let (key, lead) = match segment["type"].as_str().unwrap_or_default() {
                "text" => ("text", ""),
                "at" => ("qq", "@"),
                "image" => ("file", "image:"),
                "video" => ("file", "video:"),
                "record" => ("file", "record:"),
                "face" => ("id", "face:"),
                "reply" => ("id", "reply:"),
                _ => return Err(Failure::BadParameter("unknown segment")),
            };
            let value = segment["data"][key].as_str();
            let value = value.ok_or(Failure::BadParameter("segment data is no string"))?;
            let value = if key == "file" { self.uploads.resolve(value)? } else { value.to_owned() };
            if lead == "reply:" {
                // QQ shows a quote only at the start.
                let id = value.parse().ok().filter(|_| words.is_empty() && quoted.is_none());
                quoted = Some(id.ok_or(Failure::BadParameter("misplaced quote"))?);
            } else {
                words.extend([lead, &value]);
            }
        }
        Ok(Sent {
            chat,
            segments,
            text: words,
            quoted,
            via_group: group.filter(|_| !is_group),
            id: 0,
        })
    }
}

/// The segments with which a history shows a send. QQ keeps no upload's bytes in them, and shows a
/// merged message as one segment.
pub(super) fn as_in_history(action: &str, params: &Value) -> Value {
    if action.starts_with("upload_") {
        return json!([{ "type": "file", "data": { "file": params["name"], "file_id": "/own" } }]);
    }
    if action.ends_with("_forward_msg") {
        return json!([{ "type": "forward", "data": { "id": "own" } }]);
    }
    let mut segments = params["message"].clone();
    for segment in segments.as_array_mut().unwrap() {
        if let Some(file) = segment["data"].get_mut("file") {
            *file = "C3D4".into();
        }
    }
    segments
}

/// A merged message reads as its nodes, each in brackets.
fn unfolded(params: &Value) -> Result<Value, Failure> {
    let mut segments = Vec::new();
    for node in params["messages"].as_array().ok_or(Failure::BadParameter("no nodes"))? {
        let is_node = node["type"] == "node"
            && node["data"]["user_id"].is_string()
            && node["data"]["nickname"].is_string();
        let content = node["data"]["content"]
            .as_array()
            .filter(|_| is_node)
            .ok_or(Failure::BadParameter("no node"))?;
        segments.extend([vec![text("[")], content.clone(), vec![text("]")]].concat());
    }
    Ok(json!(segments))
}
