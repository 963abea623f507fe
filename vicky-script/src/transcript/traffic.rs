//! What a transcript's scripts exchange with other programs: requests, platform calls and webhooks.

use std::{
    collections::{BTreeMap, HashMap},
    future::ready,
    sync::Arc,
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    comparing::{by_lines, difference, has_body},
    parse::{Response, Sent},
    pictures::{self, Pictures},
};
use crate::{
    Scripts, Webhook, WebhookAnswer, WebhookError,
    host::{
        services::{HostFn, PlatformFn},
        simulation::{Page, Simulation, fits},
    },
    protocol::HttpRequest,
};

/// A transcript has no empty lines, and a server-sent event ends with one.
const BLANK_LINE: &str = "\n[blank]";
const MAX_SHOWN_CHARS: usize = 1000;

pub(super) struct Traffic {
    simulation: Arc<Simulation>,
    pictures: Pictures,
    /// The results of platform calls, by platform and name.
    results: Arc<Mutex<HashMap<(String, String), Value>>>,
    /// For the next `http` or `webhook` line.
    headers: Vec<(String, String)>,
    /// The headers of the request that the last `sent` line has found.
    checked_headers: Option<Vec<(String, String)>>,
    /// To the last `webhook` line.
    answer: Arc<Mutex<Option<WebhookAnswer>>>,
}

impl Traffic {
    pub(super) fn new(simulation: Arc<Simulation>, pictures: Pictures) -> Self {
        let (results, headers, checked_headers, answer) = Default::default();
        Self { simulation, pictures, results, headers, checked_headers, answer }
    }

    /// Serves `vicky.onebot` or `vicky.telegram`. A call counts as a request whose method is `platform`.
    pub(super) fn platform(&self, platform: &'static str) -> PlatformFn {
        let (results, simulation) = (Arc::clone(&self.results), Arc::clone(&self.simulation));
        Arc::new(move |name, params| {
            let result = results.lock().get(&(platform.to_owned(), name.clone())).cloned();
            let result = result
                .ok_or_else(|| format!("the transcript has no line `{platform} {name} -> …`"));
            simulation.note_request(HttpRequest {
                url: name,
                method: platform.to_owned(),
                headers: Vec::new(),
                body: params.to_string().into(),
                timeout: None,
                follows_redirects: false,
            });
            ready(result).boxed()
        })
    }

    /// Serves the functions under `vicky.host` likewise. A call's body is the list of its arguments.
    pub(super) fn host_functions(&self, names: &[String]) -> BTreeMap<String, HostFn> {
        let function = |name: &String| {
            let (serve, own_name) = (self.platform("host"), name.clone());
            let function: HostFn = Arc::new(move |_, given| serve(own_name.clone(), given.into()));
            (name.clone(), function)
        };
        names.iter().map(function).collect()
    }

    pub(super) fn add_result(&self, platform: &str, name: &str, result: Value) {
        self.results.lock().insert((platform.to_owned(), name.to_owned()), result);
    }

    pub(super) fn add_header(&mut self, name: &str, value: &str) {
        self.headers.push((name.to_lowercase(), value.to_owned()));
    }

    fn body(&self, text: &str) -> Result<Vec<u8>, String> {
        match pictures::split_mark(text) {
            Some((file, "")) => Ok(self.pictures.read(file)?.into()),
            _ if text.ends_with(BLANK_LINE) => {
                Ok(format!("{}\n", text.replace(BLANK_LINE, "\n")).into())
            }
            _ => Ok(text.replace(BLANK_LINE, "\n").into()),
        }
    }

    pub(super) fn add_page(&mut self, response: &Response) -> Result<(), String> {
        let Response { method, url, status, body } = response.clone();
        let (body, headers) = (self.body(&body)?, std::mem::take(&mut self.headers));
        self.simulation.pages.lock().push(Page { method, url, status, headers, body });
        Ok(())
    }

