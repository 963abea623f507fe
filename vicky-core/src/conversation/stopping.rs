//! Stopping turns, recalling messages, and asking whether a conversation is busy.

use std::time::Duration;

use super::{
    Conversations,
    job::Position,
    list::{Entry, List, Stage},
    row::until_written,
};
use crate::{
    agent::Agent,
    identity::{ConversationId, UserId},
    store::StoreError,
};

/// An erasing waits this long for messages that are ending. Only a slow hook makes them take longer.
const ENDING_TIMEOUT: Duration = Duration::from_secs(2);
const ENDING_POLL: Duration = Duration::from_millis(5);

impl Conversations {
    /// Ends the handling of the messages that are to be erased. `goes` gets each one's sender and id.
    pub(crate) fn stop_messages(&self, id: &ConversationId, goes: impl Fn(&UserId, &str) -> bool) {
        self.with_list(id, |list| {
            for entry in &mut list.entries {
                if let Some(sender) = entry.author.as_ref().map(|author| author.user.clone()) {
                    entry.take_back(&|id| goes(&sender, id));
                }
            }
        });
    }

    /// Waits until the messages whose work is over have left their rows and their traces.
    pub(crate) async fn wait_for_ending_messages(&self, id: &ConversationId) {
        let is_ending = |entry: &Entry| {
            entry.stage == Stage::Finishing
                || (entry.cancel.is_cancelled() && entry.stage != Stage::Running)
        };
        let all_ended = async {
            while self.with_list(id, |list| list.entries.iter().any(is_ending)) == Some(true) {
                tokio::time::sleep(ENDING_POLL).await;
            }
        };
        tokio::time::timeout(ENDING_TIMEOUT, all_ended).await.ok();
    }
}

impl Agent {
    /// Aborts the running and waiting turns of one person in a conversation, or with none, of
    /// everyone. Requests, retries and tools end at once. Gives the number of turns.
    pub fn stop(&self, conversation: &ConversationId, user: Option<&UserId>) -> usize {
        self.stop_here(conversation, user, None)
    }

    fn stop_here(&self, id: &ConversationId, user: Option<&UserId>, before: Option<u64>) -> usize {
        let turns = self.conversations().with_list(id, |list| {
            let earlier = list.entries.iter_mut().take_while(|entry| Some(entry.id) != before);
            let theirs = earlier.filter(|entry| user.is_none_or(|user| entry.is_by(user)));
            theirs.map(|entry| usize::from(entry.stop())).sum::<usize>()
        });
        turns.unwrap_or(0) + self.turns().delegates.stop(id, user)
    }

    /// Like [`Agent::stop`], but also on other nodes, and so that no crash brings the turns back.
    ///
    /// [Unstable](crate#stability).
    pub async fn stop_everywhere(
        &self,
        conversation: &ConversationId,
        user: Option<&UserId>,
    ) -> Result<usize, StoreError> {
        self.stop_before(conversation, user, None).await
    }

    /// Like [`Agent::stop_everywhere`], but spares what came after the message at `position`.
    pub(crate) async fn stop_before(
        &self,
        id: &ConversationId,
        user: Option<&UserId>,
        position: Option<&Position>,
    ) -> Result<usize, StoreError> {
        let conversations = self.conversations();
        let keys =
            |list: &mut List| Vec::from_iter(list.entries.iter().flat_map(|it| it.key.clone()));
        let keys_here = conversations.with_list(id, keys).unwrap_or_default();
        let here = self.stop_here(id, user, position.map(|position| position.entry));
        let Some(inbox) = &conversations.inbox else { return Ok(here) };
        // A message with a row runs on the node that has all earlier rows in its list.
        if let Some((seq, _)) = position.and_then(|position| position.row.as_ref()) {
            until_written(|| async { inbox.stop(id, user, *seq).await.map(drop) }).await?;
            return Ok(here);
        }
        let stopped = inbox.stop(id, user, i64::MAX).await?;
        let is_elsewhere = |key: &&String| inbox.cluster().is_some() && !keys_here.contains(key);
        Ok(here + stopped.iter().filter(is_elsewhere).count())
    }

    /// Whether a turn of the conversation runs or waits.
    pub async fn is_busy(&self, conversation: &ConversationId) -> Result<bool, StoreError> {
        let conversations = self.conversations();
        let here = conversations.with_list(conversation, |list| {
            let has_turn = list.entries.iter().any(|entry| {
                entry.is_stoppable() || (entry.stage == Stage::Running && entry.author.is_some())
            });
            // With the lease, the list has all rows.
            (has_turn || list.may_write).then_some(has_turn)
        });
        match (here.flatten(), &conversations.inbox) {
            (Some(is_busy), _) => Ok(is_busy),
            (None, Some(inbox)) => inbox.has_open_rows(conversation).await,
            (None, None) => Ok(false),
        }
    }
}
