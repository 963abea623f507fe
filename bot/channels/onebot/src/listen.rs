//! Reverse WebSocket: implementations connect to us, one or two sockets for each account.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_tungstenite::{
    accept_hdr_async_with_config,
    tungstenite::{
        handshake::server::{ErrorResponse, Request, Response},
        http::StatusCode,
    },
};
use vicky_chat::{LinkProblem, LinkProblemKind, link::socket_limits};

use crate::{accounts::Accounts, config::OneBotConfig, error::LinkError, event::id, link::Link};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CONNECTIONS: usize = 128;
const RETRY: Duration = Duration::from_secs(5);
/// The link of the problems that concern no one account.
const NO_ACCOUNT: &str = "";

/// Who is calling, and what its socket carries.
struct Caller {
    account: String,
    takes_actions: bool,
}

pub(crate) async fn listen(
    address: SocketAddr,
    config: &OneBotConfig,
    accounts: &Accounts,
    on_event: &impl Fn(Value),
) {
    if !address.ip().is_loopback() && config.token.is_empty() {
        return tracing::error!("not listening on {address}: {}", LinkError::OPEN_WITHOUT_TOKEN);
    }
    let mut last_fault = None;
    let mut report = |problem: LinkProblem| {
        let (link, fault) = (problem.account.clone().unwrap_or_default(), problem.detail.clone());
        accounts
            .problems
            .note(&link, LinkProblem { detail: format!("{address}: {fault}"), ..problem });
        if last_fault.replace(fault.clone()).as_ref() != Some(&fault) {
            tracing::error!("OneBot on {address}: {fault}");
        }
    };
    let listener = loop {
        match TcpListener::bind(address).await {
            Ok(listener) => break listener,
            Err(error) => report(anonymous(
                LinkProblemKind::Other,
                &format!("cannot listen: {error}. Trying again until it works."),
            )),
        }
        sleep(RETRY).await;
    };
    accounts.problems.end(NO_ACCOUNT);
    tracing::info!("listening for OneBot on {}", listener.local_addr().unwrap_or(address));
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((socket, _)) => connections.push(serve(socket, config, accounts, on_event)),
                // Out of descriptors, the next try would fail at once too.
                Err(_) => sleep(Duration::from_millis(100)).await,
            },
            Some(fault) = connections.next() => report(fault),
        }
    }
}

fn anonymous(kind: LinkProblemKind, detail: &str) -> LinkProblem {
    LinkProblem { kind, account: None, detail: detail.to_owned() }
}

/// Gives the reason why the connection ended.
#[allow(clippy::result_large_err, reason = "tungstenite's callback has this type")]
async fn serve(
    socket: TcpStream,
    config: &OneBotConfig,
    accounts: &Accounts,
    on_event: &impl Fn(Value),
) -> LinkProblem {
    socket.set_nodelay(true).ok();
    let mut verdict = Err((StatusCode::BAD_REQUEST, "a client did not speak WebSocket"));
    let check = |request: &Request, response: Response| {
        verdict = identify(request, &config.token);
        verdict.as_ref().map(|_| response).map_err(|(status, reason)| {
            let mut refusal = ErrorResponse::new(Some((*reason).to_owned()));
            *refusal.status_mut() = *status;
            refusal
        })
    };
    let socket = timeout(
        HANDSHAKE_TIMEOUT,
        accept_hdr_async_with_config(socket, check, Some(socket_limits())),
    )
    .await;
    let (Caller { account, takes_actions }, socket) = match (verdict, socket) {
        (Ok(caller), Ok(Ok(socket))) => (caller, socket),
        (Ok(_), _) => return anonymous(LinkProblemKind::Other, "a handshake broke off"),
        (Err((StatusCode::FORBIDDEN, reason)), _) => {
            return anonymous(LinkProblemKind::Token, reason);
        }
        (Err((_, reason)), _) => return anonymous(LinkProblemKind::Other, reason),
    };
    tracing::info!("{account} has connected");
    accounts.problems.end(&account);
    accounts.problems.end(NO_ACCOUNT);
    let (link, unsent) = Link::new();
    let link = Arc::new(link);
    let _online = takes_actions.then(|| accounts.add(account.clone(), &link));
    // A socket for events alone would answer no probe.
    let probe_interval = takes_actions.then_some(config.probe_interval);
    let error = link.carry(socket, unsent, probe_interval, on_event).await;
    LinkProblem {
        kind: error.kind(),
        detail: format!("{account}: {error}"),
        account: Some(account),
    }
}

/// A web page cannot set `X-Self-ID`, so none can use a listener that has no token.
fn identify(request: &Request, token: &str) -> Result<Caller, (StatusCode, &'static str)> {
    let header = |name| {
        request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    };
    // go-cqhttp writes `Token`, and the others `Bearer`.
    let in_header = ["Bearer ", "Token "]
        .into_iter()
        .filter_map(|scheme| header("authorization").strip_prefix(scheme).map(Into::into));
    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let mut given =
        in_header.chain(query.filter(|(key, _)| key == "access_token").map(|(_, value)| value));
    if !token.is_empty() && !given.any(|given| given.as_bytes().ct_eq(token.as_bytes()).into()) {
        return Err((
            StatusCode::FORBIDDEN,
            "a client's token was refused; it must be that of oneBot.token",
        ));
    }
    let account = id(&header("x-self-id").into())
        .ok_or((StatusCode::BAD_REQUEST, "a client sent no X-Self-ID"))?;
    Ok(Caller { account, takes_actions: !header("x-client-role").eq_ignore_ascii_case("event") })
}
