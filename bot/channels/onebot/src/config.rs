//! The adapter's settings.

use std::{fmt, net::SocketAddr, time::Duration};

use vicky_core::net::Hosts;

/// An implementation's WebSocket server.
#[derive(Clone, PartialEq, Eq)]
pub struct Server {
    pub(crate) url: String,
    pub(crate) token: String,
}

impl Server {
    /// The server at `url`. An empty token is not sent.
    pub fn new(url: impl Into<String>, token: impl Into<String>) -> Self {
        Self { url: url.into(), token: token.into() }
    }
}

/// Only the part of the address that cannot hold a token.
impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &url::Url::parse(self.url.trim())
                .map(|url| url.origin().ascii_serialization())
                .unwrap_or_default(),
        )
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Server({self})")
    }
}

/// Where the OneBot implementation is, and how messages go to it.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct OneBotConfig {
    /// The WebSocket servers to dial, one for each account.
    pub servers: Vec<Server>,
    /// Where to accept implementations that dial us. Any but a loopback address needs `token`.
    pub listen: Option<SocketAddr>,
    /// The token that those must give.
    pub token: String,
    /// The least time between two messages to one chat. Default: 500 ms.
    pub send_interval: Duration,
    /// A message with more characters is cut into pieces. Default: 1,500.
    pub max_message_chars: usize,
    /// Whether those pieces go as one merged message. Default: yes.
    pub merge_long_messages: bool,
    /// How long an action waits for its response, besides the time for its uploads. Default: 30 s.
    pub action_timeout: Duration,
    /// A link that is silent this long is probed, and given up after as long again. Default: 30 s.
    pub probe_interval: Duration,
    /// Patterns for [`Hosts`]: those with private addresses that media may be fetched from.
    pub media_hosts: Vec<String>,
}

impl Default for OneBotConfig {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            listen: None,
            token: String::new(),
            send_interval: Duration::from_millis(500),
            max_message_chars: 1500,
            merge_long_messages: true,
            action_timeout: Duration::from_secs(30),
            probe_interval: Duration::from_secs(30),
            media_hosts: Vec::new(),
        }
    }
}

impl OneBotConfig {
    /// For an address that the model has chosen.
    pub(crate) fn hosts_of_sent_media(&self) -> Hosts {
        self.public_hosts_and(&[])
    }

    /// For an address that the implementation has given, which may be on its own machine.
    pub(crate) fn hosts_of_received_media(&self) -> Hosts {
        let dialled = self
            .servers
            .iter()
            .filter_map(|it| Some(url::Url::parse(it.url.trim()).ok()?.host_str()?.to_owned()));
        let dialling =
            self.listen.filter(|it| it.ip().is_loopback()).map(|_| "127.0.0.1".to_owned());
        self.public_hosts_and(&dialled.chain(dialling).collect::<Vec<_>>())
    }

    /// Whether every implementation is reached over loopback, so that its paths may be this machine's.
    pub(crate) fn is_implementation_local(&self) -> bool {
        let is_local = |server: &Server| {
            url::Url::parse(server.url.trim()).is_ok_and(|url| match url.host() {
                Some(url::Host::Domain(name)) => name == "localhost",
                Some(url::Host::Ipv4(address)) => address.is_loopback(),
                Some(url::Host::Ipv6(address)) => address.is_loopback(),
                None => false,
            })
        };
        self.servers.iter().all(is_local) && self.listen.is_none_or(|it| it.ip().is_loopback())
    }

    fn public_hosts_and(&self, more: &[String]) -> Hosts {
        let patterns = self.media_hosts.iter().chain(more).map(String::as_str).chain(["*"]);
        Hosts::new(patterns).map_or_else(|_| Hosts::public(), Hosts::trusting_names)
    }

    pub(crate) fn has_same_link(&self, other: &Self) -> bool {
        (&self.servers, self.listen, &self.token, self.probe_interval)
            == (&other.servers, other.listen, &other.token, other.probe_interval)
    }
}

/// The address can hold a token too.
impl fmt::Debug for OneBotConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneBotConfig").field("servers", &self.servers).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_implementation_is_local_only_if_every_way_to_it_is_loopback() {
        for (urls, listen, is_local) in [
            (&["ws://127.0.0.1:3001", "ws://localhost", "ws://[::1]:1"][..], None, true),
            (&[], Some("127.0.0.1:6199"), true),
            (&["ws://127.0.0.1:3001", "ws://napcat:3001"], None, false),
            (&["ws://127.0.0.1:3001"], Some("0.0.0.0:6199"), false),
        ] {
            let config = OneBotConfig {
                servers: urls.iter().map(|url| Server::new(*url, "")).collect(),
                listen: listen.map(|address| address.parse().unwrap()),
                ..Default::default()
            };
            assert_eq!(config.is_implementation_local(), is_local, "{urls:?} {listen:?}");
        }
    }
}
