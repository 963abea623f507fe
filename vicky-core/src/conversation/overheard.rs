//! What groups have said since the model last saw them.

use std::{collections::VecDeque, num::NonZeroUsize};

use chrono::TimeDelta;
use lru::LruCache;
use parking_lot::Mutex;

use crate::{
    attachments::{Excerpt, Provenance, Relation},
    forgetting::Forgetting,
    identity::{ConversationId, UserId},
    inbound::Inbound,
    text::cut,
};

const MAX_GROUPS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1023);
const MAX_CHARS: usize = 400;
/// What one person, and what all together, may add to a turn that someone else pays for.
const MAX_CHARS_PER_PERSON: usize = 500;
const MAX_CHARS_IN_ALL: usize = 1500;
const MAX_AGE: TimeDelta = TimeDelta::hours(1);

pub(crate) struct Overheard {
    groups: Mutex<LruCache<ConversationId, VecDeque<Excerpt>>>,
    taken_back: Mutex<LruCache<(ConversationId, String), ()>>,
}

impl Default for Overheard {
    fn default() -> Self {
        Self {
            groups: LruCache::sparse(MAX_GROUPS).into(),
            taken_back: LruCache::sparse(MAX_GROUPS).into(),
        }
    }
}

/// This runs for each line of chatter, and the number of bytes mostly settles it.
fn exceeds<'a>(lines: impl Iterator<Item = &'a Excerpt> + Clone, chars: usize) -> bool {
    lines.clone().map(|line| line.text.len()).sum::<usize>() > chars
        && lines.map(|line| line.text.chars().count()).sum::<usize>() > chars
}

/// The line that must go after `speaker` has added one, if any. Someone who floods or pastes loses
/// their own oldest lines, and does not push out those of others.
fn next_to_go(lines: &VecDeque<Excerpt>, speaker: &UserId, limit: usize) -> Option<usize> {
    let is_theirs = |line: &Excerpt| line.sender() == Some(speaker);
    let theirs = || lines.iter().filter(|line| is_theirs(line));
    let is_full = lines.len() > limit || exceeds(lines.iter(), MAX_CHARS_IN_ALL);
    let has_large_share = || {
        let count = theirs().count();
        count > 1 && (count > limit / 4 || exceeds(theirs(), MAX_CHARS_IN_ALL / 4))
    };
    if exceeds(theirs(), MAX_CHARS_PER_PERSON) || (is_full && has_large_share()) {
        lines.iter().position(is_theirs)
    } else {
        is_full.then_some(0)
    }
}

impl Overheard {
    /// Keeps up to `limit` of the newest messages of a group.
    pub(crate) fn add(&self, inbound: &Inbound, limit: usize) {
        let Inbound { conversation, speaker, text, sent_at, id, foreign, .. } = inbound;
        let is_taken_back = id.as_ref().is_some_and(|id| self.is_taken_back(conversation, id));
        if limit == 0 || text.trim().is_empty() || is_taken_back {
            return;
        }
        let mut text = text.clone();
        cut(&mut text, MAX_CHARS);
        let mut excerpt = Excerpt::new(Relation::Overheard, speaker.name.clone(), text);
        (excerpt.id, excerpt.sent_at) = (id.clone(), Some(*sent_at));
        // Words that a hook has changed are no longer anyone's own.
        excerpt.user = (!foreign).then(|| speaker.id.clone());
        excerpt.provenance = foreign
            .then(|| Provenance { sender: Some(speaker.id.clone()), message_id: id.clone() });
        let mut groups = self.groups.lock();
        let unseen = groups.get_or_insert_mut_ref(conversation, VecDeque::new);
        let place = unseen.partition_point(|earlier| earlier.sent_at <= excerpt.sent_at);
        unseen.insert(place, excerpt);
        while let Some(index) = next_to_go(unseen, &speaker.id, limit) {
            unseen.remove(index);
        }
    }

    /// Gives up what was said before `inbound`, so that the model gets each message once.
    pub(crate) fn take(&self, inbound: &Inbound) -> Vec<Excerpt> {
        let mut groups = self.groups.lock();
        let Some(unseen) = groups.peek_mut(&inbound.conversation) else { return Vec::new() };
        let age = |it: &Excerpt| inbound.sent_at - it.sent_at.unwrap_or(inbound.sent_at);
        let earlier = unseen.iter().take_while(|it| age(it) >= TimeDelta::zero()).count();
        unseen.drain(..earlier).filter(|it| age(it) <= MAX_AGE).collect()
    }

    pub(crate) fn peek(&self, conversation: &ConversationId) -> Vec<Excerpt> {
        self.groups.lock().peek(conversation).into_iter().flatten().cloned().collect()
    }

    /// For what was taken for a turn that never reached the model.
    pub(crate) fn give_back(&self, conversation: &ConversationId, taken: Vec<Excerpt>) {
        if let Some(unseen) = self.groups.lock().peek_mut(conversation) {
            taken.into_iter().rev().for_each(|excerpt| unseen.push_front(excerpt));
        }
    }

    /// The message may still be with the hooks, so its id is remembered.
    pub(crate) fn take_back(&self, conversation: &ConversationId, id: &str) {
        self.taken_back.lock().put((conversation.clone(), id.to_owned()), ());
        self.forget(conversation, |excerpt| excerpt.id.as_deref() == Some(id));
    }

    pub(crate) fn is_taken_back(&self, conversation: &ConversationId, id: &str) -> bool {
        let ids = self.taken_back.lock();
        !ids.is_empty() && ids.contains(&(conversation.clone(), id.to_owned()))
    }

    /// Drops what a forgetting takes, and has it note those messages.
    pub(crate) fn erase(&self, conversation: &ConversationId, forgetting: &mut Forgetting) {
        self.forget(conversation, |excerpt| forgetting.take_in(excerpt.said(0)));
    }

    pub(crate) fn forget(
        &self,
        conversation: &ConversationId,
        mut unwanted: impl FnMut(&Excerpt) -> bool,
    ) {
        if let Some(unseen) = self.groups.lock().peek_mut(conversation) {
            unseen.retain(|it| !unwanted(it));
        }
    }
}
