//! The keys for the HTTP API, the console and the bridge.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_server::{CONSOLE_NAMESPACE, ServerSettings};

use super::{
    Config,
    values::{ListenAddress, SocketUrl},
};

const MIN_KEY_CHARS: usize = 16;
const USUAL_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Server {
    /// Where to listen. An address other than loopback needs `keys`. Unset: `127.0.0.1:8080`, or without `keys` the next port that is free.
    listen: Option<ListenAddress>,
    /// A second address, which serves only the scripts' webhooks, so that the console can stay private.
    pub(crate) hooks_listen: Option<ListenAddress>,
    /// The bearer keys. The console needs none.
    pub(crate) keys: Vec<Key>,
    /// The mode of the API's and the bridge's conversations. Unset: `mode`.
    pub(crate) mode: Option<String>,
    /// For each key. 0 for no limit.
    pub(crate) requests_per_minute: u32,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: None,
            hooks_listen: None,
            keys: Vec::new(),
            mode: None,
            requests_per_minute: 1200,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Role {
    #[default]
    Member,
    Admin,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Key {
    /// The secret. An empty one never works.
    key: String,
    /// Whose sessions, memories, documents, workspace and skills it reaches.
    #[serde(default = "default_namespace")]
    namespace: String,
    /// `member`, or `admin`, which has all of an admin's rights and sees the chats on all platforms.
    #[serde(default)]
    role: Role,
    /// Keys with one name in a namespace are one person, with one budget. Unset: the role.
    name: Option<String>,
}

fn default_namespace() -> String {
    "default".to_owned()
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Bridge {
    /// The server to dial. With no path, `/v1/terminal/local`.
    url: SocketUrl,
    /// Its token.
    #[serde(default)]
    token: String,
    /// What the server knows this program by. Unset: `vicky`.
    device_id: Option<String>,
    /// What it shows people. Unset: `deviceId`.
    device_name: Option<String>,
    /// The namespace of its sessions. Unset: `bridge`.
    namespace: Option<String>,
    /// The role of whoever speaks through that server: `member` or `admin`.
    #[serde(default)]
    role: Role,
}

impl Key {
    fn resolve(&self) -> vicky_server::Key {
        let role = if self.role == Role::Admin {
            vicky_core::Role::Admin
        } else {
            vicky_core::Role::Member
        };
        let name = self.name.clone().unwrap_or_else(|| role.to_string());
        vicky_server::Key {
            secret: self.key.trim().to_owned(),
            namespace: self.namespace.clone(),
            name,
            role,
        }
    }
}

impl Bridge {
    fn resolve(&self) -> vicky_server::Bridge {
        let namespace = self.namespace.clone().unwrap_or_else(|| "bridge".to_owned());
        let key = Key {
            key: self.token.clone(),
            namespace,
            role: self.role,
            name: Some("bridge".to_owned()),
        };
        let device_id = self.device_id.clone().unwrap_or_else(|| "vicky".to_owned());
        let device_name = self.device_name.clone().unwrap_or_else(|| device_id.clone());
        vicky_server::Bridge {
            url: self.url.as_str().to_owned(),
            device_id,
            device_name,
            key: key.resolve(),
        }
    }
}

fn check_names(key: &vicky_server::Key) -> Result<(), (&'static str, &'static str)> {
    // A namespace names folders, on systems that may ignore letter case.
    let is_name = |text: &str| {
        (1..=64).contains(&text.len())
            && text.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
    };
    let rule = "use 1 to 64 small ASCII letters, digits, `-` and `_`";
    match key.namespace.as_str() {
        CONSOLE_NAMESPACE => Err(("namespace", "that is the console's own; choose another")),
        namespace if !is_name(namespace) => Err(("namespace", rule)),
        _ if !is_name(&key.name) => Err(("name", rule)),
        _ => Ok(()),
    }
}

impl Config {
    pub(crate) fn server_settings(&self) -> ServerSettings {
        let keys = self.server.iter().flat_map(|it| &it.keys).map(Key::resolve);
        let named = self.server.as_ref().and_then(|server| server.listen).map(|address| address.0);
        ServerSettings {
            listen: self.serves_console().then(|| named.unwrap_or(USUAL_ADDRESS)),
            // The programs that hold keys would not learn of another port.
            may_use_another_port: named.is_none() && keys.clone().next().is_none(),
            hooks_listen: self.server.as_ref().and_then(|it| Some(it.hooks_listen?.0)),
            keys: keys.filter(|it| !it.secret.is_empty()).collect(),
            requests_per_minute: self
                .server
                .as_ref()
                .filter(|_| self.limits.enabled)
                .map_or(0, |it| it.requests_per_minute),
            bridge: self.bridge.as_ref().map(Bridge::resolve),
            zone: self.timezone.0.clone(),
        }
    }

    /// Gives the warnings, or the first fault, each with its key.
    pub(super) fn check_server(&self) -> Result<Vec<(String, String)>, (String, String)> {
        let (mut warnings, mut earlier) = (Vec::new(), Vec::<vicky_server::Key>::new());
        for (index, key) in self.server.iter().flat_map(|it| &it.keys).map(Key::resolve).enumerate()
        {
            let at = |(field, text): (&str, &str)| {
                (format!("server.keys.{index}.{field}"), text.to_owned())
            };
            check_names(&key).map_err(at)?;
            let is_namesake =
                |it: &vicky_server::Key| it.namespace == key.namespace && it.name == key.name;
            if !key.secret.bytes().all(|it| it.is_ascii_graphic()) {
                return Err(at((
                    "key",
                    "a key has only ASCII letters, digits and marks, and no spaces",
                )));
            } else if earlier.iter().any(|it| it.secret == key.secret && !key.secret.is_empty()) {
                return Err(at(("key", "an earlier entry has the same key")));
            } else if earlier.iter().any(|it| is_namesake(it) && it.role != key.role) {
                return Err(at(("name", "a key with another role has the same name")));
            } else if key.secret.is_empty() {
                warnings.push(at(("key", "it is empty, so it does not work")));
            } else if key.secret.len() < MIN_KEY_CHARS {
                warnings.push(at((
                    "key",
                    "it is short enough to guess; `openssl rand -hex 24` makes a good one",
                )));
            }
            earlier.push(key);
        }
        let settings = self.server_settings();
        if settings.listen.is_some_and(|it| !it.ip().is_loopback()) && settings.keys.is_empty() {
            return Err((
                "server.listen".to_owned(),
                "an address other than loopback needs `keys`".to_owned(),
            ));
        }
        let is_twin = |key: &vicky_server::Key, of: &vicky_server::Key| {
            key.namespace == of.namespace && key.name == of.name && key.role != of.role
        };
        if settings.bridge.iter().any(|it| earlier.iter().any(|key| is_twin(key, &it.key))) {
            return Err((
                "bridge.namespace".to_owned(),
                "it has a key named `bridge` with another role".to_owned(),
            ));
        }
        let of_bridge = settings.bridge.map_or(Ok(()), |it| check_names(&it.key));
        of_bridge
            .map(|()| warnings)
            .map_err(|(field, text)| (format!("bridge.{field}"), text.to_owned()))
    }
}
