//! Which conversations a namespace has, and what was chosen for each.

use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::{ConversationId, ConversationKind, Pace, Settings, StoreError};

use crate::{access::Caller, error::ApiError, route::Reply, server::Hub};

const MAX_SESSIONS: usize = 10_000;

pub(crate) fn test_group() -> ConversationId {
    ConversationId::group(vicky_chat::TEST_GROUP)
}

/// How a person's waiting messages are let in.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum QueueMode {
    #[serde(alias = "ALL", alias = "all-at-once")]
    All,
    #[serde(alias = "ONE_AT_A_TIME", alias = "one_at_a_time")]
    OneAtATime,
}

impl From<QueueMode> for Pace {
    fn from(mode: QueueMode) -> Self {
        match mode {
            QueueMode::All => Self::AllAtOnce,
            QueueMode::OneAtATime => Self::OneAtATime,
        }
    }
}

// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub(crate) struct Session {
    pub(crate) session_id: String,
    pub(crate) name: Option<String>,
    pub(crate) project_key: Option<String>,
    /// It takes the place of the persona.
    pub(crate) system_prompt: Option<String>,
    /// The name of the key that made it.
    pub(crate) created_by: String,
    pub(crate) created_at: Option<DateTime<Utc>>,
    pub(crate) steering_mode: QueueMode,
    pub(crate) follow_up_mode: QueueMode,
    pub(crate) auto_compaction: bool,
    pub(crate) auto_retry: bool,
    /// Whether an admin key made it, so that member keys do not see it.
    pub(crate) for_admins: bool,
    /// Its deletion has begun.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub(crate) is_deleted: bool,
}

impl Default for Session {
    fn default() -> Self {
        Self {
            session_id: String::new(),
            name: None,
            project_key: None,
            system_prompt: None,
            created_by: String::new(),
            created_at: None,
            steering_mode: QueueMode::All,
            // So that each request gets an answer of its own.
            follow_up_mode: QueueMode::OneAtATime,
            auto_compaction: true,
            auto_retry: true,
            for_admins: false,
            is_deleted: false,
        }
    }
}

impl Session {
    pub(crate) fn new(caller: &Caller) -> Self {
        let (session_id, created_at) = (new_id(), Some(Utc::now().trunc_subsecs(3)));
        Self {
            session_id,
            created_by: caller.name.clone(),
            created_at,
            for_admins: caller.is_admin(),
            ..Self::default()
        }
    }

    fn is_for(&self, caller: &Caller) -> bool {
        caller.is_admin() || !self.for_admins
    }

    pub(crate) fn adjust(&self, settings: &mut Settings) {
        self.system_prompt.iter().for_each(|prompt| settings.persona.clone_from(prompt));
        (settings.steering, settings.follow_up) =
            (Some(self.steering_mode.into()), self.follow_up_mode.into());
        (settings.retries, settings.settle) = (self.auto_retry, Default::default());
        if !self.auto_compaction {
            (settings.max_rounds, settings.max_context_tokens) = (0, 0);
        }
    }
}

/// They sort by their time.
pub(crate) fn new_id() -> String {
    format!("{:013x}{:08x}", crate::feed::moment(), fastrand::u32(..))
}

/// What no id of ours could be need not be looked up.
pub(crate) fn is_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_hexdigit())
}

pub(crate) fn is_sessionless(chat: &ConversationId) -> bool {
    chat.key().contains("/~")
}

/// A conversation that a caller may see.
#[derive(Clone)]
pub(crate) struct Chat {
    pub(crate) conversation: ConversationId,
    pub(crate) session: Session,
    /// It is a sessionless one that another request has opened.
    pub(crate) is_borrowed: bool,
}

impl Chat {
    fn new(conversation: ConversationId, session: Session) -> Self {
        Self { conversation, session, is_borrowed: false }
    }

    /// One that lasts for a single message. No session has such an id.
    pub(crate) fn sessionless(caller: &Caller) -> Reply<Self> {
        Ok(Self::new(caller.conversation(&format!("~{}", new_id()))?, Session::default()))
    }

    pub(crate) fn is_sessionless(&self) -> bool {
        is_sessionless(&self.conversation)
    }

