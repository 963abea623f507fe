//! Requests that wait for their owner's code. They are stored, so any node can take that.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{sync::Notify, time::timeout};

use crate::{
    agent::Agent,
    forgetting::Forgetting,
    identity::{ConversationId, Role, UserId},
    inbound::Inbound,
    question::ANONYMOUS,
    store::{StateStore, StoreError},
    tool::{ToolKind, ToolSpec},
};

/// Keys are a person's id, a line break and a code. Values are [`HeldRequest`] as JSON.
const NAMESPACE: &str = "approvals";
const LIFETIME: Duration = Duration::from_secs(300);
const MAX_PER_USER: usize = 16;
const MAX_IN_ALL: usize = 1024;
/// All questions of text alone have one speaker, who must leave room for everyone else.
const MAX_ANONYMOUS: usize = MAX_IN_ALL / 2;
/// How often a waiting call looks in the store for an approval that was given on another node.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A risky call that waits for `/approve CODE`, or for [`Agent::approve`]. The calls of one step share a code.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingApproval {
    /// The code.
    pub code: String,
    /// The person for whom the call was made, and who may approve it.
    pub user: UserId,
    /// Where the code must be sent.
    pub conversation: ConversationId,
    /// The tool.
    pub tool: String,
    /// Exactly what it would get.
    pub arguments: Value,
    /// How much longer the code works.
    pub time_left: Duration,
    /// The whole request, as in [`Event::ApprovalNeeded`](crate::Event::ApprovalNeeded).
    pub text: String,
    /// The role that its owner had when it was made.
    pub(crate) role: Role,
    pub(crate) had_own_context: bool,
}

/// Who hears the result.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AfterApproval {
    Person,
    Turn,
    /// The call itself is still waiting, as a sub-agent's must: its context ends with its work.
    Waiter,
    /// That call may go on.
    Released,
}

/// One call of a request. It is stored too.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HeldCall {
    is_command: bool,
    pub(crate) name: String,
    pub(crate) arguments: Value,
}

impl HeldCall {
    pub(super) fn new(tool: &ToolSpec, arguments: Value) -> Self {
        Self { is_command: tool.kind == ToolKind::Command, name: tool.name.clone(), arguments }
    }

    pub(crate) fn kind(&self) -> ToolKind {
        if self.is_command { ToolKind::Command } else { ToolKind::Tool }
    }
}

/// The stored form. Released data must stay readable: add, never rename or remove.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HeldRequest {
    #[serde(flatten)]
    first: HeldCall,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    later: Vec<HeldCall>,
    pub(crate) sequel: AfterApproval,
    conversation: String,
    expiry: DateTime<Utc>,
    /// The role that its owner had.
    #[serde(default)]
    role: Role,
    /// Whether its turn had a context of its own, and so must stay out of the stored history.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    had_own_context: bool,
    #[serde(default)]
    pub(crate) code: String,
    /// What its owner is shown.
    #[serde(default)]
    pub(super) text: String,
    /// When a channel that queues its messages began to send that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sent_at: Option<DateTime<Utc>>,
}

impl HeldRequest {
    pub(crate) fn calls(&self) -> impl Iterator<Item = &HeldCall> {
        std::iter::once(&self.first).chain(&self.later)
    }

    fn read(json: &str) -> Option<Self> {
        serde_json::from_str::<Self>(json).ok().filter(|held| held.expiry > Utc::now())
    }

    fn json(&self) -> Result<String, StoreError> {
        serde_json::to_string(self).map_err(StoreError::backend)
    }

    fn is_open(&self) -> bool {
        self.sequel != AfterApproval::Released
    }

    fn is_in(&self, conversation: &ConversationId) -> bool {
        self.conversation == conversation.to_string()
    }
}

/// The questions whose calls wait, under the keys of their requests. They hold closures and
/// histories that are not stored, so they end with the process.
type Questions = Arc<Mutex<HashMap<String, Inbound>>>;

/// Dropping it makes the code void.
pub(crate) struct Code {
    pub(crate) digits: String,
    key: String,
    store: Arc<dyn StateStore>,
    questions: Questions,
}

impl Code {
    pub(crate) fn keep_until_expiry(self) {
        tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            drop(self);
        });
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let (store, key) = (Arc::clone(&self.store), std::mem::take(&mut self.key));
        self.questions.lock().remove(&key);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { store.put(NAMESPACE, &key, None).await });
        }
    }
}

pub(crate) struct Approvals {
    store: Arc<dyn StateStore>,
    decided: Notify,
    questions: Questions,
}

fn key(user: &UserId, code: &str) -> String {
    format!("{user}\n{code}")
}

impl Approvals {
    pub(crate) fn new(store: Arc<dyn StateStore>) -> Self {
        Self { store, decided: Notify::new(), questions: Questions::default() }
    }

