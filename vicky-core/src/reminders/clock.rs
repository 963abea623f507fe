//! Fires reminders.

use std::{convert::Infallible, time::Duration};

use chrono::{TimeDelta, Utc};

use super::Reminders;
use crate::{
    agent::{Agent, ending::TurnError},
    content::Segment,
    conversation::row::Kind,
    coordination::Submission,
    event::Sink,
    identity::Role,
    inbound::{Inbound, Occasion},
};

/// The wall clock can jump, and another process can add to the store.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// Past this, a reminder says when it was due.
const LATE: TimeDelta = TimeDelta::minutes(2);

/// Whether a channel can take a reminder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Admission {
    /// Yes, and its creator has this role there now.
    As(Role),
    /// Not yet, for instance because it is not connected.
    Later,
    /// No: its creator is no longer heard there. This run is skipped.
    Refused,
    /// It does not serve that conversation. The reminder stays as it is.
    Elsewhere,
}

/// A channel in which reminders fire.
pub trait Venue: Sync {
    /// Decides on a reminder, which comes as its creator's message at the time when it was due.
    fn admit(&self, due: &Inbound) -> Admission;

    /// Where its events go. The channel may give the message an id and a trace.
    fn sink(&self, inbound: &mut Inbound) -> Box<dyn Sink>;

    /// The route under which the reminder goes into the inbox, if it should outlast a crash.
    /// The [`Channel`](crate::coordination::Channel) then opens it, and [`Venue::sink`] is not asked.
    /// The reminders must be stored in the inbox's database, because one transaction changes both.
    ///
    /// [Unstable](crate#stability).
    fn route(&self, _due: &Inbound) -> Option<String> {
        None
    }
}

impl Agent {
    /// Starts a turn for a [script's prompt](Inbound::from_script) in one of `venue`'s conversations,
    /// and returns once that would outlast a crash. Gives the venue's reason if it takes none now.
    ///
    /// [Unstable](crate#stability).
    pub async fn start_turn(
        &self,
        mut prompt: Inbound,
        key: String,
        venue: &(impl Venue + ?Sized),
    ) -> Result<Admission, TurnError> {
        let admission = venue.admit(&prompt);
        if !matches!(admission, Admission::As(_)) {
            return Ok(admission);
        }
        if let Some(route) = venue.route(&prompt).filter(|_| self.inbox().is_some()) {
            self.submit_as(Kind::Turn, Submission::new(prompt, key, route), None).await?;
        } else {
            let sink = venue.sink(&mut prompt);
            self.add_unstored(Kind::Turn, prompt, sink, None);
        }
        Ok(admission)
    }
}

impl Reminders {
    /// Fires the reminders that `venue` admits, for as long as it is polled.
    pub async fn run(&self, agent: &Agent, venue: &impl Venue) -> Infallible {
        loop {
            let pause = self.fire_those_due(agent, venue).await.unwrap_or_else(|error| {
                tracing::error!("reminders cannot be read or saved: {error}");
                RETRY_AFTER_FAILURE
            });
            tokio::time::timeout(pause, self.0.changed.notified()).await.ok();
        }
    }

    /// Gives the time until there may be more to do.
    async fn fire_those_due(
        &self,
        agent: &Agent,
        venue: &impl Venue,
    ) -> Result<Duration, TurnError> {
        let mut pause = LONGEST_SLEEP;
        for (reminder, row) in self.0.all().await? {
            let now = Utc::now();
            if let Ok(ahead) = (reminder.due - now).to_std() {
                return Ok(pause.min(ahead));
            }
            let Ok(conversation) = reminder.conversation.parse() else { continue };
            let mut due = Inbound::new(conversation, reminder.creator.clone(), &reminder.text)
                .at(self.0.zone().at(reminder.due));
            (due.occasion, due.foreign, due.route) =
                (Occasion::Reminder, reminder.foreign, reminder.route.clone());
            let role = match venue.admit(&due) {
                Admission::Elsewhere => continue,
                Admission::Later => {
                    pause = pause.min(RETRY);
                    continue;
                }
                Admission::Refused => None,
                Admission::As(role) => Some(role),
            };
            let next = reminder.next(now, &self.0.zone());
            pause = next
                .iter()
                .filter_map(|it| (it.due - now).to_std().ok())
                .fold(pause, Duration::min);
            let advance = self.0.swap(reminder.id, Some(&row), next.as_ref());
            let Some(role) = role else {
                if advance.await? {
                    tracing::info!(
                        "skipped reminder {}, whose creator is not heard in {}",
                        reminder.id,
                        due.conversation
                    );
                }
                continue;
            };
            let key = format!(
                "reminder:{}:{}:{}",
                reminder.conversation,
                reminder.id,
                reminder.due.timestamp_millis()
            );
            let route = venue.route(&due).filter(|_| agent.inbox().is_some());
            let (kind, mut inbound) = self.message_for(agent, due, reminder.is_task, role);
            if let Some(route) = route {
                // The run leaves the list as it enters the inbox. So no crash leaves it in both, and a
                // reminder that was cancelled since the list was read does not fire.
                let state_change = Some(reminder.change(&row, next.as_ref())?);
                let submission =
                    Submission { state_change, ..Submission::new(inbound, key, route) };
                match agent.submit_as(kind, submission, None).await {
                    // A reminder that was edited since the list was read is still due. So is one in a
                    // flooded chat, which must not hold up the reminders of the others.
                    Ok(_) | Err(TurnError::Busy) => pause = pause.min(RETRY),
                    Err(error) => return Err(error),
                }
            } else if !agent.is_closing() && advance.await? {
                let sink = venue.sink(&mut inbound);
                agent.add_unstored(kind, inbound, sink, None);
            }
        }
        Ok(pause)
    }

    fn message_for(
        &self,
        agent: &Agent,
        mut inbound: Inbound,
        is_task: bool,
        role: Role,
    ) -> (Kind, Inbound) {
        let language = agent.settings(&inbound.conversation).language;
        // Rights that were lost since are gone, and rights that were gained do not reach back.
        inbound.speaker.role = inbound.speaker.role.min(role);
        let due = std::mem::replace(&mut inbound.sent_at, self.0.zone().now());
        if inbound.sent_at - due > LATE {
            let due = due.format("%m-%d %H:%M");
            inbound.text += &language.texts().reminder_was_due(due);
        }
        if is_task {
            return (Kind::Turn, inbound);
        }
        let mut segments =
            vec![Segment::Text(format!("{}{}", language.texts().reminder_lead(), inbound.text))];
        if inbound.conversation.group_id().is_some() {
            segments.splice(
                ..0,
                [Segment::Mention(inbound.speaker.id.to_string()), Segment::Text(" ".to_owned())],
            );
        }
        (Kind::Reminder(segments.into()), inbound)
    }
}
