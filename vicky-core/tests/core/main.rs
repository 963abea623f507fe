//! The public interface of `vicky-core`, in one test binary.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod approval;
mod asking;
mod authority;
mod calls;
mod commands;
mod history;
mod hooks;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "sqlite")]
mod inbox;
mod limits;
mod macros;
#[cfg(feature = "http")]
#[path = "../../../tests/support/mangled.rs"]
mod mangled;
mod modes;
#[cfg(feature = "net")]
mod net;
mod promises;
mod queue;
#[cfg(feature = "sqlite")]
mod sqlite;
mod support;
mod turns;
mod typed_answers;
