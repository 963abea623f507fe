//! A script's requests to the web: `fetch`, its streams, and the files that messages and cards name.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use futures_util::FutureExt;
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};
use vicky_core::net::{FetchError, FetchRequest, GuardedClient, Hosts, StreamingResponse};

use super::{
    calls::Scope,
    instance::Instance,
    requests::{Served, Wait},
    simulation::Simulation,
};
use crate::{
    ScriptLimits,
    packet::{Packet, add_blob},
    protocol::{Amount, HttpRequest},
    settings::{file_too_large, raised_by},
};

/// Most responses are complete within these, and then leave no connection open for a script that
/// never reads them. The script reads the rest of any other as a stream.
const EAGER_TIME: Duration = Duration::from_millis(100);
const EAGER_BYTES: usize = 1 << 20;
/// One more closes the stream that has been idle longest.
const MAX_IDLE_STREAMS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(63);

/// What one script may reach, and how.
#[derive(Clone)]
pub(super) struct Web {
    client: Option<GuardedClient>,
    simulation: Option<Arc<Simulation>>,
    pub(super) hosts: Hosts,
    has_hosts_in_settings: bool,
    proxy: Option<String>,
    script: String,
    limits: ScriptLimits,
}

struct Stream {
    response: StreamingResponse,
    /// For each read.
    timeout: Duration,
    /// How much came with the response's head.
    first_bytes: usize,
}

/// The responses whose bodies have not been read to their end. Clones are the same list.
#[derive(Clone)]
pub(super) struct Streams(Arc<Mutex<LruCache<u64, Stream>>>);

impl Default for Streams {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(LruCache::sparse(MAX_IDLE_STREAMS))))
    }
}

impl Web {
    fn explain(&self, error: FetchError) -> String {
        match error {
            FetchError::NotAllowed(host) if self.has_hosts_in_settings => format!(
                "fetch needs {host:?} in the script's `permissions.net`, where `$NAME` stands only for what the operator has set, and not for a default"
            ),
            FetchError::NotAllowed(host) => {
                format!("fetch needs {host:?} in the script's `permissions.net`")
            }
            FetchError::TooLarge(_) => file_too_large("the response", &self.script, &self.limits),
            FetchError::Timeout(limit) if limit == self.limits.fetch => {
                format!(
                    "fetch: {error}; `timeoutMs` in its options, or {}",
                    raised_by(&self.script, "fetchMs")
                )
            }
            FetchError::Timeout(limit) if limit >= self.limits.max_fetch => {
                format!("fetch: {error}; {}", raised_by(&self.script, "maxFetchMs"))
            }
            other => format!("fetch: {other}"),
        }
    }

    /// Checks all that can be known without the network, so that a transcript meets the same errors.
    fn checked(&self, given: &HttpRequest) -> Result<FetchRequest, String> {
        let mut request = FetchRequest::get(given.url.trim());
        (request.method, request.headers) = (given.method.clone(), given.headers.clone());
        (request.body, request.follows_redirects) = (given.body.to_vec(), given.follows_redirects);
        (request.max_bytes, request.timeout) =
            (self.limits.file_bytes, given.timeout.unwrap_or(self.limits.fetch));
        request.proxy.clone_from(&self.proxy);
        self.hosts.check(&request.url).and(request.check()).map_err(|error| self.explain(error))?;
        Ok(request)
    }

    fn client(&self) -> Result<&GuardedClient, String> {
        self.client.as_ref().ok_or_else(|| "there is no network here".to_owned())
    }

    /// The body at an address, if its server gives it.
    pub(super) async fn get(&self, url: String) -> Result<Vec<u8>, String> {
        let (method, headers, body) = ("GET".to_owned(), Vec::new(), Default::default());
        let given =
            HttpRequest { url, method, headers, body, timeout: None, follows_redirects: true };
        let request = self.checked(&given)?;
        let (status, body) = match &self.simulation {
            Some(simulation) => simulation.page(given).map(|page| (page.status, page.body))?,
            None => {
                let response = self
                    .client()?
                    .fetch(request, &self.hosts)
                    .await
                    .map_err(|error| self.explain(error))?;
                (response.status, response.body)
            }
        };
        if (200..300).contains(&status) {
            Ok(body)
        } else {
            Err(format!("its server answered with HTTP {status}"))
        }
    }

