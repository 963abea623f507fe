//! A small QQ, and the actions on it as each implementation has them. Its groups differ only in mutes.

use std::collections::{BTreeMap, HashMap, VecDeque};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::dialect::{
    Dialect::{self, GoCqhttp, Lagrange, LlOneBot, NapCat},
    Failure::{self, BadParameter, Refused, UnknownAction},
};

const MAX_MESSAGES: usize = 5000;

pub(crate) struct Qq {
    pub(crate) dialect: Dialect,
    pub(crate) account: i64,
    /// QQ refuses each change in a group, which not every implementation reports as a failure.
    pub(crate) ignores_changes: bool,
    /// While the account is logged out, the link stays up, and nothing can be sent or looked up.
    pub(crate) is_logged_in: bool,
    /// When each mute ends, in seconds since 1970, by its group and its target.
    pub(super) mutes: HashMap<(i64, Muted), i64>,
    pub(crate) group: Value,
    pub(crate) groups: Vec<i64>,
    pub(crate) members: BTreeMap<i64, Value>,
    pub(crate) friends: BTreeMap<i64, String>,
    /// Events, each with its true sequence number.
    pub(crate) messages: VecDeque<(i64, Value)>,
    /// Names and segments, by id.
    pub(crate) forwards: HashMap<String, Vec<(&'static str, Value)>>,
    pub(crate) announcements: Vec<Value>,
    pub(crate) essence: Vec<i64>,
    /// Names and links.
    pub(crate) files: Vec<(String, String)>,
    /// The requests that wait, by flag, with their `sub_type`, and then the answer.
    pub(crate) requests: HashMap<String, (&'static str, Option<bool>)>,
    /// The pictures that the implementation can fetch, by their `file`.
    pictures: HashMap<String, Picture>,
    /// What QQ makes of any voice message. Without this, it fails to transcribe.
    pub(crate) transcript: Option<&'static str>,
    /// NapCat's `enableLocalFile2Url`, which is off by default.
    pub(crate) gives_base64: bool,
    /// What a download stream sends before its response.
    pub(super) packets: Vec<Value>,
    listings: usize,
}

/// Whom a group's admin has muted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Muted {
    Bot,
    Everyone,
}

struct Picture {
    bytes: Vec<u8>,
    /// Where the implementation has saved it.
    path: String,
    /// The link that `get_image` gives.
    url: String,
}

fn integer(params: &Value, key: &'static str) -> Result<i64, Failure> {
    params[key].as_i64().ok_or(BadParameter(key))
}

fn string<'a>(params: &'a Value, key: &'static str) -> Result<&'a str, Failure> {
    params[key].as_str().ok_or(BadParameter(key))
}

/// The defaults differ between implementations, so none is given here.
fn flag(params: &Value, key: &'static str) -> Result<bool, Failure> {
    params[key].as_bool().ok_or(BadParameter(key))
}

/// QQ's result for a deletion. Its codes are 0 even if a file could not be deleted.
fn deletion(deleted: &[&str], failed: &[&str]) -> Value {
    let result = json!({ "retCode": 0, "retMsg": "ok", "clientWording": "" });
    let files = json!({ "result": result, "successFileIdList": deleted, "failFileIdList": failed });
    json!({ "result": 0, "errMsg": "ok", "transGroupFileResult": files })
}

impl Qq {
    pub(super) fn new(dialect: Dialect, account: i64) -> Self {
        let member = |(user, role): (i64, &str)| {
            let mut member = json!({ "user_id": user, "nickname": format!("user{user}"), "card": "", "role": role, "title": "", "level": "1", "area": "somewhere" });
            if dialect == NapCat {
                member["shut_up_timestamp"] = 0.into();
            }
            (user, member)
        };
        let mut group =
            json!({ "group_name": "The group", "member_count": 4, "max_member_count": 500 });
        if dialect == NapCat {
            group["group_all_shut"] = 0.into();
        }
        Self {
            dialect,
            account,
            ignores_changes: false,
            is_logged_in: true,
            mutes: HashMap::new(),
            group,
            groups: vec![300, 301],
            members: [(account, "owner"), (10001, "admin"), (20002, "member"), (20003, "member")]
                .map(member)
                .into(),
            friends: [(20002, String::new())].into(),
            messages: VecDeque::new(),
            forwards: HashMap::new(),
            transcript: None,
            announcements: Vec::new(),
            essence: Vec::new(),
            files: Vec::new(),
            requests: HashMap::new(),
            pictures: HashMap::new(),
            gives_base64: false,
            packets: Vec::new(),
            listings: 0,
        }
    }

