//! The plumbing between an adapter and its platform, which the built-in adapters share.
//!
//! - [`Link`] holds the client that the settings describe, and reconnects after a failure.
//! - [`ApiClient`] makes HTTP calls, and [`Socket`] carries JSON over a WebSocket.
//! - [`Checkpoint`] stores how far a stream of events has been taken, so that it can be resumed.
//! - [`Downloads`] fetches the files that people post, and [`Media`] reads those that the bot sends.

mod checkpoint;
mod downloads;
mod error;
mod frame;
mod http;
mod markup;
mod media;
mod reconnecting;
mod socket;

pub use self::{
    checkpoint::{Checkpoint, Reporter},
    downloads::{Downloads, MediaError},
    error::PlatformError,
    frame::{first_text, list_at, parse_json, text_at},
    http::{ApiClient, ApiResponse, TRANSFER_TIMEOUT, no_proxy, web_url},
    markup::break_marks,
    media::{Media, Upload, UploadKind},
    reconnecting::{Link, Pace, Reconnector},
    socket::{Socket, dial, socket_limits},
};