    async fn fetch(self, request: FetchRequest, streams: Streams) -> Result<Packet, String> {
        let (timeout, url) =
            (request.timeout, url::Url::parse(&request.url).map(String::from).unwrap_or_default());
        let mut response =
            self.client()?.open(request, &self.hosts).await.map_err(|error| self.explain(error))?;
        let (mut head, end) = (response.head(), Instant::now() + EAGER_TIME);
        let is_whole = loop {
            match timeout_at(end, response.chunk()).await {
                Ok(Ok(Some(chunk))) => head.body.extend(chunk),
                Ok(Ok(None)) => break true,
                Ok(Err(error)) => return Err(self.explain(error)),
                Err(_) => break false,
            }
            if head.body.len() >= EAGER_BYTES.min(self.limits.file_bytes) {
                break false;
            }
        };
        // The id must fit a JavaScript number.
        let id = (!is_whole).then(|| u64::from(fastrand::u32(..)));
        if let Some(id) = id {
            streams.0.lock().put(id, Stream { response, timeout, first_bytes: head.body.len() });
        }
        let is_redirected = Some(head.url.as_str()) != url.split('#').next();
        Ok(describe(&head.url, head.status, &head.headers, head.body, id, is_redirected))
    }

    /// The stream is out of the list meanwhile, so an aborted read closes it.
    async fn read(
        self,
        streams: Streams,
        (id, mut stream): (u64, Stream),
        amount: Amount,
    ) -> Result<Packet, String> {
        let room = self.limits.file_bytes.checked_sub(stream.first_bytes);
        let read = async {
            match amount {
                Amount::Piece => stream.response.chunk().await,
                Amount::Rest => {
                    stream.response.rest(room.ok_or(FetchError::TooLarge(0))?).await.map(Some)
                }
                Amount::Nothing => Ok(None),
            }
        };
        let limit = stream.timeout;
        let read = match timeout(limit, read).await {
            Ok(read) => read,
            Err(_) if amount == Amount::Piece => {
                return Err(format!(
                    "fetch: the stream has been silent for {limit:?}; `timeoutMs` in its options allows more"
                ));
            }
            Err(_) => Err(FetchError::Timeout(limit)),
        };
        let bytes = read.map_err(|error| self.explain(error))?;
        if amount == Amount::Piece && bytes.is_some() {
            streams.0.lock().put(id, stream);
        }
        Ok(bytes.map(Packet::of_bytes).unwrap_or_default())
    }
}

/// The preludes make a `Response` of this.
fn describe(
    url: &str,
    status: u16,
    headers: &[(String, String)],
    body: Vec<u8>,
    stream: Option<u64>,
    is_redirected: bool,
) -> Packet {
    let mut blobs = Vec::new();
    let body = add_blob(&mut blobs, body);
    let value = json!({
        "url": url, "status": status, "headers": headers, "body": body, "stream": stream, "isRedirected": is_redirected,
    });
    Packet { value, blobs }
}

impl Instance<'_> {
    pub(super) fn web(&self) -> Web {
        let (services, settings) = (&self.host.services, &self.version.settings);
        Web {
            client: services.web.clone(),
            simulation: services.simulation.clone(),
            hosts: self.access().hosts(),
            has_hosts_in_settings: self
                .manifest
                .permissions
                .net
                .iter()
                .any(|it| it.starts_with('$')),
            proxy: settings.proxy.clone(),
            script: self.version.source.name().to_owned(),
            limits: settings.limits,
        }
    }

    pub(super) fn fetch(&mut self, scope: &Scope, given: HttpRequest) -> Result<Served, String> {
        let web = self.web();
        let request = web.checked(&given)?;
        self.spend_request(scope)?;
        if let Some(simulation) = &web.simulation {
            let page = simulation.page(given)?;
            return Ok(Served::Now(describe(
                &request.url,
                page.status,
                &page.headers,
                page.body,
                None,
                false,
            )));
        }
        let wait = wait_for(scope, request.timeout);
        Ok(Served::Later(web.fetch(request, self.streams.clone()).boxed(), wait))
    }

    pub(super) fn read_stream(
        &self,
        scope: &Scope,
        id: u64,
        amount: Amount,
    ) -> Result<Served, String> {
        let Some(stream) = self.streams.0.lock().pop(&id) else {
            return match amount {
                Amount::Nothing => Ok(Served::Now(Packet::default())),
                _ => Err("the response is closed, or is being read already".to_owned()),
            };
        };
        let wait = wait_for(scope, stream.timeout);
        Ok(Served::Later(self.web().read(self.streams.clone(), (id, stream), amount).boxed(), wait))
    }
}

/// A time that the script or the operator has chosen does not count against the call.
fn wait_for(scope: &Scope, timeout: Duration) -> Wait {
    if timeout > ScriptLimits::default().fetch { Wait::Long(scope.call) } else { Wait::Slow }
}
