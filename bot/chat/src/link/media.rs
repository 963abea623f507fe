//! Reads the pictures and files of a message that is to be sent.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Url;
use vicky_core::{Content, Segment};

use super::http::web_url;
use crate::adapter::SendError;

/// A picture or a file to send.
pub enum Media {
    /// A picture at an `http://` or `https://` address.
    PictureUrl(Url),
    /// Bytes that the adapter has to upload.
    Upload(Upload),
}

/// How a chat is to show an upload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UploadKind {
    /// As a picture.
    Picture,
    /// As a voice message.
    Voice,
    /// As a video.
    Video,
    /// As a file to save.
    File,
}

/// Bytes with a name.
pub struct Upload {
    /// How to show it.
    pub kind: UploadKind,
    /// It is not empty, and has no character that could end a header or name a folder.
    pub name: String,
    /// Its media type, such as `image/png`.
    pub media_type: &'static str,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl Upload {
    /// Names a picture, a voice message or a video after its format.
    pub fn unnamed(kind: UploadKind, bytes: Vec<u8>) -> Self {
        let (name, media_type) = match (kind, bytes.as_slice()) {
            (UploadKind::Picture, [b'G', b'I', b'F', ..]) => ("picture.gif", "image/gif"),
            (UploadKind::Picture, [0x89, b'P', b'N', b'G', ..]) => ("picture.png", "image/png"),
            (UploadKind::Picture, [b'R', b'I', b'F', b'F', ..]) => ("picture.webp", "image/webp"),
            (UploadKind::Picture, _) => ("picture.jpg", "image/jpeg"),
            (UploadKind::Voice, [b'O', b'g', b'g', b'S', ..]) => ("voice.ogg", "audio/ogg"),
            (UploadKind::Voice, [b'R', b'I', b'F', b'F', ..]) => ("voice.wav", "audio/wav"),
            (UploadKind::Voice, _) => ("voice.mp3", "audio/mpeg"),
            (UploadKind::Video, _) => ("video.mp4", "video/mp4"),
            (UploadKind::File, _) => ("file", "application/octet-stream"),
        };
        Self { kind, name: name.to_owned(), media_type, bytes }
    }
}

impl Media {
    /// All pictures and files of a message, in order.
    pub fn all_in(content: &Content) -> Result<Vec<Self>, SendError> {
        content.segments().iter().filter_map(|segment| Self::of(segment).transpose()).collect()
    }

    /// Gives none for a segment that is no picture and no file.
    pub fn of(segment: &Segment) -> Result<Option<Self>, SendError> {
        let rejected = |reason: &str| SendError::Rejected(reason.to_owned());
        let (kind, data) = match segment {
            // A platform could take any other address for a path on its own disk.
            Segment::ImageUrl(url) => {
                let url =
                    web_url(url).ok_or_else(|| rejected("a picture needs an http(s) address"));
                return Ok(Some(Self::PictureUrl(url?)));
            }
            Segment::ImageData(data) => (UploadKind::Picture, data),
            Segment::Audio(data) => (UploadKind::Voice, data),
            Segment::Video(data) => (UploadKind::Video, data),
            Segment::File { data, .. } => (UploadKind::File, data),
            _ => return Ok(None),
        };
        let bytes = BASE64_STANDARD.decode(data).map_err(|_| rejected("the data is not base64"))?;
        let mut upload = Upload::unnamed(kind, bytes);
        if let Segment::File { name, .. } = segment
            && !name.is_empty()
        {
            upload.name = name.replace(|c: char| c.is_control() || "\"\\/".contains(c), "_");
        }
        Ok(Some(Self::Upload(upload)))
    }
}
