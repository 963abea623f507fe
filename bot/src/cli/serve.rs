//! `vicky run`

use std::{process::ExitCode, sync::Arc};

use super::{console, signals::StopSignals};
use crate::{
    app::{App, Purpose},
    bot::Bot,
    config::Loaded,
    http_host,
    logging::{Detail, Log},
    storage,
    terminal::Screen,
};

pub(super) async fn run(bot: &Bot, loaded: Loaded, screen: &Screen) -> anyhow::Result<ExitCode> {
    run_with_log(bot, loaded, Log::start(screen, Detail::Events), screen).await
}

pub(super) async fn run_with_log(
    bot: &Bot,
    loaded: Loaded,
    log: Log,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let mut stop = StopSignals::listen()?;
    let _lock = match loaded.config.database {
        None => Some(storage::lock(&loaded.data_directory()).await?),
        Some(_) => None,
    };
    advise(&loaded);
    let (app, folder) = App::start(bot, loaded, Purpose::Serve, log, screen).await?;
    for advice in app.live.now().config.advice_on_admins() {
        tracing::warn!("{advice}");
    }
    let app = Arc::new(app);
    let listeners = app.channels.server.bind().await?;
    if let Some(listener) = &listeners.api {
        console::greet(&app, listener.local_addr()?, screen).await?;
    }
    let until_stopped = async {
        tokio::select! {
            () = stop.next() => tracing::info!("stopping"),
            never = app.follow_edits(folder) => match never {},
            never = app.remind() => match never {},
            never = app.keep_up() => match never {},
        }
        tokio::select! {
            () = app.shut_down() => {}
            () = stop.next() => tracing::warn!("stopping at once"),
        }
    };
    // The channels go on through the shutdown, for the last answers.
    tokio::select! {
        () = until_stopped => {}
        never = app.serve() => match never {},
        never = app.channels.server.serve(listeners, http_host::of(&app)) => match never {},
    }
    Ok(ExitCode::SUCCESS)
}

fn advise(loaded: &Loaded) {
    if let Some(advice) = loaded.missing_model() {
        tracing::warn!("{advice}");
    }
    loaded.config.database.iter().for_each(|it| tracing::info!("this is a node on {it}"));
    if !loaded.config.has_channel() {
        tracing::warn!(
            "no channel is configured; add one in the console, or for QQ, set \"oneBot\": {{\"url\": \"ws://127.0.0.1:3001\"}}"
        );
    }
}
