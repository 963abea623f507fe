//! What this program lends to scripts.

use std::sync::Arc;

use vicky_core::{
    Agent, Content, ConversationId, ConversationKind, Language, Messenger, SendError,
};
use vicky_script::{ChildCommand, Scripts, ScriptsBuilder, Trouble};

use crate::{
    channels::ChatPlatforms, config::Loaded, live_config::LiveConfig, terminal::Screen, wiring,
};

pub(crate) const CHILD_ARGUMENT: &str = "--script-child";

/// What every use of scripts needs, and nothing with an effect.
pub(crate) fn builder(agent: &Agent, loaded: &Loaded) -> ScriptsBuilder {
    let child = ChildCommand::new(crate::own_program(), [CHILD_ARGUMENT]);
    Scripts::builder(agent).child_command(child).settings(wiring::script_settings(&loaded.config))
}

pub(crate) fn with_chats(
    builder: ScriptsBuilder,
    platforms: &ChatPlatforms,
    live: Arc<LiveConfig>,
) -> ScriptsBuilder {
    let (for_admins, for_flush) = (platforms.layer.clone(), platforms.layer.clone());
    let (onebot, services) = (platforms.onebot.clone(), platforms.layer.tool_services());
    builder
        .on_trouble(move |trouble| {
            for_admins.tell_admins(&wording(trouble, live.now().config.language.into()));
        })
        .flush_with(move || {
            let chats = for_flush.clone();
            async move { chats.flush().await }
        })
        .onebot(move |action, params| {
            let (onebot, services) = (onebot.clone(), services.clone());
            async move {
                let data = onebot.call(&services, &action, params).await;
                data.map_err(|error| format!("{action}: {error}"))
            }
        })
}

fn wording(trouble: &Trouble, language: Language) -> String {
    let texts = language.texts();
    let (headline, error) = match trouble {
        Trouble::NotLoaded(error) => (texts.alert_script_not_loaded(), error),
        Trouble::OldVersionStays(error) => (texts.alert_script_old_version_stays(), error),
        Trouble::KeepsFailing(error) => (texts.alert_script_keeps_failing(), error),
        _ => return String::new(),
    };
    format!("{headline}\n{error}")
}

/// Without a platform nothing is sent, and an author at a terminal still sees what would be.
pub(crate) struct NoPlatform(pub(crate) Option<Screen>);

impl Messenger for NoPlatform {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        self.0.iter().for_each(|screen| {
            screen.line(match to.kind() {
                ConversationKind::Console => content.to_string(),
                _ => format!("(not sent to {to}) {content}"),
            });
        });
        Ok(())
    }
}

/// Each script's process takes three descriptors, and the usual soft limit is 1,024.
#[cfg(target_os = "linux")]
pub(crate) fn allow_more_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    const WANTED: u64 = 16_384;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < WANTED) {
        let current = Some(maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
        // If the system refuses, the old limit is still enough for a few hundred scripts.
        setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
    }
}