    /// Lets the implementation fetch the picture that `peer::image` names.
    pub(crate) fn cache_picture(&mut self, bytes: &[u8], path: &str, url: &str) {
        let picture = Picture { bytes: bytes.to_vec(), path: path.to_owned(), url: url.to_owned() };
        self.pictures.insert("A1B2.jpg".to_owned(), picture);
    }

    pub(super) fn remember(&mut self, sequence: i64, event: Value) {
        if self.messages.len() == MAX_MESSAGES {
            self.messages.pop_front();
        }
        self.messages.push_back((sequence, event));
    }

    fn muted_until(&self, group: i64, target: Muted) -> Option<i64> {
        let now = chrono::Utc::now().timestamp();
        self.mutes.get(&(group, target)).copied().filter(|end| *end > now)
    }

    /// A mute of everyone does not apply to the group's owner and admins.
    pub(super) fn is_bot_muted(&self, group: i64) -> bool {
        let is_member = self.members.get(&self.account).is_some_and(|it| it["role"] == "member");
        self.muted_until(group, Muted::Bot).is_some()
            || (is_member && self.muted_until(group, Muted::Everyone).is_some())
    }

    pub(super) fn act(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        let dialect = self.dialect;
        let (missing_from, needs_group): (&[Dialect], _) = match action {
            "get_unidirectional_friend_list" => (&[LlOneBot, Lagrange], false),
            "set_friend_remark" => (&[Lagrange, GoCqhttp], false),
            "get_friend_msg_history" => (&[GoCqhttp], false),
            "rename_group_file" => (&[Lagrange, GoCqhttp], true),
            "get_image" | "get_record" => (&[Lagrange], false),
            "fetch_ptt_text" => (&[LlOneBot, Lagrange, GoCqhttp], false),
            "voice_msg_to_text" => (&[NapCat, Lagrange, GoCqhttp], false),
            "download_file_image_stream" => (&[LlOneBot, Lagrange, GoCqhttp], false),
            "_del_group_notice" => (&[LlOneBot], true),
            "_delete_group_notice" => (&[NapCat, Lagrange, GoCqhttp], true),
            "get_group_list" | "set_group_add_request" => (&[], false),
            _ => (&[], action.contains("group") || action == "get_essence_msg_list"),
        };
        if missing_from.contains(&dialect) {
            return Err(UnknownAction);
        }
        if !self.is_logged_in
            && !["get_status", "get_login_info", "get_version_info"].contains(&action)
        {
            return Err(Refused("网络连接异常"));
        }
        if needs_group && !self.groups.contains(&integer(params, "group_id")?) {
            return Err(Refused("no such group"));
        }
        match action {
            _ if action.contains("image") => self.give_picture(action, params),
            "delete_group_file"
            | "set_essence_msg"
            | "delete_essence_msg"
            | "_del_group_notice"
            | "_delete_group_notice"
                if self.ignores_changes =>
            {
                self.refusal(action)
            }
            _ if action.contains("file") => self.use_files(action, params),
            "fetch_ptt_text" | "get_record" => self.use_messages(action, params),
            _ if action.contains("msg") => self.use_messages(action, params),
            _ if action.ends_with("_notice") => self.use_announcements(action, params),
            _ if action.ends_with("_add_request") => self.answer_request(action, params),
            _ if action.starts_with("set_group") && self.ignores_changes => Ok(Value::Null),
            _ if action.starts_with("get_") => self.tell(action, params),
            _ => self.change(action, params),
        }
    }

    /// NapCat passes QQ's own result on, under `ok`.
    fn refusal(&self, action: &str) -> Result<Value, Failure> {
        match (self.dialect, action) {
            (NapCat, "delete_group_file") => Ok(deletion(&[], &["/a1"])),
            (NapCat | Lagrange, "_del_group_notice") => Ok(Value::Null),
            (NapCat, _) => Ok(
                json!({ "errCode": 0, "errMsg": "success", "result": { "errorCode": 11002, "wording": "无权限" } }),
            ),
            _ => Err(Refused("无权限")),
        }
    }

