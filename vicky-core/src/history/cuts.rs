//! Where a context may be cut. Cuts are rare and large, because each one costs the provider's
//! whole prefix cache, and they fall between turns.

use std::sync::Arc;

use super::{History, Record};
use crate::{
    history::Message, identity::Role, inbound::Inbound, settings::Settings, store::EntryId,
};

/// Bounds memory when the settings do not.
const MAX_TOKENS: usize = 1_000_000;
/// A context may take this part of a day's budget, because each request must fit what is left of it.
const PARTS_OF_BUDGET: usize = 8;
/// An eighth of a small budget is too little to talk in. So up to this size, a context may take a third.
const MODEST_TOKENS: usize = 16_000;
/// These turns keep what was overheard and recalled with them when a summary is made.
const TURNS_WITH_BACKGROUND: usize = 3;
/// In a group, a member's long text stays whole for this many turns.
const TURNS_WITH_BULK: usize = 5;

/// How much a context may hold.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub(crate) rounds: usize,
    pub(crate) tokens: usize,
}

impl Room {
    pub(crate) const NONE: Self = Self { rounds: 0, tokens: 0 };
    pub(crate) const UTMOST: Self = Self { rounds: 10_000, tokens: 2 * MAX_TOKENS };

    pub(crate) fn of(settings: &Settings, inbound: &Inbound) -> Self {
        let budget = settings.limits.smallest_budget(inbound).and_then(|it| it.try_into().ok());
        let affordable = budget.map_or(MAX_TOKENS, |budget: usize| {
            (budget / PARTS_OF_BUDGET).max(MODEST_TOKENS.min(budget / 3))
        });
        let or = |limit: usize, unset: usize| if limit == 0 { unset } else { limit.min(unset) };
        Self {
            rounds: or(settings.max_rounds, Self::UTMOST.rounds / 2),
            tokens: or(settings.max_context_tokens, MAX_TOKENS).min(affordable),
        }
    }
}

impl History {
    pub(crate) fn size(&self) -> Room {
        Room { rounds: self.rounds(), tokens: self.tokens() }
    }

    pub(crate) fn fits(&self, room: Room) -> bool {
        self.rounds() <= room.rounds && self.tokens() <= room.tokens
    }

    /// The oldest turn to keep so that half of `room` is free, or none if no turn would leave.
    /// The newest always stays.
    pub(crate) fn cut_point(&self, room: Room) -> Option<EntryId> {
        let (mut earlier_turns, mut tokens, mut keep_from) = (0, 0, None);
        for item in self.items.iter().rev() {
            tokens += item.tokens;
            if !item.opens_turn() {
                continue;
            }
            if keep_from.is_some() && (earlier_turns > room.rounds / 2 || tokens > room.tokens / 2)
            {
                return keep_from;
            }
            (earlier_turns, keep_from) = (earlier_turns + 1, Some(item.id));
        }
        None
    }

    pub(crate) fn before(&self, entry: EntryId, role: Role) -> Vec<Arc<Message>> {
        let mut messages = self.seen_by(role);
        messages.truncate(self.items.partition_point(|item| item.id < entry));
        messages
    }

    pub(crate) fn newest_turn(&self) -> EntryId {
        self.turns().next_back().map_or(0, |it| it.id)
    }

    pub(crate) fn newest_step(&self) -> EntryId {
        let step = self.items.iter().rfind(|it| matches!(*it.message, Message::Assistant(_)));
        step.map_or(0, |it| it.id).max(self.newest_turn())
    }

    /// Cuts a member's turn short if it is bulky and has just become old. Otherwise the whole group
    /// would pay for one person's paste with each request, until the next summary.
    pub(crate) fn abridging(&self) -> Option<Record> {
        let mut older = self.turns().rev().skip(TURNS_WITH_BULK - 1);
        let (until, turn) = (older.next()?.id, older.next()?);
        let mut items = self.items.iter().filter(|item| (turn.id..until).contains(&item.id));
        let is_members = matches!(&*turn.message, Message::User(user) if !user.speaker.is_admin());
        (is_members && items.any(|item| item.message.is_bulky()))
            .then_some(Record::Abridge { from: turn.id, until })
    }

    /// Takes what was overheard and recalled out of the older turns, if they have any.
    pub(crate) fn dropping_old_background(&self) -> Option<Record> {
        let until = self.turns().nth_back(TURNS_WITH_BACKGROUND - 1)?.id;
        self.dropping_background(0, until)
    }

    /// The same for the newest turn.
    pub(crate) fn dropping_new_background(&self) -> Option<Record> {
        self.dropping_background(self.newest_turn(), self.next_id())
    }

    fn dropping_background(&self, from: EntryId, until: EntryId) -> Option<Record> {
        let mut items = self.items.iter().filter(|item| (from..until).contains(&item.id));
        items
            .any(|item| matches!(&*item.message, Message::User(user) if user.has_background()))
            .then_some(Record::DropBackground { from, until })
    }

    /// Takes out the turn that began with this entry, if that is in the context.
    pub(crate) fn dropping(&self, turn: EntryId) -> Option<Record> {
        let mut later = self.turns().map(|it| it.id).skip_while(|id| *id != turn);
        Some(Record::Drop { from: later.next()?, until: later.next().unwrap_or(self.next_id()) })
    }

    /// Ways to take out what a provider may keep refusing, the least first.
    pub(crate) fn suspects(&self, is_too_long: bool) -> Vec<Record> {
        let (newest, oldest) = (self.newest_turn(), self.items.first().map_or(0, |it| it.id));
        let mut ranges = match is_too_long {
            true => Vec::from_iter(self.cut_point(self.size()).map(|until| (oldest, until))),
            // All before the model's last answer has been accepted once, and that answer never.
            false => {
                let answer = self
                    .items
                    .iter()
                    .rfind(|it| it.id < newest && matches!(*it.message, Message::Assistant(_)));
                let (answer, starts) =
                    (answer.map_or(0, |it| it.id), || self.turns().map(|it| it.id));
                let unanswered = starts().find(|start| *start > answer);
                // A filter that has grown stricter may object to any turn: the last 1, 2, 4, … go.
                let answered = (1usize..).zip(starts().rev().filter(|start| *start < answer));
                let answered = answered.filter(|(count, _)| count.is_power_of_two());
                unanswered
                    .into_iter()
                    .chain(answered.map(|(_, start)| start))
                    .map(|from| (from, newest))
                    .collect()
            }
        };
        ranges.push((oldest, newest));
        ranges.dedup();
        let ranges = ranges.into_iter().filter(|(from, until)| from < until);
        ranges.map(|(from, until)| Record::Drop { from, until }).collect()
    }
}
