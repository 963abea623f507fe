//! Whether a script may do what it asks.

use vicky_core::{Content, Segment, net::Hosts};

use super::manifest::Manifest;
use crate::{Permissions, Source, permissions::covers, protocol::Request};

pub(super) struct Access<'a> {
    pub(super) source: &'a Source,
    pub(super) manifest: &'a Manifest,
}

fn missing(what: &str, declaration: &str) -> String {
    format!(
        "{what} needs `{declaration}` in the script's `permissions`, which count once the top level has finished"
    )
}

impl Access<'_> {
    fn is_trusted(&self) -> bool {
        self.source.granted().is_none()
    }

    /// An untrusted script loads only if it has declared all that it does, and been granted that.
    pub(super) fn check_declarations(&self) -> Result<(), String> {
        let Some(granted) = self.source.granted() else { return Ok(()) };
        self.check_hooks()?;
        let Some(new) = self.manifest.permissions.beyond(granted) else { return Ok(()) };
        Err(format!(
            "no admin has approved its permissions {new}; saving it through chat or the console asks \
             for them, and `vicky script trust {}` makes it the operator's",
            self.source.name()
        ))
    }

    pub(super) fn check_hooks(&self) -> Result<(), String> {
        let mut events = self.manifest.hooks().map(|event| event.name());
        match events
            .find(|event| !self.is_trusted() && !covers(&self.manifest.permissions.hooks, event))
        {
            Some(event) => {
                Err(format!("vicky.on needs `hooks: [\"{event}\"]` in the script's `permissions`"))
            }
            None => Ok(()),
        }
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
            Request::CallTool { name, .. } => {
                has(&|it| covers(&it.tools, name), "vicky.callTool", &format!("tools: [{name:?}]"))
            }
            Request::Sleep(_) | Request::Kv(_) => Ok(()),
            _ if self.is_trusted() => Ok(()),
            Request::Host { name, .. } => {
                has(&|it| covers(&it.host, name), "vicky.host", &format!("host: [{name:?}]"))
            }
            Request::Send { content, .. } => {
                has(&|it| it.send, "sending to another chat", "send: true")
                    .and_then(|()| self.check_content(content))
            }
            Request::Reply { content, .. } | Request::Prompt { content, .. } => {
                self.check_content(content)
            }
        }
    }

    /// QQ would fetch a picture's address, and so carry whatever the script has put in it.
    pub(super) fn check_content(&self, content: &Content) -> Result<(), String> {
        content.segments().iter().try_for_each(|segment| match segment {
            Segment::ImageUrl(url) if !self.is_trusted() => {
                self.hosts().check(url).map_err(|_| missing("an image from the web", "net: [HOST]"))
            }
            _ => Ok(()),
        })
    }

    pub(super) fn hosts(&self) -> Hosts {
        let is_granted = |pattern: &&String| {
            self.source.granted().is_none_or(|granted| granted.net.contains(pattern))
        };
        let patterns = self.manifest.permissions.net.iter().filter(is_granted);
        let hosts = Hosts::new(patterns.map(String::as_str)).unwrap_or_default();
        if self.is_trusted() { hosts.trusting_names() } else { hosts }
    }
}
