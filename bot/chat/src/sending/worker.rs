//! Sends the rows of one queue, one message at a time, and decides what follows a failure.
//!
//! A row is marked as `sending` before the adapter gets it. If no result comes, or the process dies,
//! the mark stays, and the platform is asked whether the message has arrived. So a message is sent
//! again only if it surely has not.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};
use vicky_core::{
    Agent, StoreError,
    coordination::{NodeId, OutboxStore, SendResult},
    forgetting::Forgetting,
};

use super::{
    batch::{Batch, MAX_ATTEMPTS},
    mailboxes::Mailboxes,
    page::Page,
    push_quota::{self, PushQuota},
};
use crate::{
    adapter::{Delivery, SendError, UnconfirmedSend},
    components::Components,
    erasing::LaterErasings,
    log::Entry,
    losses::Loss,
    message::Address,
    nodes,
    outbox::{OnOutcome, Outcome, QueueId},
    platform::Platform,
};

/// A message that has waited this long is given up.
const MAX_WAIT: Duration = Duration::from_secs(24 * 3600);
/// How soon a worker looks again at a mute, a refusal, another node or the database.
const RETRY: Duration = Duration::from_secs(1);
/// The longest pause while the platform is out of reach. A change of its accounts ends the pause.
const MAX_OFFLINE_PAUSE: Duration = Duration::from_secs(15);
/// How long another node gets to finish its send if it no longer has the account.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long another node gets to finish its send if it still has the account.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(600);
const KNOWN_IDS: u32 = 100;

/// What a worker does after a step.
enum Next {
    Continue,
    /// The queue is empty, unless rows have come meanwhile.
    Idle,
    /// Another node is the one to send.
    Leave,
    Wait(Duration),
    /// Like `Wait`, but a change of the platform's accounts ends it.
    WaitForPlatform(Duration),
}

pub(super) struct SendWorker {
    components: Arc<Components>,
    agent: Agent,
    platform: Arc<Platform>,
    mailboxes: Arc<Mailboxes>,
    queue: QueueId,
    page: Page,
    /// Whether the store has rows that the page lacks.
    has_new_rows: bool,
    /// By the keys of their rows.
    callbacks: HashMap<String, OnOutcome>,
    not_before: Option<Instant>,
    /// Why this worker's last send gave no result, until the platform has said what became of it.
    doubt: Option<String>,
    offline_pause: Duration,
    push_quota: PushQuota,
    erasings: LaterErasings,
}

impl SendWorker {
    pub(super) fn new(
        components: Arc<Components>,
        agent: Agent,
        platform: Arc<Platform>,
        mailboxes: Arc<Mailboxes>,
        queue: QueueId,
    ) -> Self {
        Self {
            erasings: components.erasings.follow(&queue.conversation),
            components,
            agent,
            platform,
            mailboxes,
            queue,
            page: Page::empty(),
            has_new_rows: true,
            callbacks: HashMap::new(),
            not_before: None,
            doubt: None,
            offline_pause: RETRY,
            push_quota: PushQuota::default(),
        }
    }

    pub(super) async fn run(mut self) {
        let mailboxes = Arc::clone(&self.mailboxes);
        let mut account_changes = self.platform.account_changes();
        while !mailboxes.stopped.is_cancelled() {
            if let Some(moment) = self.not_before.take() {
                tokio::select! {
                    () = sleep_until(moment) => {}
                    () = mailboxes.stopped.cancelled() => break,
                }
            }
            account_changes.mark_unchanged();
            let next = self.step().await.unwrap_or_else(|error| {
                tracing::debug!("sending to {} waits: {error}", self.queue.conversation);
                self.read_again();
                Next::Wait(RETRY)
            });
            let (pause, follows_accounts) = match next {
                Next::Idle if mailboxes.close_if_empty(&self.queue) => return,
                Next::Continue | Next::Idle => continue,
                Next::Leave => break,
                Next::Wait(pause) => (pause, false),
                Next::WaitForPlatform(pause) => (pause, true),
            };
            tokio::select! {
                () = sleep(pause) => {}
                _ = account_changes.changed(), if follows_accounts => {}
                () = mailboxes.draining.cancelled() => break,
            }
        }
        mailboxes.close(&self.queue);
    }

