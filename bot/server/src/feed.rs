//! The recent events of each conversation. A turn only adds to them, and listeners read at their own
//! pace, so no listener can hold a turn up.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use vicky_core::{ConversationId, StoreError};

use crate::{
    events::Event,
    relay::{Relay, Topic},
    threads::{Recorder, Threads},
};

const KEPT_BYTES: usize = 1 << 20;
/// A large file must not push out what a prompt listener is about to read.
const KEPT_AT_LEAST: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 32 << 20;
/// Of the feeds that nobody is using.
const MAX_IDLE_BYTES: usize = 16 << 20;
const MAX_IDLE: usize = 1024;
const OPENED_BETWEEN_TIDYING: u32 = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Item {
    /// Microseconds since 1970, so that they go on rising after a restart.
    pub(crate) id: u64,
    pub(crate) run: Option<Arc<str>>,
    pub(crate) is_admins: bool,
    pub(crate) event: Event,
}

pub(crate) fn moment() -> u64 {
    chrono::Utc::now().timestamp_micros().unsigned_abs()
}

fn weight(event: &Event) -> usize {
    size_of::<Item>()
        + match event {
            Event::Text { delta } => delta.len(),
            other => serde_json::to_vec(other).map_or(0, |it| it.len()),
        }
}

#[derive(Default)]
struct Items {
    kept: VecDeque<(Item, usize)>,
    bytes: usize,
    /// All after this id are kept.
    whole_after: u64,
}

pub(crate) struct Feed {
    items: watch::Sender<Items>,
    /// With one, events go to the database, and come in here from there alone.
    topic: Option<Topic>,
    /// For a chat that the console shows.
    pub(crate) recorder: Option<Recorder>,
    /// Held from the end of a turn to the telling of it, so that runs are told to end in order.
    pub(crate) ending: Arc<tokio::sync::Mutex<()>>,
}

impl Feed {
    fn new(topic: Option<Topic>, recorder: Option<Recorder>) -> Arc<Self> {
        let whole_after = if topic.is_some() { 0 } else { moment() };
        Arc::new(Self {
            items: watch::Sender::new(Items { whole_after, ..Items::default() }),
            topic,
            recorder,
            ending: Default::default(),
        })
    }

    pub(crate) fn add(&self, run: Option<Arc<str>>, is_admins: bool, event: Event) {
        if let Some(recorder) = &self.recorder {
            recorder.note_event(run.as_deref(), &event);
        }
        let item = Item { id: moment(), run, is_admins, event };
        match &self.topic {
            Some(topic) => topic.publish(item),
            None => self.keep(item),
        }
    }

    pub(crate) fn keep(&self, item: Item) {
        // A node that takes over cannot know whether the last one had told of the end.
        if matches!(item.event, Event::Done { .. })
            && item.run.as_ref().is_some_and(|run| self.has_end_of(run, 0))
        {
            return;
        }
        let (old, bytes) =
            (item.id.saturating_sub(KEPT_AT_LEAST.as_micros() as u64), weight(&item.event));
        self.items.send_modify(|items| {
            let id = item.id.max(items.newest() + 1);
            items.kept.push_back((Item { id, ..item }, bytes));
            items.bytes += bytes;
            while let Some((item, bytes)) = items.kept.pop_front_if(|(first, _)| {
                first.id < id && items.bytes > if first.id < old { KEPT_BYTES } else { MAX_BYTES }
            }) {
                (items.bytes, items.whole_after) = (items.bytes - bytes, item.id);
            }
        });
    }

    /// For when the events up to that id can no longer be had.
    pub(crate) fn skip_to(&self, whole_after: u64) {
        self.items.send_modify(|items| {
            *items = Items { whole_after: whole_after.max(items.newest()), ..Items::default() }
        });
    }

    /// Drops the events from before the first run that is still under way.
    pub(crate) fn discard_finished_runs(&self) {
        self.items.send_modify(|items| {
            let last = items.before_open_runs();
            while let Some((item, bytes)) = items.kept.pop_front_if(|(first, _)| first.id <= last) {
                (items.bytes, items.whole_after) = (items.bytes - bytes, item.id);
            }
        });
    }

    pub(crate) async fn catch_up(&self) -> Result<(), StoreError> {
        let Some(topic) = self.topic.as_ref().filter(|_| self.items.receiver_count() > 0) else {
            return Ok(());
        };
        topic.fill(self).await
    }

