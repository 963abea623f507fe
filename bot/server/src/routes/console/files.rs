//! The console's files, which are embedded in the program.

use axum::{Router, http::header, routing::get};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../../console/", $name)))),*] };
}

pub(crate) fn router() -> Router {
    let files = embedded![
        "api.js",
        "app.js",
        "approval.js",
        "chart.js",
        "chinese.js",
        "composer.js",
        "dialog.js",
        "dom.js",
        "drafts.js",
        "editor.js",
        "filter.js",
        "forms/consequences.js",
        "forms/controls.js",
        "forms/edits.js",
        "forms/form.js",
        "icon.svg",
        "index.html",
        "markdown.js",
        "names.js",
        "pager.js",
        "pages/chat-log.js",
        "pages/chat.js",
        "pages/documents.js",
        "pages/groups.js",
        "pages/memory.js",
        "pages/overview.js",
        "pages/own-chat.js",
        "pages/people.js",
        "pages/personas.js",
        "pages/script-editor.js",
        "pages/script-facts.js",
        "pages/scripts.js",
        "pages/set-up-channel.js",
        "pages/set-up-model.js",
        "pages/set-up.js",
        "pages/settings.js",
        "pages/switches.js",
        "pages/test-group.js",
        "pages/traces.js",
        "session.js",
        "state.js",
        "style.css",
        "thread.js",
        "tracked-text.js",
        "words.js",
    ];
    files.into_iter().fold(Router::new(), |router, (name, text)| {
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = if name == "index.html" { "/".to_owned() } else { format!("/console/{name}") };
        router.route(&path, get(async move || ([(header::CONTENT_TYPE, media_type)], text)))
    })
}
