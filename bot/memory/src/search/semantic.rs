//! Finds notes by their vectors.

use vicky_core::notes::{NoteStore, Scope};

use super::{
    Query,
    lexical::Found,
    ranking::{ALONE, Reach, Row, spread},
};
use crate::{Embedded, Embedder, MemoryError, models::count_embedding, terms::words};

const NEAREST: usize = 100;
/// No model counts texts as related below this.
const LEAST_SIMILARITY: f32 = 0.2;
const REACH: Reach =
    &[(-4, 0.1), (-3, 0.1), (-2, 0.1), (-1, 0.2), (0, 1.0), (1, 0.4), (2, 0.2), (3, 0.1), (4, 0.1)];

/// A name would draw the vector toward each message that greets that person.
fn without_names(text: &str, names: &[String]) -> String {
    let is_name = |word: &&str| matches!(&words::runs(word)[..], [words::Run::Word(it)] if names.contains(it));
    let rest = text.split_whitespace().filter(|word| !is_name(word)).collect::<Vec<_>>().join(" ");
    if rest.is_empty() { text.to_owned() } else { rest }
}

pub(super) async fn search(
    store: &dyn NoteStore,
    scopes: &[Scope],
    query: &Query,
    (model, price): (&dyn Embedder, Option<f64>),
    words: &Found,
) -> Result<Row, MemoryError> {
    let mut nearest = Vec::new();
    if query.text.is_empty() {
        return Ok(Row::new());
    }
    let Embedded { vectors, tokens } =
        model.embed(&[without_names(&query.text, &words.names)]).await?;
    if let Some(context) = &query.context {
        count_embedding(context, tokens, price).await;
    }
    let vector =
        vectors.first().ok_or_else(|| MemoryError::BadAnswer("it has no vector".to_owned()))?;
    for (index, scope) in scopes.iter().enumerate() {
        let found = store.nearest(scope, model.name(), vector, NEAREST + 1).await?;
        nearest.extend(found.into_iter().map(|(position, cosine)| ((index, position), cosine)));
    }
    nearest.retain(|(place, ..)| !query.is_itself(*place));
    nearest.sort_by(|a, b| b.1.total_cmp(&a.1));
    // Only what lies above the crowd says something, and models differ in where the crowd is.
    let crowd = nearest.get(NEAREST - 1).map_or(0.0, |it| it.1).max(LEAST_SIMILARITY);
    nearest.retain(|(_, cosine)| *cosine > crowd);
    nearest.sort_by_key(|(place, _)| *place);
    let reach =
        if scopes.iter().all(|it| matches!(it, Scope::Collection(_))) { ALONE } else { REACH };
    let mut scores =
        spread(nearest.into_iter().map(|(place, cosine)| (place, cosine - crowd)), reach);
    words.favour_speakers(&mut scores);
    Ok(scores)
}
