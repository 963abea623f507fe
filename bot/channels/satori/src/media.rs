//! Gets the bytes of the files in messages, and hands those of the bot's files to the server.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Method,
    multipart::{Form, Part},
};
use vicky_chat::{
    DownloadError, FileRef,
    link::{Downloads, PlatformError, TRANSFER_TIMEOUT, Upload, first_text, web_url},
};
use vicky_core::net::Hosts;

use crate::{api::Api, login::Login};

/// A `data:` address holds the whole file, and the chat log keeps it. A longer one is dropped.
const MAX_SOURCE_BYTES: usize = 512 << 10;
/// The statuses of a server that has no `upload.create`.
const NOT_SUPPORTED: [i64; 3] = [404, 405, 501];

/// `source` is an element's `src`, and becomes the file's id. `kind` names a file that has no title.
pub(crate) fn file_ref(source: Option<String>, title: Option<String>, kind: &str) -> FileRef {
    let id = source.filter(|source| source.len() <= MAX_SOURCE_BYTES).unwrap_or_default();
    let url = web_url(&id);
    // A transcription server tells the format of a sound by its name.
    let last_word = id.split(['?', '#']).next().and_then(|path| path.rsplit('/').next());
    let in_address = last_word.filter(|word| word.contains('.') && word.len() <= 100);
    let name = title.unwrap_or_else(|| in_address.unwrap_or(kind).to_owned());
    FileRef { name, url: url.map(Into::into), id, ..FileRef::default() }
}

/// Whether an address is that of a file that only the server can get. Below `_api`, the server
/// would call the platform's own API instead, with the bot's rights.
fn is_internal_file(source: &str) -> bool {
    // A server may decode escapes more than once, so none may stand for a character of those words.
    let lowered = source.to_lowercase();
    let marks = ["/_api", "%2f_api", "..", "%25", "%2e", "%5f", "%61", "%70", "%69"];
    source.starts_with("internal:") && !marks.iter().any(|mark| lowered.contains(mark))
}

/// A stranger may have chosen the address, so it must be public or the server's own.
pub(crate) async fn download(
    api: &Api,
    login: &Login,
    downloads: &Downloads,
    source: &str,
    max_bytes: usize,
) -> Result<Vec<u8>, DownloadError> {
    let failed = |reason: &str| DownloadError::Failed(reason.to_owned());
    if let Some((_, data)) = source.split_once(";base64,").filter(|_| source.starts_with("data:")) {
        let bytes = BASE64_STANDARD.decode(data).map_err(|_| failed("its data is not base64"))?;
        return if bytes.len() > max_bytes {
            Err(DownloadError::TooLarge(max_bytes))
        } else {
            Ok(bytes)
        };
    }
    let is_proxied = api.proxy_urls.lock().iter().any(|start| source.starts_with(start));
    if is_internal_file(source) || is_proxied && web_url(source).is_some() {
        let request = api.request(login, Method::GET, &["proxy", source]).await?;
        return api.http.download(request, max_bytes).await;
    }
    let url = web_url(source).ok_or_else(|| failed("the Satori server gives no link to it"))?;
    let hosts = Hosts::public().and_that_of(api.http.url(&[]).as_str());
    Ok(downloads.fetch(url.as_str(), &hosts, max_bytes, TRANSFER_TIMEOUT).await?)
}

/// Gives the address under which a message can name the file.
pub(crate) async fn upload(
    api: &Api,
    login: &Login,
    file: &Upload,
) -> Result<String, PlatformError> {
    // Servers put this name into a path and an address. People see the element's `title` instead.
    let name = file.name.replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "_");
    let part = Part::bytes(file.bytes.clone()).file_name(name).mime_str(file.media_type);
    let form =
        Form::new().part("file", part.map_err(|error| api.http.refused(0, &error.to_string()))?);
    let request = api.request(login, Method::POST, &["upload.create"]).await?;
    match api.result(request.multipart(form).timeout(TRANSFER_TIMEOUT)).await {
        Ok(urls) => (first_text(&urls, &["/file"]).map(str::to_owned))
            .ok_or_else(|| api.http.no_response("the upload has got no address")),
        Err(PlatformError::Refused { code, .. }) if NOT_SUPPORTED.contains(&code) => {
            Ok(format!("data:{};base64,{}", file.media_type, BASE64_STANDARD.encode(&file.bytes)))
        }
        Err(error) => Err(error),
    }
}