    fn store(&self) -> Arc<dyn OutboxStore> {
        Arc::clone(&self.components.outbox.store)
    }

    fn read_again(&mut self) {
        (self.page, self.has_new_rows) = (Page::empty(), true);
    }

    /// Gives the erasings since the last call, or none if some were missed. They may have changed rows.
    fn take_erasings(&mut self) -> Option<Vec<Arc<Forgetting>>> {
        let erasings = self.erasings.take();
        if erasings.as_ref().is_none_or(|erasings| !erasings.is_empty()) {
            self.read_again();
        }
        erasings
    }

    /// The queue's account, which is empty if any will do.
    fn wanted_account(&self) -> &str {
        self.platform.ids.account_in(&self.queue.route).unwrap_or_default()
    }

    fn connected_account(&self) -> Option<String> {
        match self.wanted_account() {
            "" => self.platform.account_for(&self.queue.conversation),
            account => self.platform.is_connected(account).then(|| account.to_owned()),
        }
    }

    fn pace(&self) -> Duration {
        let capabilities = self.platform.adapter.capabilities();
        if self.queue.conversation.group_id().is_some() {
            capabilities.group_interval
        } else {
            capabilities.private_interval
        }
    }

    async fn step(&mut self) -> Result<Next, StoreError> {
        let (chat, account) = (self.queue.conversation.clone(), self.connected_account());
        let sender = nodes::node_for(&self.agent, &self.platform.ids, &chat, self.wanted_account());
        let must_confirm = self.doubt.is_some() && account.is_some();
        if sender.is_some_and(|node| node != self.agent.node()) && !must_confirm {
            return Ok(Next::Leave);
        }
        self.take_erasings();
        let is_paced = !self.pace().is_zero();
        self.has_new_rows |= self.mailboxes.collect(&self.queue, &mut self.callbacks);
        // Without pacing nothing overtakes, so new rows can wait until the page is used up.
        if (self.has_new_rows && (is_paced || self.page.is_empty()))
            || self.page.is_running_out(is_paced)
        {
            self.page = Page::read(&*self.store(), &self.queue).await?;
            self.has_new_rows = false;
        }
        if self.page.is_empty() {
            return Ok(Next::Idle);
        }
        self.page.sort(is_paced);
        if self.page.first_age() > MAX_WAIT {
            return self.expire().await;
        }
        let Some(account) = account.filter(|_| nodes::is_surely_alive(&self.agent)) else {
            let is_alone = self.agent.cluster().is_none();
            return Ok(Next::WaitForPlatform(if is_alone { MAX_OFFLINE_PAUSE } else { RETRY }));
        };
        if let Some((node, age)) = self.page.attempt() {
            return self.confirm(account, node, age).await;
        }
        if self.components.mutes.is_muted(&chat, &account) {
            return Ok(Next::Wait(RETRY));
        }
        self.send(account).await
    }

    fn address(&self, account: String, batch: &Batch) -> Address {
        let chat = self.platform.ids.chat(&self.queue.conversation);
        Address {
            chat,
            account,
            thread: batch.thread.clone(),
            reply_token: batch.reply_token.clone(),
        }
    }

    /// Takes the rows of the next message, and marks them. Gives none if another node was faster.
    async fn begin_attempt(&mut self) -> Result<Option<(Batch, NodeId)>, StoreError> {
        let (store, node) = (self.store(), self.agent.node());
        let max_chars = self.platform.adapter.capabilities().max_chars;
        let batch = self.page.take_next(&*store, max_chars).await?;
        let seqs = batch.seqs();
        let has_begun = self.until_written(|| store.begin_attempt(node, &seqs)).await?;
        if !has_begun {
            self.read_again();
        }
        Ok(has_begun.then_some((batch, node)))
    }

