//! Gets the bytes of a picture or a voice message that was posted: from QQ's host, or else through the implementation.
//!
//! Links expire or are missing, and QQ's host has at times refused some TLS libraries. `get_image`
//! makes the implementation download the picture, but each hands it over in its own way.

use std::{io::Read, path::PathBuf, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time::timeout};
use vicky_chat::{FileRef, MAX_IMAGE_BYTES, link::MediaError};
use vicky_core::net::FetchError;

use crate::{
    client::Client,
    event::text,
    qq::{Implementation, Qq},
    segment::{PICTURE, VOICE},
};

const CHUNK_BYTES: usize = 256 << 10;

impl Client {
    /// The download and the implementation each have `limit`.
    pub(crate) async fn picture(
        &self,
        account: &str,
        picture: &FileRef,
        limit: Duration,
    ) -> Result<Vec<u8>, MediaError> {
        let downloaded = match &picture.url {
            Some(url) => self.download_picture(url, limit).await,
            None => Err(MediaError::NoLink),
        };
        let error = match downloaded {
            Ok(_) | Err(MediaError::Fetch(FetchError::TooLarge(_))) => return downloaded,
            Err(error) => error,
        };
        let ask =
            async { self.ask_for_picture(&self.qq(Some(account)).ok()?, picture, limit).await };
        timeout(limit, ask).await.ok().flatten().ok_or(error)
    }

    /// QQ's own files are in SILK, which no transcription server reads, so the implementation converts them.
    pub(crate) async fn voice(&self, account: &str, voice: &FileRef) -> Option<Vec<u8>> {
        let params = json!({ "file": text(&voice.details, VOICE), "out_format": "mp3" });
        let qq = self.qq(Some(account)).ok().filter(|_| !text(&voice.details, VOICE).is_empty())?;
        if qq.implementation().await == Implementation::Lagrange {
            return None;
        }
        let found = qq.call("get_record", params).await.ok()?;
        let path = PathBuf::from(text(&found, "file"));
        match decoded(vec![text(&found, "base64").to_owned()]).await {
            None if self.config().is_implementation_local()
                && path.extension().is_some_and(|it| it == "mp3") =>
            {
                spawn_blocking(|| read_local(path)).await.ok().flatten()
            }
            bytes => bytes,
        }
    }

    async fn download_picture(&self, url: &str, limit: Duration) -> Result<Vec<u8>, MediaError> {
        let hosts = self.config().hosts_of_received_media();
        self.downloads.fetch(url, &hosts, MAX_IMAGE_BYTES, limit).await
    }

    async fn ask_for_picture(
        &self,
        qq: &Qq,
        picture: &FileRef,
        limit: Duration,
    ) -> Option<Vec<u8>> {
        let (file, implementation) = (text(&picture.details, PICTURE), qq.implementation().await);
        let is_too_large = picture.size.is_some_and(|size| size > MAX_IMAGE_BYTES as u64);
        if file.is_empty() || is_too_large || implementation == Implementation::Lagrange {
            return None;
        }
        let permit = self.downloads.permit().await;
        let found = qq.call("get_image", json!({ "file": file })).await.ok()?;
        let mut bytes = decoded(vec![text(&found, "base64").to_owned()]).await;
        if bytes.is_none() && implementation == Implementation::NapCat {
            bytes = streamed(qq, file).await;
        }
        if bytes.is_none() && self.config().is_implementation_local() {
            let path = PathBuf::from(text(&found, "file"));
            bytes = spawn_blocking(|| read_local(path)).await.ok().flatten();
        }
        drop(permit);
        let renewed = text(&found, "url");
        if bytes.is_none() && picture.url.as_deref() != Some(renewed) {
            bytes = self.download_picture(renewed, limit).await.ok();
        }
        // Implementations look the name up among the files of all chats, and a sender may choose it.
        bytes.filter(|bytes| picture.size.is_none_or(|size| size == bytes.len() as u64))
    }
}

/// Gives none for no bytes, and for too many.
async fn decoded(chunks: Vec<String>) -> Option<Vec<u8>> {
    let decode = move || {
        let mut bytes = Vec::new();
        for chunk in chunks {
            BASE64_STANDARD.decode_vec(chunk, &mut bytes).ok()?;
        }
        (1..=MAX_IMAGE_BYTES).contains(&bytes.len()).then_some(bytes)
    };
    spawn_blocking(decode).await.ok()?
}

/// NapCat puts base64 in the response to `get_image` only if its operator has switched that on.
async fn streamed(qq: &Qq, file: &str) -> Option<Vec<u8>> {
    let params = json!({ "file": file, "chunk_size": CHUNK_BYTES });
    // The first packet describes the file.
    let max_packets = 1 + MAX_IMAGE_BYTES.div_ceil(CHUNK_BYTES);
    let (packets, end) =
        qq.call_for_stream("download_file_image_stream", params, max_packets).await.ok()?;
    let chunks = packets.iter().filter(|it| text(it, "data_type") == "file_chunk");
    let bytes = decoded(chunks.map(|it| text(it, "data").to_owned()).collect()).await?;
    (end.get("total_bytes").and_then(Value::as_u64) == Some(bytes.len() as u64)).then_some(bytes)
}

/// LLOneBot gives only a path. What is read there reaches a model only if it is a picture or an MP3 file.
fn read_local(path: PathBuf) -> Option<Vec<u8>> {
    // On Windows, a path that starts with two separators leads to another machine.
    let is_remote = path.to_string_lossy().replace('\\', "/").starts_with("//");
    let path = Some(path).filter(|it| !is_remote && it.is_absolute() && it.is_file())?;
    let (file, mut bytes) = (std::fs::File::open(path).ok()?, Vec::new());
    file.take(MAX_IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() <= MAX_IMAGE_BYTES).then_some(bytes)
}
