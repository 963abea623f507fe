//! A strict model server on loopback, which speaks OpenAI's two APIs, and those of Anthropic and Gemini.

mod anthropic;
mod cache;
mod gemini;
mod openai;
mod responses;
mod rules;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, State},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify};

pub(crate) use self::cache::Bill;

pub(crate) const KEY: &str = "sk-test-0123456789";

/// What the model does with one request.
#[derive(Clone, Default)]
pub(crate) struct Move {
    text: String,
    calls: Vec<(String, Value)>,
    failure: Option<(u16, String)>,
    /// The stream stops before its last chunks, until this is notified.
    hold: Option<Arc<Notify>>,
    /// The tokens of the prompt, and those of them that were cached, if they are counted.
    tokens: Option<(usize, usize)>,
}

pub(crate) fn says(text: &str) -> Move {
    Move { text: text.to_owned(), ..Move::default() }
}

pub(crate) fn calls(tool: &str, arguments: Value) -> Move {
    Move::default().and_calls(tool, arguments)
}

pub(crate) fn fails(status: u16, body: &str) -> Move {
    Move { failure: Some((status, body.to_owned())), ..Move::default() }
}

impl Move {
    pub(crate) fn and_calls(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.to_owned(), arguments));
        self
    }

    pub(crate) fn held_until(self, release: &Arc<Notify>) -> Self {
        Self { hold: Some(Arc::clone(release)), ..self }
    }
}

pub(crate) fn asks_for_summary(request: &Value) -> bool {
    let request = request.to_string();
    ["give nothing but the notes", "只输出笔记"].iter().any(|words| request.contains(words))
}

/// Gives the words of a 400 for a request's body.
type Quirk = fn(&Value) -> Option<&'static str>;

