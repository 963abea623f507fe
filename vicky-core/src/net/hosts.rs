//! Which hosts a request may reach.

use std::net::IpAddr;

use url::{Host, Url};

use super::FetchError;

/// The hosts that a request may reach.
///
/// A pattern is `example.com`, `*.example.com` or `*`, with an optional `:PORT`. A wildcard covers
/// public addresses only. So does a plain name, unless names are [trusted](Hosts::trusting_names);
/// an address or `localhost` means just what it says.
#[derive(Debug, Clone, Default)]
pub struct Hosts {
    patterns: Vec<(Pattern, Option<u16>)>,
    trusts_names: bool,
    /// Hosts that may have any address, each with its port.
    trusted: Vec<(Host, Option<u16>)>,
}

#[derive(Debug, Clone)]
enum Pattern {
    Any,
    /// With the leading dot.
    Under(String),
    Exactly(Host),
}

/// The addresses that a host may turn out to have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Public,
    Any,
}

impl Hosts {
    /// Reads patterns.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, FetchError> {
        let read = |text: &str| {
            read_pattern(text.trim()).ok_or_else(|| FetchError::Pattern(text.to_owned()))
        };
        Ok(Self {
            patterns: patterns.into_iter().map(read).collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// Every public host: for a URL that a model or a stranger has supplied.
    pub fn public() -> Self {
        Self { patterns: vec![(Pattern::Any, None)], ..Self::default() }
    }

    /// Lets a plain name, such as `nas.lan`, have a private address. Only for the operator's own
    /// patterns: anyone can point a name of theirs at one.
    #[must_use]
    pub fn trusting_names(mut self) -> Self {
        self.trusts_names = true;
        self
    }

    /// Also allows the host and port of `url`, whatever its address. Only for a URL that the operator
    /// has chosen. Text that is no URL adds nothing.
    #[must_use]
    pub fn and_that_of(mut self, url: &str) -> Self {
        let url = Url::parse(url.trim()).ok();
        self.trusted.extend(
            url.and_then(|url| Some((url.host()?.to_owned(), url.port_or_known_default()))),
        );
        self
    }

    /// Checks all that can be known of `url` without looking its name up.
    pub fn check(&self, url: &str) -> Result<(), FetchError> {
        self.reach(&Url::parse(url).map_err(|_| FetchError::Address)?).map(drop)
    }

    pub(super) fn reach(&self, url: &Url) -> Result<Reach, FetchError> {
        let host = url
            .host()
            .filter(|_| matches!(url.scheme(), "http" | "https"))
            .ok_or(FetchError::Address)?
            .to_owned();
        if self.trusted.iter().any(|(it, port)| *it == host && *port == url.port_or_known_default())
        {
            return Ok(Reach::Any);
        }
        let on_this_port = self
            .patterns
            .iter()
            .filter(|(_, port)| port.is_none() || *port == url.port_or_known_default());
        let reaches = on_this_port.filter_map(|(pattern, _)| match (pattern, &host) {
            (Pattern::Any, _) => Some(Reach::Public),
            (Pattern::Under(suffix), Host::Domain(name)) => {
                name.ends_with(suffix).then_some(Reach::Public)
            }
            (Pattern::Exactly(named), Host::Domain(name)) if *named == host => {
                Some(if self.trusts_names || name == "localhost" {
                    Reach::Any
                } else {
                    Reach::Public
                })
            }
            (Pattern::Exactly(named), _) => (*named == host).then_some(Reach::Any),
            _ => None,
        });
        let reach = reaches.max().ok_or_else(|| FetchError::NotAllowed(host.to_string()))?;
        let is_private = match host {
            Host::Ipv4(address) => !is_public(address.into()),
            Host::Ipv6(address) => !is_public(address.into()),
            Host::Domain(_) => false,
        };
        if is_private && reach == Reach::Public {
            Err(FetchError::Private(host.to_string()))
        } else {
            Ok(reach)
        }
    }
}

fn read_pattern(text: &str) -> Option<(Pattern, Option<u16>)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, Some(port.parse().ok()?)),
        None => (text, None),
    };
    let named = |name: &str| Host::parse(name).ok().filter(|_| !name.contains('*'));
    let pattern = match host.strip_prefix("*.") {
        Some(parent) => Pattern::Under(format!(".{}", named(parent)?)),
        None if host == "*" => Pattern::Any,
        None => Pattern::Exactly(named(host)?),
    };
    Some((pattern, port))
}

pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_special = matches!(
                address.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_special
                || address.is_loopback()
                || address.is_private()
                || address.is_link_local()
                || address.is_documentation())
        }
        // Global unicast, without the ranges that tunnel to an IPv4 address or serve as examples.
        IpAddr::V6(address) => match address.segments() {
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_no_private_address_however_it_is_written() {
        for host in [
            "127.0.0.1",
            "2130706433",
            "0x7f.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.1.1",
            "100.100.1.1",
            "[::1]",
            "[::]",
            "[::ffff:10.0.0.1]",
            "[fe80::1]",
            "[fd00::1]",
            "[64:ff9b::a00:1]",
            "[2002:a00:1::]",
        ] {
            assert!(
                matches!(
                    Hosts::public().check(&format!("http://{host}/")),
                    Err(FetchError::Private(_))
                ),
                "{host}"
            );
        }
        assert!(["93.184.215.14", "2606:4700::1"].iter().all(|it| is_public(it.parse().unwrap())));
    }

    #[test]
    fn patterns_match_whole_names_and_ports() {
        let hosts =
            Hosts::new(["API.example.com", "*.example.org", "127.0.0.1:8080", "[::1]"]).unwrap();
        for url in [
            "https://api.example.com:444/x",
            "http://a.b.example.org",
            "http://127.0.0.1:8080",
            "http://[::1]:1",
        ] {
            assert!(hosts.check(url).is_ok(), "{url}");
        }
        for url in [
            "https://api.example.com.example.net",
            "https://api.example.com@example.net",
            "http://badexample.org",
            "http://example.org",
            "http://127.0.0.1:8081",
            "ftp://api.example.com",
            "file:///x",
        ] {
            assert!(hosts.check(url).is_err(), "{url}");
        }
        assert!(
            ["https://example.com", "example.com/x", "ex*.com", ""]
                .iter()
                .all(|it| Hosts::new([*it]).is_err())
        );
    }
}
