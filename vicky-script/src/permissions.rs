//! What a script may reach.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::names;

/// What a script declares in `permissions`, or has been granted. Its JSON is that of the script's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object such as {net: [\"example.com\"]}")]
#[non_exhaustive]
pub struct Permissions {
    /// Host patterns for `fetch`. `$NAME` stands for the hosts of the URLs in that setting.
    #[serde(deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub net: Vec<String>,
    /// Actions for `vicky.onebot`.
    #[serde(deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub onebot: Vec<String>,
    /// Methods for `vicky.telegram`.
    #[serde(deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub telegram: Vec<String>,
    /// Tools for `vicky.callTool`.
    #[serde(deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// Events for `vicky.on`, and `hears`. A trusted script needs none.
    #[serde(deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<String>,
    /// Functions under `vicky.host`. A trusted script needs none.
    #[serde(deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub host: Vec<String>,
    /// `vicky.llm`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub llm: bool,
    /// `vicky.fs`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fs: bool,
    /// Sending to other chats. A trusted script does not need it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub send: bool,
    /// `vicky.route`. A trusted script does not need it.
    #[serde(deserialize_with = "flag", skip_serializing_if = "std::ops::Not::not")]
    pub routes: bool,
    /// `vicky.job` and `vicky.schedule`. A trusted script does not need it.
    #[serde(deserialize_with = "flag", skip_serializing_if = "std::ops::Not::not")]
    pub jobs: bool,
    /// `vicky.history`. A trusted script does not need it.
    #[serde(deserialize_with = "flag", skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
    /// `vicky.startTurn`. A trusted script does not need it.
    #[serde(deserialize_with = "flag", skip_serializing_if = "std::ops::Not::not")]
    pub turns: bool,
}

/// A switch. People also list the names of their routes or jobs there.
fn flag<'de, D: serde::Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    names(from).map(|names| !names.is_empty())
}

pub(crate) fn covers(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == name || listed == "*")
}

impl Permissions {
    /// What this asks for that `granted` does not give; none if that is nothing.
    pub(crate) fn beyond(&self, granted: &Self) -> Option<Self> {
        let rest = |asked: &[String], granted| {
            asked.iter().filter(|name| !covers(granted, name)).cloned().collect()
        };
        let new = Self {
            // `*` gives public hosts only, so it does not cover a local one that is named.
            net: self.net.iter().filter(|host| !granted.net.contains(host)).cloned().collect(),
            onebot: rest(&self.onebot, &granted.onebot),
            telegram: rest(&self.telegram, &granted.telegram),
            tools: rest(&self.tools, &granted.tools),
            hooks: rest(&self.hooks, &granted.hooks),
            host: rest(&self.host, &granted.host),
            llm: self.llm && !granted.llm,
            fs: self.fs && !granted.fs,
            send: self.send && !granted.send,
            routes: self.routes && !granted.routes,
            jobs: self.jobs && !granted.jobs,
            history: self.history && !granted.history,
            turns: self.turns && !granted.turns,
        };
        (new != Self::default()).then_some(new)
    }

    /// One phrase for each permission, for the admin who is asked to grant them.
    #[cfg(feature = "manage")]
    pub(crate) fn in_words(&self, texts: vicky_core::Texts) -> Vec<String> {
        let (from_settings, hosts): (Vec<_>, Vec<_>) =
            self.net.iter().cloned().partition(|host| host.starts_with('$'));
        let settings = Vec::from_iter(
            from_settings.iter().map(|name| name.trim_start_matches('$').to_owned()),
        );
        let (hears, hooks): (Vec<_>, Vec<_>) =
            self.hooks.iter().cloned().partition(|it| it == "hears");
        let lists = [
            (&hosts, texts.permission_net()),
            (&settings, texts.permission_net_from_settings()),
            (&self.onebot, texts.permission_onebot()),
            (&self.telegram, texts.permission_telegram()),
            (&self.tools, texts.permission_tools()),
            (&hooks, texts.permission_hooks()),
            (&self.host, texts.permission_host()),
        ];
        let switches = [
            (!hears.is_empty(), texts.permission_hears()),
            (self.llm, texts.permission_llm()),
            (self.fs, texts.permission_fs()),
            (self.send, texts.permission_send()),
            (self.routes, texts.permission_routes()),
            (self.jobs, texts.permission_jobs()),
            (self.history, texts.permission_history()),
            (self.turns, texts.permission_turns()),
        ];
        let lists = lists.into_iter().filter(|(names, _)| !names.is_empty());
        // The script has chosen the names, so they are quoted, with any line break escaped.
        let quoted = |names: &[String]| Vec::from_iter(names.iter().map(|it| format!("{it:?}")));
        let lists = lists.map(|(names, what)| format!("{what} {}", quoted(names).join(", ")));
        let switches = switches.into_iter().filter(|(is_on, _)| *is_on);
        lists.chain(switches.map(|(_, what)| what.to_owned())).collect()
    }
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
