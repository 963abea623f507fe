//! Risky calls that wait for their owner's code. They are stored, so any node can take that.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{sync::Notify, time::timeout};

use crate::{
    agent::{Agent, built_in::APPROVE},
    identity::{ConversationId, UserId},
    inbound::Inbound,
    store::{StateStore, StoreError},
    tool::ToolKind,
};

/// Keys are a person's id, a line break and a code. Values are [`HeldCall`] as JSON.
const NAMESPACE: &str = "approvals";
const LIFETIME: Duration = Duration::from_secs(300);
const MAX_PER_USER: usize = 16;
const MAX_IN_ALL: usize = 1024;
/// How often a waiting call looks in the store for an approval that was given on another node.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A risky call that waits for `/approve CODE`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingApproval {
    /// The code.
    pub code: String,
    /// Where it must be sent.
    pub conversation: ConversationId,
    /// The tool.
    pub tool: String,
    /// Exactly what it would get.
    pub arguments: Value,
    /// How much longer the code works.
    pub time_left: Duration,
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

/// The stored form. Released data must stay readable: add, never rename or remove.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HeldCall {
    is_command: bool,
    pub(crate) name: String,
    pub(crate) arguments: Value,
    pub(crate) sequel: AfterApproval,
    conversation: String,
    expiry: DateTime<Utc>,
}

impl HeldCall {
    pub(crate) fn kind(&self) -> ToolKind {
        if self.is_command { ToolKind::Command } else { ToolKind::Tool }
    }

    fn read(json: &str) -> Option<Self> {
        serde_json::from_str::<Self>(json).ok().filter(|it| it.expiry > Utc::now())
    }

    fn json(&self) -> Result<String, StoreError> {
        serde_json::to_string(self).map_err(StoreError::backend)
    }
}

/// Dropping it makes the code void.
pub(crate) struct Code {
    pub(crate) digits: String,
    key: String,
    store: Arc<dyn StateStore>,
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
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { store.put(NAMESPACE, &key, None).await });
        }
    }
}

pub(crate) struct Approvals {
    store: Arc<dyn StateStore>,
    decided: Notify,
}

fn key(user: &UserId, code: &str) -> String {
    format!("{user}\n{code}")
}

impl Approvals {
    pub(crate) fn new(store: Arc<dyn StateStore>) -> Self {
        Self { store, decided: Notify::new() }
    }

    /// The code is no secret: it works only for this speaker.
    pub(crate) async fn hold(
        &self,
        Inbound { conversation, speaker, .. }: &Inbound,
        (kind, name): (ToolKind, &str),
        arguments: &Value,
        sequel: AfterApproval,
    ) -> Result<Code, StoreError> {
        self.make_room(&speaker.id).await?;
        let held = HeldCall {
            is_command: kind == ToolKind::Command,
            name: name.to_owned(),
            arguments: arguments.clone(),
            sequel,
            conversation: conversation.to_string(),
            expiry: Utc::now() + LIFETIME,
        };
        loop {
            let digits = fastrand::u32(100_000..1_000_000).to_string();
            let key = key(&speaker.id, &digits);
            if self.store.swap(NAMESPACE, &key, None, Some(&held.json()?)).await? {
                return Ok(Code { digits, key, store: Arc::clone(&self.store) });
            }
        }
    }

    /// One person's flood pushes out their own calls, not those of others.
    async fn make_room(&self, user: &UserId) -> Result<(), StoreError> {
        let rows = self.store.list(NAMESPACE, "").await?.into_iter();
        let mut all =
            Vec::from_iter(rows.map(|(key, it)| (HeldCall::read(&it).map(|it| it.expiry), key)));
        all.sort();
        let (expired, open) = all.split_at(all.partition_point(|(expiry, _)| expiry.is_none()));
        let own = open.iter().filter(|(_, it)| it.starts_with(&key(user, "")));
        let oldest = own.rev().nth(MAX_PER_USER - 1).or(open.iter().nth_back(MAX_IN_ALL - 1));
        for (_, key) in expired.iter().chain(oldest) {
            self.store.put(NAMESPACE, key, None).await?;
        }
        Ok(())
    }

