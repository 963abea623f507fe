//! Friend and group requests. No action lists them all, so they are stored as they arrive.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use vicky_core::{StateStore, StoreError};

use crate::event::{id, text};

/// Keys are ids, and values are requests as JSON.
const NAMESPACE: &str = "qq-requests";
const MAX_PER_KIND: usize = 200;
const MAX_CHARS: usize = 300;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Friend,
    /// The bot is invited into a group.
    Invite,
    /// Someone wants into a group.
    Join,
}

/// Released data must stay readable: only add to it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) id: u64,
    pub(crate) kind: Kind,
    pub(crate) account: String,
    pub(crate) user: String,
    pub(crate) group: Option<String>,
    pub(crate) comment: String,
    /// Opaque, and different in each implementation.
    pub(crate) flag: String,
    /// In seconds since 1970.
    pub(crate) time: i64,
}

impl Request {
    pub(crate) fn read(event: &Value, now: i64) -> Option<Self> {
        let kind = match (text(event, "request_type"), text(event, "sub_type")) {
            ("friend", _) => Kind::Friend,
            ("group", "invite") => Kind::Invite,
            ("group", _) => Kind::Join,
            _ => return None,
        };
        let flag = event.get("flag")?;
        Some(Self {
            id: 0,
            kind,
            account: id(event.get("self_id")?)?,
            user: id(event.get("user_id")?)?,
            group: event.get("group_id").and_then(id),
            comment: text(event, "comment").chars().take(MAX_CHARS).collect(),
            flag: flag
                .as_str()
                .map(str::to_owned)
                .or_else(|| id(flag))
                .filter(|it| it.len() <= MAX_CHARS)?,
            time: now,
        })
    }
}

pub(crate) struct Requests {
    store: Arc<dyn StateStore>,
    /// Tokio's lock is fair, so a list that is asked for later sees all that arrived before.
    changing: tokio::sync::Mutex<()>,
}

impl Requests {
    pub(crate) fn new(store: Arc<dyn StateStore>) -> Self {
        Self { store, changing: Default::default() }
    }

    /// It takes the place of an earlier one from the same person.
    pub(crate) async fn add(&self, mut new: Request) -> Result<(), StoreError> {
        let _changing = self.changing.lock().await;
        let all = self.read().await?;
        // An id is never used twice, so an approval cannot pass to a later request.
        new.id = all
            .last()
            .map_or(0, |last| last.id + 1)
            .max(new.time.unsigned_abs() * 1000 + fastrand::u64(..1000));
        let (twins, others): (Vec<_>, Vec<_>) =
            all.iter().filter(|old| old.kind == new.kind).partition(|old| {
                (&old.account, &old.user, &old.group) == (&new.account, &new.user, &new.group)
            });
        if twins.iter().any(|old| old.flag == new.flag) {
            return Ok(());
        }
        // The new one is stored first, so that a failure in between leaves the person with a request.
        let value = serde_json::to_string(&new).map_err(StoreError::backend)?;
        self.store.put(NAMESPACE, &new.id.to_string(), Some(&value)).await?;
        for old in twins.into_iter().chain(others.into_iter().rev().skip(MAX_PER_KIND - 1)) {
            self.remove(old.id).await?;
        }
        Ok(())
    }

    /// Oldest first.
    pub(crate) async fn list(&self, kind: Kind) -> Result<Vec<Request>, StoreError> {
        let _changing = self.changing.lock().await;
        let (mut requests, mut seen) = (Vec::new(), HashSet::new());
        for request in self.read().await?.into_iter().filter(|request| request.kind == kind) {
            if seen.insert((request.account.clone(), request.flag.clone())) {
                requests.push(request);
            } else {
                // Several nodes have heard it, and have stored it at the same moment.
                self.remove(request.id).await?;
            }
        }
        Ok(requests)
    }

    async fn read(&self) -> Result<Vec<Request>, StoreError> {
        let rows = self.store.list(NAMESPACE, "").await?;
        Ok(rows.iter().filter_map(|(_, value)| serde_json::from_str(value).ok()).collect())
    }

    pub(crate) async fn remove(&self, id: u64) -> Result<(), StoreError> {
        self.store.put(NAMESPACE, &id.to_string(), None).await
    }
}
