//! The parts of the chat layer that hold state. Each owns its own, and none knows this list.

use std::sync::Arc;

use tokio_util::task::TaskTracker;
use vicky_core::TraceArchive;

use crate::{
    alerts::Alerts, breaker::Breaker, erasing::Erasings, log::ChatLog, losses::Losses,
    mutes::Mutes, outbox::Outbox, pictures::PictureDecoder, platform::Platforms,
    settings::LiveSettings,
};

pub(crate) struct Components {
    pub(crate) settings: LiveSettings,
    pub(crate) platforms: Platforms,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) losses: Losses,
    pub(crate) log: ChatLog,
    pub(crate) erasings: Erasings,
    pub(crate) mutes: Mutes,
    pub(crate) breaker: Breaker,
    pub(crate) pictures: PictureDecoder,
    pub(crate) traces: TraceArchive,
    /// The writes of traces, which a shutdown waits for.
    pub(crate) trace_writes: TaskTracker,
}