    fn give_picture(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        let picture =
            self.pictures.get(string(params, "file")?).ok_or(Refused("file not found"))?;
        let size = picture.bytes.len();
        if action == "get_image" {
            let mut found =
                json!({ "file": picture.path, "url": picture.url, "file_size": size.to_string() });
            if self.gives_base64 && self.dialect == NapCat {
                found["base64"] = BASE64_STANDARD.encode(&picture.bytes).into();
            }
            return Ok(found);
        }
        self.packets.push(json!({ "type": "stream", "data_type": "file_info", "file_size": size }));
        let chunks = picture.bytes.chunks(params["chunk_size"].as_u64().unwrap_or(65536) as usize);
        self.packets.extend(chunks.enumerate().map(|(index, chunk)| {
            json!({ "type": "stream", "data_type": "file_chunk", "index": index, "data": BASE64_STANDARD.encode(chunk) })
        }));
        Ok(json!({ "type": "response", "data_type": "file_complete", "total_bytes": size }))
    }

    /// A flag of an announcement. NapCat takes a number or a string, and LLOneBot a boolean or a
    /// string, though before February 2026 it took what NapCat takes. The others ignore the flags.
    fn notice_flag(&self, params: &Value, key: &'static str) -> Result<bool, Failure> {
        match (self.dialect, &params[key]) {
            (Lagrange | GoCqhttp, _) => Ok(false),
            (NapCat, Value::Number(number)) => Ok(number.as_i64() != Some(0)),
            (_, Value::String(digit)) if digit == "0" || digit == "1" => Ok(digit == "1"),
            _ => Err(BadParameter(key)),
        }
    }

    fn member(&mut self, params: &Value) -> Result<&mut Value, Failure> {
        self.members.get_mut(&integer(params, "user_id")?).ok_or(Refused("no such member"))
    }

    fn group_info(&self, id: i64) -> Value {
        let mut info = self.group.clone();
        info["group_id"] = id.into();
        if self.dialect == NapCat && self.muted_until(id, Muted::Everyone).is_some() {
            info["group_all_shut"] = (-1).into();
        }
        info
    }

    fn member_info(&mut self, params: &Value) -> Result<Value, Failure> {
        let mut info = self.member(params)?.clone();
        if self.dialect == NapCat
            && info["user_id"] == self.account
            && let Some(end) = self.muted_until(integer(params, "group_id")?, Muted::Bot)
        {
            info["shut_up_timestamp"] = end.into();
        }
        Ok(info)
    }

    fn tell(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        Ok(match action {
            "get_login_info" => json!({ "user_id": self.account, "nickname": "Vicky" }),
            "get_status" => json!({ "online": self.is_logged_in, "good": true }),
            "get_version_info" => json!({ "app_name": self.dialect.app_name(), "protocol_version": "v11" }),
            "get_friend_list" => self.friends.iter().map(|(user, remark)| json!({ "user_id": user, "nickname": format!("user{user}"), "remark": remark, "phone_num": "555-0100" })).collect(),
            "get_unidirectional_friend_list" => json!([{ "user_id": 40004, "nickname": "user40004" }]),
            "get_group_list" => self.groups.iter().map(|id| self.group_info(*id)).collect(),
            "get_group_info" => self.group_info(integer(params, "group_id")?),
            "get_group_member_list" => self.members.values().cloned().collect(),
            "get_group_member_info" => self.member_info(params)?,
            "get_stranger_info" => {
                let mut profile = json!({ "user_id": integer(params, "user_id")?, "nickname": "Someone", "phoneNum": "555-0100" });
                let keys = [["long_nick", "qqLevel", "qid"], ["long_nick", "level", "qid"], ["sign", "level", "q_id"], ["sign", "level", "qid"]];
                keys[self.dialect as usize].into_iter().zip([json!("carpe diem"), json!(16), json!("Q1")]).for_each(|(key, it)| profile[key] = it);
                profile
            }
            _ => return Err(UnknownAction),
        })
    }

