//! Erases from a trace.

use std::borrow::Cow;

use super::{TraceRecord, TraceStep};
use crate::forgetting::{Forgetting, Said};

impl TraceRecord {
    /// What is left of a record that was finished at that time. It is none if its message goes.
    ///
    /// [Unstable](crate#stability).
    pub fn without(mut self, forgetting: &Forgetting, written_ms: i64) -> Option<Self> {
        let (user, at_ms) = (Some(&self.speaker.id), self.sent_at.timestamp_millis());
        if forgetting.takes(Said { user, id: Some(&self.id), text: &self.text, at_ms })
            || forgetting.takes_answers_to(&self.id, user)
        {
            return None;
        }
        let remove_repeats = |text: &mut String| forgetting.remove_repeats(text, written_ms, user);
        for step in &mut self.steps {
            match step {
                TraceStep::Answer { text, calls } => {
                    remove_repeats(text);
                    for call in calls {
                        forgetting.remove_repeats_in_json(&mut call.arguments, written_ms);
                    }
                }
                TraceStep::Outcome { text, .. } => {
                    forgetting.erase_from_result(text, written_ms);
                }
                TraceStep::Said { text, .. }
                | TraceStep::Notice { text }
                | TraceStep::Failed { cause: text, .. }
                | TraceStep::Sent { text: Cow::Owned(text), .. }
                | TraceStep::Note { text: Cow::Owned(text) } => {
                    remove_repeats(text);
                }
                _ => {}
            }
        }
        Some(self)
    }
}
