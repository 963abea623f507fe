//! An LLM agent loop for chat groups.
//!
//! An [`Agent`] takes an [`Inbound`] message, asks a [`Provider`], runs the [`Tool`]s that the
//! model calls, and tells a [`Sink`] what happens. History goes to a [`Store`].
//!
//! ```
//! use vicky_core::testing::{Recorder, ScriptedModel};
//! use vicky_core::{Agent, Answer, ConversationId, Inbound, Speaker, ToolResult, tool};
//!
//! /// Add two numbers.
//! #[tool]
//! async fn add(a: i64, #[param(default = 1)] b: i64) -> ToolResult {
//!     ToolResult::new((a + b).to_string()).with_reply("adding…")
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let model = ScriptedModel::new([
//!     Answer::default().with_call("add", serde_json::json!({ "a": 41 })),
//!     Answer::text("It is 42."),
//! ]);
//! let agent = Agent::builder(model).tool(add_tool()).build()?;
//!
//! let chat = Recorder::default();
//! let inbound = Inbound::new(ConversationId::console("demo"), Speaker::member("7"), "41 + 1?");
//! agent.receive(inbound, chat.clone()).await?;
//! assert_eq!(chat.said(), ["adding…", "It is 42."]);
//! # Ok(())
//! # }
//! ```
//!
//! That is how a chat talks to the agent. A program that only wants an answer calls [`Agent::ask`],
//! [`Agent::ask_as`] or [`Agent::stream`].
//!
//! # Features
//!
//! `http` adds `HttpProvider`, and `sqlite` adds `SqliteStore`; both are on by default. `net` adds a
//! guarded HTTP client, and `calendar` adds `Zone`, `Crontab` and `Reminders`. `skills`
//! adds `Library`, which reads skills from folders, and `mcp` a client and a server for that protocol.
//!
//! # Stability
//!
//! An item or a module that is marked *unstable* serves Vicky's other crates, which pin this version.
//! It may change in any release.

mod agent;
mod attachments;
pub mod chats;
mod content;
mod conversation;
pub mod coordination;
#[cfg(feature = "calendar")]
mod crontab;
mod event;
pub mod forgetting;
mod gate;
mod history;
#[cfg(any(feature = "http", feature = "mcp"))]
pub mod http_client;
mod identity;
mod inbound;
mod language;

#[cfg(all(test, feature = "skills"))]
#[path = "../../tests/support/mangled.rs"]
mod mangled;
#[cfg(feature = "mcp")]
pub mod mcp;
mod memory;
mod messenger;
mod meter;
mod mode;
#[cfg(feature = "net")]
pub mod net;
mod overrides;
mod provider;
mod question;
#[cfg(feature = "calendar")]
mod reminders;
mod session;
mod settings;
mod shelf;
mod store;
pub mod testing;
pub mod text;
mod tool;
mod trace;
mod turn;
#[cfg(feature = "calendar")]
mod zone;

pub use agent::{
    Agent,
    builder::AgentBuilder,
    choice::Choice,
    ending::{Ending, Turn, TurnError},
};
pub use async_trait::async_trait;
pub use attachments::{Attachments, Excerpt, Image, NotAnImage, Provenance, Relation};
pub use content::{Content, Segment};
pub use conversation::{MessageFilter, NextMessage};
#[cfg(feature = "calendar")]
pub use crontab::{Crontab, CrontabError};
pub use event::{Event, Sink};
pub use gate::{
    approval::{Approval, ApprovalPolicy, IgnoredCall, IntoApprovalPolicy, RiskyCall, Verdict},
    call::Authorizer,
    held::PendingApproval,
    hooks::{Decision, HookPoint, Hooks, Rewrite},
};
pub use history::{
    AnsweredCall, Message, Outcome, SpeakerRecord, Step, Summary, UserMessage,
    importing::{Imported, import_history},
    pruning::Pruned,
};
pub use identity::{ConversationId, ConversationKind, ParseIdError, Role, Speaker, UserId};
pub use inbound::{Inbound, Occasion};
pub use language::{Language, Text, Texts};
pub use memory::{Memory, Recalled, Recollection};
pub use messenger::{Messenger, SendError};
pub use meter::{
    counts::Counts,
    limits::{Account, Allowance, LimitError, Limits, Price, Spending},
};
pub use mode::Mode;
pub use overrides::Earlier;
#[cfg(feature = "http")]
pub use provider::http::{Api, HttpConfig, HttpProvider};
pub use provider::{
    Answer, Model, OnDelta, ParseThinkingError, Provider, ProviderError, ProviderErrorKind, Replay,
    Request, Thinking, ThinkingSent, ToolCall, Usage,
};
pub use question::{AskError, Events, Question};
#[cfg(feature = "calendar")]
pub use reminders::{Admission, Reminders, Venue};
pub use session::{Session, SessionChange, SessionError, SessionStatistics, Sessions, TreeTurn};
pub use settings::{Pace, Settings};
#[cfg(feature = "skills")]
pub use shelf::{Library, LibraryFolders, Template};
pub use shelf::{Shelf, Skill, SkillGroup, SubAgent};
#[cfg(feature = "sqlite")]
pub use store::SqliteStore;
pub use store::{
    Entry, EntryId, ErasableStore, InMemoryStore, StatePage, StateStore, Store, StoreError,
};
#[doc(hidden)]
pub use tool::macro_support as __private;
pub use tool::{
    CallError, Egress, FromContext, IntoTool, IntoToolResult, Owner, Registry, RegistryError, Risk,
    State, States, Tool, ToolContext, ToolError, ToolGroup, ToolKind, ToolResult, ToolSpec,
    annotated_group, annotated_tools, fit_to_schema, tool_fn,
};
pub use trace::{Trace, TraceArchive, TraceOutcome, TraceRecord, TraceStep, TraceSummary};
pub use turn::prompt::ContextUsage;
#[cfg(feature = "calendar")]
pub use zone::{Zone, ZoneError};
pub use {chrono, schemars, serde, serde_json};

#[doc = include_str!("../docs/tool.md")]
pub use vicky_macros::tool;
#[doc = include_str!("../docs/tool_group.md")]
pub use vicky_macros::tool_group;

/// The rows of long-term memory and of a knowledge base, and the trait of the stores that keep them.
///
/// `SqliteStore` is such a store. Implementing [`NoteStore`](notes::NoteStore) is [unstable](crate#stability).
pub mod notes {
    pub use crate::store::{
        Note, NoteChange, NoteId, NoteKind, NoteQuery, NoteStore, Posting, Postings, Scope, Terms,
    };
}
