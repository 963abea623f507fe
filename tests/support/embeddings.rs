//! A strict server of embedding and rerank models. It knows what a few words mean.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

pub(crate) const EMBEDDING_KEY: &str = "sk-embed-0123456789";
const DIMENSIONS: usize = 384;
const MEANINGS: [&[&str]; 3] =
    [&["espresso", "caffeine", "咖啡"], &["kitten", "feline"], &["refund", "money back"]];

#[derive(Default)]
pub(crate) struct Behaviour {
    /// The model and the texts of each request that was answered.
    pub(crate) embedded: Vec<(String, Vec<String>)>,
    pub(crate) largest_batch: usize,
    pub(crate) is_down: bool,
    /// A benchmark has no use for `embedded`.
    pub(crate) keeps_nothing: bool,
}

#[derive(Clone)]
pub(crate) struct Embeddings {
    pub(crate) url: String,
    pub(crate) state: Arc<Mutex<Behaviour>>,
    /// Requests wait while this is false.
    pub(crate) is_open: watch::Sender<bool>,
    pub(crate) waiting: watch::Sender<usize>,
}

/// Texts with no meaning in common are all but orthogonal.
fn vector(text: &str) -> Vec<i8> {
    let meaning = MEANINGS.iter().find(|words| words.iter().any(|word| text.contains(word)));
    let mut random =
        fastrand::Rng::with_seed(vicky_core::text::fingerprint(
            &[meaning.map_or(text, |it| it[0])],
        ));
    (0..DIMENSIONS).map(|_| random.i8(-9..=9)).collect()
}

fn texts(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap()
}

/// The longer a text, the better, and the rows are in no order.
fn ranked(documents: &Value) -> Value {
    let rows = texts(documents).into_iter().enumerate();
    rows.map(|(index, text)| json!({ "index": index, "relevance_score": text.len() as f64 - 99.0 }))
        .collect()
}

async fn answer(
    State(this): State<Embeddings>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Result<Json<Value>, (StatusCode, String)> {
    this.waiting.send_modify(|it| *it += 1);
    this.is_open.subscribe().wait_for(|it| *it).await.unwrap();
    let mut state = this.state.lock();
    let key = headers.get("authorization").map_or("", |it| it.to_str().unwrap());
    if key != format!("Bearer {EMBEDDING_KEY}") || state.is_down {
        return Err((StatusCode::UNAUTHORIZED, format!("wrong key: {key}")));
    }
    let model = body["model"].as_str().unwrap().to_owned();
    Ok(Json(match uri.path() {
        "/v1/embeddings" => {
            let input = texts(&body["input"]);
            let is_unfit = |text: &String| text.is_empty() || text.contains("unembeddable");
            if input.len() > state.largest_batch || input.iter().any(is_unfit) {
                return Err((StatusCode::BAD_REQUEST, "invalid input".to_owned()));
            }
            let rows = input
                .iter()
                .enumerate()
                .rev()
                .map(|(index, text)| json!({ "index": index, "embedding": vector(text) }));
            let answer = json!({ "data": Vec::from_iter(rows) });
            if !state.keeps_nothing {
                state.embedded.push((model, input));
            }
            answer
        }
        "/v1/rerank" if body["query"].is_string() => {
            json!({ "results": ranked(&body["documents"]) })
        }
        "/api/v1/services/rerank/text-rerank/text-rerank" if body["input"]["query"].is_string() => {
            json!({ "output": { "results": ranked(&body["input"]["documents"]) } })
        }
        _ => return Err((StatusCode::NOT_FOUND, String::new())),
    }))
}

impl Embeddings {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let this = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            state: Arc::new(Behaviour { largest_batch: 10, ..Behaviour::default() }.into()),
            is_open: watch::Sender::new(true),
            waiting: watch::Sender::new(0),
        };
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(answer).with_state(this.clone()))
                .into_future(),
        );
        this
    }

    pub(crate) fn settings(&self, model: &str) -> Value {
        json!({ "enabled": true, "baseUrl": self.url, "apiKey": EMBEDDING_KEY, "model": model })
    }

    pub(crate) async fn has_embedded(&self, model: &str, fragment: &str) {
        let has = || {
            self.state
                .lock()
                .embedded
                .iter()
                .any(|(name, all)| name == model && all.iter().any(|it| it.contains(fragment)))
        };
        super::eventually(|| format!("{model} to embed {fragment:?}"), has).await;
    }
}
