//! How memories fade and go.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use vicky_core::notes::{Note, NoteId, NoteKind, Scope};

use super::now_ms;
use crate::{
    Memories, MemoryError, MemorySettings,
    details::Details,
    pages::{self, Pages},
    terms::entity_mark,
};

/// A fact's importance halves this often before it expires.
const HALVINGS: f32 = 3.0;
/// A fact that shares an entity with this many others does not expire.
const WELL_CONNECTED: usize = 3;

fn age(note: &Note) -> Duration {
    Duration::from_millis((now_ms() - note.fresh_ms).max(0).unsigned_abs())
}

fn is_past(limit: Duration, note: &Note) -> bool {
    !limit.is_zero() && age(note) > limit
}

/// From 0 to 1: how much a fact counts today. Being recalled or said again renews it.
pub(super) fn weight(fact: &Note, settings: &MemorySettings) -> f32 {
    let Details { importance, confidence, .. } = Details::of(fact);
    let spent =
        if settings.expiry.is_zero() { 0.0 } else { age(fact).div_duration_f32(settings.expiry) };
    importance * confidence * 0.5_f32.powf(HALVINGS * spent)
}

fn well_connected(facts: &[&Note]) -> HashSet<NoteId> {
    let mut by_entity: HashMap<String, Vec<NoteId>> = HashMap::new();
    let marks =
        |fact: &Note| Vec::from_iter(Details::of(fact).entities.iter().map(|it| entity_mark(it)));
    for fact in facts {
        marks(fact).into_iter().for_each(|mark| by_entity.entry(mark).or_default().push(fact.id));
    }
    let is_well_connected = |fact: &&&Note| {
        let sharing = marks(fact).into_iter().filter_map(|mark| by_entity.get(&mark));
        let with_itself: HashSet<_> =
            sharing.flat_map(|ids| ids.iter().take(WELL_CONNECTED + 1)).collect();
        with_itself.len() > WELL_CONNECTED
    };
    facts.iter().filter(is_well_connected).map(|fact| fact.id).collect()
}

pub(super) fn lightest(facts: &[&Note], count: usize, settings: &MemorySettings) -> Vec<NoteId> {
    if count == 0 {
        return Vec::new();
    }
    let kept = well_connected(facts);
    let mut weighed = Vec::from_iter(
        facts.iter().map(|it| (f32::from(kept.contains(&it.id)) + weight(it, settings), it.id)),
    );
    weighed.sort_by(|a, b| a.0.total_cmp(&b.0));
    weighed.into_iter().take(count).map(|(_, id)| id).collect()
}

impl Memories {
    /// Deletes what has been kept for long enough. Gives the number of notes.
    pub(crate) async fn expire(&self) -> Result<usize, MemoryError> {
        let (settings, mut count) = (self.settings(), 0);
        for (scope, _) in self.store().scopes().await? {
            if matches!(scope, Scope::Collection(_)) {
                continue;
            }
            let mut expired = self.old_messages(&scope, &settings).await?;
            for kind in [NoteKind::Fact, NoteKind::Preference] {
                let facts = Pages::new(self.store(), &scope, kind).all().await?;
                let old = Vec::from_iter(
                    facts.iter().filter(|it| is_past(settings.expiry, it)).map(|it| it.id),
                );
                if !old.is_empty() {
                    let kept = well_connected(&Vec::from_iter(&facts));
                    expired.extend(old.into_iter().filter(|id| !kept.contains(id)));
                }
            }
            pages::remove(self.store(), &expired).await?;
            count += expired.len();
        }
        Ok(count)
    }

    async fn old_messages(
        &self,
        scope: &Scope,
        settings: &MemorySettings,
    ) -> Result<Vec<NoteId>, MemoryError> {
        let (mut pages, mut expired) =
            (Pages::new(self.store(), scope, NoteKind::Message), Vec::new());
        let (raw, distilled) = (settings.raw_retention, settings.distilled_retention);
        while let Some(page) = pages.next().await? {
            let is_expired =
                |it: &&Note| is_past(raw, it) || (!it.is_pending && is_past(distilled, it));
            expired.extend(page.iter().filter(is_expired).map(|it| it.id));
            // All later ones are younger.
            if page.last().is_some_and(|it| !is_past(raw, it) && !is_past(distilled, it)) {
                break;
            }
        }
        Ok(expired)
    }
}
