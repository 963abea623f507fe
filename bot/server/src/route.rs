//! A route is declared once. The router, the check of its role and the OpenAPI document all follow
//! from that, so none can be served unchecked or undocumented.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{DefaultBodyLimit, FromRequestParts, Path, Request},
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use futures_util::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::{Instant, timeout};
use vicky_core::{Agent, Language, Role};

use crate::{
    access::{self, Caller},
    error::ApiError,
    host::Host,
    routes,
    server::Hub,
};

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const LANGUAGE_HEADER: &str = "x-vicky-language";
pub(crate) const JSON: &str = "application/json";
/// Nothing but the console's own files runs or loads, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
require-trusted-types-for 'script'";

pub(crate) type Reply<T> = Result<T, ApiError>;

/// One request, from a caller who may use its route.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) hub: Arc<Hub>,
    pub(crate) host: Arc<Host>,
    pub(crate) caller: Caller,
    /// The digest of its key.
    pub(crate) credential: String,
    /// The variable part of its path.
    pub(crate) id: String,
    pub(crate) last_event_id: Option<u64>,
    /// The language that the console is shown in.
    pub(crate) wanted_language: Option<Language>,
}

impl Call {
    pub(crate) fn agent(&self) -> &Agent {
        &self.hub.agent
    }

    pub(crate) fn require_admin(&self) -> Reply<()> {
        self.caller
            .is_admin()
            .then_some(())
            .ok_or_else(|| ApiError::forbidden("this needs an admin key"))
    }
}

/// A request or an answer with nothing in it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Nothing {}

/// What a handler takes: the query of a GET or a DELETE, and otherwise the body.
pub(crate) trait Input: JsonSchema + Sized + Send + 'static {
    const MEDIA_TYPE: &str = JSON;

    fn read(call: &Call, request: Request) -> impl Future<Output = Reply<Self>> + Send;
}

pub(crate) fn has_body(method: &Method) -> bool {
    ![Method::GET, Method::HEAD, Method::DELETE].contains(method)
}

async fn body_of(request: Request) -> Reply<serde_json::Value> {
    let read = timeout(BODY_TIMEOUT, to_bytes(request.into_body(), MAX_BODY_BYTES)).await;
    let read = read.map_err(|_| ApiError::new(408, "timeout", "the body took too long"))?;
    let bytes = read.map_err(|_| ApiError::too_large("a body may have 1 MB"))?;
    let text = str::from_utf8(&bytes).map_err(|_| ApiError::invalid("the body is not UTF-8"))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(serde_json::Map::new().into()),
        json => match serde_json::from_str(json) {
            Ok(object @ serde_json::Value::Object(_)) => Ok(object),
            Ok(_) => Err(ApiError::invalid("the body is not a JSON object")),
            Err(error) => Err(ApiError::invalid(format!("the body is not JSON: {error}"))),
        },
    }
}

/// An error names the field.
pub(crate) fn typed<'de, T: Deserialize<'de>>(given: impl serde::Deserializer<'de>) -> Reply<T> {
    serde_path_to_error::deserialize(given).map_err(|error| {
        let words = [
            ("u32", "a whole number from 0"),
            ("usize", "a whole number from 0"),
            ("i64", "a whole number"),
            ("f64", "a number"),
        ];
        let plain = |text: String, (name, plain)| {
            text.replace(&format!("expected {name}"), &format!("expected {plain}"))
        };
        ApiError::invalid(words.into_iter().fold(error.to_string(), plain))
    })
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {
    async fn read(_: &Call, request: Request) -> Reply<Self> {
        if has_body(request.method()) {
            return typed(body_of(request).await?);
        }
        let query =
            url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        typed(serde_urlencoded::Deserializer::new(query))
    }
}

/// What a handler gives.
pub(crate) trait Output: 'static {
    fn describe(schemas: &mut SchemaGenerator) -> Vec<(&'static str, Schema)>;

    fn respond(self) -> Response;
}

impl<T: Serialize + JsonSchema + 'static> Output for T {
    fn describe(schemas: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
        vec![(JSON, schemas.subschema_for::<T>())]
    }

    fn respond(self) -> Response {
        Json(self).into_response()
    }
}

type Handler = dyn Fn(Call, Request) -> BoxFuture<'static, Reply<Response>> + Send + Sync;

