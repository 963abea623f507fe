//! Stops two bots from answering each other for ever.
//!
//! Nothing marks a sender as a bot, so it goes by stamina: a person pauses sooner or later.

use std::{num::NonZeroUsize, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;
use vicky_core::{ConversationId, Inbound, UserId};

/// A message that comes this long after the last answer starts a new streak.
const STREAK_GAP: Duration = Duration::from_secs(45);
/// Too soon to have read an answer and typed another question.
const INSTANT: Duration = Duration::from_secs(3);
const MAX_INSTANT_TURNS: u32 = 10;
const MAX_TURNS: u32 = 30;
/// Games by command go fast and long, and cost no tokens.
const MAX_ANSWERS: u32 = 100;
pub(crate) const PAUSE: Duration = Duration::from_secs(120);
const MAX_STREAKS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);

#[derive(Default)]
struct Streak {
    answered: Option<Instant>,
    instant_turns: u32,
    turns: u32,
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
        streak.answered = Some(now);
        streak.answers += 1;
        streak.turns += u32::from(is_turn);
        if is_turn {
            streak.instant_turns = if gap < INSTANT { streak.instant_turns + 1 } else { 1 };
        }
        let trips = streak.instant_turns >= MAX_INSTANT_TURNS
            || streak.turns >= MAX_TURNS
            || streak.answers >= MAX_ANSWERS;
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
    async fn a_slow_bot_trips_it_and_a_person_who_pauses_does_not() {
        let inbound = Inbound::new(ConversationId::group("1"), Speaker::member("2"), "");
        for (seconds, is_turn, trips_at) in
            [(1, true, Some(10)), (20, true, Some(30)), (1, false, Some(100)), (50, true, None)]
        {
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
