//! Makes pictures fit for a model.

use std::{io::Cursor, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage,
    codecs::jpeg::JpegEncoder, metadata::Orientation,
};
use tokio::sync::Semaphore;
use vicky_core::Image;

use crate::adapter::DownloadError;

/// The largest picture that is downloaded.
pub const MAX_IMAGE_BYTES: usize = 10 << 20;
/// Vision models scale anything larger down themselves.
const MAX_SIDE: u32 = 1568;
const MAX_DECODED_BYTES: u64 = 160 << 20;
/// A smaller picture of a common type goes as it is.
const MAX_UNCHANGED_BYTES: usize = 300 << 10;
const JPEG_QUALITY: u8 = 82;
/// Every waiting turn holds its pictures, so a noisy one is made smaller until it fits this.
const MAX_JPEG_BYTES: usize = 400 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PictureError {
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error("it is no usable picture: {0}")]
    Image(#[from] ImageError),
    #[error("it could not be read")]
    Unreadable,
}

/// Whether `bytes` begin as a picture does.
pub fn is_picture(bytes: &[u8]) -> bool {
    image::guess_format(bytes).is_ok()
}

/// Decodes one picture at a time, because a small file can be a huge picture.
pub(crate) struct PictureDecoder(Arc<Semaphore>);

impl Default for PictureDecoder {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(1)))
    }
}

impl PictureDecoder {
    pub(crate) async fn for_model(
        &self,
        reference: String,
        bytes: Vec<u8>,
    ) -> Result<Image, PictureError> {
        let permit = Arc::clone(&self.0).acquire_owned().await;
        let prepare = move || {
            let _permit = permit;
            let (media_type, bytes) = fit(bytes)?;
            Ok(Image::new(reference, media_type, &BASE64_STANDARD.encode(bytes)))
        };
        tokio::task::spawn_blocking(prepare).await.map_err(|_| PictureError::Unreadable)?
    }
}

/// Goes by the bytes, whatever the name says. Of an animation, the first frame stays.
fn fit(bytes: Vec<u8>) -> Result<(&'static str, Vec<u8>), ImageError> {
    let format = image::guess_format(&bytes)?;
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(&bytes), format);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    let is_large = picture.width().max(picture.height()) > MAX_SIDE;
    if matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
        && !is_large
        && bytes.len() <= MAX_UNCHANGED_BYTES
        && orientation == Orientation::NoTransforms
    {
        return Ok((format.to_mime_type(), bytes));
    }
    if is_large {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    picture.apply_orientation(orientation);
    let mut picture = DynamicImage::from(on_white(picture));
    loop {
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&picture)?;
        if jpeg.len() <= MAX_JPEG_BYTES {
            return Ok(("image/jpeg", jpeg));
        }
        // The bytes grow with the square of the side.
        let scale = (MAX_JPEG_BYTES as f64 / jpeg.len() as f64).sqrt().min(0.9);
        let side = (f64::from(picture.width().max(picture.height())) * scale) as u32;
        picture = picture.thumbnail(side, side);
    }
}

/// JPEG has no transparency, and black lines on a black ground show nothing.
fn on_white(picture: DynamicImage) -> RgbImage {
    let picture = picture.into_rgba8();
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture.get_pixel(x, y).0;
        Rgb([red, green, blue].map(|it| 255 - (u16::from(255 - it) * u16::from(alpha) / 255) as u8))
    })
}