pub(crate) struct Route {
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) summary: &'static str,
    /// The least role. With none, it needs no key.
    pub(crate) role: Option<Role>,
    /// Whether only a browser that has signed in may use it, and no key of the settings.
    pub(crate) is_for_console: bool,
    pub(crate) status: StatusCode,
    pub(crate) input: (&'static str, fn(&mut SchemaGenerator) -> Schema),
    pub(crate) output: fn(&mut SchemaGenerator) -> Vec<(&'static str, Schema)>,
    handler: Box<Handler>,
}

impl Route {
    /// `line` is `METHOD PATH`. It is for members unless it is told otherwise.
    pub(crate) fn new<I: Input, O: Output, F: Future<Output = Reply<O>> + Send + 'static>(
        line: &'static str,
        summary: &'static str,
        handler: fn(Call, I) -> F,
    ) -> Self {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let handler = Box::new(move |call: Call, request| {
            let run = async move {
                let input = I::read(&call, request).await?;
                handler(call, input).await.map(O::respond)
            };
            run.boxed()
        });
        let (method, role) = (method.parse().unwrap_or_default(), Some(Role::Member));
        let input = (I::MEDIA_TYPE, I::json_schema as _);
        Self {
            method,
            path,
            summary,
            role,
            is_for_console: false,
            status: StatusCode::OK,
            input,
            output: O::describe,
            handler,
        }
    }

    pub(crate) fn for_admins(self) -> Self {
        Self { role: Some(Role::Admin), ..self }
    }

    pub(crate) fn for_console(self) -> Self {
        Self { is_for_console: true, ..self.for_admins() }
    }

    pub(crate) fn open(self) -> Self {
        Self { role: None, ..self }
    }

    /// It answers before its work is done.
    pub(crate) fn accepting(self) -> Self {
        Self { status: StatusCode::ACCEPTED, ..self }
    }

    async fn answer(&self, hub: Arc<Hub>, host: Arc<Host>, request: Request) -> Reply<Response> {
        let (mut head, body) = request.into_parts();
        let credential = access::bearer(&head.headers).map(access::digest);
        let caller = match self.role {
            Some(_) => hub.identify(credential.as_ref().ok_or_else(access::unauthorized)?).await?,
            None => Caller { namespace: String::new(), name: String::new(), role: Role::Member },
        };
        if self.role.is_some() {
            hub.allowances.request(&caller, hub.settings().requests_per_minute)?;
        }
        let id = match self.path.contains('{') {
            true => Path::from_request_parts(&mut head, &()).await.map_err(ApiError::invalid)?.0,
            false => String::new(),
        };
        let last_event_id =
            head.headers.get("last-event-id").and_then(|it| it.to_str().ok()?.parse().ok());
        let credential = credential.unwrap_or_default();
        let is_console = caller.is_console();
        let wanted_language = head.headers.get(LANGUAGE_HEADER).filter(|_| is_console).map(|tag| {
            if tag.as_bytes().starts_with(b"zh") { Language::Chinese } else { Language::English }
        });
        let call = Call { hub, host, caller, credential, id, last_event_id, wanted_language };
        if self.is_for_console && !is_console {
            return Err(ApiError::forbidden(
                "only a browser that has signed in to the console may do this",
            ));
        }
        if self.role > Some(Role::Member) {
            call.require_admin()?;
        }
        let answer = (self.handler)(call, Request::from_parts(head, body)).await;
        let mut response =
            answer.map_err(|error| if is_console { error.with_its_cause() } else { error })?;
        *response.status_mut() = self.status;
        Ok(response)
    }
}

pub(crate) fn router(routes: Vec<Route>, hub: &Arc<Hub>, host: &Arc<Host>) -> Router {
    let mut router = routes::console::files::router();
    for route in routes.into_iter().map(Arc::new) {
        let (hub, host, path) = (Arc::clone(hub), Arc::clone(host), route.path);
        let method = MethodFilter::try_from(route.method.clone()).unwrap_or(MethodFilter::GET);
        let handle = async move |request| {
            let started = Instant::now();
            let response = route.answer(Arc::clone(&hub), host, request).await.into_response();
            hub.metrics.note_request(&route, response.status(), started.elapsed());
            response
        };
        router = router.route(path, on(method, handle));
    }
    let refuse = |error: ApiError| {
        let hub = Arc::clone(hub);
        async move |request: Request| {
            let credential = access::bearer(request.headers()).map(access::digest);
            hub.identify(&credential.unwrap_or_default()).await.err().unwrap_or(error)
        }
    };
    router
        .fallback(refuse(ApiError::no_such("route; GET /openapi.json lists them")))
        .method_not_allowed_fallback(refuse(ApiError::new(
            405,
            "wrong_method",
            "the route does not take this method",
        )))
        // For forms. The rest is room for what surrounds the file.
        .layer(DefaultBodyLimit::max(routes::documents::MAX_BYTES + 4096))
        .layer(axum::middleware::map_response(protect))
}

async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
