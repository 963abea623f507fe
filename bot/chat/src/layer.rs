//! The chat layer as the program sees it.

use std::{fmt, sync::Arc, time::Duration};

use chrono::TimeDelta;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::task::TaskTracker;
use vicky_core::{
    Admission, Agent, Content, ConversationId, Event, Inbound, Messenger, Role, SendError, Sink,
    StateStore, Tool, TraceArchive, UserId, Venue,
    chats::Chats,
    coordination::{ChatLogStore, OutboxStore},
    forgetting::Eraser,
};
use vicky_documents::Worker;

use crate::{
    adapter::Adapter,
    alerts::Alerts,
    attachments::MAX_DOWNLOADS,
    breaker::Breaker,
    browsing::ChatBrowser,
    components::Components,
    directory::Directory,
    erasing::{ChatEraser, Erasings},
    ids::platform_of,
    joining_in::JoiningIn,
    log::ChatLog,
    losses::Losses,
    mutes::Mutes,
    outbox::{Draft, Outbox},
    pictures::PictureDecoder,
    platform::{Platform, Platforms},
    rendering::Renderer,
    running::RunningChats,
    script_chats::ScriptChats,
    settings::{ChatSettings, LiveSettings},
    tools::{self, ToolServices},
    transcription::Transcriber,
};

/// For reading one file or drawing one picture. Strangers choose what those hold.
const DOCUMENT_TIME: Duration = Duration::from_secs(10);
const DOCUMENT_MEMORY_BYTES: u64 = 512 << 20;

/// A reminder waits this long for the account that it was set through, and then takes any.
const ACCOUNT_TIMEOUT: TimeDelta = TimeDelta::minutes(10);
/// Accounts get this long to connect after a start.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Where the chat layer keeps what must outlast the process.
pub struct ChatStores {
    /// For mutes, unreported losses, and the traces of turns.
    pub state: Arc<dyn StateStore>,
    /// For what is to be sent.
    pub outbox: Arc<dyn OutboxStore>,
    /// For what was said.
    pub chat_log: Arc<dyn ChatLogStore>,
}

/// All chat platforms together. Clones are the same layer.
#[derive(Clone)]
pub struct ChatLayer {
    components: Arc<Components>,
    created: Instant,
}

impl ChatLayer {
    /// A layer with one adapter for each platform. All are off until [`ChatLayer::configure`].
    /// `documents` reads the files that people send, and draws answers.
    pub fn new(stores: ChatStores, adapters: Vec<Arc<dyn Adapter>>, documents: Worker) -> Self {
        let documents = documents.within(DOCUMENT_TIME, DOCUMENT_MEMORY_BYTES);
        let (settings, platforms) =
            (LiveSettings::default(), Platforms::new(adapters, &stores.state));
        let outbox = Arc::new(Outbox::new(stores.outbox));
        let log = Arc::new(ChatLog::new(stores.chat_log, settings.clone()));
        let alerts = Arc::new(Alerts::new(
            settings.clone(),
            platforms.clone(),
            Arc::clone(&outbox),
            Arc::clone(&log),
        ));
        let components = Components {
            mutes: Mutes::new(Arc::clone(&stores.state), settings.clone(), Arc::clone(&alerts)),
            losses: Losses::new(
                Arc::clone(&stores.state),
                settings.clone(),
                Arc::clone(&alerts),
                Arc::clone(&outbox),
            ),
            erasings: Erasings::default(),
            breaker: Breaker::default(),
            joining_in: JoiningIn::default(),
            directory: Directory::default(),
            downloads: Semaphore::new(MAX_DOWNLOADS),
            script_downloads: Semaphore::new(MAX_DOWNLOADS),
            pictures: PictureDecoder::default(),
            renderer: Renderer::new(documents.clone()),
            documents,
            document_turn: Semaphore::new(1),
            transcriber: Transcriber::default(),
            failures: TraceArchive::named(Arc::clone(&stores.state), "(failures)"),
            traces: TraceArchive::new(stores.state),
            trace_writes: TaskTracker::new(),
            settings,
            platforms,
            outbox,
            log,
            alerts,
        };
        Self { components: Arc::new(components), created: Instant::now() }
    }

    /// Replaces the settings. An adapter runs for as long as they name its platform.
    pub fn configure(&self, settings: ChatSettings) {
        self.components.settings.replace(settings);
    }

    /// Connects the adapters and begins to send. Events wait for [`RunningChats::begin_receiving`].
    pub async fn start(&self, agent: &Agent) -> RunningChats {
        RunningChats::start(Arc::clone(&self.components), agent).await
    }

