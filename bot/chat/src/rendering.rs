//! Has a child process draw parts of answers.

use std::{path::Path, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{sync::Semaphore, time::timeout};
use vicky_documents::{Page, Worker};

/// With the wait for other pictures. After that, text is better than a later answer.
const TIME_LIMIT: Duration = Duration::from_secs(15);
/// In CSS pixels. A wider picture cannot be read on a phone.
const MAX_WIDTH: u32 = 720;

/// Draws one picture at a time, because each takes a core and tens of megabytes.
pub(crate) struct Renderer {
    worker: Worker,
    turn: Semaphore,
}

impl Renderer {
    pub(crate) fn new(worker: Worker) -> Self {
        Self { worker, turn: Semaphore::new(1) }
    }

    /// Gives a PNG file in base64, or none if the text must do.
    pub(crate) async fn draw(&self, markdown: String, font_folder: &Path) -> Option<String> {
        let page = Page { markdown, max_width: MAX_WIDTH, font_folder: font_folder.to_owned() };
        let draw = async {
            let _turn = self.turn.acquire().await;
            self.worker.render(page).await
        };
        let reason = match timeout(TIME_LIMIT, draw).await {
            Ok(Ok(png)) => return Some(BASE64_STANDARD.encode(png)),
            // The error of a formula quotes the answer, and forgetting cannot reach the log.
            Ok(Err(vicky_documents::DocumentError::Unfit(_))) => {
                "it is too large, or has a faulty formula or table".to_owned()
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it took too long".to_owned(),
        };
        tracing::info!("a part of an answer goes as text, and not as a picture: {reason}");
        None
    }
}