    /// The question that has led to a request, if that was asked in this process.
    pub(crate) fn question_of(&self, user: &UserId, code: &str) -> Option<Inbound> {
        self.questions.lock().get(&key(user, code)).cloned()
    }

    /// The code is no secret: it works only for this speaker.
    pub(super) async fn hold(
        &self,
        inbound: &Inbound,
        calls: Vec<HeldCall>,
        sequel: AfterApproval,
        text_with: impl Fn(&str) -> String,
    ) -> Result<Code, StoreError> {
        let Inbound { conversation, speaker, .. } = inbound;
        let (first, later) =
            calls.split_first().ok_or_else(|| StoreError::backend("a request needs a call"))?;
        self.make_room(&speaker.id).await?;
        loop {
            let digits = fastrand::u32(100_000..1_000_000).to_string();
            let held = HeldRequest {
                first: first.clone(),
                later: later.to_vec(),
                sequel,
                conversation: conversation.to_string(),
                expiry: Utc::now() + LIFETIME,
                role: speaker.role,
                had_own_context: inbound.has_own_context(),
                code: digits.clone(),
                text: text_with(&digits),
                sent_at: None,
            };
            let key = key(&speaker.id, &digits);
            if self.store.swap(NAMESPACE, &key, None, Some(&held.json()?)).await? {
                if inbound.question().is_some() {
                    self.questions.lock().insert(key.clone(), inbound.clone());
                }
                let (store, questions) = (Arc::clone(&self.store), Arc::clone(&self.questions));
                return Ok(Code { digits, key, store, questions });
            }
        }
    }

    /// One person's flood pushes out their own calls, not those of others.
    async fn make_room(&self, user: &UserId) -> Result<(), StoreError> {
        let rows = self.store.list(NAMESPACE, "").await?.into_iter();
        let mut all =
            Vec::from_iter(rows.map(|(key, it)| (HeldRequest::read(&it).map(|it| it.expiry), key)));
        all.sort();
        let (expired, open) = all.split_at(all.partition_point(|(expiry, _)| expiry.is_none()));
        let own = open.iter().filter(|(_, it)| it.starts_with(&key(user, "")));
        let most = if user.as_str() == ANONYMOUS { MAX_ANONYMOUS } else { MAX_PER_USER };
        let oldest = own.rev().nth(most - 1).or(open.iter().nth_back(MAX_IN_ALL - 1));
        for (_, key) in expired.iter().chain(oldest) {
            self.store.put(NAMESPACE, key, None).await?;
            self.questions.lock().remove(key);
        }
        Ok(())
    }

    /// Drops a conversation's requests that hold something which is forgotten, also expired ones.
    pub(crate) async fn erase(
        &self,
        conversation: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        for (key, json) in self.store.list(NAMESPACE, "").await? {
            let Ok(held) = serde_json::from_str::<HeldRequest>(&json) else { continue };
            let made_ms = (held.expiry - LIFETIME).timestamp_millis();
            let repeats = |call: &HeldCall| {
                forgetting.remove_repeats_in_json(&mut call.arguments.clone(), made_ms)
            };
            let owner = key.rsplit_once('\n').map_or("", |(owner, _)| owner);
            if held.is_in(conversation)
                && (forgetting.takes_all_of(&owner.into()) || held.calls().any(repeats))
            {
                self.store.put(NAMESPACE, &key, None).await?;
                self.questions.lock().remove(&key);
                self.decided.notify_waiters();
            }
        }
        Ok(())
    }

    /// Whether the owner allows a call that was held with [`AfterApproval::Waiter`].
    pub(crate) async fn wait_for(&self, code: Code) -> bool {
        let decision = async {
            loop {
                let decided = self.decided.notified();
                let row = self.store.get(NAMESPACE, &code.key).await;
                match row.map(|it| it.as_deref().and_then(HeldRequest::read).map(|it| it.sequel)) {
                    Ok(None) => return false,
                    Ok(Some(AfterApproval::Released)) => return true,
                    _ => _ = timeout(LOOK_EVERY, decided).await,
                }
            }
        };
        timeout(LIFETIME, decision).await.unwrap_or(false)
    }

    /// The open request under this key, and the text that is stored for it.
    async fn find(&self, key: &str) -> Result<Option<(HeldRequest, String)>, StoreError> {
        let json = self.store.get(NAMESPACE, key).await?;
        Ok(json.as_deref().and_then(HeldRequest::read).filter(HeldRequest::is_open).zip(json))
    }

