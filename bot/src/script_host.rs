//! What this program lends to scripts.

use std::{path::PathBuf, pin::Pin, sync::Arc, time::Duration};

use tokio::sync::Semaphore;

use vicky_core::{
    Agent, Content, ConversationId, ConversationKind, Language, Messenger, SendError,
};
use vicky_documents::DocumentError;
use vicky_script::{Card, ChildCommand, Markup, RenderError, Scripts, ScriptsBuilder, Trouble};

use crate::{
    bot::Bot, channels::ChatPlatforms, config::Loaded, gallery, live_config::LiveConfig, process,
    recall::document_worker, terminal::Screen, wiring,
};

/// Each drawing is a process of its own.
const DRAWINGS_AT_ONCE: usize = 2;
const DRAWING_TIME: Duration = Duration::from_secs(20);
const DRAWING_MEMORY_BYTES: u64 = 1 << 30;

type Drawing = Pin<Box<dyn Future<Output = Result<Vec<u8>, RenderError>> + Send>>;

/// What every use of scripts needs. Only the program's host functions can have an effect.
pub(crate) fn builder(agent: &Agent, bot: &Bot, loaded: &Loaded) -> ScriptsBuilder {
    let child = ChildCommand::new(process::own_program(), [process::SCRIPT_CHILD]);
    let functions = bot.host_functions.iter().cloned();
    functions
        .fold(Scripts::builder(agent), ScriptsBuilder::host_function)
        .child_command(child)
        .settings(wiring::script_settings(&loaded.config))
        .gallery(gallery::FILES)
        .renderer(renderer(loaded))
}

pub(crate) fn renderer(loaded: &Loaded) -> impl Fn(Card) -> Drawing + Send + Sync + use<> {
    let (fonts, places) = (loaded.fonts_directory(), Arc::new(Semaphore::new(DRAWINGS_AT_ONCE)));
    move |card| Box::pin(draw(card, fonts.clone(), Arc::clone(&places)))
}

async fn draw(
    card: Card,
    font_folder: PathBuf,
    places: Arc<Semaphore>,
) -> Result<Vec<u8>, RenderError> {
    if !cfg!(feature = "documents") {
        return Err(RenderError::Unavailable(
            "this program was built without `documents`".to_owned(),
        ));
    }
    let _place = places.acquire().await;
    let markup = match card.markup {
        Markup::Html => vicky_documents::Markup::Html,
        Markup::Markdown => vicky_documents::Markup::Markdown,
        Markup::Svg => vicky_documents::Markup::Svg,
    };
    let pictures = card.pictures.into_iter().map(|(name, bytes)| (name, bytes.into())).collect();
    let card = vicky_documents::Card {
        markup,
        source: card.source,
        width: card.width,
        pictures,
        font_folder,
    };
    let drawn =
        document_worker().within(DRAWING_TIME, DRAWING_MEMORY_BYTES).render_card(card).await;
    drawn.map_err(|error| match error {
        DocumentError::NeedsPictures(names) => RenderError::NeedsPictures(names),
        DocumentError::NoFont(_) => RenderError::Unavailable(format!(
            "{error}; put a font that has it into the folder fonts/"
        )),
        DocumentError::GaveUp => RenderError::Failed(format!(
            "the card is too complex to draw in {DRAWING_TIME:?} and 1 GB"
        )),
        DocumentError::Damaged(cause) => {
            RenderError::Failed(format!("its source is not valid: {cause}"))
        }
        other => RenderError::Failed(other.to_string()),
    })
}

pub(crate) fn with_chats(
    builder: ScriptsBuilder,
    platforms: &ChatPlatforms,
    live: Arc<LiveConfig>,
) -> ScriptsBuilder {
    let (for_admins, for_flush) = (platforms.layer.clone(), platforms.layer.clone());
    let (onebot, services) = (platforms.onebot.clone(), platforms.layer.tool_services());
    let (telegram, for_jobs) = (Arc::clone(&platforms.telegram), platforms.layer.clone());
    let test_group = Arc::clone(&platforms.test_group);
    builder
        .chats(platforms.layer.chats())
        .test_chats(vicky_chat::is_test_chat, move |to, content| {
            test_group.show_held(&to, &content)
        })
        .jobs_wait_for(move |chat| for_jobs.is_ready_for(chat))
        .telegram(move |method, params| {
            let telegram = Arc::clone(&telegram);
            async move {
                telegram.call(&method, params).await.map_err(|error| format!("{method}: {error}"))
            }
        })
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
