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
    /// The row that began the wait, and when.
    throttled: Option<(i64, Instant)>,
}

impl PushQuota {
    /// Notes that a row was refused, and says whether it is to wait. Once one has waited in vain,
    /// those behind it do not.
    pub(super) fn is_worth_waiting(&mut self, seq: i64) -> bool {
        self.throttled.get_or_insert_with(|| (seq, Instant::now())).1.elapsed() < MAX_WAIT
    }

    /// Notes that rows have gone out. A reply needs no quota, so only the row that has waited shows
    /// that the quota is back.
    pub(super) fn note_sent(&mut self, seqs: &[i64]) {
        self.throttled.take_if(|(seq, _)| seqs.contains(seq));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_chat_waits_three_minutes_however_many_replies_go_out_meanwhile() {
        let (mut quota, start) = (PushQuota::default(), Instant::now());
        while quota.is_worth_waiting(1) && start.elapsed() < MAX_WAIT * 2 {
            tokio::time::sleep(PAUSE).await;
            quota.note_sent(&[2]);
        }
        assert_eq!(start.elapsed(), Duration::from_secs(180));
        assert!(!quota.is_worth_waiting(3));
        quota.note_sent(&[1]);
        assert!(quota.is_worth_waiting(4));
    }
}