    /// Repeats a write through an outage. A failed one may have taken effect, and rows that were
    /// left marked would count as in doubt.
    async fn until_written<T, F>(&mut self, write: impl Fn() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        loop {
            match write().await {
                Err(error) if !matches!(error, StoreError::Fenced) => {
                    let pause = self.mailboxes.stopped.run_until_cancelled(sleep(RETRY / 2));
                    pause.await.ok_or(error)?;
                }
                written => return written,
            }
        }
    }

    async fn send(&mut self, account: String) -> Result<Next, StoreError> {
        let Some((mut batch, node)) = self.begin_attempt().await? else {
            return Ok(Next::Wait(RETRY / 5));
        };
        if batch.message.content.is_blank() {
            let cause = "its stored form cannot be read".to_owned();
            return self.finish(batch, node, SendResult::Failed, Outcome::Failed(cause)).await;
        }
        // While this process was frozen, another node may have taken over and sent the message.
        if !nodes::is_surely_alive(&self.agent) || node != self.agent.node() {
            self.put_back(&batch, node, SendResult::Postponed).await?;
            return Ok(Next::Wait(RETRY));
        }
        let to = self.address(account, &batch);
        batch.add_quote(&self.components, &self.queue.conversation);
        batch.add_names(&self.components.log, &self.platform.ids, &self.queue.conversation);
        // The answer to a request can come before the platform has confirmed the request.
        self.note_request_sent(&batch, true).await;
        let result = self.platform.send(&to, &batch.message).await;
        if !matches!(result, Ok(_) | Err(SendError::Unknown(_))) {
            self.note_request_sent(&batch, false).await;
        }
        if result.is_ok() {
            self.offline_pause = RETRY;
            self.push_quota.note_sent(&batch.seqs());
        }
        if result != Err(SendError::Offline) {
            let pause = if self.page.has_backlog() { Duration::ZERO } else { batch.pause };
            let pace = self.pace().max(pause);
            self.not_before = (!pace.is_zero()).then(|| Instant::now() + pace);
        }
        match result {
            Ok(id) => self.finish_as_sent(batch, node, to, id).await,
            Err(SendError::Offline) => {
                self.put_back(&batch, node, SendResult::Postponed).await?;
                Ok(self.wait_for_platform())
            }
            Err(SendError::RetryAfter(pause)) => {
                let (chat, seconds) = (&self.queue.conversation, pause.as_secs());
                tracing::info!("sending to {chat} pauses for {seconds} s, as the platform asks");
                self.put_back(&batch, node, SendResult::Postponed).await?;
                Ok(Next::Wait(pause.min(MAX_WAIT)))
            }
            Err(SendError::Rejected(cause)) => {
                let (mutes, chat) = (&self.components.mutes, &self.queue.conversation);
                tracing::warn!("sending to {chat}: {cause}");
                if mutes.explains_refusal(&self.platform, chat, &to.account).await {
                    self.put_back(&batch, node, SendResult::Postponed).await?;
                    return Ok(Next::Wait(RETRY));
                }
                self.count_failure(batch, node, cause).await
            }
            Err(SendError::PushThrottled(_))
                if self.push_quota.is_worth_waiting(batch.first_seq()) =>
            {
                tracing::info!(
                    "sending to {} waits for its quota of pushes",
                    self.queue.conversation
                );
                self.put_back(&batch, node, SendResult::Postponed).await?;
                Ok(Next::Wait(push_quota::PAUSE))
            }
            Err(SendError::PushRefused(reason) | SendError::PushThrottled(reason)) => {
                let texts = self.components.settings.now().language.texts();
                let cause = match to.reply_token {
                    Some(_) => texts.why_reply_and_push_refused(reason),
                    None => texts.why_push_refused(reason),
                };
                // Each of several answers may yet go as a reply to its own question.
                if batch.rows.len() > 1 {
                    return self.count_failure(batch, node, cause).await;
                }
                self.finish(batch, node, SendResult::Failed, Outcome::Failed(cause)).await
            }
            Err(SendError::Unknown(cause)) => {
                tracing::warn!("sending to {}: {cause}", self.queue.conversation);
                self.doubt = Some(cause);
                self.read_again();
                Ok(Next::Continue)
            }
        }
    }

