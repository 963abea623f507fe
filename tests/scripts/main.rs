//! The script host, through its public interface.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, clippy::panic)]

mod backoff;
mod conformance;
mod errors;
mod first_tries;
mod forms;
mod hooks;
mod host_functions;
mod kotlin;
mod limits;
mod origins;
mod permissions;
mod promises;
mod reloading;
mod rig;
mod storage;
mod web;
