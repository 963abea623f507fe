//! Routes the HTTP calls, and issues access tokens.

use std::time::{Duration, Instant};

use axum::{
    Json,
    body::to_bytes,
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{ACCESS_TOKEN, APP_ID, APP_SECRET, BOT_NAME, QqApi, QqState};
use crate::support::{peer::Chat, said::Mishap};

pub(super) struct Refusal {
    code: i64,
    message: String,
    is_mistake: bool,
}

pub(super) type Outcome = Result<Value, Refusal>;

pub(super) fn refusal(code: i64, message: &str) -> Refusal {
    Refusal { code, message: message.to_owned(), is_mistake: false }
}

/// A refusal that a correct client never meets.
pub(super) fn mistake(code: i64, message: &str) -> Refusal {
    Refusal { is_mistake: true, ..refusal(code, message) }
}

pub(super) fn only_fields(body: &Value, known: &[&str]) -> Result<(), Refusal> {
    let fields = body.as_object().ok_or_else(|| mistake(40_011_000, "the body is no object"))?;
    match fields.iter().find(|(key, value)| value.is_null() || !known.contains(&key.as_str())) {
        Some((key, _)) => Err(mistake(40_011_000, &format!("`{key}` is unknown or null"))),
        None => Ok(()),
    }
}

impl QqApi {
    pub(super) async fn serve(&self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let Ok(bytes) = to_bytes(body, 8 << 20).await else {
            return StatusCode::PAYLOAD_TOO_LARGE.into_response();
        };
        let header = |name| head.headers.get(name).map_or("", |value| value.to_str().unwrap());
        let is_json = header("content-type").starts_with("application/json");
        let body: Value =
            serde_json::from_slice(&bytes).ok().filter(|_| is_json).unwrap_or_default();
        let (method, path) =
            (head.method.as_str(), Vec::from_iter(head.uri.path().split('/').skip(1)));
        match (method, &path[..]) {
            ("GET", ["download", name]) => {
                return self
                    .state
                    .lock()
                    .files
                    .get(*name)
                    .cloned()
                    .ok_or(StatusCode::NOT_FOUND)
                    .into_response();
            }
            ("PUT", ["storage", upload, index]) if header("authorization").is_empty() => {
                return self.state.lock().uploads.store_part(upload, index, &bytes).into_response();
            }
            ("POST", ["app", "getAppAccessToken"]) => {
                return Json(self.state.lock().issue_token(&body)).into_response();
            }
            _ if !self.state.lock().has_token(header("authorization")) => {
                // QQ's real words are not known to be any more discreet.
                let message = format!("token not exist or expire: {}", header("authorization"));
                return (
                    StatusCode::UNAUTHORIZED,
                    Json(json!({ "code": 11244, "message": message })),
                )
                    .into_response();
            }
            _ => {}
        }
        let is_send = method == "POST" && path.last() == Some(&"messages");
        let mishap = is_send.then(|| {
            let mut state = self.state.lock();
            state.sends.push(body.clone());
            state.mishaps.pop_front()
        });
        let outcome = match mishap.flatten() {
            None => self.carry_out(method, &path, &body),
            Some(Mishap::Refused(code)) => Err(refusal(code, "refused")),
            Some(Mishap::HangsBefore) => std::future::pending().await,
            Some(Mishap::HangsAfter) => {
                self.carry_out(method, &path, &body).ok();
                std::future::pending().await
            }
            Some(Mishap::FailsAfter) => {
                self.carry_out(method, &path, &body).ok();
                return (StatusCode::BAD_GATEWAY, "<html>Bad Gateway</html>").into_response();
            }
        };
        match outcome {
            Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
            Ok(result) => Json(result).into_response(),
            Err(Refusal { code, message, .. }) => (
                StatusCode::BAD_REQUEST,
                Json(json!({ "code": code, "err_code": code, "message": message })),
            )
                .into_response(),
        }
    }

    fn carry_out(&self, method: &str, path: &[&str], body: &Value) -> Outcome {
        let state = &mut *self.state.lock();
        let outcome = match (method, path) {
            ("GET", ["gateway"]) => Ok(json!({ "url": self.gateway_url })),
            ("GET", ["users", "@me"]) => {
                Ok(json!({ "id": "11000000000000000001", "username": BOT_NAME }))
            }
            ("PUT", ["interactions", id]) if body["code"] == 0 => {
                state.unanswered_presses.retain(|press| press != id);
                Ok(Value::Null)
            }
            (_, ["v2", kind @ ("groups" | "users"), id, rest @ ..])
                if let Some(number) =
                    id.strip_prefix('A').and_then(|digits| digits.parse().ok()) =>
            {
                let chat =
                    if *kind == "groups" { Chat::Group(number) } else { Chat::Private(number) };
                match (method, rest) {
                    ("POST", ["messages"]) => state.post_for_bot(chat, body),
                    ("DELETE", ["messages", id]) => state.recall(id),
                    ("POST", ["files"]) => state.uploads.finish(chat, body),
                    ("POST", ["upload_prepare"]) => state.uploads.prepare(&self.url, body),
                    ("POST", ["upload_part_finish"]) => state.uploads.confirm_part(body),
                    ("GET", ["info"]) => {
                        Ok(json!({ "group_openid": id, "group_name": format!("Group {number}") }))
                    }
                    _ => Err(mistake(11001, "no such call")),
                }
            }
            _ => Err(mistake(11001, "no such call")),
        };
        if let Err(Refusal { message, is_mistake: true, .. }) = &outcome {
            state
                .complaints
                .push(format!("{message}: {method} {path:?} {:.300}", body.to_string()));
        }
        outcome
    }
}

impl QqState {
    /// A wrong secret gets status 200 too. A new token comes only in the last 60 s of the old one.
    fn issue_token(&mut self, body: &Value) -> Value {
        if body["appId"] != APP_ID || body["clientSecret"] != APP_SECRET {
            return json!({ "code": 100_016, "message": format!("invalid appid or secret: {}", body["clientSecret"]) });
        }
        let (now, seconds) = (Instant::now(), self.token_seconds.unwrap_or(7200));
        if self.tokens.last().is_none_or(|(_, end)| *end < now + Duration::from_secs(60)) {
            let token = format!("{ACCESS_TOKEN}{}", self.next_number());
            self.tokens.push((token, now + Duration::from_secs(seconds)));
        }
        let (token, end) = self.tokens.last().unwrap();
        json!({ "access_token": token, "expires_in": (*end - now).as_secs().to_string() })
    }
}
