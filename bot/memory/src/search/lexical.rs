//! BM25, in which a message also counts for those around it.

use fnv::FnvHashSet;
use vicky_core::{
    StoreError,
    notes::{NoteStore, Posting, Postings, Scope},
};

use super::{
    Query,
    ranking::{ALONE, Place, Reach, Row, add, spread},
};
use crate::{
    MemoryError,
    terms::{
        self, NAME_CHARS, dates,
        words::{self, Run},
    },
};

const MAX_TERMS: usize = 64;
/// Of a word that is also a speaker's name. Mostly it stands in greetings.
const NAME_WEIGHT: f32 = 0.05;
const SPEAKER_BOOST: f32 = 2.0;

struct Tuning {
    /// BM25's `k1`.
    saturation: f32,
    /// BM25's `b`.
    length: f32,
    reach: Reach,
}

/// Messages are short, and a longer one tends to say more.
const MESSAGES: Tuning = Tuning {
    saturation: 0.6,
    length: 0.3,
    reach: &[
        (-4, 0.1),
        (-3, 0.1),
        (-2, 0.1),
        (-1, 0.4),
        (0, 1.0),
        (1, 0.4),
        (2, 0.4),
        (3, 0.1),
        (4, 0.1),
    ],
};
const PASSAGES: Tuning = Tuning { saturation: 1.2, length: 0.5, reach: ALONE };

#[derive(Default)]
pub(super) struct Found {
    pub(super) scores: Row,
    /// The words of the query that name a speaker.
    pub(super) names: Vec<String>,
    /// The notes of the speakers that it is about, in order.
    theirs: Vec<Place>,
}

impl Found {
    pub(super) fn favour_speakers(&self, scores: &mut Row) {
        let theirs =
            scores.iter_mut().filter(|(place, _)| self.theirs.binary_search(place).is_ok());
        theirs.for_each(|(_, score)| *score *= SPEAKER_BOOST);
    }
}

/// What the indexes of all scopes say about some terms, as if they were one.
pub(super) struct Pooled(Vec<Postings>);

impl Pooled {
    pub(super) async fn look_up(
        store: &dyn NoteStore,
        scopes: &[Scope],
        terms: &[String],
    ) -> Result<Self, StoreError> {
        let all = scopes.iter().map(|scope| store.postings(scope, terms));
        futures_util::future::try_join_all(all).await.map(Self)
    }

    pub(super) fn of(&self, term: usize) -> impl Iterator<Item = (Place, &Posting)> {
        self.0.iter().enumerate().flat_map(move |(scope, postings)| {
            postings
                .by_term
                .get(term)
                .into_iter()
                .flatten()
                .map(move |it| ((scope, it.position), it))
        })
    }

    fn notes(&self) -> f32 {
        self.0.iter().map(|it| it.notes).sum::<u64>() as f32
    }

    /// Its inverse document frequency.
    pub(super) fn rarity(&self, term: usize) -> f32 {
        let having =
            self.0.iter().filter_map(|it| it.by_term.get(term)).map(Vec::len).sum::<usize>() as f32;
        (1.0 + (self.notes() - having + 0.5).max(0.0) / (having + 0.5)).ln()
    }
}

fn distinct(all: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    let mut seen = FnvHashSet::default();
    all.filter(|it| seen.insert(it.clone())).take(most).collect()
}

/// All that could be a name. Chinese has no spaces, so any few characters could.
fn possible_names(run: &Run) -> Vec<String> {
    match run {
        Run::Word(word) => Vec::from_iter(Some(word.clone()).filter(|it| !words::is_stop_word(it))),
        Run::Characters(all) => {
            (2..=NAME_CHARS).flat_map(|size| all.windows(size)).map(String::from_iter).collect()
        }
    }
}

fn is_about_the_asker(run: &Run) -> bool {
    match run {
        Run::Word(word) => ["i", "my", "mine", "i'm", "i've"].contains(&word.as_str()),
        Run::Characters(all) => all.contains(&'我'),
    }
}

pub(super) async fn search(
    store: &dyn NoteStore,
    scopes: &[Scope],
    query: &Query,
) -> Result<Found, MemoryError> {
    let is_chat = scopes.iter().any(|scope| !matches!(scope, Scope::Collection(_)));
    let (runs, tuning) = (words::runs(&query.text), if is_chat { MESSAGES } else { PASSAGES });
    let words = distinct(runs.iter().flat_map(Run::terms), MAX_TERMS);
    let about_people = if is_chat { &runs[..] } else { &[] };
    let days = distinct(dates::named_in(about_people, query.today).into_iter(), MAX_TERMS);
    let names = distinct(about_people.iter().flat_map(possible_names), MAX_TERMS);
    let asker = query.asker.as_ref().filter(|_| about_people.iter().any(is_about_the_asker));
    let speakers =
        names.iter().map(|it| terms::speaker_mark(it)).chain(asker.map(terms::owner_mark));
    let all = Vec::from_iter(words.iter().chain(&days).cloned().chain(speakers));
    let (index, first_name) =
        (Pooled::look_up(store, scopes, &all).await?, words.len() + days.len());

    let mut found = Found::default();
    found
        .theirs
        .extend((first_name..all.len()).flat_map(|term| index.of(term)).map(|(place, _)| place));
    found.theirs.sort();
    found.theirs.dedup();
    let known =
        names.into_iter().zip(first_name..).filter(|(_, term)| index.of(*term).next().is_some());
    found.names.extend(known.map(|(name, _)| name));
    let name_terms = Vec::from_iter(found.names.iter().flat_map(|name| words::terms(name)));

    let usual_length =
        (index.0.iter().map(|it| it.length).sum::<u64>() as f32 / index.notes()).max(1.0);
    let mut scores = Row::new();
    for (term, word) in words.iter().enumerate() {
        let counts =
            index.of(term).filter(|(place, _)| !query.is_itself(*place)).map(|(place, posting)| {
                (
                    place,
                    posting.count as f32
                        / (1.0 - tuning.length + tuning.length * posting.length / usual_length),
                )
            });
        let weight = index.rarity(term) * if name_terms.contains(word) { NAME_WEIGHT } else { 1.0 };
        let score = |(place, count)| {
            (place, weight * count * (tuning.saturation + 1.0) / (tuning.saturation + count))
        };
        scores = add(scores, spread(counts, tuning.reach).into_iter().map(score));
    }
    for term in words.len()..first_name {
        let rarity = index.rarity(term);
        scores = add(scores, index.of(term).map(|(place, _)| (place, rarity)));
    }
    // A question about a person, and about nothing that was said, still finds that person's notes.
    if scores.is_empty() {
        scores.extend(
            found
                .theirs
                .iter()
                .filter(|(_, at)| *at >= vicky_core::notes::Note::UNORDERED)
                .map(|it| (*it, 1.0)),
        );
    }
    found.favour_speakers(&mut scores);
    Ok(Found { scores, ..found })
}
