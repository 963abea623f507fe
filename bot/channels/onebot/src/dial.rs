//! Forward WebSocket: we connect to the implementation, and keep connecting.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    net::TcpStream,
    time::{Instant, sleep},
};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{
        client::IntoClientRequest,
        http::{HeaderValue, StatusCode, header::AUTHORIZATION},
    },
};
use url::Url;
use vicky_chat::{LinkProblem, link::dial};

use crate::{
    accounts::Accounts,
    config::Server,
    error::LinkError,
    event::{id, text},
    link::Link,
};

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);
/// A link that has lasted this long was a success, and the back-off starts over.
const STABLE: Duration = Duration::from_secs(5);

/// The QQ account behind a link.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Account {
    /// Its QQ number.
    pub id: String,
    /// Its nickname.
    pub nickname: String,
}

/// Connects once, and asks who is logged in.
pub async fn probe(server: &Server) -> Result<Account, LinkError> {
    let (socket, (link, unsent)) = (connect(server).await?, Link::new());
    tokio::select! {
        biased;
        error = link.carry(socket, unsent, None, drop) => Err(error),
        account = async {
            let status = link.call("get_status", &json!({}), GREETING_TIMEOUT).await;
            match status.is_ok_and(|it| it.get("online") == Some(&false.into())) {
                true => Err(LinkError::LoggedOut),
                false => account(&link).await.ok_or(LinkError::Silent),
            }
        } => account,
    }
}

async fn account(link: &Link) -> Option<Account> {
    let info = link.call("get_login_info", &json!({}), GREETING_TIMEOUT).await.ok()?;
    Some(Account { id: id(info.get("user_id")?)?, nickname: text(&info, "nickname").to_owned() })
}

async fn connect(server: &Server) -> Result<WebSocketStream<MaybeTlsStream<TcpStream>>, LinkError> {
    let url = Url::parse(server.url.trim()).ok();
    let request = url
        .filter(|url| matches!(url.scheme(), "ws" | "wss"))
        .and_then(|it| it.as_str().into_client_request().ok());
    let mut request =
        request.ok_or(LinkError::Settings("oneBot.url must start with ws:// or wss://"))?;
    if !server.token.is_empty() {
        let bearer = HeaderValue::try_from(format!("Bearer {}", server.token));
        let bearer = bearer.map_err(|_| LinkError::Settings("oneBot.token holds a line break"))?;
        request.headers_mut().insert(AUTHORIZATION, bearer);
    }
    dial(request).await.map_err(|(status, cause)| match status {
        Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => LinkError::Token,
        _ => LinkError::Unreachable(cause),
    })
}

/// Keeps the account behind `server` among `accounts` whenever that can be.
pub(crate) async fn keep_connected(
    server: &Server,
    probe_interval: Duration,
    accounts: &Accounts,
    on_event: &impl Fn(Value),
) {
    let (mut back_off, mut last_error) = (FIRST_BACK_OFF, None);
    // Two accounts may have one address, and differ in their tokens.
    let name = format!("{} {}", server.url, server.token);
    loop {
        let (started, online) = (Instant::now(), OnceLock::new());
        let error = match connect(server).await {
            Ok(socket) => {
                let (link, unsent) = Link::new();
                let link = Arc::new(link);
                // NapCat accepts the socket before it looks at the token, so that proves nothing.
                let come_up = |account: String| {
                    accounts.problems.end(&name);
                    online.get_or_init(|| (accounts.add(account.clone(), &link), account));
                };
                let greet = async {
                    if let Some(Account { id, nickname }) = account(&link).await {
                        tracing::info!("connected to {server} as {id} ({nickname})");
                        come_up(id);
                    }
                    std::future::pending().await
                };
                let on_event = |event: Value| {
                    event
                        .get("self_id")
                        .filter(|_| online.get().is_none())
                        .and_then(id)
                        .into_iter()
                        .for_each(come_up);
                    on_event(event);
                };
                tokio::select! {
                    error = link.carry(socket, unsent, Some(probe_interval), on_event) => error,
                    never = greet => never,
                }
            }
            Err(error) => error,
        };
        let account = online.into_inner().map(|(_, account)| account);
        let (was_up, detail) = (account.is_some(), format!("{server}: {error}"));
        accounts.problems.note(&name, LinkProblem { kind: error.kind(), account, detail });
        if was_up && started.elapsed() >= STABLE {
            back_off = FIRST_BACK_OFF;
        }
        if matches!(error, LinkError::Token | LinkError::Settings(_)) {
            back_off = MAX_BACK_OFF;
        }
        if was_up || last_error.as_ref() != Some(&error) {
            tracing::error!("OneBot at {server}: {error}. Trying again until it works.");
        }
        last_error = Some(error);
        sleep(back_off.mul_f64(1.0 - fastrand::f64() / 4.0)).await;
        back_off = (back_off * 2).min(MAX_BACK_OFF);
    }
}
