//! HTTP to an operator's own servers: Envoy's admin port, and etcd.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_BODY: u64 = 64 << 20;

#[derive(Clone)]
pub struct Endpoint {
    /// For people to read, so without any password.
    pub name: String,
    /// Without a final slash.
    pub url: String,
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const PROBLEM: &str = "not an address; write HOST:PORT, or an http:// or https:// URL";
        let text = text.trim();
        let url = if text.contains("://") { text.into() } else { format!("http://{text}") };
        let url: Uri = url.parse().map_err(|_| PROBLEM)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (url.scheme_str(), url.authority()) else {
            return Err(PROBLEM);
        };
        let base = url.path().trim_end_matches('/').trim_end_matches("/stats");
        let name = format!("{}{base}", authority.as_str().rsplit('@').next().unwrap_or_default());
        Ok(Self { name, url: format!("{scheme}://{authority}{base}") })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
pub struct Tls {
    /// The authorities to trust for https, in PEM [default: the public ones]
    #[arg(long, global = true, value_name = "FILE", env = "SEAWALL_CACERT")]
    cacert: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, global = true, value_name = "FILE", env = "SEAWALL_CERT")]
    cert: Option<PathBuf>,
    /// The client certificate's key, in PEM [default: in the certificate's file]
    #[arg(long, global = true, value_name = "FILE", env = "SEAWALL_KEY")]
    key: Option<PathBuf>,
}

impl Tls {
    /// These ports are private: they are not reached through $http_proxy, nor do they redirect.
    pub fn agent(&self) -> Result<Agent, String> {
        let roots = self.cacert.as_deref().map(certificates).transpose()?;
        let identity = match (&self.cert, &self.key) {
            (Some(cert), key) => {
                Some(ClientCert::new_with_certs(&certificates(cert)?, private_key(key.as_ref().unwrap_or(cert))?))
            }
            (None, Some(_)) => return Err("--key has no certificate; give --cert".into()),
            (None, None) => None,
        };
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but the other provider takes minutes to build"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .root_certs(roots.map_or(RootCerts::WebPki, RootCerts::from));
        let config = Agent::config_builder().timeout_global(Some(TIMEOUT)).proxy(None).max_redirects(0);
        Ok(config.http_status_as_error(false).tls_config(tls.client_cert(identity).build()).build().into())
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("{} cannot be read: {error}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>, String> {
    let certificate = |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
    let found: Vec<_> = parse_pem(&read(path)?).filter_map(certificate).collect();
    if found.is_empty() { Err(format!("{} has no certificate in PEM", path.display())) } else { Ok(found) }
}

fn private_key(path: &Path) -> Result<PrivateKey<'static>, String> {
    PrivateKey::from_pem(&read(path)?).map_err(|_| format!("{} has no private key in PEM; give --key", path.display()))
}

/// The status and body of what a call gave, or why it gave nothing.
pub fn finish(sent: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Result<(u16, Vec<u8>), String> {
    let whole = sent.and_then(|mut response| {
        Ok((response.status().as_u16(), response.body_mut().with_config().limit(LARGEST_BODY).read_to_vec()?))
    });
    whole.map_err(|error| match error {
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::Timeout(_) => format!("no answer in {} s", TIMEOUT.as_secs()),
        other => other.to_string(),
    })
}
