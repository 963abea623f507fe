//! `vicky mcp`

use std::{process::ExitCode, sync::Arc};

use vicky_core::{Approval, ConversationId, Role, Speaker, ToolSpec, mcp};

use super::signals::StopSignals;
use crate::{
    app::{App, Purpose},
    bot::Bot,
    config::Loaded,
    logging::{Detail, Log},
    terminal::Screen,
};

const CALLER: &str = "mcp";
/// They mean something only in a chat with Vicky's own model.
const FOR_CHATS: [&str; 4] = ["clear_context", "set_reminder", "list_reminders", "cancel_reminder"];

#[derive(clap::Args)]
pub(super) struct Options {
    /// Offer only what a member may use
    #[arg(long)]
    member: bool,
    /// Run risky calls, which the other agent should then confirm with its user
    #[arg(long)]
    allow_risky: bool,
}

pub(super) async fn run(
    bot: &Bot,
    loaded: Loaded,
    options: Options,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let mut stop = StopSignals::listen()?;
    let (app, folder) =
        App::start(bot, loaded, Purpose::Mcp, Log::start(screen, Detail::Events), screen).await?;
    if options.allow_risky {
        let (live, scripts) = (Arc::clone(&app.live), app.scripts.clone());
        app.agent.configure_each(move |chat| {
            let now = live.now();
            let mut settings = now.chats.settings(chat, &scripts);
            if Approval::from(now.config.approval) == Approval::Ask {
                Arc::make_mut(&mut settings).approval = Arc::new(Approval::Auto);
            }
            settings
        });
    }
    let role = if options.member { Role::Member } else { Role::Admin };
    let service = mcp::Service::new(
        app.agent.clone(),
        ConversationId::console(CALLER),
        Speaker::new(CALLER, role),
    )
    .offering(|tool: &ToolSpec| !FOR_CHATS.contains(&tool.name.as_str()));
    let outcome = tokio::select! {
        outcome = service.serve(tokio::io::stdin(), tokio::io::stdout()) => outcome,
        never = app.follow_edits(folder) => match never {},
        () = stop.next() => Ok(()),
    };
    app.shut_down().await;
    Ok(outcome.map(|()| ExitCode::SUCCESS)?)
}
