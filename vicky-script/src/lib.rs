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
//! A [`Folder`] keeps the scripts in step with the files of a directory. The feature `watch`
//! follows saves, and `manage` adds `manage_scripts` and transcripts; both are on by default.

#[cfg(feature = "manage")]
mod apart;
mod api;
mod authoring;
mod builder;
mod card;
mod engine;
mod error;
mod folder;
mod host;
mod imports;
#[cfg(feature = "manage")]
mod install;
#[cfg(feature = "manage")]
mod manage;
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

#[doc(hidden)]
pub use authoring::{GeneratedFile, api_reference, first_script, generated_files};
pub use builder::ScriptsBuilder;
pub use card::{Card, Markup, RenderError};
#[doc(hidden)]
pub use engine::globals_read_by;
pub use error::{ScriptError, ScriptErrorKind};
pub use folder::Folder;
pub use host::script_of;
pub use host::{LogLine, StorageEraser, Webhook, WebhookAdmission, WebhookAnswer, WebhookError};
#[cfg(feature = "manage")]
#[doc(hidden)]
pub use manage::{Candidate, Installer, Revision};
pub use permissions::Permissions;
pub use scripts::{Loading, ScriptInfo, Scripts, Trouble};
pub use settings::{ScriptLimits, ScriptSettings};
pub use source::{Installation, ScriptLanguage, Source};
#[cfg(feature = "manage")]
pub use transcript::{CaseFailure, CaseReport};
#[cfg(feature = "manage")]
#[doc(hidden)]
pub use transcript::{read as read_transcript, transcript_of};
pub use vm::{ChildCommand, serve_child};
#[cfg(feature = "watch")]
pub use watch::{Watch, WatchError};
