//! The events of a question, as a stream.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};

use super::{asking::Asking, error::AskError};
use crate::event::Event;

/// The events of one question, from [`Agent::stream`](crate::Agent::stream). If it gets no
/// answer, the last item is the error. Dropping the stream stops the turn.
#[must_use = "dropping it stops the turn"]
pub struct Events(BoxStream<'static, Result<Event, AskError>>);

impl Events {
    pub(super) fn new(asking: Asking) -> Self {
        let events = stream::unfold(Some(asking), async |asking| {
            let mut asking = asking?;
            match asking.next_event().await {
                Some(event) => Some((Ok(event), Some(asking))),
                None => Some((Err(asking.answer().await.err()?), None)),
            }
        });
        Self(events.fuse().boxed())
    }

    /// The next item. It is the same as `StreamExt::next`, and needs no other crate.
    pub async fn next(&mut self) -> Option<Result<Event, AskError>> {
        self.0.next().await
    }
}

impl Stream for Events {
    type Item = Result<Event, AskError>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
