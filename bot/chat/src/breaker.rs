//! Stops two bots from answering each other for ever.
//!
//! Nothing marks a sender as a bot, so it goes by what no person does: answer faster than fingers can
//! type, ten times in a row, or go on for a hundred answers without a pause.

use std::{num::NonZeroUsize, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;
use vicky_core::{ConversationId, Inbound, UserId, text::fingerprint};

/// A message that comes this long after the last answer starts a new streak.
const STREAK_GAP: Duration = Duration::from_secs(45);
/// Nobody reads an answer and types another question in less, or with more characters a second.
const INSTANT: Duration = Duration::from_millis(1500);
const TIME_PER_CHAR: Duration = Duration::from_millis(60);
const MAX_INSTANT_TURNS: u32 = 10;
const MAX_ANSWERS: u32 = 100;
pub(crate) const PAUSE: Duration = Duration::from_secs(120);
const MAX_STREAKS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);

#[derive(Default)]
struct Streak {
    answered: Option<Instant>,
    /// When the last message came, and the fingerprint of its words.
    asked: Option<(Instant, u64)>,
    instant_turns: u32,
    answers: u32,
    paused_until: Option<Instant>,
}

pub(crate) struct Breaker(Mutex<LruCache<(ConversationId, UserId), Streak>>);

impl Default for Breaker {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MAX_STREAKS)))
    }
}

fn key(inbound: &Inbound) -> (ConversationId, UserId) {
    (inbound.conversation.clone(), inbound.speaker.id.clone())
}

impl Breaker {
    pub(crate) fn is_paused(&self, inbound: &Inbound) -> bool {
        let until = self.0.lock().peek(&key(inbound)).and_then(|streak| streak.paused_until);
        until.is_some_and(|until| Instant::now() < until)
    }

    /// Counts the first answer to a message that came at `came`. Says whether that starts a pause.
    pub(crate) fn count(&self, inbound: &Inbound, came: Instant, is_turn: bool) -> bool {
        let (mut streaks, now) = (self.0.lock(), Instant::now());
        let streak = streaks.get_or_insert_mut(key(inbound), Streak::default);
        if streak.paused_until.is_some_and(|until| now < until) {
            return false;
        }
        let gap = streak.answered.map_or(Duration::MAX, |answered| came - answered);
        if gap >= STREAK_GAP {
            *streak = Streak::default();
        }
        let words = fingerprint(&[&inbound.text]);
        let typing = INSTANT.max(TIME_PER_CHAR * inbound.text.chars().count() as u32);
        // Someone who sends several lines without waiting for the answers is in no loop.
        let is_reaction = streak.answered.is_some_and(|answered| came >= answered);
        let is_instant = streak
            .asked
            .is_some_and(|(asked, same)| came - asked < typing || (same == words && gap < INSTANT));
        (streak.answered, streak.asked) = (Some(now), Some((came, words)));
        streak.answers += 1;
        if is_turn {
            streak.instant_turns =
                if is_reaction && is_instant { streak.instant_turns + 1 } else { 1 };
        }
        let trips = streak.instant_turns >= MAX_INSTANT_TURNS || streak.answers >= MAX_ANSWERS;
        if trips {
            *streak = Streak { paused_until: Some(now + PAUSE), ..Streak::default() };
        }
        trips
    }
}

#[cfg(test)]
mod tests {
    use vicky_core::Speaker;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_pace_or_a_stamina_that_no_person_has_trips_it() {
        for (seconds, chars, is_turn, trips_at) in [
            (1, 2, true, Some(10)),
            (5, 200, true, Some(10)),
            (2, 20, true, Some(100)),
            (5, 40, true, Some(100)),
            (1, 2, false, Some(100)),
            (50, 2000, true, None),
        ] {
            let text = "x".repeat(chars);
            let inbound = Inbound::new(ConversationId::group("1"), Speaker::member("2"), text);
            let (breaker, mut tripped) = (Breaker::default(), None);
            for number in 1..200 {
                tokio::time::advance(Duration::from_secs(seconds)).await;
                if breaker.count(&inbound, Instant::now(), is_turn) {
                    tripped = Some(number);
                    break;
                }
            }
            assert_eq!((tripped, breaker.is_paused(&inbound)), (trips_at, trips_at.is_some()));
            tokio::time::advance(PAUSE).await;
            assert!(!breaker.is_paused(&inbound));
        }
    }
}
