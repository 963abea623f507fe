//! A channel whose outbox has an event only after a flush, and takes each name once.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::sleep;
use vicky_core::{
    Admission, Ending, Event, Inbound, Sink, StoreError, TurnError, Venue, async_trait,
    coordination::{Channel, Handling, Opened, Queued, Responder, Tag},
};

use crate::{
    actors::{ANSWER, DONE, WORKED},
    journal::{Fact, Said},
    schedule::{Kind, Number, number_in_key, numbers_in},
    world::World,
};

pub(crate) const ROUTE: &str = "account";
const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Chats(pub(crate) Arc<World>);

#[async_trait]
impl Channel for Chats {
    fn routes(&self) -> Vec<String> {
        vec![ROUTE.to_owned()]
    }

    async fn open(&self, message: &Queued) -> Result<Option<Opened>, StoreError> {
        let responder = Arc::new(Outbox {
            world: Arc::clone(&self.0),
            number: number_in_key(&message.key),
            unstored: Mutex::default(),
        });
        let opened =
            Opened { inbound: message.inbound.clone(), handling: Handling::Full, responder };
        self.0.access("open", async { Ok(Some(opened)) }).await
    }
}

impl Venue for Chats {
    fn admit(&self, due: &Inbound) -> Admission {
        Admission::As(due.speaker.role)
    }

    fn sink(&self, _: &mut Inbound) -> Box<dyn Sink> {
        panic!("a reminder has gone past the inbox")
    }

    fn route(&self, _: &Inbound) -> Option<String> {
        Some(ROUTE.to_owned())
    }
}

/// The way to the outbox for what the agent says about one message.
struct Outbox {
    world: Arc<World>,
    number: Number,
    /// The events since the last flush, each with its name.
    unstored: Mutex<Vec<(Option<String>, Said)>>,
}

impl Outbox {
    fn read(&self, event: &Event) -> Option<Said> {
        let text = event.chat_text()?;
        let is_stop = self.world.schedule.messages[self.number].kind == Kind::Stop;
        Some(match event {
            Event::Failed { .. } => Said::Failure,
            Event::Notice { .. } if text.contains("outcome is unknown") => Said::OutcomeUnknown,
            Event::ToolReply { .. } if is_stop => Said::StopConfirmed,
            _ if text == DONE => Said::Done,
            _ if text.starts_with(ANSWER) => Said::Answer(numbers_in(text)),
            _ if text.starts_with(WORKED) => Said::Worked(numbers_in(text)[0]),
            _ => Said::Other(text.to_owned()),
        })
    }

    async fn store(&self) -> Result<(), StoreError> {
        for (name, said) in self.unstored.lock().drain(..) {
            if name.is_none_or(|name| self.world.outbox.lock().insert((self.number, name))) {
                self.world.note(Fact::Sent(self.number, said));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Responder for Outbox {
    fn emit(&self, event: Event, tag: Tag) {
        if let Some(said) = self.read(&event) {
            self.world.note(Fact::Emitted(self.number, said.clone()));
            self.unstored.lock().push((tag.name, said));
        }
    }

    async fn flush(&self) {
        if self.unstored.lock().is_empty() {
            return;
        }
        while self.world.write("flush", self.store()).await.is_err() {
            sleep(RETRY).await;
        }
    }

    async fn conclude(&self, outcome: &Result<Ending, TurnError>) -> Option<String> {
        self.world.note(Fact::Concluded(self.number, outcome.as_ref().ok().copied()));
        None
    }
}
