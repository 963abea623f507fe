//! The retriever: words, meaning and the graph each rank notes, and their ranks are fused.

mod graph;
mod leg;
mod lexical;
mod query;
mod ranking;
mod semantic;
mod upkeep;

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::RwLock;
use tokio::sync::Notify;
use vicky_core::notes::{Note, NoteQuery, NoteStore, Scope};

pub use self::query::{Hit, Query};
use self::{leg::Leg, ranking::Candidates};
use crate::{
    Embedder, MemoryError, Rerank,
    details::{Details, start_of},
    terms,
};

/// How many notes each leg puts forward, at the least.
const DEPTH: usize = 50;
const RERANKED: usize = 20;
const MAX_RERANKED_CHARS: usize = 1000;
/// A passage has words enough to be found by, and a small model reads only its start.
const MEANING_WEIGHT_IN_DOCUMENTS: f32 = 0.6;
/// A neighbour ranks below the best that the other legs have found, and above their tail.
const GRAPH_WEIGHT: f32 = 0.7;

/// The models that a [`Retriever`] uses.
#[derive(Clone)]
#[non_exhaustive]
pub struct Retrieval {
    /// Finds notes by their meaning. Default: none.
    pub embedder: Option<Arc<dyn Embedder>>,
    /// What a million of its tokens cost.
    pub embedding_price: Option<f64>,
    /// The zone in which the days of budgets end.
    pub zone: vicky_core::Zone,
    /// Default: none.
    pub rerank: Option<Rerank>,
    /// A leg or a rerank that takes longer is left out. Default: 3 s.
    pub patience: Duration,
}

impl Default for Retrieval {
    fn default() -> Self {
        Self {
            embedder: None,
            embedding_price: None,
            zone: Default::default(),
            rerank: None,
            patience: Duration::from_secs(3),
        }
    }
}

/// Searches notes, and keeps their indexes. Clones are the same retriever.
#[derive(Clone)]
pub struct Retriever(Arc<Shared>);

struct Shared {
    store: Arc<dyn NoteStore>,
    setup: RwLock<Arc<Setup>>,
    /// Some notes may lack a vector.
    changed: Notify,
}

struct Setup {
    retrieval: Retrieval,
    words: Leg,
    meaning: Leg,
    graph: Leg,
    rerank: Leg,
}

impl Setup {
    fn new(retrieval: Retrieval) -> Arc<Self> {
        let names = [
            "the search by words",
            "the search by meaning",
            "the search in the graph",
            "the rerank",
        ];
        let [words, meaning, graph, rerank] = names.map(|name| Leg::new(name, retrieval.patience));
        Arc::new(Self { retrieval, words, meaning, graph, rerank })
    }
}

impl Retriever {
    /// One that goes by words and the graph.
    pub fn new(store: Arc<dyn NoteStore>) -> Self {
        let setup = Setup::new(Retrieval::default()).into();
        Self(Arc::new(Shared { store, setup, changed: Notify::new() }))
    }

    /// Replaces the models.
    pub fn configure(&self, retrieval: Retrieval) {
        *self.0.setup.write() = Setup::new(retrieval);
        self.note_change();
    }

    fn setup(&self) -> Arc<Setup> {
        Arc::clone(&self.0.setup.read())
    }

    pub(crate) fn store(&self) -> &dyn NoteStore {
        &*self.0.store
    }

    pub(crate) fn note_change(&self) {
        self.0.changed.notify_one();
    }

    /// Reads nothing outside `scopes`. `weigh` multiplies a note's score, and with 0 leaves it out.
    pub(crate) async fn search(
        &self,
        scopes: &[Scope],
        query: &Query,
        weigh: &(dyn Fn(&Note) -> f32 + Sync),
    ) -> Result<Vec<Hit>, MemoryError> {
        let (setup, store) = (self.setup(), self.store());
        let words = setup.words.run(lexical::search(store, scopes, query)).await;
        // A store that is down must not read as one in which nothing is found.
        if let (None, Some(scope)) = (&words, scopes.first()) {
            store.notes(scope, vicky_core::notes::NoteQuery::Ids(Vec::new())).await?;
        }
        let words = words.unwrap_or_default();
        let meaning = match &setup.retrieval.embedder {
            Some(model) => {
                let model = (&**model, setup.retrieval.embedding_price);
                setup.meaning.run(semantic::search(store, scopes, query, model, &words)).await
            }
            None => None,
        };
        let are_documents = scopes.iter().all(|it| matches!(it, Scope::Collection(_)));
        let meaning_weight = if are_documents { MEANING_WEIGHT_IN_DOCUMENTS } else { 1.0 };
        // Rows are read after the slow part, so that what has just been forgotten stays out.
        let mut candidates =
            Candidates::new(store, scopes, weigh, DEPTH.max(query.top.saturating_mul(2)));
        let legs = [(words.scores, 1.0)].into_iter().chain(meaning.map(|it| (it, meaning_weight)));
        let legs = Vec::from_iter(legs.filter(|(scores, _)| !scores.is_empty()));
        let graph_weight = GRAPH_WEIGHT * legs.len() as f32;
        for (scores, weight) in legs {
            candidates.add_ranking(scores, weight).await?;
        }
        let seeds = candidates.best(graph::SEEDS);
        if let Some(scores) = setup.graph.run(graph::neighbours(store, scopes, query, &seeds)).await
        {
            candidates.add_ranking(scores, graph_weight).await?;
        }
        match &setup.retrieval.rerank {
            Some(rerank) => {
                self.rerank(&setup.rerank, rerank, query, candidates.best(RERANKED.max(query.top)))
                    .await
            }
            None => Ok(candidates.best(query.top)),
        }
    }

    async fn rerank(
        &self,
        leg: &Leg,
        rerank: &Rerank,
        query: &Query,
        mut hits: Vec<Hit>,
    ) -> Result<Vec<Hit>, MemoryError> {
        if hits.len() < 2 {
            return Ok(hits);
        }
        let text = |Hit { note, .. }: &Hit| {
            start_of(&terms::with_titles(note, &Details::of(note)), MAX_RERANKED_CHARS)
        };
        let texts = Vec::from_iter(hits.iter().map(text));
        let order = leg
            .run(rerank.rank(query.context.as_ref(), &query.text, &texts))
            .await
            .unwrap_or_default();
        // Models' scores have no common scale, so the places keep theirs.
        let scores = Vec::from_iter(hits.iter().map(|it| it.score));
        let ids =
            Vec::from_iter(order.iter().filter_map(|index| hits.get(*index)).map(|it| it.note.id));
        hits.sort_by_key(|hit| ids.iter().position(|id| *id == hit.note.id).unwrap_or(usize::MAX));
        let mut kept = Vec::new();
        for (Hit { note, .. }, score) in hits.into_iter().zip(scores).take(query.top) {
            let still_there =
                self.store().notes(&note.scope, NoteQuery::Ids(vec![note.id])).await?;
            kept.extend(still_there.into_iter().map(|note| Hit { note, score }));
        }
        Ok(kept)
    }
}

impl fmt::Debug for Retriever {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retriever").finish_non_exhaustive()
    }
}