    /// Whether the owner allows a call that was held with [`AfterApproval::Waiter`].
    pub(crate) async fn wait_for(&self, code: Code) -> bool {
        let decision = async {
            loop {
                let decided = self.decided.notified();
                let row = self.store.get(NAMESPACE, &code.key).await;
                match row.map(|it| it.as_deref().and_then(HeldCall::read).map(|it| it.sequel)) {
                    Ok(None) => return false,
                    Ok(Some(AfterApproval::Released)) => return true,
                    _ => _ = timeout(LOOK_EVERY, decided).await,
                }
            }
        };
        timeout(LIFETIME, decision).await.unwrap_or(false)
    }

    /// The call that this message would approve, and the text that is stored for it.
    async fn find(
        &self,
        inbound: &Inbound,
        key: &str,
    ) -> Result<Option<(HeldCall, String)>, StoreError> {
        let fits = |held: &HeldCall| {
            held.conversation == inbound.conversation.to_string()
                && held.sequel != AfterApproval::Released
        };
        let json = self.store.get(NAMESPACE, key).await?;
        Ok(json.as_deref().and_then(HeldCall::read).filter(fits).zip(json))
    }

    /// Like [`Approvals::redeem`], but the code stays good.
    pub(crate) async fn peek(
        &self,
        inbound: &Inbound,
        code: &str,
    ) -> Result<Option<HeldCall>, StoreError> {
        Ok(self.find(inbound, &key(&inbound.speaker.id, code)).await?.map(|(held, _)| held))
    }

    /// Gives up the call that this message approves, if it approves any.
    pub(crate) async fn redeem(
        &self,
        inbound: &Inbound,
        code: &str,
    ) -> Result<Option<HeldCall>, StoreError> {
        let key = key(&inbound.speaker.id, code);
        let Some((held, json)) = self.find(inbound, &key).await? else { return Ok(None) };
        let left = (held.sequel == AfterApproval::Waiter)
            .then(|| HeldCall { sequel: AfterApproval::Released, ..held.clone() }.json());
        let is_first =
            self.store.swap(NAMESPACE, &key, Some(&json), left.transpose()?.as_deref()).await?;
        self.decided.notify_waiters();
        Ok(is_first.then_some(held))
    }
}

pub(crate) fn code_in(inbound: &Inbound) -> Option<String> {
    let (name, code) = Inbound::parse_command(&inbound.text)?;
    let number: u32 =
        name.eq_ignore_ascii_case(APPROVE).then(|| crate::read_number(code)).flatten()?;
    Some(number.to_string())
}

impl Agent {
    /// The calls that wait for this person's word, oldest first.
    pub async fn approvals(&self, user: &UserId) -> Result<Vec<PendingApproval>, StoreError> {
        let prefix = key(user, "");
        let describe = |(key, json): (String, String)| {
            let held = HeldCall::read(&json).filter(|it| it.sequel != AfterApproval::Released)?;
            Some(PendingApproval {
                code: key.strip_prefix(&prefix)?.to_owned(),
                conversation: held.conversation.parse().ok()?,
                tool: held.name,
                arguments: held.arguments,
                time_left: (held.expiry - Utc::now()).to_std().ok()?,
            })
        };
        let mut pending = Vec::from_iter(
            self.conversations()
                .state
                .list(NAMESPACE, &prefix)
                .await?
                .into_iter()
                .filter_map(describe),
        );
        pending.sort_by_key(|it| it.time_left);
        Ok(pending)
    }

    /// Makes one of this person's codes void, and says whether there was such a code.
    pub async fn decline(&self, user: &UserId, code: &str) -> Result<bool, StoreError> {
        let is_pending = self.approvals(user).await?.iter().any(|it| it.code == code);
        if is_pending {
            self.conversations().state.put(NAMESPACE, &key(user, code), None).await?;
            self.gate().approvals.decided.notify_waiters();
        }
        Ok(is_pending)
    }
}
