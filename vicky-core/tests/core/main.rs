//! The public interface of `vicky-core`, in one test binary.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod approval;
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
mod modes;
#[cfg(feature = "net")]
mod net;
mod promises;
mod queue;
#[cfg(feature = "sqlite")]
#[cfg(feature = "sqlite")]
mod sqlite;
mod support;
mod turns;