    fn change(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        match action {
            "set_group_ban" => {
                let seconds = Some(integer(params, "duration")?)
                    .filter(|it| *it < 2_592_000)
                    .ok_or(BadParameter("duration"))?;
                let key =
                    if self.dialect == NapCat { "shut_up_timestamp" } else { "is_muted_until" };
                self.member(params)?[key] =
                    if seconds > 0 { chrono::Utc::now().timestamp() + seconds } else { 0 }.into();
            }
            "set_group_kick" => drop(self.members.remove(&integer(params, "user_id")?)),
            "set_group_admin" => {
                self.member(params)?["role"] =
                    if flag(params, "enable")? { "admin" } else { "member" }.into()
            }
            "set_group_special_title" => {
                self.member(params)?["title"] = string(params, "special_title")?.into()
            }
            "set_group_card" => self.member(params)?["card"] = string(params, "card")?.into(),
            "set_group_name" => self.group["group_name"] = string(params, "group_name")?.into(),
            "set_group_whole_ban" => {
                let key = if self.dialect == NapCat { "group_all_shut" } else { "is_all_muted" };
                self.group[key] = (-i64::from(flag(params, "enable")?)).into();
            }
            "set_group_leave" => self.groups.retain(|id| params["group_id"] != *id),
            "set_friend_remark" => drop(
                self.friends
                    .insert(integer(params, "user_id")?, string(params, "remark")?.to_owned()),
            ),
            "delete_friend" => match self.friends.remove(&integer(params, "user_id")?) {
                Some(_) => {}
                None if self.dialect == NapCat => {
                    return Ok(json!({ "valid": false, "message": "不是好友" }));
                }
                None => return Err(Refused("no such friend")),
            },
            _ => return Err(UnknownAction),
        }
        Ok(Value::Null)
    }

    fn answer_request(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        let (kind, answer) =
            self.requests.get_mut(string(params, "flag")?).ok_or(Refused("no such request"))?;
        let is_right = if *kind == "friend" {
            action == "set_friend_add_request"
        } else {
            params["sub_type"] == *kind
        };
        *answer = Some(flag(params, "approve")?);
        is_right.then_some(Value::Null).ok_or(BadParameter("sub_type"))
    }

    fn use_announcements(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        match action {
            "_get_group_notice" => return Ok(self.announcements.clone().into()),
            "_send_group_notice" => {
                let message = json!({ "text": string(params, "content")?, "images": [] });
                let (pinned, confirm) = (
                    self.notice_flag(params, "pinned")?,
                    self.notice_flag(params, "confirm_required")?,
                );
                self.announcements.push(json!({ "notice_id": "n1", "sender_id": self.account, "publish_time": 1, "message": message, "pinned": pinned, "confirm_required": confirm }));
            }
            _ => {
                let id = string(params, "notice_id")?;
                self.announcements.retain(|it| it["notice_id"] != id);
            }
        }
        Ok(Value::Null)
    }

    fn use_files(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        if action == "get_group_root_files" {
            self.listings += 1;
            let handle = if self.dialect == NapCat { self.listings } else { 0 };
            let count = if self.dialect == NapCat {
                params["file_count"].as_u64().unwrap_or(50) as usize
            } else {
                usize::MAX
            };
            let file = |(index, (name, _)): (usize, &(String, String))| json!({ "file_id": format!("{handle}-{index}"), "file_name": name, "busid": 104, "file_size": 5, "upload_time": index, "uploader": 20002 });
            let files: Vec<_> = self.files.iter().enumerate().take(count).map(file).collect();
            return Ok(
                json!({ "files": files, "folders": if self.dialect == GoCqhttp { Value::Null } else { json!([]) } }),
            );
        }
        let index = string(params, "file_id")?.split('-').nth(1).and_then(|it| it.parse().ok());
        let index: usize =
            index.filter(|it| *it < self.files.len()).ok_or(Refused("no such file"))?;
        if self.dialect == GoCqhttp && params["busid"] != 104 {
            return Err(BadParameter("busid"));
        }
        match action {
            "get_group_file_url" => Ok(json!({ "url": self.files[index].1 })),
            "delete_group_file" => {
                self.files.remove(index);
                Ok(if self.dialect == NapCat { deletion(&["/a1"], &[]) } else { Value::Null })
            }
            "rename_group_file" => {
                string(params, "current_parent_directory")?;
                string(params, "new_name")?.clone_into(&mut self.files[index].0);
                Ok(if self.dialect == NapCat { json!({ "ok": true }) } else { Value::Null })
            }
            _ => Err(UnknownAction),
        }
    }

