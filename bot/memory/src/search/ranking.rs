//! Scores by place, and their fusion by reciprocal rank.

use fnv::FnvHashMap;
use vicky_core::{
    StoreError,
    notes::{Note, NoteQuery, NoteStore, Scope},
};

use super::Hit;

/// Lower than the usual 60, because there are few legs, and their first places deserve trust.
const RANK_OFFSET: f32 = 10.0;
/// Bounds the work where most matches are in the context already.
const MAX_PLACES_PER_NOTE: usize = 20;

/// A scope's index among those that are searched, and a position in it. No note need be there.
pub(super) type Place = (usize, u32);
pub(super) type Scores = FnvHashMap<Place, f32>;
/// The share of a match that each note gets, from some before it to some after it, with no holes.
pub(super) type Reach = &'static [(i32, f32)];
pub(super) const ALONE: Reach = &[(0, 1.0)];

/// Scores in the order of their places. A common word has thousands, and merging such lists costs a
/// fraction of hashing them.
pub(super) type Row = Vec<(Place, f32)>;

/// Gives each match its value, and part of that to the notes nearby, because an answer seldom repeats
/// its question's words. The matches come in the order of their places.
pub(super) fn spread(matches: impl Iterator<Item = (Place, f32)>, reach: Reach) -> Row {
    let mut row = Row::new();
    for ((scope, position), value) in matches {
        let is_ordered = position < Note::UNORDERED;
        // Only the end of the row can be within reach, and it has no holes there.
        for (step, share) in if is_ordered { reach } else { ALONE } {
            let Some(near) = position.checked_add_signed(*step) else { continue };
            let behind = row
                .last()
                .filter(|((last, _), _)| *last == scope)
                .and_then(|((_, last), _)| last.checked_sub(near));
            match behind.and_then(|it| row.iter_mut().nth_back(it as usize)) {
                Some((_, sum)) => *sum += value * share,
                None => row.push(((scope, near), value * share)),
            }
        }
    }
    row
}

/// The sum of two rows.
pub(super) fn add(row: Row, more: impl Iterator<Item = (Place, f32)>) -> Row {
    let (mut sum, mut row) =
        (Row::with_capacity(row.len() + more.size_hint().0), row.into_iter().peekable());
    for (place, value) in more {
        while let Some(earlier) = row.next_if(|(at, _)| *at < place) {
            sum.push(earlier);
        }
        sum.push((place, value + row.next_if(|(at, _)| *at == place).map_or(0.0, |(_, old)| old)));
    }
    sum.extend(row);
    sum
}

pub(super) struct Candidates<'a> {
    store: &'a dyn NoteStore,
    scopes: &'a [Scope],
    weigh: &'a (dyn Fn(&Note) -> f32 + Sync),
    depth: usize,
    /// Each place that was read, with its note and that note's weight unless it is left out.
    read: FnvHashMap<Place, Option<(Note, f32)>>,
    fused: Scores,
}

/// The best first, and of equals the newest.
fn ranked(scores: impl IntoIterator<Item = (Place, f32)>, most: usize) -> Vec<(Place, f32)> {
    let order = |a: &(Place, f32), b: &(Place, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
    let mut ranked = Vec::from_iter(scores);
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, order);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(order);
    ranked
}

impl<'a> Candidates<'a> {
    pub(super) fn new(
        store: &'a dyn NoteStore,
        scopes: &'a [Scope],
        weigh: &'a (dyn Fn(&Note) -> f32 + Sync),
        depth: usize,
    ) -> Self {
        Self { store, scopes, weigh, depth, read: Default::default(), fused: Scores::default() }
    }

    pub(super) async fn add_ranking(
        &mut self,
        scores: impl IntoIterator<Item = (Place, f32)>,
        weight: f32,
    ) -> Result<(), StoreError> {
        let (mut rank, mut best) = (0, None);
        for batch in
            ranked(scores, self.depth.saturating_mul(MAX_PLACES_PER_NOTE)).chunks(self.depth)
        {
            self.read(batch).await?;
            for (place, score) in batch {
                let Some(Some((_, own_weight))) = self.read.get(place) else { continue };
                rank += 1;
                // So that weak matches in two legs cannot outvote a clear one.
                let strength = score / *best.get_or_insert(score.max(f32::MIN_POSITIVE));
                *self.fused.entry(*place).or_default() +=
                    weight * own_weight * strength / (RANK_OFFSET + rank as f32);
                if rank == self.depth {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    async fn read(&mut self, batch: &[(Place, f32)]) -> Result<(), StoreError> {
        for (index, scope) in self.scopes.iter().enumerate() {
            let unread = batch
                .iter()
                .filter(|(place, _)| place.0 == index && !self.read.contains_key(place));
            let positions = Vec::from_iter(unread.map(|(place, _)| place.1));
            if positions.is_empty() {
                continue;
            }
            self.read.extend(positions.iter().map(|position| ((index, *position), None)));
            for note in self.store.notes(scope, NoteQuery::Positions(positions)).await? {
                let weight = (self.weigh)(&note);
                self.read.insert((index, note.position), (weight > 0.0).then_some((note, weight)));
            }
        }
        Ok(())
    }

    pub(super) fn best(&self, count: usize) -> Vec<Hit> {
        let best = ranked(self.fused.iter().map(|(place, score)| (*place, *score)), count);
        let hit =
            |(place, score)| Some(Hit { note: self.read.get(&place)?.as_ref()?.0.clone(), score });
        best.into_iter().filter_map(hit).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_reach_their_neighbours_in_their_own_scope_and_add_up() {
        let matches = [
            ((0, 1), 1.0),
            ((0, 2), 2.0),
            ((0, 9), 4.0),
            ((0, Note::UNORDERED), 8.0),
            ((1, 1), 1.0),
        ];
        let row = spread(matches.into_iter(), &[(-1, 0.5), (0, 1.0), (1, 0.25)]);
        let row = add(row, [((0, 3), 1.0), ((0, 5), 7.0)].into_iter());
        let first = [
            (0, 0.5),
            (1, 2.0),
            (2, 2.25),
            (3, 1.5),
            (5, 7.0),
            (8, 2.0),
            (9, 4.0),
            (10, 1.0),
            (Note::UNORDERED, 8.0),
        ];
        let second = [((1, 0), 0.5), ((1, 1), 1.0), ((1, 2), 0.25)];
        assert_eq!(row, [&first.map(|(at, value)| ((0, at), value))[..], &second].concat());
    }
}