    /// A person's open requests, oldest first.
    async fn of(&self, user: &UserId) -> Result<Vec<HeldRequest>, StoreError> {
        let prefix = key(user, "");
        let read = |(key, json): (String, String)| {
            let held = HeldRequest::read(&json).filter(HeldRequest::is_open)?;
            Some(HeldRequest { code: key.strip_prefix(&prefix)?.to_owned(), ..held })
        };
        let rows = self.store.list(NAMESPACE, &prefix).await?;
        let mut requests = Vec::from_iter(rows.into_iter().filter_map(read));
        requests.sort_by_key(|held| held.expiry);
        Ok(requests)
    }

    /// The speaker's open requests in the conversation of this message.
    pub(crate) async fn waiting_for(
        &self,
        inbound: &Inbound,
    ) -> Result<Vec<HeldRequest>, StoreError> {
        let mut requests = self.of(&inbound.speaker.id).await?;
        requests.retain(|held| held.is_in(&inbound.conversation));
        Ok(requests)
    }

    /// The request that a bare `/approve` means: the only one that waits, if it went out before the
    /// message came in. With `is_queued`, it has gone out only once the channel has said so.
    pub(crate) async fn only_one_seen(
        &self,
        inbound: &Inbound,
        is_queued: bool,
    ) -> Result<Option<HeldRequest>, StoreError> {
        let Ok([held]) = <[_; 1]>::try_from(self.waiting_for(inbound).await?) else {
            return Ok(None);
        };
        let shown_at = if is_queued { held.sent_at } else { Some(held.expiry - LIFETIME) };
        Ok(shown_at.is_some_and(|shown_at| shown_at <= inbound.sent_at).then_some(held))
    }

    /// The request that this message would approve with `code`, which stays good.
    pub(crate) async fn peek(
        &self,
        inbound: &Inbound,
        code: &str,
    ) -> Result<Option<HeldRequest>, StoreError> {
        let found = self.find(&key(&inbound.speaker.id, code)).await?;
        let held = found.map(|(held, _)| HeldRequest { code: code.to_owned(), ..held });
        Ok(held.filter(|held| held.is_in(&inbound.conversation)))
    }

    /// Uses up a code, and says whether this message was the first to do so.
    pub(crate) async fn redeem(&self, inbound: &Inbound, code: &str) -> Result<bool, StoreError> {
        let key = key(&inbound.speaker.id, code);
        while let Some((held, json)) = self.find(&key).await?
            && held.is_in(&inbound.conversation)
        {
            let left = (held.sequel == AfterApproval::Waiter)
                .then(|| HeldRequest { sequel: AfterApproval::Released, ..held }.json());
            if self.store.swap(NAMESPACE, &key, Some(&json), left.transpose()?.as_deref()).await? {
                self.questions.lock().remove(&key);
                self.decided.notify_waiters();
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Agent {
    /// The calls that wait for this person's word, oldest first.
    pub async fn approvals(&self, user: &UserId) -> Result<Vec<PendingApproval>, StoreError> {
        let describe = |held: &HeldRequest, call: &HeldCall| {
            Some(PendingApproval {
                code: held.code.clone(),
                user: user.clone(),
                conversation: held.conversation.parse().ok()?,
                tool: call.name.clone(),
                arguments: call.arguments.clone(),
                time_left: (held.expiry - Utc::now()).to_std().ok()?,
                text: held.text.clone(),
                role: held.role,
                had_own_context: held.had_own_context,
            })
        };
        let requests = self.gate().approvals.of(user).await?;
        let calls = requests.iter().flat_map(|held| held.calls().map(move |call| (held, call)));
        Ok(calls.filter_map(|(held, call)| describe(held, call)).collect())
    }

    /// Learns from a channel that [queues its messages](crate::coordination::Responder::queues_messages)
    /// that it is about to send a request, or with `is_sent` false, that the request has not gone out.
    pub async fn note_request_sent(
        &self,
        user: &UserId,
        code: &str,
        is_sent: bool,
    ) -> Result<(), StoreError> {
        let (approvals, key) = (&self.gate().approvals, key(user, code));
        if let Some((held, json)) = approvals.find(&key).await? {
            let noted = HeldRequest { sent_at: is_sent.then(Utc::now), ..held }.json()?;
            approvals.store.swap(NAMESPACE, &key, Some(&json), Some(&noted)).await?;
        }
        Ok(())
    }

    /// Makes one of this person's codes void, and says whether there was such a code.
    pub async fn decline(&self, user: &UserId, code: &str) -> Result<bool, StoreError> {
        let is_pending = self.approvals(user).await?.iter().any(|it| it.code == code);
        if is_pending {
            self.conversations().state.put(NAMESPACE, &key(user, code), None).await?;
            self.gate().approvals.questions.lock().remove(&key(user, code));
            self.gate().approvals.decided.notify_waiters();
        }
        Ok(is_pending)
    }
}
