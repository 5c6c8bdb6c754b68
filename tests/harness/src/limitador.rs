//! A rate limit service: the `limitador` crate on a real Redis, behind `tests/limitador`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use tokio::net::TcpStream;

use crate::process::{Folder, LOG, Process};
use crate::{Config, Port, Redis, eventually};

/// Dropping it kills it and its Redis.
#[derive(Debug)]
pub struct Limitador {
    process: Option<Process>,
    redis: Redis,
    folder: Folder,
    port: Port,
    sends_headers: bool,
}

impl Limitador {
    /// The cluster that [`Config::limitador`] adds.
    pub const CLUSTER: &str = "ratelimit";

    /// `limits` is Limitador's own YAML. Its server sends no headers unless it is told to.
    pub async fn start(limits: &str, sends_headers: bool) -> Self {
        let (redis, folder, port) = (Redis::start().await, Folder::new(), Port::reserve());
        folder.write("limits.yaml", limits);
        let mut limitador = Self { process: None, redis, folder, port, sends_headers };
        limitador.restart().await;
        limitador
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// With SIGKILL. Redis keeps the counts.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub async fn restart(&mut self) {
        self.kill();
        let mut command = Command::new(binary());
        let address = self.address();
        command.args(["--rls-ip", &address.ip().to_string(), "--rls-port", &address.port().to_string()]);
        command.args(["--rate-limit-headers", if self.sends_headers { "DRAFT_VERSION_03" } else { "NONE" }]);
        command.arg(self.folder.file("limits.yaml")).args(["redis", &format!("redis://{}", self.redis.address())]);
        let mut process = Process::run(&self.folder, &mut command, None);
        eventually("Limitador listens", async || {
            assert!(!process.has_exited(), "Limitador exited: {}", self.folder.read(LOG));
            TcpStream::connect(self.address()).await.is_ok()
        })
        .await;
        self.process = Some(process);
    }
}

impl Config {
    pub fn limitador(self, service: &Limitador) -> Self {
        self.grpc_cluster(Limitador::CLUSTER, &[service.address()], "{}")
    }

    /// Adds Envoy's own `ratelimit` filter, with descriptors shaped like Seawall's: the rule's name,
    /// and the `x-user-id` header as the client. It answers 500 if the service fails.
    pub fn envoy_ratelimit(self, domain: &str, rule: &str) -> Self {
        let filter = format!(
            r#"
            name: ratelimit
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: {domain}
              timeout: 30s
              failure_mode_deny: true
              rate_limit_service: {{ transport_api_version: V3, grpc_service: {{ envoy_grpc: {{ cluster_name: {} }} }} }}"#,
            Limitador::CLUSTER
        );
        let actions = format!(
            "[{{ generic_key: {{ descriptor_key: rule, descriptor_value: {rule} }} }},
              {{ request_headers: {{ descriptor_key: client, header_name: x-user-id }} }}]"
        );
        self.filter_before(&filter).virtual_host(&format!("{{ rate_limits: [{{ actions: {actions} }}] }}"))
    }
}

/// It is built with the same profile as whatever runs it.
fn binary() -> PathBuf {
    let own = std::env::current_exe().expect("the path of this program");
    let found =
        own.ancestors().skip(1).take(2).map(|folder| folder.join("seawall-limitador")).find(|path| path.exists());
    found.expect("seawall-limitador is missing: run `make limitador`")
}