    /// `get_messages` and the command `/why`, in the group [`TOOL_GROUP`](crate::TOOL_GROUP).
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        tools::all(&self.components)
    }

    /// Lets a forgetting reach the outbox, the chat log and the traces.
    pub fn eraser(&self) -> Arc<dyn Eraser> {
        Arc::new(ChatEraser(Arc::clone(&self.components)))
    }

    /// What a platform's own tools need of the chat layer.
    pub fn tool_services(&self) -> ToolServices {
        ToolServices::new(Arc::clone(&self.components))
    }

    /// What scripts need of the chat layer.
    pub fn chats(&self) -> Arc<dyn Chats> {
        Arc::new(ScriptChats(Arc::clone(&self.components)))
    }

    /// Whether an account is logged in on the platform of a chat, or with none, on any platform.
    /// It also holds where there is no such platform to wait for.
    pub fn is_ready_for(&self, chat: Option<&ConversationId>) -> bool {
        let settings = self.components.settings.now();
        let is_wanted = |platform: &&Arc<Platform>| {
            settings.access(&platform.ids).is_some()
                && chat.is_none_or(|chat| platform_of(chat) == Some(&platform.ids.platform))
        };
        let mut wanted = self.components.platforms.real().filter(is_wanted).peekable();
        wanted.peek().is_none()
            || wanted.any(|platform| match chat {
                Some(chat) => platform.logged_in_for(chat).is_some(),
                None => platform.has_login(),
            })
    }

    /// Sends the admins a provider's notice in private, unless errors for them are switched off.
    pub fn tell_admins_about_model(&self, notice: &str) {
        let language = self.components.settings.now().language;
        self.components.alerts.notify(language.texts().alert_about_model(), notice);
    }

    /// Sends all admins a text in private.
    pub fn tell_admins(&self, text: &str) {
        self.components.alerts.tell_all(text);
    }

    /// Returns once all that has been handed to the layer so far would outlast a crash.
    pub async fn flush(&self) {
        self.components.outbox.flush().await;
    }

    /// A platform's accounts that are connected, each with whether it is logged in.
    pub fn accounts(&self, platform: &str) -> Vec<(String, bool)> {
        self.components.platforms.named(platform).map(|it| it.accounts()).unwrap_or_default()
    }

    /// What the console needs of the chat layer.
    pub fn browser(&self) -> ChatBrowser {
        ChatBrowser::new(Arc::clone(&self.components))
    }

    /// The platform of a chat, if that is switched on.
    fn platform(&self, chat: &ConversationId) -> Option<&Arc<Platform>> {
        let platform = self.components.platforms.of(chat)?;
        self.components.settings.now().access(&platform.ids).map(|_| platform)
    }

    /// Admins are heard in every group, so they are answered there.
    fn send_for(
        &self,
        to: &ConversationId,
        user: Option<&UserId>,
        content: Content,
    ) -> Result<(), SendError> {
        let platform = self.platform(to).ok_or_else(|| SendError::Unreachable(to.clone()))?;
        let (settings, ids) = (self.components.settings.now(), &platform.ids);
        let answers_admin =
            to.group_id().is_some() && user.is_some_and(|user| settings.is_admin(ids, user));
        if !answers_admin && !settings.allows(ids, to) {
            return Err(SendError::NotAllowed(to.clone()));
        }
        let mut draft = Draft::new(content);
        draft.key.clone_from(&draft.payload.own_id);
        draft.payload.asker = user.map(ToString::to_string);
        // In private, every message is for the one person there.
        if let Some(person) =
            user.cloned().or_else(|| to.group_id().is_none().then(|| to.key().into()))
        {
            draft.follow_latest(&self.components.log, platform, to, &person);
        }
        self.components.outbox.add_unasked(platform, to, draft)
    }

    /// The account that a reminder goes through now. Gives none while it has to wait.
    fn account_for_reminder(&self, platform: &Platform, due: &Inbound) -> Option<String> {
        let own = platform.ids.address(&due.conversation, due.route.as_deref()).account;
        if platform.is_logged_in(&own) {
            return Some(own);
        }
        let overdue = self.components.settings.now().timezone.now() - due.sent_at;
        let may_return = overdue < ACCOUNT_TIMEOUT || self.created.elapsed() < START_TIMEOUT;
        let serving = platform.serving(&due.conversation).filter(|id| platform.is_logged_in(id));
        serving
            .or_else(|| platform.logged_in_for(&due.conversation))
            .filter(|_| own.is_empty() || !may_return)
    }
}

impl Messenger for ChatLayer {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        self.send_for(to, None, content)
    }

    fn answer(
        &self,
        to: &ConversationId,
        user: &UserId,
        content: Content,
    ) -> Result<(), SendError> {
        self.send_for(to, Some(user), content)
    }
}

impl Venue for ChatLayer {
    fn admit(&self, due: &Inbound) -> Admission {
        let (chat, settings) = (&due.conversation, self.components.settings.now());
        let Some(platform) = self.platform(chat) else { return Admission::Elsewhere };
        let account = self.account_for_reminder(platform, due);
        if account.is_none_or(|account| self.components.mutes.is_muted(chat, &account)) {
            Admission::Later
        } else if settings.is_admin(&platform.ids, &due.speaker.id) {
            Admission::As(Role::Admin)
        } else if settings.allows(&platform.ids, chat) {
            Admission::As(Role::Member)
        } else if settings.group(chat).is_some_and(|group| group.is_paused) {
            Admission::Later
        } else {
            Admission::Refused
        }
    }

    fn route(&self, due: &Inbound) -> Option<String> {
        let platform = self.platform(&due.conversation)?;
        let own = platform.ids.address(&due.conversation, due.route.as_deref()).account;
        Some(platform.ids.route(&self.account_for_reminder(platform, due).unwrap_or(own)))
    }

    /// Only an agent without an inbox asks for this.
    fn sink(&self, inbound: &mut Inbound) -> Box<dyn Sink> {
        let (layer, chat) = (self.clone(), inbound.conversation.clone());
        let user = inbound.speaker.id.clone();
        Box::new(move |event: Event| {
            let sent = event.into_chat_content().map(|content| layer.answer(&chat, &user, content));
            if let Some(Err(error)) = sent {
                tracing::warn!("a reminder was not sent: {error}");
            }
        })
    }
}

impl fmt::Debug for ChatLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatLayer").finish_non_exhaustive()
    }
}
