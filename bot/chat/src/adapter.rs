//! What the chat layer asks of a platform.

use std::{collections::HashMap, time::Duration};

use serde_json::Value;
use vicky_core::{Content, async_trait};

use crate::{
    events::EventSender,
    message::{Address, Chat, FileRef, Member, Message, Part},
};

/// Translates between one platform's protocol and the chat layer, and does nothing else.
///
/// An adapter does not decide who is heard, and keeps no queue. The outbox retries a send.
#[async_trait]
pub trait Adapter: Send + Sync + 'static {
    /// The platform's name in ids, in lower-case letters. With `telegram`, user 42 is `telegram:42`.
    fn platform(&self) -> &str;

    /// The platform's name for people, such as `Telegram`.
    fn title(&self) -> &str {
        self.platform()
    }

    /// What the platform can do. It is asked often, and may follow the settings.
    fn capabilities(&self) -> Capabilities;

    /// Takes `adapters.PLATFORM.settings` from the operator's settings, before [`Adapter::run`] and
    /// after each edit of them. An error stops the start, or after an edit is logged. It must not
    /// hold a secret.
    fn apply_settings(&self, _settings: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Stays connected and reports what happens, until the future is dropped. If it returns or
    /// panics, it is called again after half a second.
    async fn run(&self, events: EventSender);

    /// Posts one message, and gives the id that the platform has given it. It may fall back to a
    /// plainer form, but must never repeat a request that may have taken effect.
    async fn send(&self, to: &Address, message: &Outgoing) -> Result<Option<String>, SendError>;

    /// Gets the bytes of a picture, a file or a voice message that was posted at `from`. Sound must
    /// come in the format that [`FileRef::name`] says.
    async fn download(
        &self,
        from: &Address,
        file: &FileRef,
        max_bytes: usize,
    ) -> Result<Vec<u8>, DownloadError>;

    /// Finds out whether a send has arrived, after a crash or a [`SendError::Unknown`]. Where the
    /// platform refuses a repeat of [`Outgoing::attempt_key`], this may simply send it again.
    async fn was_sent(&self, _to: &Address, _send: &UnconfirmedSend<'_>) -> Delivery {
        Delivery::Unknown
    }

    /// Whether one of the bot's accounts could take part in a chat at all. A message that answers
    /// nobody goes only through such an account.
    fn can_reach(&self, _account: &str, _chat: &Chat) -> bool {
        true
    }

    /// The profile picture of the person whose private chat `place` is, for [`Adapter::download`].
    async fn avatar(&self, _place: &Address) -> Option<FileRef> {
        None
    }

    /// Takes back a message of the bot's. The error says why that has failed.
    async fn recall(&self, _place: &Address, _id: &str) -> Result<(), String> {
        Err(format!("{} cannot take messages back", self.title()))
    }

    /// Fetches one message. It must give none for a message of any other chat.
    async fn message(&self, _from: &Address, _id: &str) -> Option<Message> {
        None
    }

    /// Fetches the messages of a [`Part::Forward`].
    async fn forwarded(&self, _from: &Address, _id: &str) -> Option<Vec<Message>> {
        None
    }

    /// What the voice message with this id says, if the platform can transcribe it.
    async fn transcribe(&self, _from: &Address, _id: &str) -> Option<String> {
        None
    }

    /// The name of a group.
    async fn group_name(&self, _place: &Address) -> Option<String> {
        None
    }

    /// The groups that one of the bot's accounts is in, if the platform lists them. The console
    /// offers them for admission.
    async fn groups(&self, _account: &str) -> Vec<GroupInfo> {
        Vec::new()
    }

    /// Why connections are down now. The console shows it.
    fn problems(&self) -> Vec<LinkProblem> {
        Vec::new()
    }

    /// Someone who is in a group now, or in any chat the bot itself. `user` may be any text.
    async fn member(&self, _place: &Address, _user: &str) -> Option<Member> {
        None
    }

    /// All who are in a group, if the platform lists them.
    async fn members(&self, _place: &Address) -> Vec<Member> {
        Vec::new()
    }

    /// Whether the bot is forbidden to speak in a group, if the platform can say.
    async fn is_muted(&self, _place: &Address) -> Option<bool> {
        None
    }

    /// Shows that the bot is writing. While a turn runs, it is called again after each
    /// [`Capabilities::typing_lasts`].
    async fn show_typing(&self, _to: &Address) {}

    /// Reads parts in the platform's own form, which is how version 0.1.0 stored a waiting message.
    fn read_stored_parts(&self, _parts: Value) -> Vec<Part> {
        Vec::new()
    }
}

