//! What this program lends to the HTTP server.

mod program;
mod recall;
mod scripts;

use std::sync::Arc;

use vicky_script::Folder;
use vicky_server::host::Host;

use crate::app::App;

pub(crate) fn of(app: &Arc<App>) -> Host {
    let folder = Folder::new(&app.scripts, app.loaded().scripts_directory());
    Host {
        program: Box::new(program::AppProgram(Arc::clone(app))),
        scripts: Box::new(scripts::AppScripts { scripts: app.scripts.clone(), folder }),
        recall: Box::new(recall::AppRecall(Arc::clone(app))),
    }
}
