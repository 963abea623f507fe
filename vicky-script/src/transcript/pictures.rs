//! The pictures of a transcript: those that it gives, and those that its scripts draw.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use futures_util::FutureExt;
use memchr::memmem;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::{RenderError, host::services::RenderFn};

/// How a transcript writes a picture.
pub(super) const MARK: &str = "[image]";
/// A square of one colour.
const STAND_IN: &[u8] = include_bytes!("stand-in.png");
const EXTENSIONS: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "svg"];
const MAX_FILE_BYTES: u64 = 20 << 20;
const MAX_KNOWN: usize = 20;

/// Clones know the same pictures.
#[derive(Clone)]
pub(super) struct Pictures {
    /// The script's own folder, if it is one, and the scripts folder.
    folders: [PathBuf; 2],
    known: Arc<Mutex<Vec<Bytes>>>,
}

/// If `text` starts with `[image]` or `[image: FILE]`, gives the file's name and what follows.
pub(super) fn split_mark(text: &str) -> Option<(Option<&str>, &str)> {
    if let Some(rest) = text.strip_prefix(MARK) {
        return Some((None, rest));
    }
    let (file, rest) = text.strip_prefix("[image:")?.split_once(']')?;
    Some((Some(file.trim()), rest))
}

impl Pictures {
    pub(super) fn new(directory: &Path, script: &str) -> Self {
        Self { folders: [directory.join(script), directory.to_owned()], known: Arc::default() }
    }

    /// A picture beside the transcript, or the stand-in. It blocks.
    pub(super) fn read(&self, file: Option<&str>) -> Result<Bytes, String> {
        let Some(file) = file else { return Ok(Bytes::from_static(STAND_IN)) };
        let (relative, [own, beside]) =
            (Path::new(file), self.folders.each_ref().map(|it| it.join(file)));
        let path = if own.exists() { own } else { beside };
        let extension = relative.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if !relative
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            || !EXTENSIONS.contains(&extension.as_str())
        {
            return Err(format!(
                "`{file}` must be a picture in the transcript's folder or below it"
            ));
        }
        if path.metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES) {
            return Err(format!("{file} is larger than {} MB", MAX_FILE_BYTES >> 20));
        }
        let bytes = std::fs::read(path).map_err(|error| format!("cannot read {file}: {error}"))?;
        Ok(self.remember(bytes.into()))
    }

    fn remember(&self, picture: Bytes) -> Bytes {
        let mut known = self.known.lock();
        known.insert(0, picture.clone());
        known.truncate(MAX_KNOWN);
        picture
    }

    /// A request's body as text, with the mark for each picture that is in it byte for byte.
    pub(super) fn describe(&self, body: &[u8]) -> String {
        let (known, mut body) = (self.known.lock(), body.to_vec());
        for picture in known.iter().map(|it| &**it).chain([STAND_IN]).filter(|it| !it.is_empty()) {
            let places = Vec::from_iter(memmem::find_iter(&body, picture));
            for start in places.into_iter().rev() {
                body.splice(start..start + picture.len(), MARK.bytes());
            }
        }
        String::from_utf8_lossy(&body).into_owned()
    }

    /// Draws with the program's renderer, which needs the real clock of `runtime`. Where that cannot
    /// draw, every card is the stand-in.
    pub(super) fn renderer(&self, real: Option<RenderFn>, runtime: Handle) -> RenderFn {
        let pictures = self.clone();
        Arc::new(move |card| {
            let (drawing, runtime) = (real.as_ref().map(|render| render(card)), runtime.clone());
            let pictures = pictures.clone();
            let draw = async move {
                let Some(drawing) = drawing else { return Ok(STAND_IN.to_vec()) };
                // The paused clock stands still while a blocking task runs.
                let wait = move || runtime.block_on(runtime.spawn(drawing));
                match tokio::task::spawn_blocking(wait).await.flatten() {
                    Ok(Ok(png)) => Ok(pictures.remember(png.into()).into()),
                    Ok(Err(RenderError::Unavailable(_))) => Ok(STAND_IN.to_vec()),
                    Ok(Err(error)) => Err(error),
                    Err(error) => Err(RenderError::Failed(error.to_string())),
                }
            };
            draw.boxed()
        })
    }
}
