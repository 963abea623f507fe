//! The parts of the chat layer that hold state. Each owns its own, and none knows this list.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use vicky_core::TraceArchive;
use vicky_documents::Worker;

use crate::{
    alerts::Alerts, breaker::Breaker, directory::Directory, erasing::Erasings,
    joining_in::JoiningIn, log::ChatLog, losses::Losses, mutes::Mutes, outbox::Outbox,
    pictures::PictureDecoder, platform::Platforms, rendering::Renderer, settings::LiveSettings,
    transcription::Transcriber,
};

pub(crate) struct Components {
    pub(crate) settings: LiveSettings,
    pub(crate) platforms: Platforms,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) losses: Losses,
    pub(crate) log: Arc<ChatLog>,
    pub(crate) erasings: Erasings,
    pub(crate) mutes: Mutes,
    pub(crate) breaker: Breaker,
    pub(crate) joining_in: JoiningIn,
    pub(crate) directory: Directory,
    /// A permit is held from the start of a download until its bytes are dropped.
    pub(crate) downloads: Semaphore,
    /// Scripts have their own, so that they cannot keep the model from its pictures.
    pub(crate) script_downloads: Semaphore,
    pub(crate) pictures: PictureDecoder,
    pub(crate) documents: Worker,
    /// Lets one child at a time read a document, so that slow ones leave downloads for pictures.
    pub(crate) document_turn: Semaphore,
    pub(crate) transcriber: Transcriber,
    pub(crate) renderer: Renderer,
    pub(crate) traces: TraceArchive,
    /// The traces that have ended in an error, which a busy day's turns must not push out.
    pub(crate) failures: TraceArchive,
    /// The writes of traces, which a shutdown waits for.
    pub(crate) trace_writes: TaskTracker,
}