    /// From after that id, which as 0 means all that is kept. With none, from the start of the runs
    /// that are under way.
    pub(crate) async fn listen(
        self: &Arc<Self>,
        after: Option<u64>,
    ) -> Result<Listener, StoreError> {
        let changes = self.items.subscribe();
        self.catch_up().await?;
        let items = self.items.borrow();
        let after = match after {
            Some(0) => items.whole_after,
            Some(id) => id.min(items.newest()),
            None => items.before_open_runs(),
        };
        Ok(Listener { changes, _feed: Arc::clone(self), after })
    }

    pub(crate) fn has_end_of(&self, run: &str, after: u64) -> bool {
        let is_end =
            |it: &Item| matches!(it.event, Event::Done { .. }) && it.run.as_deref() == Some(run);
        self.items.borrow().kept.iter().any(|(it, _)| it.id > after && is_end(it))
    }
}

impl Items {
    fn newest(&self) -> u64 {
        self.kept.back().map_or(self.whole_after, |(it, _)| it.id)
    }

    /// After a restart, a run has no event for its start.
    fn before_open_runs(&self) -> u64 {
        let items = || self.kept.iter().map(|(it, _)| it);
        let ended: HashSet<_> =
            items().filter(|it| matches!(it.event, Event::Done { .. })).map(|it| &it.run).collect();
        let first = items().find(|it| it.run.is_some() && !ended.contains(&it.run));
        first.map_or(self.newest(), |it| it.id - 1)
    }
}

pub(crate) struct Listener {
    changes: watch::Receiver<Items>,
    /// Keeps the feed from counting as idle.
    _feed: Arc<Feed>,
    after: u64,
}

impl Listener {
    pub(crate) async fn next(&mut self) -> Item {
        loop {
            if let Some(item) = self.ready() {
                self.after = item.id;
                return item;
            }
            self.changes.changed().await.ok();
        }
    }

    fn ready(&mut self) -> Option<Item> {
        let items = self.changes.borrow_and_update();
        if self.after < items.whole_after {
            return Some(Item {
                id: items.whole_after,
                run: None,
                is_admins: false,
                event: Event::Gap,
            });
        }
        let unread = items.kept.partition_point(|(it, _)| it.id <= self.after);
        items.kept.get(unread).map(|(it, _)| it.clone())
    }

    /// The next event of one run, or a gap.
    pub(crate) async fn next_of(&mut self, run: &str) -> Item {
        loop {
            let item = self.next().await;
            if item.run.as_deref() == Some(run) || matches!(item.event, Event::Gap) {
                return item;
            }
        }
    }
}

pub(crate) struct Feeds {
    /// With the number of those opened since the last tidying.
    open: Mutex<(LruCache<ConversationId, Arc<Feed>>, u32)>,
    pub(crate) relay: Arc<Relay>,
    threads: Arc<Threads>,
}

impl Feeds {
    pub(crate) fn new(relay: Arc<Relay>, threads: Arc<Threads>) -> Self {
        Self { open: Mutex::new((LruCache::unbounded(), 0)), relay, threads }
    }

    pub(crate) fn of(&self, chat: &ConversationId) -> Arc<Feed> {
        let (feeds, opened) = &mut *self.open.lock();
        let new = || Feed::new(self.relay.topic(chat), Recorder::of(&self.threads, chat));
        let feed = Arc::clone(feeds.get_or_insert(chat.clone(), new));
        *opened = (*opened + 1) % OPENED_BETWEEN_TIDYING;
        if *opened == 0 {
            let (mut bytes, idle) = (0, feeds.iter().filter(|(_, it)| Arc::strong_count(it) == 1));
            let surplus = idle.enumerate().filter_map(|(count, (chat, feed))| {
                bytes += feed.items.borrow().bytes;
                (count >= MAX_IDLE || bytes > MAX_IDLE_BYTES).then(|| chat.clone())
            });
            Vec::from_iter(surplus).iter().for_each(|chat| _ = feeds.pop(chat));
        }
        feed
    }

    /// That of one conversation, if it is open, or with none, all.
    pub(crate) fn opened(&self, chat: Option<&ConversationId>) -> Vec<Arc<Feed>> {
        let (feeds, _) = &*self.open.lock();
        match chat {
            Some(chat) => feeds.peek(chat).cloned().into_iter().collect(),
            None => feeds.iter().map(|(_, it)| Arc::clone(it)).collect(),
        }
    }

    pub(crate) fn remove(&self, chat: &ConversationId) {
        self.open.lock().0.pop(chat);
    }
}