    fn position(&self, params: &Value) -> Result<usize, Failure> {
        let id = integer(params, "message_id")?;
        self.messages
            .iter()
            .rposition(|(_, event)| event["message_id"] == id)
            .ok_or(Refused("no such message"))
    }

    fn use_messages(&mut self, action: &str, params: &Value) -> Result<Value, Failure> {
        match action {
            "get_msg" => {
                let mut event = self.messages[self.position(params)?].1.clone();
                let left_out: &[_] =
                    [&[][..], &[], &["user_id", "group_id"], &["user_id"]][self.dialect as usize];
                event.as_object_mut().unwrap().retain(|key, _| !left_out.contains(&key.as_str()));
                return Ok(event);
            }
            "fetch_ptt_text" | "voice_msg_to_text" => {
                self.position(params)?;
                return Ok(
                    json!({ "text": self.transcript.ok_or(Refused("获取语音转文字结果失败"))? }),
                );
            }
            "get_record" => {
                let (file, format) = (string(params, "file")?, string(params, "out_format")?);
                let sound = BASE64_STANDARD.encode(format!("{file} as {format}"));
                return Ok(json!({ "file": format!("/qq/{file}.{format}"), "base64": sound }));
            }
            "get_forward_msg" => return self.forward(string(params, "id")?),
            "get_group_msg_history" | "get_friend_msg_history" => return self.history(params),
            "get_essence_msg_list" => {
                return Ok(self
                    .essence
                    .iter()
                    .map(|id| json!({ "message_id": id, "sender_nick": "user20002" }))
                    .collect());
            }
            "delete_msg" => drop(self.messages.remove(self.position(params)?)),
            "set_essence_msg" => self.essence.push(integer(params, "message_id")?),
            "delete_essence_msg" => self.essence.retain(|id| params["message_id"] != *id),
            _ => return Err(UnknownAction),
        }
        Ok(Value::Null)
    }

    fn forward(&self, id: &str) -> Result<Value, Failure> {
        let item = |(name, segments): &(&str, Value)| {
            let (segments, sender) = (
                self.dialect.segments(segments.clone()),
                json!({ "user_id": 10001, "nickname": name }),
            );
            match self.dialect {
                NapCat => {
                    json!({ "post_type": "message", "user_id": 10001, "sender": sender, "message": segments })
                }
                Lagrange => {
                    json!({ "type": "node", "data": { "user_id": "10001", "nickname": name, "content": segments } })
                }
                _ => json!({ "sender": sender, "time": 1, "content": segments }),
            }
        };
        let items: Vec<_> =
            self.forwards.get(id).ok_or(Refused("no such forward"))?.iter().map(item).collect();
        Ok(json!({ if self.dialect == Lagrange { "message" } else { "messages" }: items }))
    }

    fn history(&self, params: &Value) -> Result<Value, Failure> {
        let is_of_chat = |(_, event): &&(i64, Value)| match &params["group_id"] {
            Value::Null => {
                let other = event.get("target_id").unwrap_or(&event["user_id"]);
                event["message_type"] == "private" && *other == params["user_id"]
            }
            group => event["group_id"] == *group,
        };
        let all: Vec<_> = self.messages.iter().filter(is_of_chat).collect();
        let anchor = &params[if self.dialect == Lagrange { "message_id" } else { "message_seq" }];
        let is_anchor = |(sequence, event): &&(i64, Value)| match self.dialect {
            NapCat | Lagrange => event["message_id"] == *anchor,
            _ => *anchor == *sequence,
        };
        let count = if self.dialect == GoCqhttp {
            20
        } else {
            params["count"].as_u64().unwrap_or(20) as usize
        };
        let position = if anchor.is_null() {
            None
        } else {
            Some(all.iter().position(is_anchor).ok_or(Refused("no such message"))?)
        };
        let range = match (position, self.dialect) {
            (Some(position), NapCat) if params["reverse_order"] != true => {
                position..all.len().min(position + count)
            }
            (Some(position), NapCat | LlOneBot) => position.saturating_sub(count)..position,
            (Some(position), _) => (position + 1).saturating_sub(count)..position + 1,
            (None, _) => all.len().saturating_sub(count)..all.len(),
        };
        if range.is_empty() && self.dialect == NapCat {
            return Err(Refused("消息不存在"));
        }
        Ok(json!({ "messages": all[range].iter().map(|(_, event)| event).collect::<Vec<_>>() }))
    }
}
