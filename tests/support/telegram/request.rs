//! Reads a call from JSON or from either kind of form, and checks the names of its fields.

use axum::{
    body::Bytes,
    extract::{FromRequest, Multipart, Request},
};
use serde_json::{Value, json};

use super::{Refusal, mistake, refusal};

/// In a form, every other field is JSON.
const TEXT_FIELDS: [&str; 4] = ["text", "caption", "callback_query_id", "file_id"];
const SEND_FIELDS: &str = "chat_id message_thread_id reply_parameters reply_markup";

pub(super) struct Call {
    pub(super) method: String,
    pub(super) fields: Value,
    /// The name and the bytes of the uploaded file.
    pub(super) upload: Option<(String, Vec<u8>)>,
}

impl Call {
    pub(super) async fn read(method: &str, request: Request) -> Option<Self> {
        let mut call = Self { method: method.to_owned(), fields: json!({}), upload: None };
        let kind = request.headers().get("content-type").and_then(|kind| kind.to_str().ok());
        match kind.unwrap_or_default().split(';').next()? {
            "application/json" => {
                let body = Bytes::from_request(request, &()).await.ok()?;
                call.fields = serde_json::from_slice(&body).ok().filter(Value::is_object)?;
            }
            "multipart/form-data" => {
                // A form's reader stops at the last boundary. If the end of the body had not come by
                // then, the server would close a connection that the client means to use again.
                let (head, body) = request.into_parts();
                let body = Bytes::from_request(Request::from_parts(head.clone(), body), &());
                let request = Request::from_parts(head, body.await.ok()?.into());
                let mut form = Multipart::from_request(request, &()).await.ok()?;
                while let Some(field) = form.next_field().await.ok()? {
                    let name = field.name()?.to_owned();
                    match field.file_name().map(str::to_owned) {
                        Some(file) => call.attach(&name, file, field.bytes().await.ok()?.into())?,
                        None => call.set(&name, &field.text().await.ok()?),
                    }
                }
            }
            _ => {
                let body = Bytes::from_request(request, &()).await.ok()?;
                for (name, value) in url::form_urlencoded::parse(&body) {
                    call.set(&name, &value);
                }
            }
        }
        Some(call)
    }

    fn set(&mut self, name: &str, value: &str) {
        let parsed = serde_json::from_str(value).ok().filter(|_| !TEXT_FIELDS.contains(&name));
        self.fields[name] = parsed.unwrap_or_else(|| value.into());
    }

    /// A file has the name of the method's field, or that field refers to it with `attach://`.
    fn attach(&mut self, field: &str, name: String, bytes: Vec<u8>) -> Option<()> {
        let expected = self.method.strip_prefix("send")?.to_lowercase();
        let is_named = field == expected || self.fields[&expected] == format!("attach://{field}");
        is_named.then(|| self.upload = Some((name, bytes)))
    }

    /// There is no `parse_mode` here, because a client that sends markup could be made to send
    /// someone else's.
    pub(super) fn check_fields(&self) -> Result<(), Refusal> {
        let known: &[&str] = match self.method.as_str() {
            "getMe" | "deleteWebhook" => &[],
            "getUpdates" => &["offset timeout allowed_updates"],
            "getFile" => &["file_id"],
            "answerCallbackQuery" => &["callback_query_id"],
            "getChat" => &["chat_id"],
            "getChatMember" => &["chat_id user_id"],
            "sendChatAction" => &["chat_id message_thread_id action"],
            "sendMessage" => &[SEND_FIELDS, "text entities link_preview_options"],
            "sendPhoto" => &[SEND_FIELDS, "photo caption caption_entities"],
            "sendDocument" => &[SEND_FIELDS, "document caption caption_entities"],
            "sendAnimation" => &[SEND_FIELDS, "animation caption caption_entities"],
            "sendVoice" => &[SEND_FIELDS, "voice caption caption_entities"],
            "sendVideo" => &[SEND_FIELDS, "video caption caption_entities"],
            "deleteMessage" => &["chat_id message_id"],
            "getUserProfilePhotos" => &["user_id limit"],
            _ => return Err(Refusal { is_mistake: true, ..refusal(404, "Not Found") }),
        };
        only_fields(&self.fields, &known.join(" "))?;
        only_fields(
            &self.fields["reply_parameters"],
            "chat_id message_id allow_sending_without_reply",
        )?;
        only_fields(&self.fields["link_preview_options"], "is_disabled")?;
        only_fields(&self.fields["reply_markup"], "inline_keyboard")
    }
}

pub(super) fn only_fields(object: &Value, known: &str) -> Result<(), Refusal> {
    let mut names = object.as_object().into_iter().flat_map(|fields| fields.keys());
    match names.find(|name| known.split(' ').all(|known| known != *name)) {
        Some(name) => Err(mistake(&format!("unknown field {name}"))),
        None => Ok(()),
    }
}