    /// A bare `/approve` counts only for a request that has gone out.
    async fn note_request_sent(&mut self, batch: &Batch, is_sent: bool) {
        if let Some((asker, code)) =
            batch.asker.as_deref().zip(batch.message.approval_code.as_ref())
            && let Err(error) = self.agent.note_request_sent(&asker.into(), code, is_sent).await
        {
            tracing::warn!("the state of a request for approval was not stored: {error}");
        }
    }

    fn wait_for_platform(&mut self) -> Next {
        let pause = self.offline_pause;
        self.offline_pause = (pause * 2).min(MAX_OFFLINE_PAUSE);
        Next::WaitForPlatform(pause)
    }

    /// Whether another node may yet record the result of its attempt.
    async fn is_in_flight_on(&mut self, node: NodeId, age: Duration) -> Result<bool, StoreError> {
        let Some(cluster) = self.agent.cluster().filter(|_| node != self.agent.node()) else {
            return Ok(false);
        };
        let (members, _) = cluster.members();
        let has_account = members
            .iter()
            .filter(|member| member.node == node)
            .any(|member| member.routes.iter().any(|route| route.starts_with(&self.queue.route)));
        let limit = if has_account { ATTEMPT_TIMEOUT } else { HANDOVER_TIMEOUT };
        Ok(age < limit && cluster.is_alive(node).await?)
    }

    /// Asks the platform about the rows that `node` began to send `age` ago.
    async fn confirm(
        &mut self,
        account: String,
        node: NodeId,
        age: Duration,
    ) -> Result<Next, StoreError> {
        if self.is_in_flight_on(node, age).await? {
            self.read_again();
            return Ok(Next::Wait(RETRY / 5));
        }
        let store = self.store();
        // Another queue of the chat may have sent later messages, so only this one's count.
        let QueueId { conversation, route } = &self.queue;
        let earlier_ids = store.sent_ids(conversation, route, KNOWN_IDS).await?;
        let mut batch = self.page.take_attempt(&*store).await?;
        batch.add_names(&self.components.log, &self.platform.ids, conversation);
        let to = self.address(account, &batch);
        let send = UnconfirmedSend { message: &batch.message, age, earlier_ids: &earlier_ids };
        let delivery = self.platform.was_sent(&to, &send).await;
        let doubt = self.doubt.take();
        match (delivery, doubt) {
            (Delivery::Arrived(id), _) => self.finish_as_sent(batch, node, to, id).await,
            (Delivery::AskLater, doubt) => {
                self.doubt = doubt;
                self.read_again();
                let is_recent = age < HANDOVER_TIMEOUT;
                Ok(if is_recent { Next::Wait(RETRY / 2) } else { self.wait_for_platform() })
            }
            (Delivery::Missing, Some(cause)) => self.count_failure(batch, node, cause).await,
            // A crash says nothing against the message.
            (Delivery::Missing, None) => {
                self.put_back(&batch, node, SendResult::Postponed).await?;
                Ok(Next::Continue)
            }
            (Delivery::Unknown, doubt) => {
                let is_platform_failing = doubt.is_some();
                let cause = doubt.unwrap_or_else(|| "the bot stopped while it was sending".into());
                self.finish(batch, node, SendResult::Unknown, Outcome::Unknown(cause)).await?;
                // Each further send to a failing platform may cost another message.
                Ok(if is_platform_failing { self.wait_for_platform() } else { Next::Continue })
            }
        }
    }

