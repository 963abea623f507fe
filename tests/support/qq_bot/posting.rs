//! Takes the bot's messages, within QQ's limits on replies and pushes.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use super::{
    BOT_NAME, BOT_OPENID, QqState,
    calls::{Outcome, Refusal, mistake, only_fields, refusal},
};
use crate::support::{
    peer::Chat,
    said::{Shown, Uploaded},
};

const FIELDS: [&str; 9] = [
    "msg_type",
    "content",
    "markdown",
    "keyboard",
    "media",
    "msg_id",
    "event_id",
    "msg_seq",
    "message_reference",
];
const MAX_CHARS: usize = 4000;

/// Replaces each mention with `@ID`, and gives the ids. QQ has other tags too, and none may be used.
fn read_tags(source: &str) -> Result<(String, Vec<String>), Refusal> {
    let mut pieces = source.split("<qqbot-at-user id=\"");
    let (mut text, mut mentions) = (pieces.next().unwrap().to_owned(), Vec::new());
    for piece in pieces {
        let (id, rest) =
            piece.split_once("\" />").ok_or_else(|| mistake(40_034_109, "a broken tag"))?;
        mentions.push(id.to_owned());
        text += &format!("@{id}{rest}");
    }
    if ["<qqbot-", "<@", "<#", "<emoji:"].iter().any(|tag| text.contains(tag)) {
        return Err(mistake(40_034_106, "text has become a tag"));
    }
    Ok((text, mentions))
}

/// What people see of Markdown.
fn render(markdown: &str) -> Result<String, Refusal> {
    let mut text = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Text(words) | Event::Code(words) => text += &words,
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Item) => text += "\n",
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => text += "\n\n",
            Event::Start(Tag::Image { .. }) => {
                return Err(mistake(40_034_011, "QQ would fetch that picture"));
            }
            Event::Start(Tag::Link { dest_url, .. }) if !dest_url.starts_with("http") => {
                return Err(mistake(40_034_011, "that link could run a command"));
            }
            _ => {}
        }
    }
    Ok(text.trim_end().to_owned())
}

impl QqState {
    pub(super) fn post_for_bot(&mut self, chat: Chat, body: &Value) -> Outcome {
        only_fields(body, &FIELDS)?;
        let (source, upload) = self.read_content(chat, body)?;
        if source.chars().count() > MAX_CHARS {
            return Err(refusal(40_054_007, "消息长度超限"));
        }
        let (mut text, mentions) = read_tags(source)?;
        if body["msg_type"] == 2 {
            text = render(&text)?;
        } else if !mentions.is_empty() {
            return Err(mistake(40_034_106, "outside Markdown, people see a mention's tag"));
        }
        let quoted = body["message_reference"]["message_id"].as_str();
        if quoted
            .is_some_and(|id| !self.quotable.contains_key(id) && !self.repliable.contains_key(id))
        {
            return Err(mistake(40_034_024, "there is no such message to quote"));
        }
        self.count_reply(chat, body)?;
        let number = self.next_number();
        let index = format!("REFIDX_{number}");
        let author = json!({ "id": BOT_OPENID, "member_openid": BOT_OPENID, "username": BOT_NAME, "bot": true });
        self.quotable
            .insert(index.clone(), json!({ "msg_idx": index, "content": text, "author": author }));
        self.unread.push_back(Shown {
            chat,
            id: index.clone(),
            text,
            mentions,
            upload,
            request: body.clone(),
        });
        let time = chrono::Utc::now().to_rfc3339();
        Ok(
            json!({ "id": format!("ROBOT1.0_{number}"), "timestamp": time, "ext_info": { "ref_idx": index } }),
        )
    }

    /// The text and the file, if the fields are those of the message's type.
    fn read_content<'a>(
        &self,
        chat: Chat,
        body: &'a Value,
    ) -> Result<(&'a str, Option<Uploaded>), Refusal> {
        let (content, markdown) = (body["content"].as_str(), body["markdown"]["content"].as_str());
        let label = &body["keyboard"]["content"]["rows"][0]["buttons"][0]["render_data"]["label"];
        if !body["keyboard"].is_null()
            && (markdown.is_none() || label.as_str().is_none_or(|it| it.chars().count() > 10))
        {
            return Err(mistake(
                305_007,
                "a button needs Markdown, and a label of up to 10 characters",
            ));
        }
        match (body["msg_type"].as_u64(), content, markdown, body["media"]["file_info"].as_str()) {
            (Some(0), Some(text), None, None) if !text.trim().is_empty() => Ok((text, None)),
            (Some(2), None, Some(_), None) if self.refuses_markdown => {
                Err(refusal(40_034_127, "无markdown模板权限"))
            }
            (Some(2), None, Some(text), None) => Ok((text, None)),
            (Some(7), text, None, Some(info)) => {
                Ok((text.unwrap_or_default(), Some(self.uploads.file(chat, info)?)))
            }
            _ => Err(mistake(22006, "消息类型与内容不匹配")),
        }
    }

    /// A push has no key, so each one is posted.
    fn count_reply(&mut self, chat: Chat, body: &Value) -> Result<(), Refusal> {
        let (id, is_event) = match (body["msg_id"].as_str(), body["event_id"].as_str()) {
            (None, None) if self.refuses_push => {
                return Err(refusal(40_034_105, "主动消息发送失败，无权限"));
            }
            (None, None) => return Ok(()),
            (Some(id), None) => (id, false),
            (None, Some(id)) => (id, true),
            (Some(_), Some(_)) => {
                return Err(mistake(40_034_025, "msg_id and event_id exclude each other"));
            }
        };
        let answered = self
            .repliable
            .get_mut(id)
            .filter(|it| it.chat == chat && id.starts_with("ROBOT") != is_event);
        let answered = answered.ok_or_else(|| mistake(40_034_024, "请求参数msg_id无效或越权"))?;
        let seq = body["msg_seq"].as_i64().unwrap_or(1);
        if !(0..65_536).contains(&seq) {
            return Err(mistake(40_011_000, "Tencent's client sends no such msg_seq"));
        } else if answered.is_expired {
            return Err(refusal(40_034_005, "回复消息msg_id已过期"));
        } else if answered.used_seqs.contains(&seq) && !is_event {
            return Err(refusal(40_054_005, "消息被去重"));
        } else if answered.used_seqs.len() >= if matches!(chat, Chat::Group(_)) { 5 } else { 4 } {
            return Err(refusal(40_034_128, "被动回复时间或次数超限"));
        }
        answered.used_seqs.push(seq);
        Ok(())
    }

    pub(super) fn recall(&mut self, id: &str) -> Outcome {
        let number =
            id.strip_prefix("ROBOT1.0_").ok_or_else(|| mistake(40_061_002, "msgid无效"))?;
        self.recalled.push(format!("REFIDX_{number}"));
        Ok(json!({}))
    }
}
