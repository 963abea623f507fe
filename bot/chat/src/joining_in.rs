//! Paces the occasions on which the bot may speak in a group without being asked.

use std::{num::NonZeroUsize, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;
use vicky_core::ConversationId;

use crate::wake::{Verdict, WakeRules};

const MAX_GROUPS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);

#[derive(Default)]
struct Times {
    /// When a message was last shown to a model for this.
    considered: Option<Instant>,
    spoke: Option<Instant>,
}

pub(crate) struct JoiningIn(Mutex<LruCache<ConversationId, Times>>);

impl Default for JoiningIn {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MAX_GROUPS)))
    }
}

impl JoiningIn {
    /// Whether a model is to consider joining in on a message that has come just now.
    pub(crate) fn verdict(&self, chat: &ConversationId, rules: &WakeRules) -> Verdict {
        let mut groups = self.0.lock();
        let times = groups.get_or_insert_mut_ref(chat, Times::default);
        let is_within =
            |time: Option<Instant>, span: Duration| time.is_some_and(|it| it.elapsed() < span);
        let is_too_soon = match rules.judge_interval {
            Some(interval) => {
                is_within(times.considered, interval) || is_within(times.spoke, rules.cooldown)
            }
            None => is_within(times.considered, rules.cooldown),
        };
        if is_too_soon {
            Verdict::CoolingDown
        } else if fastrand::f64() < rules.chance {
            times.considered = Some(Instant::now());
            Verdict::Chance
        } else {
            Verdict::Chatter
        }
    }

    pub(crate) fn note_spoken(&self, chat: &ConversationId) {
        self.0.lock().get_or_insert_mut_ref(chat, Times::default).spoke = Some(Instant::now());
    }
}