    async fn expire(&mut self) -> Result<Next, StoreError> {
        let cause = format!("it has waited for {} hours", MAX_WAIT.as_secs() / 3600);
        if let Some((node, _)) = self.page.attempt() {
            let batch = self.page.take_attempt(&*self.store()).await?;
            self.doubt = None;
            return self.finish(batch, node, SendResult::Unknown, Outcome::Unknown(cause)).await;
        }
        match self.begin_attempt().await? {
            Some((batch, node)) => {
                self.finish(batch, node, SendResult::Failed, Outcome::Failed(cause)).await
            }
            None => Ok(Next::Wait(RETRY)),
        }
    }

    async fn count_failure(
        &mut self,
        batch: Batch,
        node: NodeId,
        cause: String,
    ) -> Result<Next, StoreError> {
        let failures = batch.rows.first().map_or(0, |row| row.failures) + 1;
        if failures >= MAX_ATTEMPTS {
            return self.finish(batch, node, SendResult::Failed, Outcome::Failed(cause)).await;
        }
        self.put_back(&batch, node, SendResult::Retry).await?;
        // The rows now go one by one, and that is another message.
        Ok(if batch.rows.len() > 1 { Next::Continue } else { Next::Wait(RETRY * failures) })
    }

    async fn end_attempt(
        &mut self,
        batch: &Batch,
        node: NodeId,
        result: &SendResult,
    ) -> Result<(), StoreError> {
        let (store, seqs) = (self.store(), batch.seqs());
        self.until_written(|| store.end_attempt(node, &seqs, result)).await
    }

    async fn put_back(
        &mut self,
        batch: &Batch,
        node: NodeId,
        result: SendResult,
    ) -> Result<(), StoreError> {
        self.read_again();
        self.end_attempt(batch, node, &result).await
    }

    async fn finish_as_sent(
        &mut self,
        batch: Batch,
        node: NodeId,
        to: Address,
        id: Option<String>,
    ) -> Result<Next, StoreError> {
        let erasings = self.take_erasings();
        let Components { log, settings, .. } = &*self.components;
        let now = settings.now().timezone.now();
        let mut entry = Entry::own(&self.platform.ids, to, id.clone(), batch.logged.clone(), now);
        for forgetting in erasings.iter().flatten() {
            entry = entry.without(forgetting).unwrap_or(entry);
        }
        let entry = Arc::new(if erasings.is_some() { entry } else { entry.erased() });
        log.add(&entry);
        log.save(&entry);
        self.finish(batch, node, SendResult::Sent(id), Outcome::Delivered).await
    }

    /// Gives the rows their last state, and tells those who are to know.
    async fn finish(
        &mut self,
        batch: Batch,
        node: NodeId,
        result: SendResult,
        outcome: Outcome,
    ) -> Result<Next, StoreError> {
        let chat = &self.queue.conversation;
        if let Outcome::Failed(cause) | Outcome::Unknown(cause) = &outcome {
            tracing::error!("a message to {chat} is marked `{}`: {cause}", result.state());
            if let Some(first) = batch.rows.first().filter(|_| !batch.is_alert) {
                let hint = match (&first.question, &batch.asker) {
                    (Some(id), _) => format!(" (/why {id})"),
                    (None, Some(asker)) => format!(" (for {asker})"),
                    (None, None) => String::new(),
                };
                let loss = Loss::new(chat, batch.rows.len(), &format!("{cause}{hint}"));
                self.components.losses.record(&first.key, loss).await;
            }
        }
        // A row can be read before the dispatcher has handed over its callback.
        self.has_new_rows |= self.mailboxes.collect(&self.queue, &mut self.callbacks);
        for row in &batch.rows {
            match (self.callbacks.remove(&row.key), &row.question) {
                (Some(callback), _) => callback(&outcome),
                // An earlier run of the program, or another node, has made this answer.
                (None, Some(question)) if !matches!(outcome, Outcome::Delivered) => {
                    self.components.log.note_lost_answer(chat, question, &outcome).await;
                }
                (None, _) => {}
            }
        }
        self.end_attempt(&batch, node, &result).await?;
        let bytes = batch.rows.iter().map(|row| row.bytes).sum();
        self.components.outbox.note_settled(&self.queue, batch.rows.len(), bytes);
        Ok(Next::Continue)
    }
}
