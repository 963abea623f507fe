//! The host API, written once on JSON values and bytes. Each prelude installs it from [`functions`].
//!
//! This code runs beside the engine, so a wrong argument throws at the line that gave it.

mod arguments;
mod bridge;
mod content;
mod declaration;
mod declared_settings;
pub(crate) mod functions;

pub(crate) use arguments::{Arguments, names};
pub(crate) use bridge::{Bridge, Response};
pub(crate) use content::{Draft, MediaSource, Piece, media_segment};
pub(crate) use declaration::{Declaration, EXPORTS, HookEvent};
