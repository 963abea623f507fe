//! The pretended world of a transcript: its time, its chance and its web.
#![cfg_attr(not(feature = "manage"), allow(dead_code))]

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::protocol::{HttpRequest, Pretence};

pub(crate) struct Simulation {
    /// The pretended time at one instant of the runtime's paused clock.
    epoch: (Instant, DateTime<Utc>),
    pub(crate) random: Mutex<Option<f64>>,
    /// Later ones win.
    pub(crate) pages: Mutex<Vec<Page>>,
    /// The latest requests that no line has checked yet.
    pub(crate) requests: Mutex<VecDeque<HttpRequest>>,
    /// The first error that reached no caller.
    pub(crate) uncaught: Mutex<Option<String>>,
    /// What scripts have logged lately, to explain a failure.
    pub(crate) log: Mutex<VecDeque<String>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Page {
    pub(crate) method: String,
    /// `*` stands for any text.
    pub(crate) url: String,
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Simulation {
    pub(crate) fn starting_at(start: DateTime<Utc>) -> Self {
        Self {
            epoch: (Instant::now(), start),
            random: Mutex::default(),
            pages: Mutex::default(),
            requests: Mutex::default(),
            uncaught: Mutex::default(),
            log: Mutex::default(),
        }
    }

    pub(crate) fn now(&self) -> DateTime<Utc> {
        self.epoch.1 + self.epoch.0.elapsed()
    }

    pub(crate) fn note(&self, who: &str, text: &str) {
        const MAX_LINES: usize = 10;
        let mut log = self.log.lock();
        if log.len() == MAX_LINES {
            log.pop_front();
        }
        log.push_back(format!("[{who}] {text}"));
    }

    pub(super) fn pretence(&self) -> Pretence {
        Pretence { now_ms: self.now().timestamp_millis(), random: *self.random.lock() }
    }

    pub(crate) fn note_request(&self, request: HttpRequest) {
        const MAX_REQUESTS: usize = 100;
        let mut requests = self.requests.lock();
        if requests.len() == MAX_REQUESTS {
            requests.pop_front();
        }
        requests.push_back(request);
    }

    pub(super) fn page(&self, request: HttpRequest) -> Result<Page, String> {
        let HttpRequest { method, url, .. } = &request;
        let pages = self.pages.lock();
        let page = pages
            .iter()
            .rfind(|page| page.method.eq_ignore_ascii_case(method) && fits(&page.url, url));
        let page = page
            .cloned()
            .ok_or_else(|| format!("the transcript has no line `http {method} {url} -> …`"));
        self.note_request(request);
        page
    }
}

/// Whether `text` is `pattern`, in which `*` stands for any text.
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, more)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = more.rsplit_once('*').unwrap_or(("", more));
    let inside = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inside
        .and_then(|inside| {
            middle.split('*').try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}
