//! Which node takes a message that several have heard.
//!
//! Each chat has a first node, which all work out alike from the list of nodes. That takes its chatter
//! with no word to the database. What asks for an answer is claimed there: by the first node at once,
//! and by the others a little later, in case the first has failed.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use vicky_core::{
    Agent, ConversationId, Inbound, StoreError,
    coordination::{Claim, Cluster},
    fingerprint,
};

use crate::{arrival::Arrival, hub::Hub, outbox::Letter, wake::Verdict};

const STAND_BY: Duration = Duration::from_secs(2);
const ASK_AGAIN: Duration = Duration::from_millis(400);
/// How long a message waits for the database, or for the node that has claimed it.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_PER_CHAT: usize = 1024;

pub(crate) fn route_of(account: &str) -> String {
    format!("qq:{account}")
}

/// Clones share the lanes.
#[derive(Clone)]
pub(crate) struct Sharing {
    agent: Agent,
    hub: Arc<Hub>,
    /// A chat is in here for as long as a task is working through its messages.
    lanes: Arc<Mutex<HashMap<ConversationId, VecDeque<Heard>>>>,
}

struct Heard {
    arrival: Arrival,
    verdict: Verdict,
    came: Instant,
    is_first: bool,
}

impl Heard {
    /// A command is not run again. And only this node knows that it has paused a sender.
    fn is_settled_at_once(&self) -> bool {
        self.verdict == Verdict::Paused
            || Inbound::parse_command(&self.arrival.inbound.text).is_some()
    }

    /// Each node throws its own dice, so only the first one's count.
    fn needs_claim(&self) -> bool {
        self.is_settled_at_once() || (self.verdict.wakes() && self.verdict != Verdict::Chance)
    }

    fn key(&self, known_as: &[&str]) -> String {
        let Arrival { inbound, time, .. } = &self.arrival;
        let (time, speaker) = (time.unwrap_or_default().to_string(), inbound.speaker.id.as_str());
        let parts = [known_as, &[speaker, &time, &inbound.text]].concat();
        format!("{} {:x}", inbound.conversation, fingerprint(&parts))
    }
}

impl Sharing {
    pub(crate) fn new(agent: Agent, hub: Arc<Hub>) -> Self {
        Self { agent, hub, lanes: Arc::default() }
    }

    /// Rendezvous hashing: when a node comes or goes, only its own chats move.
    fn ranks_first(&self, cluster: &dyn Cluster, chat: &ConversationId, account: &str) -> bool {
        let ((members, _), route, chat) = (cluster.members(), route_of(account), chat.to_string());
        let nodes = members.iter().filter(|it| it.routes.contains(&route)).map(|it| it.node);
        let rank =
            |node: &i64| fastrand::Rng::with_seed(fingerprint(&[&chat, &node.to_string()])).u64(..);
        nodes.max_by_key(rank).is_none_or(|first| first == self.agent.node())
    }

    /// Whether this node takes what is not claimed. One that may count as dead takes nothing.
    pub(crate) fn looks_after(&self, chat: &ConversationId, account: &str) -> bool {
        self.agent.cluster().is_none_or(|it| it.members().1 && self.ranks_first(it, chat, account))
    }

    pub(crate) fn take(&self, arrival: Arrival, verdict: Verdict) {
        let Some(cluster) = self.agent.cluster().filter(|_| verdict.is_heard()) else {
            return drop(arrival.hand_over(verdict, &self.hub, &self.agent, None));
        };
        let (chat, speaker) =
            (arrival.inbound.conversation.clone(), route_of(arrival.inbound.speaker.id.as_str()));
        if cluster.members().0.iter().any(|it| it.routes.contains(&speaker)) {
            return drop(arrival.log(Verdict::Own, &self.hub));
        }
        let is_first = self.ranks_first(cluster, &chat, &arrival.account);
        let heard = Heard { arrival, verdict, came: Instant::now(), is_first };
        if !heard.needs_claim() && !self.looks_after(&chat, &heard.arrival.account) {
            return self.leave_to_another(heard);
        }
        match self.lanes.lock().entry(chat) {
            Entry::Occupied(lane) if lane.get().len() >= MAX_PER_CHAT => {}
            Entry::Occupied(lane) => lane.into_mut().push_back(heard),
            Entry::Vacant(lane) => {
                tokio::spawn(self.clone().work_through(lane.key().clone()));
                lane.insert([heard].into());
            }
        }
    }