    /// Finds the earliest such request that no line has found yet.
    pub(super) fn expect_request(
        &mut self,
        Sent { method, url, body }: &Sent,
    ) -> Result<(), String> {
        let mut requests = self.simulation.requests.lock();
        let is_wanted = |it: &HttpRequest| {
            it.method.eq_ignore_ascii_case(method)
                && fits(url, &it.url)
                && has_body(body, &self.pictures.describe(&it.body))
        };
        if let Some(found) = requests.iter().position(is_wanted).and_then(|at| requests.remove(at))
        {
            self.checked_headers = Some(found.headers);
            return Ok(());
        }
        let line = |it: &HttpRequest| {
            let body =
                String::from_iter(self.pictures.describe(&it.body).chars().take(MAX_SHOWN_CHARS));
            format!("sent {} {} {}", it.method, it.url, by_lines(&body))
        };
        let closest = requests.iter().rfind(|it| fits(url, &it.url)).or(requests.back());
        Err(difference(
            &format!("sent {method} {url} {body}"),
            &closest.map_or("no request".to_owned(), line),
        ))
    }

    pub(super) fn expect_header(&self, name: &str, pattern: &str) -> Result<(), String> {
        let headers = self
            .checked_headers
            .as_ref()
            .ok_or("`sent header` follows a line such as `sent GET URL`")?;
        match headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)) {
            Some((_, value)) if fits(pattern, value) => Ok(()),
            other => Err(difference(
                &format!("sent header {name}: {pattern}"),
                &other.map_or("no such header".to_owned(), |(_, value)| {
                    format!("sent header {name}: {value}")
                }),
            )),
        }
    }

    /// Calls `NAME` or `SCRIPT/NAME`, which may have a query, with its secret. It does not wait for
    /// the answer.
    pub(super) async fn call_route(
        &mut self,
        scripts: &Scripts,
        address: &str,
        body: &str,
    ) -> Result<(), String> {
        let (name, query) = address.split_once('?').unwrap_or((address, ""));
        let (script, route) = find_route(scripts, name)?;
        let secret = scripts
            .host()
            .route_secret(&script, &route)
            .await
            .map_err(|error| error.to_string())?;
        let mut headers = std::mem::take(&mut self.headers);
        headers.push(("authorization".to_owned(), format!("Bearer {secret}")));
        let request = Webhook { headers, query: query.to_owned(), body: self.body(body)?.into() };
        self.answer = Arc::default();
        let (host, answer, simulation) =
            (Arc::clone(scripts.host()), Arc::clone(&self.answer), Arc::clone(&self.simulation));
        tokio::spawn(async move {
            match host.call_route(&script, &route, request).await {
                Ok(given) => *answer.lock() = Some(given),
                Err(error) => {
                    let own = host.board.list().into_iter().find(|it| it.name == script);
                    let cause = own
                        .and_then(|it| it.last_failure)
                        .filter(|_| error == WebhookError::Failed);
                    let fault = cause.map_or(error.to_string(), |it| it.detailed());
                    simulation.uncaught.lock().get_or_insert(fault);
                }
            }
        });
        Ok(())
    }

    /// The answer to the last `webhook` line, if it was a refusal. That may be why the bot is silent.
    pub(super) fn refusal(&self) -> Option<String> {
        let answer = self.answer.lock();
        let WebhookAnswer { status, body, .. } = answer.as_ref().filter(|it| it.status >= 400)?;
        Some(format!("answered {status} {}", self.pictures.describe(body)))
    }

    pub(super) fn expect_answer(&self, status: u16, body: &str) -> Result<(), String> {
        let answer =
            self.answer.lock().as_ref().map(|it| (it.status, self.pictures.describe(&it.body)));
        let got = match answer {
            Some((given, text)) if given == status && has_body(body, &text) => return Ok(()),
            Some((given, text)) => format!("answered {given} {text}"),
            None => "no answer".to_owned(),
        };
        Err(difference(&format!("answered {status} {body}"), &got))
    }
}

/// The script and the route that `NAME` or `SCRIPT/NAME` stands for.
fn find_route(scripts: &Scripts, name: &str) -> Result<(String, String), String> {
    let mut names = Vec::new();
    for script in scripts.list() {
        for route in script.offers.iter().filter_map(|offer| offer.strip_prefix("route:")) {
            let full_name = format!("{}/{route}", script.name);
            if name == route || name == full_name {
                return Ok((script.name.clone(), route.to_owned()));
            }
            names.push(full_name);
        }
    }
    Err(format!("there is no route `{name}`; the routes are {names:?}"))
}