/// What a platform can do, and how fast it takes messages. Fill it in with `..Capabilities::default()`,
/// because later versions add fields.
#[derive(Debug, Clone, PartialEq)]
pub struct Capabilities {
    /// The outbox cuts a longer text into pieces. Default: 2,000.
    pub max_chars: usize,
    /// Whether the adapter formats Markdown. If not, the chat layer removes its marks.
    pub formats_markdown: bool,
    /// Whether the pieces of a long text can go as one message. See [`Outgoing::pieces`].
    pub merges_pieces: bool,
    /// Whether a message can have only one picture. The outbox then makes a message of each.
    pub takes_one_picture: bool,
    /// Where Markdown is formatted, each table and formula becomes a picture in a message of its own.
    /// If that would make more messages of an answer than this, nothing is drawn. Default: no limit.
    pub max_messages_per_answer: usize,
    /// The least time between two messages to one group.
    pub group_interval: Duration,
    /// The least time between two messages to one person.
    pub private_interval: Duration,
    /// How long the platform shows that the bot is writing, if it can.
    pub typing_lasts: Option<Duration>,
    /// Whether the platform delivers a message again until the adapter confirms it. Then nobody has
    /// to ask again after the database was down.
    pub redelivers: bool,
    /// Whether only one process may be connected. Among several nodes, one then runs the adapter.
    pub allows_one_connection: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            max_chars: 2000,
            formats_markdown: false,
            merges_pieces: false,
            takes_one_picture: false,
            max_messages_per_answer: usize::MAX,
            group_interval: Duration::ZERO,
            private_interval: Duration::ZERO,
            typing_lasts: None,
            redelivers: false,
            allows_one_connection: false,
        }
    }
}

/// A group that the bot is in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GroupInfo {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
}

/// Why one connection to a platform is down.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LinkProblem {
    /// What the operator has to look at.
    pub kind: LinkProblemKind,
    /// The account that the connection last had, if it has had one.
    pub account: Option<String>,
    /// The cause, with the address. It must not hold a secret.
    pub detail: String,
}

/// The class of a [`LinkProblem`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkProblemKind {
    /// One side has refused the other's token.
    Token,
    /// Nothing answers at the address.
    Unreachable,
    /// A connection was there, and has ended.
    Lost,
    /// Anything else.
    #[default]
    Other,
}

/// One message to post. It is within [`Capabilities::max_chars`], and a file, a voice message or a video comes alone.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outgoing {
    /// What it says. Mentions have the platform's own ids.
    pub content: Content,
    /// Whether its text is Markdown that the model wrote. Any other text must be shown as it is.
    pub is_markdown: bool,
    /// If this is not empty, `content` is too long, and these pieces go as one merged message.
    pub pieces: Vec<Content>,
    /// The code of the call that this message asks to approve. A platform with buttons adds one,
    /// with [`Outgoing::approval_button`] and [`Incoming::of_press`](crate::Incoming::of_press).
    pub approval_code: Option<String>,
    /// What the people whom it mentions were lately called in the chat, by their ids.
    pub names: HashMap<String, String>,
    /// A number for a platform that refuses a repeat. It comes from the outbox row, so it is the same
    /// after a crash. It differs for each message, and for each attempt that follows a
    /// [`SendError::Rejected`].
    pub attempt_key: u64,
    /// Whether the platform has refused this message before. The adapter then sends its plainest form.
    pub was_refused: bool,
    /// What one of the platform's own tools has added for its adapter.
    pub details: Value,
}

/// Why a send gave no message id. The outbox decides what follows.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Nothing was posted, because the platform is out of reach. The message waits.
    #[error("the platform is out of reach")]
    Offline,
    /// Nothing was posted, and the platform asks for a pause.
    #[error("the platform asks for a pause of {0:?}")]
    RetryAfter(Duration),
    /// Nothing was posted, for this reason. The outbox tries a few times more.
    #[error("{0}")]
    Rejected(String),
    /// Nothing was posted. The platform takes no reply any more, or the message answers nobody, and
    /// the bot may not write to that chat unasked. The outbox gives the message up, and `/why`
    /// explains that, with this reason.
    #[error("{0}")]
    PushRefused(String),
    /// Like `PushRefused`, but only because a quota is used up. The outbox waits a few minutes for
    /// that to come back, and then gives the message up.
    #[error("{0}")]
    PushThrottled(String),
    /// The message may have been posted. The outbox asks [`Adapter::was_sent`].
    #[error("{0}")]
    Unknown(String),
}

/// A send whose outcome is not known.
#[derive(Debug)]
pub struct UnconfirmedSend<'a> {
    /// What was sent.
    pub message: &'a Outgoing,
    /// How long ago the attempt began.
    pub age: Duration,
    /// The ids of messages that the bot has sent to that chat before it, which may have the same text.
    pub earlier_ids: &'a [String],
}

/// What a platform says about an [`UnconfirmedSend`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// It has arrived, with this id.
    Arrived(Option<String>),
    /// It has not arrived, and will not. The outbox sends it again.
    Missing,
    /// The platform is out of reach, or may still be posting it. The outbox asks again.
    AskLater,
    /// The platform cannot say. The message is not sent again.
    Unknown,
}

/// Why a picture or a file could not be had.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DownloadError {
    /// It has more bytes than were asked for.
    #[error("it is larger than {0} bytes")]
    TooLarge(usize),
    /// Anything else. The text goes to the log, so it must not hold a secret.
    #[error("{0}")]
    Failed(String),
}
