//! Whether a script may do what it asks.

use std::collections::BTreeSet;

use serde_json::Value;
use vicky_core::net::Hosts;

use super::manifest::{Manifest, Offer};
use crate::{Permissions, Source, permissions::covers, protocol::Request};

pub(super) struct Access<'a> {
    pub(super) source: &'a Source,
    pub(super) manifest: &'a Manifest,
    /// The operator's settings for the script, without its defaults.
    pub(super) config: &'a Value,
}

pub(super) fn missing(what: &str, declaration: &str) -> String {
    format!(
        "{what} needs `{declaration}` in the script's `permissions`, which count once the top level has finished"
    )
}

impl Access<'_> {
    pub(super) fn is_trusted(&self) -> bool {
        self.source.granted().is_none()
    }

    /// An untrusted script loads only if it has declared all that it does, and been granted that.
    pub(super) fn check_declarations(&self) -> Result<(), String> {
        let Some(granted) = self.source.granted() else { return Ok(()) };
        self.check_offers()?;
        let Some(new) = self.manifest.permissions.beyond(granted) else { return Ok(()) };
        Err(format!(
            "no admin has approved its permissions {new}; saving it through chat or the console asks \
             for them, and `vicky script trust {}` makes it the operator's",
            self.source.name()
        ))
    }

    pub(super) fn check_offers(&self) -> Result<(), String> {
        let permissions = &self.manifest.permissions;
        let lacking = |offer: &Offer| match offer {
            Offer::Hook(event, _) if !covers(&permissions.hooks, &event.name()) => {
                Some(("vicky.on", format!("hooks: [\"{}\"]", event.name())))
            }
            Offer::Hears(..) if !self.may_hear() => {
                Some(("vicky.hears", "hooks: [\"hears\"]".to_owned()))
            }
            Offer::Route(..) if !permissions.routes => {
                Some(("vicky.route", "routes: true".to_owned()))
            }
            Offer::Job(_) if !permissions.jobs => Some(("vicky.job", "jobs: true".to_owned())),
            _ => None,
        };
        let lacks = BTreeSet::from_iter(self.manifest.offers.iter().filter_map(lacking));
        if lacks.is_empty() || self.is_trusted() {
            return Ok(());
        }
        let needs = Vec::from_iter(
            lacks.iter().map(|(call, declaration)| format!("{call} needs `{declaration}`")),
        );
        Err(format!("{} in the script's `permissions`", needs.join(", and ")))
    }

    fn may_hear(&self) -> bool {
        ["hears", "message"].iter().any(|event| covers(&self.manifest.permissions.hooks, event))
    }

    /// To take someone's messages unasked, or after their call, is to be a `message` hook.
    pub(super) fn check_listening(&self) -> Result<(), String> {
        let may = self.is_trusted() || covers(&self.manifest.permissions.hooks, "message");
        may.then_some(()).ok_or_else(|| {
            missing("a prompt with no text, or after the call,", "hooks: [\"message\"]")
        })
    }

    pub(super) fn check(&self, request: &Request) -> Result<(), String> {
        // The last requests of the top level come before the load can be refused.
        let is_granted = self
            .source
            .granted()
            .is_none_or(|granted| self.manifest.permissions.beyond(granted).is_none());
        let has = |holds: &dyn Fn(&Permissions) -> bool, what: &str, declaration: &str| {
            if is_granted && holds(&self.manifest.permissions) {
                Ok(())
            } else {
                Err(missing(what, declaration))
            }
        };
        match request {
            Request::File(_) => has(&|it| it.fs, "vicky.fs", "fs: true"),
            Request::Llm { .. } => has(&|it| it.llm, "vicky.llm", "llm: true"),
            Request::Fetch(_) => has(&|it| !it.net.is_empty(), "fetch", "net: [HOST]"),
            Request::OneBot { action, .. } => has(
                &|it| covers(&it.onebot, action),
                "vicky.onebot",
                &format!("onebot: [{action:?}]"),
            ),
            Request::Telegram { method, .. } => has(
                &|it| covers(&it.telegram, method),
                "vicky.telegram",
                &format!("telegram: [{method:?}]"),
            ),
            Request::CallTool { name, .. } => {
                has(&|it| covers(&it.tools, name), "vicky.callTool", &format!("tools: [{name:?}]"))
            }
            _ if self.is_trusted() => Ok(()),
            Request::Host { name, .. } => {
                has(&|it| covers(&it.host, name), "vicky.host", &format!("host: [{name:?}]"))
            }
            Request::Send { .. } => has(&|it| it.send, "sending to another chat", "send: true"),
            Request::Schedule { .. } => has(&|it| it.jobs, "vicky.schedule", "jobs: true"),
            Request::History { .. } => has(&|it| it.history, "vicky.history", "history: true"),
            Request::StartTurn { .. } => has(&|it| it.turns, "vicky.startTurn", "turns: true"),
            Request::Ask(question) if question.is_open => {
                has(&|_| self.may_hear(), "asking anyone", "hooks: [\"hears\"]")
            }
            Request::Ask(_)
            | Request::Avatar(_)
            | Request::Download(_)
            | Request::Kv(_)
            | Request::Read(..)
            | Request::Recall(_)
            | Request::Render(_)
            | Request::Reply { .. }
            | Request::Sleep(_)
            | Request::Status
            | Request::Unschedule(_) => Ok(()),
        }
    }

    pub(super) fn hosts(&self) -> Hosts {
        let is_granted = |pattern: &&String| {
            self.source.granted().is_none_or(|granted| granted.net.contains(pattern))
        };
        let patterns = self.manifest.permissions.net.iter().filter(is_granted).map(String::as_str);
        let (settings, patterns): (Vec<_>, Vec<_>) = patterns.partition(|it| it.starts_with('$'));
        let values =
            settings.into_iter().filter_map(|name| self.config.get(name.trim_start_matches('$')));
        let hosts = values.fold(Hosts::new(patterns).unwrap_or_default(), with_hosts_in);
        if self.is_trusted() { hosts.trusting_names() } else { hosts }
    }
}

/// Adds the host of each URL in a setting.
fn with_hosts_in(hosts: Hosts, setting: &Value) -> Hosts {
    match setting {
        Value::String(url) => hosts.and_that_of(url),
        Value::Array(items) => items.iter().fold(hosts, with_hosts_in),
        Value::Object(fields) => fields.values().fold(hosts, with_hosts_in),
        _ => hosts,
    }
}
