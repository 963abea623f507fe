//! Hot-loaded JavaScript, TypeScript and Lua tools for a [`vicky_core::Agent`].
//!
//! ```
//! use vicky_core::testing::{Recorder, ScriptedModel};
//! use vicky_core::{Agent, ConversationId, Inbound, Speaker};
//! use vicky_script::{Scripts, Source};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = Agent::builder(ScriptedModel::default()).build()?;
//! let scripts = Scripts::builder(&agent).build();
//! let code = r#"vicky.command({ name: "ping", execute: (ctx, text) => `pong ${text}` })"#;
//! scripts.load(Source::new("ping.js", code)?).await?;
//!
//! let chat = Recorder::default();
//! let inbound = Inbound::new(ConversationId::console("demo"), Speaker::member("7"), "/ping 1");
//! agent.receive(inbound, chat.clone()).await?;
//! assert_eq!(chat.said(), ["pong 1"]);
//! # Ok(())
//! # }
//! ```
//!
//! A [`Folder`] keeps the scripts in step with the files of a directory, and
//! [`host_function`](macro@host_function) lets them call your own code.
//!
//! # Features
//!
//! All are on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `js`, `ts`, `lua` | That language. `ts` includes `js`. A script in another language does not load. |
//! | `watch` | Following saves. |
//! | `manage` | `manage_scripts`, installing, and transcripts. |
//!
//! # Stability
//!
//! An item that is marked *unstable* serves Vicky's own program, which pins this version. It may
//! change in any release.

// Each engine uses only a part of what they share.
#![cfg_attr(not(all(feature = "js", feature = "lua")), allow(dead_code))]

#[cfg(feature = "manage")]
mod apart;
mod api;
mod authoring;
mod builder;
mod card;
mod engine;
mod error;
mod folder;
mod function;
mod host;
mod imports;
#[cfg(feature = "manage")]
mod install;
#[cfg(feature = "manage")]
mod manage;
#[cfg(all(test, feature = "manage"))]
#[path = "../../tests/support/mangled.rs"]
mod mangled;
mod packet;
mod pattern;
mod permissions;
mod protocol;
mod scripts;
mod settings;
mod source;
#[cfg(feature = "manage")]
mod transcript;
mod vm;
#[cfg(feature = "watch")]
mod watch;

pub use authoring::{
    GeneratedFile, api_reference, first_script, generated_files, host_definitions,
};
pub use builder::ScriptsBuilder;
pub use card::{Card, Markup, RenderError};
#[cfg(feature = "js")]
pub use engine::globals_read_by;
pub use error::{ScriptError, ScriptErrorKind};
pub use folder::Folder;
pub use function::HostFunction;
#[doc(hidden)]
pub use function::macro_support as __private;
pub use host::script_of;
pub use host::{LogLine, StorageEraser, Webhook, WebhookAdmission, WebhookAnswer, WebhookError};
#[cfg(feature = "manage")]
pub use manage::{Candidate, DeletedScript, GalleryScript, Installer, Revision};
pub use permissions::Permissions;
pub use scripts::{Loading, ScriptInfo, Scripts, Trouble};
pub use settings::{ScriptLimits, ScriptSettings};
pub use source::{Installation, ScriptLanguage, Source};
#[cfg(feature = "manage")]
pub use transcript::{CaseFailure, CaseReport};
#[cfg(feature = "manage")]
pub use transcript::{read as read_transcript, transcript_of};
#[doc = include_str!("../docs/host_function.md")]
pub use vicky_macros::host_function;
pub use vm::{ChildCommand, serve_child};
#[cfg(feature = "watch")]
pub use watch::{Watch, WatchError};