    fn leave_to_another(&self, Heard { arrival, verdict, .. }: Heard) {
        let trace = arrival.log(verdict, &self.hub).and_then(|(it, _)| it.trace().cloned());
        let words =
            self.hub.config().language.pick("It was left to another node.", "交由其他节点处理。");
        trace.into_iter().for_each(|it| it.note(words));
    }

    async fn work_through(self, chat: ConversationId) {
        let next = || {
            let mut lanes = self.lanes.lock();
            lanes.get_mut(&chat)?.pop_front().or_else(|| lanes.remove(&chat).and(None))
        };
        while let (Some(heard), Some(cluster)) = (next(), self.agent.cluster()) {
            if !heard.needs_claim() {
                heard.arrival.hand_over(heard.verdict, &self.hub, &self.agent, None);
                continue;
            }
            let Arrival { account, inbound, .. } = &heard.arrival;
            let key = heard.key(&[account, inbound.id.as_deref().unwrap_or_default()]);
            match self.wins(cluster, &heard, &key).await {
                Ok(true) => self.handle(heard, key),
                Ok(false) => self.leave_to_another(heard),
                Err(error) => self.apologise(heard, &error),
            }
        }
    }

    async fn wins(
        &self,
        cluster: &dyn Cluster,
        heard: &Heard,
        key: &str,
    ) -> Result<bool, StoreError> {
        if !heard.is_first {
            sleep_until(heard.came + STAND_BY).await;
        }
        let claim = async || {
            // Each of our accounts in a group gets it under another id.
            let is_ours = heard.arrival.is_plainly_for_the_bot()
                || cluster.is_first(&heard.key(&[]), &heard.arrival.account).await?;

            if is_ours {
                cluster.claim(key, heard.is_settled_at_once()).await
            } else {
                Ok(Claim::Settled)
            }
        };
        while !self.agent.is_closing() {
            match claim().await {
                Ok(Claim::Pending) | Err(_) if heard.came.elapsed() < PATIENCE => {
                    sleep(ASK_AGAIN).await
                }
                outcome => return outcome.map(|it| it == Claim::Won),
            }
        }
        Ok(false)
    }

    /// A stored job settles the claim. If it comes to none, the end of the handling does.
    fn handle(&self, heard: Heard, key: String) {
        let (is_settled, agent) = (heard.is_settled_at_once(), self.agent.clone());
        let turn = heard.arrival.hand_over(heard.verdict, &self.hub, &agent, Some(key.clone()));
        let Some(turn) = turn.filter(|_| !is_settled) else { return };
        tokio::spawn(async move {
            turn.await.ok();
            agent.cluster().filter(|_| !agent.is_closing())?.settle_claim(&key).await.ok()
        });
    }

    fn apologise(&self, Heard { arrival, verdict, is_first, .. }: Heard, error: &StoreError) {
        let (chat, account) = (arrival.inbound.conversation.clone(), arrival.account.clone());
        tracing::error!("a message in {chat} stays unanswered: {error}");
        if is_first && verdict.wakes() {
            let text = self.hub.config().language.pick(
                "My database is out of reach. Please ask again in a moment.",
                "暂时连不上数据库，请稍后再问。",
            );
            self.hub.post(&chat, Letter::new(text.into()).from(&account)).ok();
        }
        arrival.log(verdict, &self.hub);
    }
}
