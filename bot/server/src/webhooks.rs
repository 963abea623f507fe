//! `POST /hooks/SCRIPT/NAME`, which anyone may call. The script host checks each route's own secret.
//!
//! A query may hold that secret, so nothing here logs or counts a request by its address.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Path, Request},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    error::ApiError,
    host::{Host, Webhook},
    route::Reply,
};

/// The size of each part of [`Memory`].
const MAX_KB_AT_ONCE: usize = 64 << 10;
/// The start of a body takes none of that, so the usual small webhook gets through a flood of large ones.
const FREE_KB: usize = 64;
const BODY_TIMEOUT: Duration = Duration::from_secs(20);
/// A script chooses what it answers, and that must not run as a page of the console.
const POLICY: &str = "sandbox; default-src 'none'";

/// The kilobytes that are left for bodies. Strangers must not use up those of callers with a token.
struct Memory {
    with_token: Semaphore,
    /// For all others, since a signature can be checked only once the whole body is there.
    unproven: Semaphore,
}

/// Its clones share one allowance of memory.
pub(crate) fn router(host: &Arc<Host>) -> Router {
    let [with_token, unproven] = [MAX_KB_AT_ONCE; 2].map(Semaphore::new);
    let (host, memory) = (Arc::clone(host), Arc::new(Memory { with_token, unproven }));
    let handle = async move |Path((script, route)): Path<(String, String)>, request: Request| {
        let mut response = answer(&host, &memory, (&script, &route), request).await.into_response();
        for (name, value) in
            [(header::CONTENT_SECURITY_POLICY, POLICY), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")]
        {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    };
    Router::new().route("/hooks/{script}/{route}", post(handle))
}

async fn answer(
    host: &Host,
    memory: &Memory,
    (script, route): (&str, &str),
    request: Request,
) -> Reply<Response> {
    let (head, body) = request.into_parts();
    let headers = head.headers.iter().map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let query = head.uri.query().unwrap_or_default().to_owned();
    let head = Webhook { headers: headers.collect(), query, body: Vec::new() };
    let admission = host.scripts.admit_webhook(script, route, head.clone()).await?;
    let memory = if admission.has_token { &memory.with_token } else { &memory.unproven };
    let read = tokio::time::timeout(BODY_TIMEOUT, read_body(body, admission.max_bytes, memory));
    let (body, _held) =
        read.await.map_err(|_| ApiError::new(408, "timeout", "the body took too long"))??;
    let answer = host.scripts.webhook(script, route, Webhook { body, ..head }).await?;
    let content_type = HeaderValue::from_str(&answer.content_type)
        .unwrap_or(HeaderValue::from_static("application/octet-stream"));
    let status = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::OK);
    Ok((status, [(header::CONTENT_TYPE, content_type)], answer.body).into_response())
}

/// Stops as soon as there is more than `limit`, which the script host then refuses with its own words.
async fn read_body(
    body: Body,
    limit: usize,
    memory: &Semaphore,
) -> Reply<(Vec<u8>, SemaphorePermit<'_>)> {
    let take = |kb: usize| {
        let permit = memory.try_acquire_many(u32::try_from(kb).unwrap_or(u32::MAX));
        permit.map_err(|_| ApiError::too_many("too many webhooks are coming in at once"))
    };
    let (mut pieces, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), take(0)?);
    while bytes.len() <= limit
        && let Some(piece) = pieces.next().await
    {
        bytes.extend_from_slice(&piece.map_err(|_| ApiError::invalid("the body broke off"))?);
        held.merge(take(bytes.len().div_ceil(1024).saturating_sub(FREE_KB) - held.num_permits())?);
    }
    Ok((bytes, held))
}
