//! Turns and commands per minute, and who has already been told of a limit.

use std::{collections::VecDeque, num::NonZeroUsize, time::Duration};

use chrono::NaiveDate;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::limits::{Account, LimitError, Limits, Payer};
use crate::{
    identity::{ConversationId, ConversationKind, UserId},
    inbound::Inbound,
};

const MINUTE: Duration = Duration::from_secs(60);
/// The last third of a shared rate is kept for people who have had fewer turns in the last minute.
const FREQUENT_TURNS: usize = 3;
const MAX_NOTICES: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);

/// What someone has been told, and where.
type Notice = (Refusal, ConversationId, UserId);

/// Why a message gets no turn.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Refusal {
    Limit(LimitError),
    FullQueue,
}

pub(crate) struct Rates {
    turns: Mutex<LastMinute>,
    commands: Mutex<LastMinute>,
    /// When each person was last told of a refusal in a chat.
    notices: Mutex<LruCache<Notice, (Instant, NaiveDate)>>,
}

impl Default for Rates {
    fn default() -> Self {
        let last_minute = || LastMinute(LruCache::unbounded()).into();
        Self {
            turns: last_minute(),
            commands: last_minute(),
            notices: LruCache::sparse(MAX_NOTICES).into(),
        }
    }
}

/// When each account has done something in the last minute.
struct LastMinute(LruCache<Account, VecDeque<Instant>>);

impl LastMinute {
    fn count(&mut self, account: &Account) -> usize {
        let is_old = |then: &Instant| then.elapsed() >= MINUTE;
        while self.0.peek_lru().is_some_and(|(_, times)| times.back().is_none_or(is_old)) {
            self.0.pop_lru();
        }
        let Some(times) = self.0.peek_mut(account) else { return 0 };
        while times.pop_front_if(|then| is_old(then)).is_some() {}
        times.len()
    }

    fn add(&mut self, account: &Account) {
        self.0.get_or_insert_mut_ref(account, VecDeque::new).push_back(Instant::now());
    }
}

impl Rates {
    /// Counts a turn for all of the payers, or for none. Nobody waits, so no backlog can build up.
    pub(crate) fn admit(&self, payers: &[Payer]) -> Result<(), LimitError> {
        let limited = || payers.iter().filter(|(_, allowance)| allowance.turns_per_minute > 0);
        let mut turns = self.turns.lock();
        let person = payers.iter().find(|(account, _)| matches!(account, Account::User(_)));
        let is_frequent = person.is_some_and(|(person, _)| turns.count(person) >= FREQUENT_TURNS);
        for (account, allowance) in limited() {
            let most = allowance.turns_per_minute as usize;
            let is_shared = matches!(account, Account::Group(_) | Account::Overall);
            let kept_for_others = if is_shared && is_frequent { most / 3 } else { 0 };
            if turns.count(account) + kept_for_others >= most {
                return Err(LimitError::Rate(account.clone(), allowance.turns_per_minute));
            }
        }
        for (account, _) in limited() {
            turns.add(account);
        }
        Ok(())
    }

    /// Counts a member's command. The rate is there for chats, whose answers all share one paced queue.
    pub(crate) fn admit_command(
        &self,
        inbound: &Inbound,
        limits: &Limits,
    ) -> Result<(), LimitError> {
        let is_chat = matches!(
            inbound.conversation.kind(),
            ConversationKind::Group | ConversationKind::Private
        );
        let limit = limits.commands_per_minute;
        if limit == 0 || !is_chat || inbound.speaker.is_admin() {
            return Ok(());
        }
        let (account, mut commands) =
            (Account::User(inbound.speaker.id.clone()), self.commands.lock());
        if commands.count(&account) >= limit as usize {
            return Err(LimitError::Commands(account, limit));
        }
        commands.add(&account);
        Ok(())
    }

    /// Whether the speaker is to be told. Each person hears of a budget once a day, and of anything
    /// else after a minute in which it has not stopped them.
    pub(crate) fn is_news(&self, refusal: Refusal, inbound: &Inbound, today: NaiveDate) -> bool {
        let is_daily = matches!(refusal, Refusal::Limit(LimitError::Tokens(..)));
        let key = (refusal, inbound.conversation.clone(), inbound.speaker.id.clone());
        let before = self.notices.lock().put(key, (Instant::now(), today));
        before.is_none_or(
            |(then, day)| if is_daily { day != today } else { then.elapsed() >= MINUTE },
        )
    }
}
