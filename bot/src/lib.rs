//! Vicky as a library: the whole bot, with your own tools in it.
//!
//! ```no_run
//! use vicky::{ToolContext, ToolResult, tool};
//!
//! /// Look up an order.
//! #[tool]
//! async fn order(ctx: &ToolContext, id: u32) -> ToolResult {
//!     ToolResult::new("shipped").with_reply(format!("{}, order {id} has shipped", ctx.user_id()))
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     vicky::main()
//! }
//! ```
//!
//! That program has the settings, the commands, the chat platforms, the scripts and the console of
//! `vicky` itself. With [`main_with`], a [`Bot`] adds state, groups of tools, hooks, functions for
//! scripts, and adapters. `vicky new NAME` writes a crate to start from.
//!
//! All of `vicky-core` is exported here too, so this is the only dependency that a bot needs.

mod adapter_links;
mod added_adapters;
mod app;
mod authorizer;
mod bot;
mod channels;
mod chat_observer;
mod cli;
mod commands;
mod config;
mod erasing;
mod following;
mod gallery;
mod http_host;
mod library;
mod live_config;
mod logging;
mod models;
mod privacy;
mod process;
mod recall;
mod retention;
mod script_host;
mod standby;
mod starter;
mod storage;
mod terminal;
mod tools;
mod trial;
mod wiring;
mod work;

/// The allocator that `vicky` itself uses. With the C library's, a message takes about half as much
/// CPU again.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: vicky::Allocator = vicky::Allocator;
/// ```
pub use mimalloc::MiMalloc as Allocator;
/// For lines in the bot's log, which shows a program's own warnings and errors.
pub use tracing;
pub use vicky_core::*;
/// See [`vicky_core::tool`] for its parameters and options.
pub use vicky_macros::bot_tool as tool;
/// See [`vicky_core::tool_group`] for its options.
pub use vicky_macros::bot_tool_group as tool_group;
pub use vicky_memory as memory;

pub use self::{
    bot::{Bot, SetUpError},
    process::{main, main_with},
};

/// All of `vicky-script`, which runs JS, TS and Lua.
pub mod script {
    /// See [`vicky_script::host_function`] for its parameters and options.
    pub use vicky_macros::bot_host_function as host_function;
    pub use vicky_script::*;
}

/// What an [adapter](adapter::Adapter) for another chat platform needs. [`Bot::adapter`] adds one.
///
/// Later versions add fields to these structs. So make each with its `new`, or end it with
/// `..Default::default()`.
pub mod adapter {
    pub use vicky_chat::{
        Adapter, Address, Capabilities, Chat, ChatKind, Delivery, DownloadError, Event,
        EventHandler, EventSender, FileRef, GroupInfo, Incoming, LinkProblem, LinkProblemKind,
        Member, MemberChange, Message, NotStored, Outgoing, Part, Receipt, SendError,
        UnconfirmedSend,
    };
}

/// Has `cargo test` run the guide's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Guide;
