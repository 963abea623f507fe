//! Decides how long a chat waits for its platform's quota of pushes.
//!
//! A platform does not say whether the quota of the minute is used up or that of the day. So a chat
//! waits only for as long as the first could take. A longer wait would hold up the replies behind
//! the push, which the platform takes only for a few minutes.

use std::time::Duration;

use tokio::time::Instant;

/// The pause between two attempts.
pub(super) const PAUSE: Duration = Duration::from_secs(10);
const MAX_WAIT: Duration = Duration::from_secs(180);

/// The state of one send worker.
#[derive(Default)]
pub(super) struct PushQuota {
    throttled_since: Option<Instant>,
}

impl PushQuota {
    /// Notes a refusal, and says whether the message is to wait. Once one has waited in vain, those
    /// behind it do not.
    pub(super) fn is_worth_waiting(&mut self) -> bool {
        self.throttled_since.get_or_insert_with(Instant::now).elapsed() < MAX_WAIT
    }

    /// Notes that a message has gone out, so that the next refusal gets its own wait.
    pub(super) fn note_sent(&mut self) {
        self.throttled_since = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_chat_waits_three_minutes_and_again_only_after_a_success() {
        let mut quota = PushQuota::default();
        let start = Instant::now();
        while quota.is_worth_waiting() {
            tokio::time::sleep(PAUSE).await;
        }
        assert_eq!(start.elapsed(), Duration::from_secs(180));
        assert!(!quota.is_worth_waiting());
        quota.note_sent();
        assert!(quota.is_worth_waiting());
    }
}
