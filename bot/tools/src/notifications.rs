//! Messages to places that the operator has named. The model never learns their addresses.

use serde_json::{Value, json};
use vicky_core::{Risk, Texts, ToolContext, ToolError, ToolSpec, tool_group};

use crate::{Channel, Server, WebhookFormat, Workbench};

/// Slack cuts a text at 40,000 characters, which this many do not reach even when all are escaped.
const MAX_CHARS: usize = 4000;
const MAX_WECOM_TEXT_BYTES: usize = 2048;
/// DingTalk and Feishu limit the whole request, with its escapes.
const MAX_BODY_BYTES: usize = 20_000;
/// Where to split a text, with the better places first.
const BREAKS: [&[char]; 3] = [&['\n'], &['。', '！', '？'], &[' ', '，', '；']];

pub(crate) struct Notifications(pub(crate) Workbench);

fn joined(title: &str, text: &str) -> String {
    format!("{title}\n{text}").trim().to_owned()
}

/// These services read `<…>` in plain text as a mention, even of everyone.
fn body(format: WebhookFormat, title: &str, text: &str) -> Value {
    let whole = joined(title, text);
    match format {
        WebhookFormat::Json => json!({ "title": title, "text": text }),
        WebhookFormat::DingTalk | WebhookFormat::WeCom => {
            json!({ "msgtype": "text", "text": { "content": whole.replace("<@", "＜@") } })
        }
        WebhookFormat::Feishu => {
            json!({ "msg_type": "text", "content": { "text": whole.replace("<at", "＜at") } })
        }
        WebhookFormat::Slack => {
            json!({ "text": whole.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false })
        }
    }
}

/// Whether the service takes `text` in one request.
fn fits(format: WebhookFormat, text: &str) -> bool {
    let body = body(format, "", text);
    match format {
        WebhookFormat::Json | WebhookFormat::Slack => true,
        WebhookFormat::DingTalk | WebhookFormat::Feishu => body.to_string().len() <= MAX_BODY_BYTES,
        WebhookFormat::WeCom => {
            let content = body.pointer("/text/content").and_then(Value::as_str);
            content.is_some_and(|it| it.len() <= MAX_WECOM_TEXT_BYTES)
        }
    }
}

/// The first piece of `text` and the rest, or none if all of it fits.
fn cut(format: WebhookFormat, text: &str) -> Option<(&str, &str)> {
    if fits(format, text) {
        return None;
    }
    let starts = Vec::from_iter(text.char_indices().filter_map(|(end, _)| text.get(..end)));
    let fitting = starts.partition_point(|start| fits(format, start));
    let longest = *starts.get(fitting.saturating_sub(1).max(1))?;
    let up_to_last = |marks: &&[char]| longest.trim_end_matches(|it| !marks.contains(&it)).len();
    let end = BREAKS.iter().map(up_to_last).find(|end| *end > longest.len() / 2);
    text.split_at_checked(end.unwrap_or(longest.len()))
}

/// The requests that carry a notification, in their order.
fn bodies(format: WebhookFormat, title: &str, text: &str) -> Vec<Value> {
    let whole = joined(title, text);
    if fits(format, &whole) {
        return vec![body(format, title, text)];
    }
    let (mut rest, mut bodies) = (whole.as_str(), Vec::new());
    while let Some((piece, tail)) = cut(format, rest) {
        bodies.push(body(format, "", piece));
        rest = tail.trim_start();
    }
    bodies.push(body(format, "", rest));
    bodies
}

/// A dry run sends nothing, so it needs no approval.
async fn safe_as_dry_run(
    spec: &ToolSpec,
    _: &ToolContext,
    arguments: &mut Value,
) -> Result<Risk, ToolError> {
    let is_dry_run = arguments.get("dry_run") == Some(&Value::Bool(true));
    Ok(if is_dry_run { Risk::Safe } else { spec.risk() })
}

#[tool_group(name = "notifications", fold = "notifications", role = "admin", egress = "none")]
impl Notifications {
    /// List where notifications can go.
    #[tool]
    async fn list_notification_channels(&self) -> String {
        let line = |(name, channel): (&String, &Channel)| match channel {
            Channel::Chat(chat) => format!("{name}: the chat {chat}"),
            Channel::Webhook(..) => format!("{name}: a webhook"),
        };
        let lines = Vec::from_iter(self.0.settings().channels.iter().map(line));
        if lines.is_empty() {
            "There are none. The operator can name some under `notifications`.".to_owned()
        } else {
            lines.join("\n")
        }
    }

    /// Send a notification.
    #[tool(risky, assess = safe_as_dry_run, title(Texts::title_send_notification))]
    async fn send_notification(
        &self,
        channel: &str,
        text: &str,
        #[param(default)] title: String,
        /// Only show what would be sent.
        #[param(default)]
        dry_run: bool,
    ) -> Result<String, ToolError> {
        let (settings, whole) = (self.0.settings(), joined(&title, text));
        let Some(target) = settings.channels.get(channel) else {
            return Err(ToolError::new(format!(
                "there is no channel `{channel}`. {}",
                self.list_notification_channels().await
            )));
        };
        if !(1..=MAX_CHARS).contains(&whole.chars().count()) {
            return Err(ToolError::new(format!("a notification has 1 to {MAX_CHARS} characters")));
        }
        match target {
            Channel::Chat(chat) if dry_run => Ok(format!("Not sent. {chat} would get: {whole}")),
            Channel::Webhook(_, format) if dry_run => {
                let bodies =
                    Vec::from_iter(bodies(*format, &title, text).iter().map(Value::to_string));
                Ok(format!("Not sent. {channel} would get: {}", bodies.join("\n")))
            }
            Channel::Chat(chat) => self
                .0
                .0
                .messenger
                .send(chat, whole.into())
                .map(|()| "It is on its way.".to_owned())
                .map_err(ToolError::new),
            Channel::Webhook(server, format) => {
                let bodies = bodies(*format, &title, text);
                for (sent, body) in bodies.iter().enumerate() {
                    self.post(server, *format, body).await.map_err(|error| match sent {
                        0 => error,
                        _ => ToolError::new(format!(
                            "{sent} of its {} parts were sent, and then: {error}",
                            bodies.len()
                        )),
                    })?;
                }
                Ok(match bodies.len() {
                    1 => "Sent.".to_owned(),
                    parts => format!("Sent, in {parts} parts."),
                })
            }
        }
    }
}

impl Notifications {
    async fn post(
        &self,
        server: &Server,
        format: WebhookFormat,
        body: &Value,
    ) -> Result<(), ToolError> {
        let mut request = server.request([], &[])?;
        (request.method, request.body) = ("POST".to_owned(), body.to_string().into_bytes());
        request.headers.push(("content-type".to_owned(), "application/json".to_owned()));
        let response = server.fetch(&self.0, request).await?;
        // The robots report a failure inside a 200. Their words may quote the address, which is a secret.
        let answer = serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
        let code = ["errcode", "code"]
            .iter()
            .find_map(|key| answer.get(key)?.as_i64())
            .filter(|_| format != WebhookFormat::Json);
        match (response.status, code) {
            (200..300, None | Some(0)) => Ok(()),
            (200..300, Some(code)) => {
                Err(ToolError::new(format!("the webhook refused it with its code {code}")))
            }
            (status, _) => Err(ToolError::new(format!("the webhook answered with {status}"))),
        }
    }
}
