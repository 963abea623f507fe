//! Writes a message's content. Only its segments become elements, and never its text.

use html_escape::encode_double_quoted_attribute as quoted;
use vicky_chat::{
    MAX_IMAGE_BYTES, Outgoing, SendError,
    link::{Downloads, Media, PlatformError, TRANSFER_TIMEOUT, Upload, UploadKind, break_marks},
};
use vicky_core::{Segment, net::Hosts};

use crate::{api::Api, login::Login, media};

/// Uploads the message's files, and gives its content.
pub(crate) async fn write(
    api: &Api,
    login: &Login,
    downloads: &Downloads,
    message: &Outgoing,
) -> Result<String, SendError> {
    let (mut content, mut text) = (String::new(), String::new());
    for segment in message.content.segments() {
        let element = match segment {
            Segment::Text(more) => {
                text.push_str(more);
                continue;
            }
            Segment::Mention(user) => {
                let name = message.names.get(user);
                let Some(id) = login.own(user) else {
                    // Nobody on this platform has that id.
                    text.extend(["@", name.unwrap_or(user)]);
                    continue;
                };
                let name =
                    name.map(|name| format!(" name=\"{}\"", quoted(name))).unwrap_or_default();
                format!("<at id=\"{}\"{name}/>", quoted(id))
            }
            Segment::Quote(id) => format!("<quote id=\"{}\"/>", quoted(id)),
            other => match Media::of(other)? {
                Some(media) => file_element(api, login, downloads, media).await?,
                None => continue,
            },
        };
        content += &escaped(&std::mem::take(&mut text), login);
        content += &element;
    }
    Ok(content + &escaped(&text, login))
}

/// A server hands text on to its platform, which may read these as a mention of a person or of everyone.
fn mention_marks(platform: &str) -> &'static [&'static str] {
    match platform {
        "discord" => &["<@", "@everyone", "@here"],
        "lark" | "feishu" => &["<at"],
        "kook" => &["(met)", "(rol)"],
        "slack" => &["<@", "<!here", "<!channel", "<!everyone", "<!subteam"],
        "qq" | "qqguild" => &["<@", "<qqbot-", "@everyone"],
        _ => &[],
    }
}

/// Servers drop line breaks at the ends of a text, and satori-python also empty lines within it. Those
/// become `<br/>`. The others stay as they are, because not every platform's adapter knows that element.
fn escaped(text: &str, login: &Login) -> String {
    let text = break_marks(text, mention_marks(&login.platform));
    let mut lines = text.split('\n').peekable();
    let mut content = String::new();
    while let Some(line) = lines.next() {
        content += &quoted(line);
        if let Some(next) = lines.peek() {
            let is_at_risk = line.trim().is_empty() || next.trim().is_empty();
            content += if is_at_risk { "<br/>" } else { "\n" };
        }
    }
    content
}

async fn file_element(
    api: &Api,
    login: &Login,
    downloads: &Downloads,
    media: Media,
) -> Result<String, SendError> {
    let file = match media {
        Media::Upload(file) => file,
        // The server would fetch any address, also one in the operator's own network.
        Media::PictureUrl(url) => {
            let bytes = downloads
                .fetch(url.as_str(), &Hosts::public(), MAX_IMAGE_BYTES, TRANSFER_TIMEOUT)
                .await;
            let failed =
                |error| SendError::Rejected(format!("the picture was not fetched: {error}"));
            Upload::unnamed(UploadKind::Picture, bytes.map_err(failed)?)
        }
    };
    let source = media::upload(api, login, &file).await.map_err(PlatformError::before_posting)?;
    let name = match file.kind {
        UploadKind::Picture => "img",
        UploadKind::Voice => "audio",
        UploadKind::Video => "video",
        UploadKind::File => "file",
    };
    Ok(format!("<{name} src=\"{}\" title=\"{}\"/>", quoted(&source), quoted(&file.name)))
}
