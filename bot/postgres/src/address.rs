//! Reads a `postgres://` address, with `sslmode` and `sslrootcert` as libpq means them.

use std::{sync::Arc, time::Duration};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::form_urlencoded;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A stalled node must not keep its locks.
const OPTIONS: &str = "-c search_path=vicky,public -c idle_in_transaction_session_timeout=4s";
const DEFAULT_CONNECTIONS: usize = 8;

#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
    pub(crate) connections: usize,
}

impl Address {
    /// It blocks. An error does not quote the address, which has the password.
    pub(crate) fn read(url: &str) -> Result<Self, String> {
        let (place, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        let option = |name| {
            form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|it| it.1)
        };
        let is_ours = |pair: &&str| {
            ["", "sslmode", "sslrootcert", "pool_size"]
                .contains(&pair.split('=').next().unwrap_or_default())
        };
        let rest = Vec::from_iter(query.split('&').filter(|it| !is_ours(it))).join("&");
        let mut config: Config = format!("{place}?{rest}").parse().map_err(|error| {
            format!(
                "{}; percent-encode the special characters of a password",
                vicky_core::text::causes(&error)
            )
        })?;
        let (mode, roots) = (option("sslmode"), option("sslrootcert"));
        let (mode, verifies) = match mode.as_deref() {
            Some("disable") => (SslMode::Disable, false),
            None | Some("allow" | "prefer") if roots.is_none() => (SslMode::Prefer, false),
            None | Some("allow" | "prefer" | "require") => (SslMode::Require, roots.is_some()),
            Some("verify-ca" | "verify-full") => (SslMode::Require, true),
            Some(_) => return Err("sslmode is disable, prefer, require or verify-full".to_owned()),
        };
        let connections = option("pool_size")
            .map_or(Some(DEFAULT_CONNECTIONS), |it| it.parse().ok().filter(|it| *it > 0));
        let options = format!("{OPTIONS} {}", config.get_options().unwrap_or_default());
        config.ssl_mode(mode).options(options).connect_timeout(CONNECT_TIMEOUT);
        if config.get_application_name().is_none() {
            config.application_name("vicky");
        }
        let tls = tls(verifies, roots.as_deref().filter(|it| *it != "system"))
            .map_err(|error| format!("TLS: {error}"))?;
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls),
            connections: connections.ok_or("pool_size is a number from 1")?,
        })
    }
}

fn tls(verifies: bool, roots: Option<&str>) -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let unverified = Arc::new(AnyCertificate(provider.signature_verification_algorithms));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match roots {
        _ if !verifies => builder.dangerous().with_custom_certificate_verifier(unverified),
        None => builder.with_platform_verifier()?,
        Some(file) => {
            let mut store = RootCertStore::empty();
            for certificate in
                CertificateDer::pem_file_iter(file).map_err(|error| format!("{file}: {error}"))?
            {
                store.add(certificate?)?;
            }
            builder.with_root_certificates(store)
        }
    };
    Ok(builder.with_no_client_auth())
}

/// `prefer` and `require` encrypt without knowing to whom.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