#[derive(Default)]
struct Script {
    moves: VecDeque<Move>,
    /// Answers when no move is queued. Those requests are not kept.
    habit: Option<fn(&Value) -> Move>,
    /// Answers requests for a summary, which then take no move.
    summary: Option<&'static str>,
    requests: Vec<Value>,
    /// The models that it lists and accepts. With none, it has no list and accepts any name.
    names: Vec<&'static str>,
    /// What this server cannot do. It is asked before any move is taken.
    quirk: Option<Quirk>,
    /// Other bots write what OpenAI takes and stricter servers do not.
    is_lenient: bool,
    /// Without one, each answer reports the same few tokens.
    bill: Option<Bill>,
    complaints: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) url: String,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            script: Arc::default(),
        };
        let routes = Router::new()
            .route("/v1/chat/completions", post(as_openai))
            .route("/v1/responses", post(as_responses))
            .route("/v1/models", get(list_models))
            .route("/v1beta/models", get(list_models))
            .route("/v1/messages", post(as_anthropic))
            .route("/v1beta/models/{call}", post(as_gemini))
            .layer(DefaultBodyLimit::disable());
        let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, routes.with_state(model.clone())).into_future());
        model
    }

    pub(crate) fn will(&self, moves: impl IntoIterator<Item = Move>) {
        self.script.lock().moves.extend(moves);
    }

    pub(crate) fn always(&self, habit: fn(&Value) -> Move) {
        self.script.lock().habit = Some(habit);
    }

    pub(crate) fn offers_only(&self, names: &[&'static str]) {
        self.script.lock().names = names.to_vec();
    }

    pub(crate) fn refuses(&self, quirk: Quirk) {
        self.script.lock().quirk = Some(quirk);
    }

    /// Has Chat Completions report tokens by the size of each request, and by a perfect cache.
    pub(crate) fn count_tokens(&self) {
        self.script.lock().bill = Some(Bill::default());
    }

    pub(crate) fn bill(&self) -> Bill {
        self.script.lock().bill.clone().unwrap()
    }

    pub(crate) fn be_lenient(&self) {
        self.script.lock().is_lenient = true;
    }

    pub(crate) fn moves_left(&self) -> usize {
        self.script.lock().moves.len()
    }

    pub(crate) fn summarises_as(&self, summary: &'static str) {
        self.script.lock().summary = Some(summary);
    }

    /// The address without OpenAI's `/v1`.
    pub(crate) fn origin(&self) -> &str {
        self.url.trim_end_matches("/v1")
    }

    pub(crate) async fn has_had(&self, requests: usize) {
        let had = || self.script.lock().requests.len();
        super::eventually(
            || format!("request {requests}: {:?}", self.complaints()),
            || had() >= requests,
        )
        .await;
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.script.lock().requests.clone()
    }

    pub(crate) fn last_request(&self) -> Value {
        self.requests().pop().expect("the model was never asked")
    }

    fn texts(&self, role: &str) -> Vec<String> {
        let request = self.last_request();
        let messages =
            request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == role);
        let text = |it: &Value| {
            it["content"].as_str().or(it["content"][0]["text"].as_str()).unwrap().to_owned()
        };
        messages.map(text).collect()
    }

    /// The texts of the latest request's messages with this role, from after the speaker's line.
    pub(crate) fn saw(&self, role: &str) -> Vec<String> {
        let words = |text: String| {
            text.split_once("\"]\n")
                .filter(|_| role == "user")
                .map_or(text.clone(), |it| it.1.to_owned())
        };
        self.texts(role).into_iter().map(words).collect()
    }

    /// The whole text of the latest request's system prompt.
    pub(crate) fn system(&self) -> String {
        self.texts("system").remove(0)
    }

    /// The lines before the speaker's line of the latest message.
    fn lines_before_speaker(&self) -> Vec<String> {
        let text = self.texts("user").pop().unwrap();
        text.lines().take_while(|line| line.starts_with(['>', '{'])).map(str::to_owned).collect()
    }

    /// Those lines without the memories, each as `KIND NAME: TEXT`.
    pub(crate) fn excerpts(&self) -> Vec<String> {
        let mut names = HashMap::new();
        let read = |line: String| {
            if let Ok(json) = serde_json::from_str::<Value>(&line) {
                let [kind, name, title, text] = ["kind", "name", "title", "text"]
                    .map(|key| json[key].as_str().unwrap_or_default());
                return Some(format!("{kind} {name}{title}: {text}"));
            }
            let (speaker, text) =
                line.strip_prefix('>')?.split_once(": ").filter(|_| !line.starts_with(">#"))?;
            if let Some((id, name)) = speaker.split_once(' ') {
                names.insert(id.to_owned(), name.to_owned());
            }
            let name = names.get(speaker.split(' ').next()?).cloned().unwrap_or_default();
            Some(format!("overheard {name}: {}", text.replace(" ⏎ ", "\n")))
        };
        self.lines_before_speaker().into_iter().filter_map(read).collect()
    }

    /// The texts of the memories before the latest message.
    pub(crate) fn recalled(&self) -> Vec<String> {
        let lines = self.lines_before_speaker().into_iter().filter(|line| line.starts_with(">#"));
        lines.map(|line| line.split_once(": ").unwrap().1.replace(" ⏎ ", "\n")).collect()
    }

    /// The pictures of the latest request, each as `FORMAT WIDTHxHEIGHT`.
    pub(crate) fn pictures(&self) -> Vec<String> {
        let request = self.last_request();
        let parts = request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it["content"].as_array())
            .flatten();
        parts
            .filter_map(|part| part["image_url"]["url"].as_str())
            .map(|url| openai::read_picture(url).unwrap())
            .collect()
    }

    pub(crate) fn offered(&self) -> Vec<String> {
        let request = self.last_request();
        let tools = request["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Requests that broke a rule or were not expected.
    pub(crate) fn complaints(&self) -> Vec<String> {
        self.script.lock().complaints.clone()
    }
}

fn refusal(status: StatusCode, message: &str) -> Response {
    let error = json!({ "type": "invalid_request_error", "code": status.as_u16(), "message": message, "status": "INVALID_ARGUMENT" });
    (status, Json(json!({ "type": "error", "error": error }))).into_response()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default()
}

impl Model {
    fn answer(
        &self,
        (key, name, body): (&str, &str, &Value),
        (declined, checked): (Option<&str>, Result<(), String>),
        respond: impl FnOnce(Move) -> Response,
    ) -> Response {
        if key.trim_start_matches("Bearer ") != KEY {
            return refusal(
                StatusCode::UNAUTHORIZED,
                &format!("Incorrect API key provided: {key}"),
            );
        }
        let mut script = self.script.lock();
        if !script.names.is_empty() && !script.names.contains(&name) {
            return refusal(StatusCode::NOT_FOUND, &format!("The model `{name}` does not exist"));
        }
        if let Some(reason) = script.quirk.and_then(|quirk| quirk(body)).or(declined) {
            return refusal(StatusCode::BAD_REQUEST, reason);
        }
        let summary = script.summary.filter(|_| asks_for_summary(body));
        let next = if script.is_lenient { Ok(()) } else { checked }.and_then(|()| {
            match (summary.map(says).or_else(|| script.moves.pop_front()), script.habit) {
                (Some(next), _) => {
                    script.requests.push(body.clone());
                    Ok(next)
                }
                (None, Some(habit)) => Ok(habit(body)),
                (None, None) => Err("nobody expected this request".to_owned()),
            }
        });
        match next {
            Ok(Move { failure: Some((status, text)), .. }) => {
                (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], text)
                    .into_response()
            }
            Ok(next) => {
                respond(Move { tokens: script.bill.as_mut().map(|bill| bill.add(body)), ..next })
            }
            Err(rule) => {
                script.complaints.push(format!("{rule}: {body}"));
                refusal(StatusCode::BAD_REQUEST, &rule)
            }
        }
    }
}

