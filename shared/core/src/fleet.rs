//! The services through which many proxies agree.

pub mod etcd;

use alloc::string::String;

use serde::Deserialize;

use crate::config::ensure;
use crate::{ConfigError, Duration};

const LONGEST_PREFIX: usize = 200;

/// Needed only for rules with `scope: fleet` or `store: etcd`, and for live switches.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    /// A server of Envoy's rate limit protocol, such as envoyproxy/ratelimit or Limitador.
    pub rate_limit_service: Option<RateLimitService>,
    /// Holds live switches and idempotency records.
    pub etcd: Option<Etcd>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RateLimitService {
    /// The Envoy cluster that reaches it, over HTTP/2.
    pub cluster: String,
    /// The service's domain for these limits.
    pub domain: String,
    /// How long to wait for an answer. Default: 250ms.
    #[serde(default = "default_rate_limit_timeout")]
    pub timeout: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Etcd {
    /// The Envoy cluster that reaches it, over HTTP/2.
    pub cluster: String,
    /// What all of Seawall's keys begin with, such as /seawall/shop.
    pub prefix: String,
    /// How long to wait for an answer. Default: 2s.
    #[serde(default = "default_etcd_timeout")]
    pub timeout: Duration,
}

fn default_rate_limit_timeout() -> Duration {
    Duration::from_millis(250)
}

fn default_etcd_timeout() -> Duration {
    Duration::from_secs(2)
}

/// The start of the keys in `folder` under a configured prefix, with or without its final slash.
pub fn key_prefix(prefix: &str, folder: &str) -> String {
    alloc::format!("{}/{folder}/", prefix.trim_end_matches('/'))
}

impl Fleet {
    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        if let Some(service) = &self.rate_limit_service {
            check_connection(&service.cluster, service.timeout)
                .and_then(|()| ensure(!service.domain.is_empty(), "domain", "empty; give the service's domain"))
                .map_err(|error| error.at("rate_limit_service"))?;
        }
        if let Some(etcd) = &self.etcd {
            let is_usable = (1..=LONGEST_PREFIX).contains(&etcd.prefix.len());
            check_connection(&etcd.cluster, etcd.timeout)
                .and_then(|()| ensure(is_usable, "prefix", "out of range; use 1 to 200 bytes, such as /seawall/shop"))
                .map_err(|error| error.at("etcd"))?;
        }
        Ok(())
    }
}

fn check_connection(cluster: &str, timeout: Duration) -> Result<(), ConfigError> {
    ensure(!cluster.is_empty(), "cluster", "empty; name an Envoy cluster")?;
    let is_usable = (Duration::from_millis(1)..=Duration::from_secs(60)).contains(&timeout);
    ensure(is_usable, "timeout", "out of range; use 1ms to 60s")
}
