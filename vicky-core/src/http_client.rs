//! The HTTP client for a server that the operator has named.
//!
//! [Unstable](crate#stability).

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, Proxy, Url, redirect::Policy};

use crate::text::causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// It follows no redirect, which could take a key elsewhere. Reading the system's certificates
/// blocks and takes memory, so build it only when it is needed.
pub async fn build(url: &Url, proxy: Option<Proxy>) -> Result<Client, String> {
    let mut builder = Client::builder()
        .user_agent(concat!("vicky/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(Policy::none());
    if is_on_this_machine(url) {
        // To a proxy, this address would mean the proxy's own machine.
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
    } else if let Some(proxy) = proxy {
        builder = builder.proxy(proxy);
    }
    let built =
        tokio::task::spawn_blocking(|| builder.build()).await.map_err(|it| it.to_string())?;
    built.map_err(|error| format!("cannot set up HTTPS: {}", causes(&error)))
}

fn is_on_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        // Local servers print `0.0.0.0` as their address, and people paste it.
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}
