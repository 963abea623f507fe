//! Uploads a picture or a file, which posts nothing yet.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use md5::{Digest, Md5};
use reqwest::Method;
use serde_json::{Value, json};
use sha1::Sha1;
use tokio::{task::yield_now, time::sleep};
use vicky_chat::{
    Chat,
    link::{Media, PlatformError, TRANSFER_TIMEOUT, Upload, UploadKind, list_at, text_at},
};
use vicky_core::net::{FetchRequest, GuardedClient};

use crate::api::{Api, number_at};

/// A larger file goes in parts.
const MAX_INLINE_BYTES: usize = 4 << 20;
/// QQ also wants a hash of this much of a file's start.
const HASHED_START_BYTES: usize = 10_002_432;
/// QQ's storage has not shown it the part yet.
const PART_NOT_READY: i64 = 40_093_001;
const PART_ATTEMPTS: usize = 30;

fn file_type(kind: UploadKind) -> u8 {
    match kind {
        UploadKind::Picture => 1,
        UploadKind::Video => 2,
        UploadKind::Voice => 3,
        UploadKind::File => 4,
    }
}

/// Gives the `file_info` that a message to `chat` can carry. What QQ refuses for its format goes as a file.
pub(crate) async fn upload(api: &Api, chat: &Chat, media: Media) -> Result<String, PlatformError> {
    let post =
        async |step: &str, body: Value| api.call_in(chat, Method::POST, &[step], Some(&body)).await;
    let upload_as = async |file: &Upload, kind| {
        if file.bytes.len() > MAX_INLINE_BYTES {
            return post("files", upload_in_parts(api, chat, file, kind).await?).await;
        }
        let body = json!({
            "file_type": file_type(kind), "file_name": file.name, "srv_send_msg": false,
            "file_data": BASE64_STANDARD.encode(&file.bytes),
        });
        post("files", body).await
    };
    let uploaded = match media {
        Media::PictureUrl(url) => {
            let (kind, url) = (file_type(UploadKind::Picture), url.as_str());
            post("files", json!({ "file_type": kind, "url": url, "srv_send_msg": false })).await?
        }
        Media::Upload(file) => match upload_as(&file, file.kind).await {
            Err(PlatformError::Refused { .. }) if file.kind != UploadKind::File => {
                upload_as(&file, UploadKind::File).await?
            }
            result => result?,
        },
    };
    Ok(text_at(&uploaded, "/file_info").to_owned())
}

/// Hashes in small steps, so that megabytes do not hold up the other chats.
async fn hash<D: Digest>(bytes: &[u8]) -> String {
    let mut hasher = D::new();
    for step in bytes.chunks(64 << 10) {
        hasher.update(step);
        yield_now().await;
    }
    hex::encode(hasher.finalize())
}

/// Gives the body of the request that completes the upload.
async fn upload_in_parts(
    api: &Api,
    chat: &Chat,
    file: &Upload,
    kind: UploadKind,
) -> Result<Value, PlatformError> {
    let bytes = file.bytes.as_slice();
    let (md5, sha1) = (hash::<Md5>(bytes).await, hash::<Sha1>(bytes).await);
    let md5_of_start = match bytes.get(..HASHED_START_BYTES) {
        Some(start) => hash::<Md5>(start).await,
        None => md5.clone(),
    };
    let description = json!({
        "file_type": file_type(kind), "file_name": file.name, "file_size": bytes.len(),
        "md5": md5, "sha1": sha1, "md5_10m": md5_of_start,
    });
    let plan = api.call_in(chat, Method::POST, &["upload_prepare"], Some(&description)).await?;
    let (id, client) = (text_at(&plan, "/upload_id"), GuardedClient::default());
    let size = number_at(&plan, "/block_size").and_then(|size| size.try_into().ok()).unwrap_or(1);
    let mut parts = Vec::from_iter(list_at(&plan, "/parts"));
    parts.sort_by_key(|part| number_at(part, "/index"));
    for (part, block) in parts.into_iter().zip(bytes.chunks(size.max(1))) {
        let mut request = FetchRequest::get(text_at(part, "/presigned_url"));
        (request.method, request.body, request.timeout) =
            ("PUT".to_owned(), block.to_vec(), TRANSFER_TIMEOUT);
        let stored = client.fetch(request, &api.media_hosts()).await;
        let status = stored.map_err(|error| api.http.no_response(&error.to_string()))?.status;
        if !(200..300).contains(&status) {
            return Err(api.http.no_response(&format!("its storage gave HTTP {status}")));
        }
        let (index, md5) = (part.get("index"), hash::<Md5>(block).await);
        let done =
            json!({ "upload_id": id, "part_index": index, "block_size": block.len(), "md5": md5 });
        for attempt in 1.. {
            match api.call_in(chat, Method::POST, &["upload_part_finish"], Some(&done)).await {
                Ok(_) => break,
                Err(PlatformError::Refused { code: PART_NOT_READY, .. })
                    if attempt < PART_ATTEMPTS =>
                {
                    sleep(Duration::from_secs(1)).await;
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(json!({ "upload_id": id }))
}
