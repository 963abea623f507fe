//! Finds the notes that share an entity with the best hits.

use vicky_core::notes::{NoteStore, Scope};

use super::{Hit, Query, lexical::Pooled, ranking::Scores};
use crate::{
    MemoryError,
    details::Details,
    terms::{entity_mark, words::plain},
};

pub(super) const SEEDS: usize = 5;
/// For an entity that a relation joins to one that the query names.
const RELATED_WEIGHT: f32 = 3.0;

pub(super) async fn neighbours(
    store: &dyn NoteStore,
    scopes: &[Scope],
    query: &Query,
    seeds: &[Hit],
) -> Result<Scores, MemoryError> {
    let (asked, mut marks, mut weights) = (plain(&query.text), Vec::new(), Vec::new());
    let is_named = |entity: &String| asked.contains(&plain(entity));
    for (rank, seed) in seeds.iter().enumerate() {
        let Details { entities, relations, .. } = Details::of(&seed.note);
        for entity in &entities {
            let is_related = relations
                .iter()
                .any(|[a, _, b]| (a == entity && is_named(b)) || (b == entity && is_named(a)));
            marks.push(entity_mark(entity));
            weights.push(if is_related { RELATED_WEIGHT } else { 1.0 } / (rank + 1) as f32);
        }
    }
    let mut scores = Scores::default();
    if marks.is_empty() {
        return Ok(scores);
    }
    let index = Pooled::look_up(store, scopes, &marks).await?;
    for (term, weight) in weights.into_iter().enumerate() {
        let weight = weight * index.rarity(term);
        index.of(term).for_each(|(place, _)| *scores.entry(place).or_default() += weight);
    }
    let is_seed = |scope: usize, position| {
        seeds
            .iter()
            .any(|it| it.note.position == position && scopes.get(scope) == Some(&it.note.scope))
    };
    scores.retain(|(scope, position), _| !is_seed(*scope, *position));
    Ok(scores)
}
