//! Uploads a picture or a file, which posts nothing yet.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use md5::{Digest, Md5};
use reqwest::Method;
use serde_json::{Value, json};
use sha1::Sha1;
use tokio::task::spawn_blocking;
use vicky_chat::{
    Chat,
    link::{Media, PlatformError, TRANSFER_TIMEOUT, Upload, UploadKind, list_at, text_at},
};
use vicky_core::net::{FetchRequest, GuardedClient};

use crate::api::{Api, number_at};

const PICTURE: u8 = 1;
const VIDEO: u8 = 2;
const VOICE: u8 = 3;
const FILE: u8 = 4;
/// A larger file goes in parts.
const MAX_INLINE_BYTES: usize = 4 << 20;
/// QQ also wants a hash of this much of a file's start.
const HASHED_START_BYTES: usize = 10_002_432;

/// Gives the `file_info` that a message to `chat` can carry. What QQ refuses for its format goes as a file.
pub(crate) async fn upload(api: &Api, chat: &Chat, media: Media) -> Result<String, PlatformError> {
    let uploaded = match media {
        Media::PictureUrl(url) => {
            finish(
                api,
                chat,
                json!({ "file_type": PICTURE, "url": url.as_str(), "srv_send_msg": false }),
            )
            .await?
        }
        Media::Upload(file) => {
            let file_type = match file.kind {
                UploadKind::Picture => PICTURE,
                UploadKind::Video => VIDEO,
                UploadKind::Voice => VOICE,
                UploadKind::File => FILE,
            };
            let file = Arc::new(file);
            match upload_as(api, chat, &file, file_type).await {
                Err(PlatformError::Refused { .. }) if file_type != FILE => {
                    upload_as(api, chat, &file, FILE).await?
                }
                result => result?,
            }
        }
    };
    Ok(text_at(&uploaded, "/file_info").to_owned())
}

async fn finish(api: &Api, chat: &Chat, body: Value) -> Result<Value, PlatformError> {
    api.call_in(chat, Method::POST, &["files"], Some(&body)).await
}

async fn upload_as(
    api: &Api,
    chat: &Chat,
    file: &Arc<Upload>,
    file_type: u8,
) -> Result<Value, PlatformError> {
    if file.bytes.len() <= MAX_INLINE_BYTES {
        let data = BASE64_STANDARD.encode(&file.bytes);
        let body = json!({ "file_type": file_type, "file_data": data, "file_name": file.name, "srv_send_msg": false });
        return finish(api, chat, body).await;
    }
    let description = off_the_workers(api, file, move |Upload { name, bytes, .. }| {
        let start = bytes.get(..HASHED_START_BYTES).unwrap_or(bytes);
        json!({
            "file_type": file_type, "file_name": name, "file_size": bytes.len(),
            "md5": hex::encode(Md5::digest(bytes)), "sha1": hex::encode(Sha1::digest(bytes)),
            "md5_10m": hex::encode(Md5::digest(start)),
        })
    });
    let plan =
        api.call_in(chat, Method::POST, &["upload_prepare"], Some(&description.await?)).await?;
    let (id, client) = (text_at(&plan, "/upload_id"), GuardedClient::default());
    let size =
        number_at(&plan, "/block_size").and_then(|size| size.try_into().ok()).unwrap_or(1).max(1);
    let mut parts = Vec::from_iter(list_at(&plan, "/parts"));
    parts.sort_by_key(|part| number_at(part, "/index"));
    for (number, part) in parts.into_iter().enumerate() {
        let (body, md5) = off_the_workers(api, file, move |file| {
            let block = file.bytes.chunks(size).nth(number).unwrap_or_default();
            (block.to_vec(), hex::encode(Md5::digest(block)))
        })
        .await?;
        let done = json!({ "upload_id": id, "part_index": part.get("index"), "block_size": body.len(), "md5": md5 });
        let mut request = FetchRequest::get(text_at(part, "/presigned_url"));
        (request.method, request.body, request.timeout) =
            ("PUT".to_owned(), body, TRANSFER_TIMEOUT);
        match client.fetch(request, &api.media_hosts()).await.map(|response| response.status) {
            Ok(200..300) => {}
            Ok(status) => {
                return Err(api.http.no_response(&format!("its storage gave HTTP {status}")));
            }
            Err(error) => return Err(api.http.no_response(&error.to_string())),
        }
        api.call_in(chat, Method::POST, &["upload_part_finish"], Some(&done)).await?;
    }
    finish(api, chat, json!({ "upload_id": id })).await
}

/// Hashing megabytes would hold up the other chats.
async fn off_the_workers<T: Send + 'static>(
    api: &Api,
    file: &Arc<Upload>,
    work: impl FnOnce(&Upload) -> T + Send + 'static,
) -> Result<T, PlatformError> {
    let file = Arc::clone(file);
    spawn_blocking(move || work(&file))
        .await
        .map_err(|error| api.http.unreachable(&error.to_string()))
}
