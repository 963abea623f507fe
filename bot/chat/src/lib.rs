//! What all chat platforms share. An [`Adapter`] adds the protocol of one platform.
//!
//! A message takes this way:
//!
//! 1. The adapter reports it, and `incoming::receiver` decides whether it is heard and whether it
//!    wakes the bot. The agent stores what is meant for it in the inbox.
//! 2. When its handling begins, perhaps after a restart or on another node, `incoming::opener` gives
//!    it its attachments and a `responder`.
//! 3. The responder turns what the agent says into rows of the `outbox`. The model's own words
//!    pass `answers` on the way.
//! 4. A `sending::worker` hands the rows of one chat to the adapter.
//!
//! What an adapter needs is stable, and is exported as `vicky::adapter`. The other items serve the
//! `vicky` program alone, which pins this version.

mod adapter;
mod alerts;
mod answers;
mod attachments;
mod breaker;
mod browsing;
mod buttons;
mod components;
mod directory;
mod erasing;
mod events;
mod ids;
mod incoming;
mod joining_in;
mod layer;
pub mod link;
mod log;
mod losses;
mod markdown;
mod message;
mod message_history;
mod mutes;
mod nodes;
mod outbox;
mod pictures;
mod platform;
mod rendering;
mod responder;
mod running;
mod script_chats;
mod sending;
mod settings;
mod tools;
mod transcription;
mod wake;

pub use adapter::{
    Adapter, Capabilities, Delivery, DownloadError, GroupInfo, LinkProblem, LinkProblemKind,
    Outgoing, SendError, UnconfirmedSend,
};
pub use browsing::{ChatBrowser, KnownGroup, LoggedMessage, LoggedPage, PlatformState};
pub use events::{Event, EventHandler, EventSender, Incoming, MemberChange, NotStored, Receipt};
pub use ids::{QQ, TEST_GROUP, TEST_PLATFORM, is_platform_name, is_test_chat, platform_of};
pub use incoming::{Notice, Observer};
pub use layer::{ChatLayer, ChatStores};
pub use markdown::to_chat_text;
pub use message::{
    Address, Chat, ChatKind, FileRef, Member, Message, OWN_NAME, Part, push_text, words,
};
pub use pictures::{MAX_IMAGE_BYTES, is_picture};
pub use running::RunningChats;
pub use settings::{Access, Allowed, ChatSettings, GroupSettings, ReplyStyle};
pub use tools::{GROUP as TOOL_GROUP, Post, ToolServices, listing, message_line};
pub use transcription::TranscriptionServer;
pub use wake::WakeRules;
