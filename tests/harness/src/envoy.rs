//! A running Envoy: its listeners, stats and logs.

mod push;
mod usage;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Deref;
use std::time::Duration;

use serde_json::{Value, json};

use crate::config::{Listener, socket_address};
use crate::process::{ACCESS_LOG, Folder, LOG, Process};
use crate::wait::{PATIENCE, poll, poll_for};
use crate::{Client, Port, Request, eventually};

/// What Envoy logs when a module traps or panics, or when Envoy itself crashes.
const DISASTERS: [&str; 4] =
    ["Uncaught RuntimeError", "Proxy-Wasm plugin in-VM backtrace", "panicked at", "[backtrace]"];

/// A chain of modules takes many seconds of CPU to compile, which a loaded machine hands out slowly.
const START_PATIENCE: Duration = Duration::from_secs(300);

/// A line of the access log: `method`, `path`, `status`, `details`, `flags`, `cluster`, and each
/// [`Config::log_field`](crate::Config::log_field). An absent value is `-`.
pub type LogEntry = BTreeMap<String, String>;

/// Everything that an Envoy starts from, and keeps while it runs.
#[derive(Debug)]
pub(crate) struct Launch {
    pub folder: Folder,
    pub bootstrap: String,
    pub workers: usize,
    pub addresses: Vec<SocketAddr>,
    /// A free port, unless this is set.
    pub admin: Option<SocketAddr>,
    pub listeners: Vec<Listener>,
    pub ports: Vec<Port>,
}

impl Launch {
    pub const WORKERS: usize = 4;

    pub async fn start(mut self) -> Result<Envoy, String> {
        let admin_port = Port::reserve();
        let admin = Client::new(self.admin.unwrap_or(admin_port.address()));
        let overlay = json!({ "admin": { "address": socket_address(admin.address()) } });
        self.ports.push(admin_port);

        let path = self.folder.write("envoy.yaml", &self.bootstrap);
        let levels = std::env::var("ENVOY_LOG").unwrap_or_else(|_| "wasm:info".into());
        #[rustfmt::skip]
        let mut process = Process::spawn(&self.folder, &[
            "--config-path", &path,
            "--config-yaml", &overlay.to_string(),
            "--concurrency", &self.workers.to_string(),
            "--log-level", "warn",
            "--component-log-level", &levels,
            "--file-flush-interval-msec", "50",
            "--disable-hot-restart",
        ]);
        let started = async || {
            let request = Request::get("/stats?filter=listener_manager.workers_started");
            // The admin port accepts connections, but does not answer while V8 compiles.
            let answer = tokio::time::timeout(PATIENCE / 2, admin.try_send(request)).await;
            matches!(answer, Ok(Ok(stats)) if stats.text().ends_with(": 1\n"))
        };
        let settled = poll_for(START_PATIENCE, async || process.has_exited() || started().await).await;
        if !settled || process.has_exited() {
            return Err(self.folder.read(LOG));
        }
        let clients = self.addresses.iter().map(|&address| Client::new(address)).collect();
        Ok(Envoy { process, clients, admin, launch: self })
    }
}

/// A running Envoy. It derefs to a [`Client`] of its first listener.
#[derive(Debug)]
pub struct Envoy {
    // First, so that it stops before its ports and folder are given up.
    process: Process,
    clients: Vec<Client>,
    admin: Client,
    launch: Launch,
}

impl Envoy {
    /// A client of a listener, counting from 0 in the order that they were added.
    pub fn listener(&self, index: usize) -> &Client {
        &self.clients[index]
    }

    /// A client of the admin interface.
    pub fn admin(&self) -> &Client {
        &self.admin
    }

    /// Every counter and gauge whose name contains `part`, without the `wasmcustom.` prefix.
    pub async fn stats(&self, part: &str) -> BTreeMap<String, u64> {
        let page = self.admin.get("/stats").await.text();
        let stat = |line: &str| {
            let (name, value) = line.trim_start_matches("wasmcustom.").rsplit_once(": ")?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        page.lines().filter(|line| line.contains(part)).filter_map(stat).collect()
    }

    /// A counter or gauge, named without `wasmcustom.`. One that does not exist reads 0.
    pub async fn stat(&self, name: &str) -> u64 {
        self.stats(name).await.get(name).copied().unwrap_or(0)
    }

    /// Waits until a stat exists and has exactly this value.
    pub async fn wait_for_stat(&self, name: &str, value: u64) {
        if !poll(async || self.stats(name).await.get(name) == Some(&value)).await {
            let family = name.split('.').next().unwrap_or(name);
            panic!("{name} never reached {value}: {:#?}", self.stats(family).await);
        }
    }

    /// A path that Envoy can read, in a folder that goes when Envoy does.
    pub fn scratch_file(&self, name: &str) -> String {
        self.launch.folder.file(name)
    }

    /// Envoy's log so far: warnings, and whatever the modules log at `info` and above.
    pub fn log(&self) -> String {
        self.launch.folder.read(LOG)
    }

    /// Panics if a module has trapped or Envoy has crashed. Dropping an `Envoy` checks this too.
    pub fn assert_no_disaster(&self) {
        let log = self.log();
        assert!(!DISASTERS.iter().any(|sign| log.contains(sign)), "a module trapped or Envoy crashed:\n{log}");
    }

    pub async fn wait_for_log(&self, text: &str) {
        eventually(&format!("Envoy logs {text:?}"), async || self.log().contains(text)).await;
    }

    /// The access log so far. It lags the responses, and workers may write out of order.
    pub fn access_log(&self) -> Vec<LogEntry> {
        let text = |value| match value {
            Value::String(text) => text,
            Value::Null => "-".into(),
            other => other.to_string(),
        };
        let log = self.launch.folder.read(ACCESS_LOG);
        // The last line may be half written.
        let lines = log.lines().filter_map(|line| serde_json::from_str(line).ok());
        let entry = |fields: BTreeMap<_, _>| fields.into_iter().map(|(k, v)| (k, text(v))).collect();
        lines.map(entry).collect()
    }

    /// Waits for the first access-log entry with this path and query. The stream has then ended.
    pub async fn wait_for_access(&self, path: &str) -> LogEntry {
        let find = || self.access_log().into_iter().find(|entry| entry["path"] == path);
        eventually(&format!("{path} is in the access log"), async || find().is_some()).await;
        find().expect("the log only grows")
    }
}

impl Deref for Envoy {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.listener(0)
    }
}

impl From<&Envoy> for SocketAddr {
    fn from(envoy: &Envoy) -> Self {
        envoy.address()
    }
}

impl Drop for Envoy {
    fn drop(&mut self) {
        let log = self.log();
        if std::thread::panicking() {
            let skipped = log.lines().count().saturating_sub(40);
            let end: Vec<_> = log.lines().skip(skipped).collect();
            eprintln!("Envoy's log ends:\n{}", end.join("\n"));
            return;
        }
        self.assert_no_disaster();
        assert!(!self.process.has_exited(), "Envoy exited:\n{log}");
    }
}