fn bearer(headers: &HeaderMap) -> &str {
    Some(header(headers, "authorization"))
        .filter(|it| it.starts_with("Bearer "))
        .unwrap_or_default()
}

fn name_in(body: &Value) -> &str {
    body["model"].as_str().unwrap_or_default()
}

async fn list_models(State(model): State<Model>, uri: Uri, headers: HeaderMap) -> Response {
    let (names, is_gemini) = (model.script.lock().names.clone(), uri.path().contains("v1beta"));
    let key = if is_gemini { header(&headers, "x-goog-api-key") } else { bearer(&headers) };
    if key.trim_start_matches("Bearer ") != KEY {
        return refusal(StatusCode::UNAUTHORIZED, "Incorrect API key provided");
    }
    if names.is_empty() {
        return StatusCode::NOT_FOUND.into_response();
    }
    Json(if is_gemini {
        let entry = |name, method| json!({ "name": format!("models/{name}"), "supportedGenerationMethods": [method] });
        let models = names.iter().map(|name| entry(*name, "generateContent"));
        json!({ "models": Vec::from_iter(models.chain([entry("embedder", "embedContent")])) })
    } else {
        let entry = |name| json!({ "id": name, "object": "model", "created": 1, "owned_by": "test" });
        json!({ "object": "list", "data": Vec::from_iter(names.iter().map(entry)) })
    })
    .into_response()
}

async fn as_openai(
    State(model): State<Model>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let verdicts = (openai::declines(&body), openai::check(&body));
    model.answer((bearer(&headers), name_in(&body), &body), verdicts, |next| {
        next.respond_as_openai(body["stream"] == true)
    })
}

async fn as_responses(
    State(model): State<Model>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let verdicts = (responses::declines(&body), responses::check(&body));
    model.answer((bearer(&headers), name_in(&body), &body), verdicts, |next| {
        responses::respond(next, &body)
    })
}

async fn as_anthropic(
    State(model): State<Model>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let has_version =
        rules::demand(!header(&headers, "anthropic-version").is_empty(), "no anthropic-version");
    let verdicts = (anthropic::declines(&body), has_version.and(anthropic::check(&body)));
    let key = header(
        &headers,
        if headers.contains_key("x-api-key") { "x-api-key" } else { "authorization" },
    );
    model.answer((key, name_in(&body), &body), verdicts, |next| anthropic::respond(next, &body))
}

async fn as_gemini(
    State(model): State<Model>,
    (Path(call), uri): (Path<String>, Uri),
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let (name, streamed) = match (call.split_once(':'), uri.query()) {
        (Some((name, "generateContent")), None) => (name, false),
        (Some((name, "streamGenerateContent")), Some("alt=sse")) => (name, true),
        _ => return refusal(StatusCode::NOT_FOUND, "no such method"),
    };
    let verdicts = (gemini::declines(&body, name), gemini::check(&body, name));
    model.answer((header(&headers, "x-goog-api-key"), name, &body), verdicts, |next| {
        gemini::respond(next, &body, name, streamed)
    })
}