    pub(crate) fn is_group_or_private(&self) -> bool {
        self.conversation.kind() != ConversationKind::Api
    }
}

/// Keys are ids, and values are sessions as JSON.
fn shelf(caller: &Caller) -> String {
    format!("api-sessions/{}", caller.namespace)
}

/// Whether a conversation's key has the form of a platform's chat, such as `300`, `telegram:-100` or `irc:#tea`.
pub(crate) fn is_chat_key(key: &str) -> bool {
    const MAX_BYTES: usize = 200;
    let is_word =
        |id: &str| !id.is_empty() && !id.contains(|c: char| c.is_whitespace() || c.is_control());
    match key.split_once(':') {
        None => key.len() <= 40 && key.bytes().all(|byte| byte.is_ascii_digit()),
        Some((platform, id)) => {
            key.len() <= MAX_BYTES
                && is_word(platform)
                && platform.bytes().all(|byte| byte.is_ascii_lowercase())
                && is_word(id)
        }
    }
}

impl Hub {
    pub(crate) async fn chat(&self, caller: &Caller, id: &str) -> Reply<Chat> {
        Some(self.remains_of(caller, id).await?)
            .filter(|it| !it.session.is_deleted)
            .ok_or_else(|| ApiError::no_such("session"))
    }

    /// Also one whose deletion has begun.
    pub(crate) async fn remains_of(&self, caller: &Caller, id: &str) -> Reply<Chat> {
        let is_visible =
            |chat: &ConversationId| caller.id_of(chat).is_some() && is_chat_key(chat.key());
        if let Some(conversation) = id.parse().ok().filter(is_visible) {
            return Ok(Chat::new(
                conversation,
                Session { session_id: id.to_owned(), ..Session::default() },
            ));
        }
        let stored =
            if is_id(id) { self.agent.state().get(&shelf(caller), id).await? } else { None };
        let session = stored
            .map(|it| serde_json::from_str::<Session>(&it))
            .transpose()
            .map_err(StoreError::backend)?;
        let session =
            session.filter(|it| it.is_for(caller)).ok_or_else(|| ApiError::no_such("session"))?;
        Ok(Chat::new(caller.conversation(id)?, session))
    }

    /// Newest first.
    pub(crate) async fn sessions(&self, caller: &Caller) -> Reply<Vec<Session>> {
        let rows = self.agent.state().list(&shelf(caller), "").await?;
        Ok(rows
            .iter()
            .rev()
            .filter_map(|(_, it)| serde_json::from_str::<Session>(it).ok())
            .filter(|it| it.is_for(caller))
            .collect())
    }

    pub(crate) async fn add_session(&self, caller: &Caller, session: Session) -> Reply<Chat> {
        let (state, id) = (self.agent.state(), &session.session_id);
        if state.keys(&shelf(caller)).await?.len() >= MAX_SESSIONS {
            return Err(ApiError::refused(format!(
                "a namespace may have {MAX_SESSIONS} sessions; delete some"
            )));
        }
        let json = serde_json::to_string(&session).map_err(StoreError::backend)?;
        state.swap(&shelf(caller), id, None, Some(&json)).await?;
        Ok(Chat::new(caller.conversation(id)?, session))
    }

    pub(crate) async fn change_session(
        &self,
        caller: &Caller,
        id: &str,
        change: impl Fn(&mut Session),
    ) -> Reply<()> {
        if self.remains_of(caller, id).await?.is_group_or_private() {
            return Err(ApiError::refused("a platform's chat has no such setting"));
        }
        let (state, shelf) = (self.agent.state(), shelf(caller));
        while let Some(old) = state.get(&shelf, id).await? {
            let mut session = serde_json::from_str(&old).map_err(StoreError::backend)?;
            change(&mut session);
            let new = serde_json::to_string(&session).map_err(StoreError::backend)?;
            if state.swap(&shelf, id, Some(&old), Some(&new)).await? {
                return Ok(());
            }
        }
        Err(ApiError::no_such("session"))
    }

    pub(crate) async fn remove_session(&self, caller: &Caller, id: &str) -> Reply<()> {
        Ok(self.agent.state().put(&shelf(caller), id, None).await?)
    }
}
