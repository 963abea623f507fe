//! What this program lends to the HTTP server.

mod program;
mod recall;
mod scripts;
mod settings;

use std::sync::Arc;

use vicky_script::Folder;
use vicky_server::{ApiError, host::Host};

use crate::app::App;

pub(crate) fn of(app: &Arc<App>) -> Host {
    let folder = Folder::new(&app.scripts, app.loaded().scripts_directory());
    Host {
        program: Box::new(program::AppProgram(Arc::clone(app))),
        scripts: Box::new(scripts::AppScripts::new(app.scripts.clone(), folder)),
        recall: Box::new(recall::AppRecall(Arc::clone(app))),
        settings: Box::new(settings::AppSettings::new(Arc::clone(app))),
        chats: app.channels.chats.browser(),
    }
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ApiError> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| ApiError::unavailable("the files cannot be used", error))
}
