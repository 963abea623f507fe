//! `vicky console`, and the link that `vicky run` prints.

use std::{io::IsTerminal, net::SocketAddr, process::ExitCode};

use anyhow::Context;
use vicky_server::sign_in_link;

use crate::{app::App, config::Loaded, storage::Storage, terminal::Screen};

const TERMS: &str = "It signs one browser in as an admin, within ten minutes.";
const NAMESPACE: &str = "console";
/// Its value is the address of the latest start, if that was free to choose its port.
const ADDRESS: &str = "address";

pub(super) async fn run(loaded: Loaded, screen: &Screen) -> anyhow::Result<ExitCode> {
    let settings = loaded.config.server_settings();
    let named = settings.listen.context(
        "the console is off; put \"console\": true in the config, and start `vicky run`",
    )?;
    let store = Storage::open(&loaded).await?;
    let link = async {
        let chosen = store.state.get(NAMESPACE, ADDRESS).await?.and_then(|it| it.parse().ok());
        sign_in_link(
            &store.state,
            chosen.filter(|_| settings.may_use_another_port).unwrap_or(named),
        )
        .await
    };
    let link = link.await;
    store.close().await;
    screen.line(link?);
    screen.remark(format!("{TERMS} `vicky run` must be running."));
    Ok(ExitCode::SUCCESS)
}

/// A service's output ends up in logs. So it has a link only while there is no other way in: at the
/// first start, and until a channel is set up.
pub(super) async fn greet(app: &App, address: SocketAddr, screen: &Screen) -> anyhow::Result<()> {
    let (state, loaded) = (app.agent.state(), app.loaded());
    let chosen = loaded.config.server_settings().may_use_another_port.then(|| address.to_string());
    state.put(NAMESPACE, ADDRESS, chosen.as_deref()).await?;
    let is_first = state.swap(NAMESPACE, "greeted", None, Some("")).await?;
    if is_first || !loaded.config.has_channel() || std::io::stdout().is_terminal() {
        let link = sign_in_link(&**state, address).await?;
        screen.line(format!("The console: {link}\n{TERMS} `vicky console` prints another."));
    }
    Ok(())
}
