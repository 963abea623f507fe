//! A second copy of a script, beside the process that runs its `onLoad` and its timers.
//!
//! Such a copy only answers calls. Whatever else it did would happen twice to the same data.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{backoff::Cause, calls::Scope, instance::Instance, manifest::Callee, requests::Wait};
use crate::protocol::{CallId, FileRequest, KvRequest, Request};

const LEFT_TO_THE_OTHER: &str = "another process runs this script, so this copy only answers calls";

/// A value in `vicky.kv`, or a file in `vicky.fs`.
#[derive(PartialEq, Eq, Hash)]
enum Stored {
    Key(String),
    File(String),
    /// All keys that start so.
    Keys(String),
}

#[derive(Default)]
pub(super) struct Standby {
    has_skipped_on_load: bool,
    /// What this copy has read, each with the call that did so. It has no call if the top level
    /// has read it, or this copy has made it.
    known: HashSet<(Option<CallId>, Stored)>,
}

impl Instance<'_> {
    /// Whether this copy stands by. Once it does, it stays so: the other process may only be restarting.
    pub(super) async fn stands_by(&mut self) -> bool {
        if self.standby.is_none()
            && let Some(is_needed) = &self.host.services.standby
            && is_needed().await
        {
            self.standby = Some(Standby::default());
        }
        self.standby.is_some()
    }

    /// Whether `onLoad` or `onUnload` is left to the other process.
    pub(super) async fn skips(&mut self, callee: &Callee) -> bool {
        let skips = self.stands_by().await && *callee != Callee::TopLevel;
        if let (Callee::OnLoad, Some(standby)) = (callee, &mut self.standby) {
            standby.has_skipped_on_load = true;
            let name = self.version.source.name();
            tracing::info!(target: "script", "[{name}] onLoad is not run: {LEFT_TO_THE_OTHER}");
        }
        skips
    }

    /// On standby, ends the timers and the sleeping tasks that belong to no running call.
    pub(super) async fn end_timers_on_standby(&mut self) {
        if !self.stands_by().await {
            return;
        }
        let is_background = |scope: &Scope| !self.calls.contains_key(&scope.call);
        let functions = self.timers.cancel_where(is_background);
        let sleeps = self
            .waits
            .cancel_where(|waiting| waiting.wait == Wait::Sleep && is_background(&waiting.scope));
        if !(functions.is_empty() && sleeps.is_empty()) {
            let name = self.version.source.name();
            tracing::info!(target: "script", "[{name}] a timer is not run: {LEFT_TO_THE_OTHER}");
            let requests = sleeps.into_iter().map(|waiting| waiting.request).collect();
            self.forget(Scope::of(0, None, Cause::Load), requests, functions);
        }
    }

    /// Gives an answer in place of a request that a copy on standby must not carry out.
    pub(super) async fn answer_on_standby(
        &mut self,
        scope: &Scope,
        request: &Request,
    ) -> Result<Option<Value>, String> {
        if self.standby.is_none() {
            return Ok(None);
        }
        if scope.cause.callee().is_some() {
            return self.check_overwrite(scope.call, request).await.map(|()| None);
        }
        // The other process has run the same top level, and an error here would fail the load.
        match request {
            _ if self.note_read(None, request) => Ok(None),
            Request::Sleep(_) | Request::Read(..) | Request::Render(_) | Request::Status => {
                Ok(None)
            }
            Request::Fetch(fetch) if fetch.method.eq_ignore_ascii_case("GET") => Ok(None),
            _ if !self.calls.contains_key(&scope.call) => Err(LEFT_TO_THE_OTHER.to_owned()),
            Request::Kv(KvRequest::Add(key, ..)) => {
                let stored = self.use_kv(KvRequest::Get(key.clone())).await?.value;
                Ok(Some(if stored.is_null() { json!(0) } else { stored }))
            }
            Request::Kv(_)
            | Request::File(_)
            | Request::Send { .. }
            | Request::Schedule { .. }
            | Request::Unschedule(_) => Ok(Some(Value::Null)),
            _ => Err(LEFT_TO_THE_OTHER.to_owned()),
        }
    }

    /// Says whether the request only reads stored data, and remembers what it reads.
    fn note_read(&mut self, call: Option<CallId>, request: &Request) -> bool {
        let Some(standby) = &mut self.standby else { return false };
        let read = match request {
            Request::Kv(KvRequest::Get(key)) => Stored::Key(key.clone()),
            Request::Kv(KvRequest::List { prefix, .. }) => Stored::Keys(prefix.clone()),
            Request::File(FileRequest::Read(path) | FileRequest::ReadBytes(path)) => {
                Stored::File(path.clone())
            }
            other => return matches!(other, Request::File(FileRequest::List(_))),
        };
        standby.known.insert((call, read));
        true
    }

    /// Many scripts read their data in `onLoad`, and later write all of it back. Without its
    /// `onLoad`, such a script would replace the data with an empty start. What another call has
    /// read says nothing about the variable that this one writes back.
    async fn check_overwrite(&mut self, call: CallId, request: &Request) -> Result<(), String> {
        if !self.standby.as_ref().is_some_and(|standby| standby.has_skipped_on_load) {
            return Ok(());
        }
        self.note_read(Some(call), request);
        let (name, target) = match request {
            Request::Kv(KvRequest::Set(key, ..)) => (key, Stored::Key(key.clone())),
            Request::File(FileRequest::Write(path, _)) => (path, Stored::File(path.clone())),
            _ => return Ok(()),
        };
        let covers = |(reader, read): &(Option<CallId>, Stored)| {
            let is_listed = matches!((read, &target), (Stored::Keys(prefix), Stored::Key(key)) if key.starts_with(prefix));
            reader.is_none_or(|reader| reader == call) && (*read == target || is_listed)
        };
        if self.standby.iter().flat_map(|standby| &standby.known).any(covers) {
            return Ok(());
        }
        let old = match &target {
            Stored::File(_) => self.use_files(FileRequest::ReadBytes(name.clone())).await?,
            _ => self.use_kv(KvRequest::Get(name.clone())).await?,
        };
        if !old.value.is_null() {
            return Err(format!("`{name}` is not replaced unread, because {LEFT_TO_THE_OTHER}"));
        }
        if let Some(standby) = &mut self.standby {
            standby.known.insert((None, target));
        }
        Ok(())
    }
}
