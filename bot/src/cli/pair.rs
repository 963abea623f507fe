//! `vicky pair`

use std::process::ExitCode;

use vicky_core::StateStore;
use vicky_server::pairing_code;

use crate::{
    config::{Loaded, Overrides},
    storage::Storage,
    terminal::Screen,
};

#[derive(clap::Args)]
pub(super) struct Options {
    /// List the admins who were paired instead
    #[arg(long, conflicts_with = "revoke")]
    list: bool,
    /// Take the role from one of them instead
    #[arg(long, value_name = "ID")]
    revoke: Option<String>,
}

pub(super) async fn run(
    loaded: Loaded,
    options: Options,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let store = Storage::open(&loaded).await?;
    let outcome = carry_out(&store.state, options, screen).await;
    store.close().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn carry_out(
    store: &dyn StateStore,
    options: Options,
    screen: &Screen,
) -> anyhow::Result<()> {
    let overrides = Overrides::read(store).await?;
    if let Some(id) = options.revoke {
        let is_paired = overrides.admins().any(|admin| admin == id);
        anyhow::ensure!(is_paired, "{id} was not paired; `vicky pair --list` shows who was");
        Overrides::write(store, &Overrides::admin_key(&id), None).await?;
        screen.remark(format!("{id} is no longer an admin, unless an adminList has that id."));
    } else if options.list {
        for admin in overrides.admins() {
            screen.line(admin);
        }
    } else {
        screen.line(format!("/pair {}", pairing_code(store).await?));
        screen.remark(
            "Send that line to the bot in private, within ten minutes. It makes one person an admin.",
        );
    }
    Ok(())
}
