//! Gets the bytes of the files in messages, and hands those of the bot's files to the server.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Method,
    multipart::{Form, Part},
};
use url::form_urlencoded;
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

/// The path and the query of an `internal:` address, if that is one of this login's files. Servers
/// decode and resolve a path in their own ways, so it must have nothing to decode or resolve.
fn internal_path<'a>(source: &'a str, login: &Login) -> Option<(Vec<&'a str>, Option<&'a str>)> {
    let rest = source.strip_prefix(&format!("internal:{}/{}/", login.platform, login.user))?;
    let (path, query) =
        rest.split_once('?').map_or((rest, None), |(path, query)| (path, Some(query)));
    let is_plain = |segment: &&str| {
        !segment.is_empty() && !segment.starts_with('.') && !segment.contains(['%', '\\', ':', '#'])
    };
    let path = Vec::from_iter(path.split('/'));
    // Satori reserves the paths that start with `_`. Below `_api` are the platform's own calls.
    let is_file = !rest.starts_with('_') || matches!(path[..], ["_tmp", _]);
    (is_file && path.iter().all(is_plain) && !source.contains(char::is_control))
        .then_some((path, query))
}

/// Some platforms' adapters read a person's text as elements, so a stranger may have chosen `source`.
/// The server's own origin is therefore no more trusted than any private address: it has routes that
/// call the platform with the bot's rights.
pub(crate) async fn download(
    api: &Api,
    login: &Login,
    downloads: &Downloads,
    hosts: &Hosts,
    source: &str,
    max_bytes: usize,
) -> Result<Vec<u8>, DownloadError> {
    let failed = |reason: &str| DownloadError::Failed(reason.to_owned());
    if let Some((_, data)) = source.split_once(";base64,").filter(|_| source.starts_with("data:")) {
        let bytes = BASE64_STANDARD.decode(data).map_err(|_| failed("its data is not base64"))?;
        return Some(bytes)
            .filter(|bytes| bytes.len() <= max_bytes)
            .ok_or(DownloadError::TooLarge(max_bytes));
    }
    let through_proxy = async || {
        api.http
            .download(api.request(login, Method::GET, &["proxy", source]).await?, max_bytes)
            .await
    };
    if let Some((path, query)) = internal_path(source, login) {
        let bytes = match through_proxy().await {
            // Koishi serves these under a route of their own.
            Err(DownloadError::Failed(_)) => {
                let path = [&["internal", &login.platform, &login.user], &path[..]].concat();
                let pairs =
                    Vec::from_iter(form_urlencoded::parse(query.unwrap_or_default().as_bytes()));
                let request = api.request(login, Method::GET, &path).await?.query(&pairs);
                api.http.download(request, max_bytes).await?
            }
            result => result?,
        };
        // Feishu's files and its API share one prefix, and an answer of the API may be about any chat.
        let is_json = bytes.trim_ascii_start().starts_with(b"{");
        return if is_json {
            Err(failed("it may be an answer of the platform's API"))
        } else {
            Ok(bytes)
        };
    }
    let url = web_url(source).ok_or_else(|| failed("its address is not one that Vicky fetches"))?;
    if api.proxy_urls.lock().iter().any(|start| source.starts_with(start)) {
        return through_proxy().await;
    }
    Ok(downloads.fetch(url.as_str(), hosts, max_bytes, TRANSFER_TIMEOUT).await?)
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
