//! Real Prometheus on loopback, and its `promtool`.

use std::process::Command;

use serde_json::{Value, json};

use crate::process::{Folder, Process, output_of};
use crate::servers::{path_of, spawn};
use crate::{Client, Envoy, Port, Request, eventually, repository, yaml};

/// Runs `monitoring/prometheus.yaml`, at a quicker pace. Dropping it kills it.
#[derive(Debug)]
pub struct Prometheus {
    _process: Process,
    _folder: Folder,
    port: Port,
}

impl Prometheus {
    /// Scrapes each Envoy, with its admin address as the `instance`.
    pub async fn start(envoys: &[&Envoy]) -> Self {
        let (folder, port) = (Folder::new(), Port::reserve());
        let read = |file| std::fs::read_to_string(repository().join("monitoring").join(file)).expect("reading");
        let mut settings = yaml::parse(&read("prometheus.yaml"));
        settings["global"] = json!({ "scrape_interval": "1s", "evaluation_interval": "1s" });
        let targets = envoys.iter().map(|envoy| envoy.admin().address().to_string());
        settings["scrape_configs"][0]["static_configs"][0]["targets"] = targets.collect();
        folder.write("prometheus.yaml", &yaml::render(&settings));
        folder.write("alerts.yaml", &read("alerts.yaml"));

        let arguments = format!("--config.file prometheus.yaml --web.listen-address {}", port.address());
        let process = spawn("prometheus", &folder, &arguments);
        let is_ready = async || {
            let response = Client::new(&port).try_send(Request::get("/-/ready")).await;
            response.is_ok_and(|response| response.status == 200)
        };
        eventually("Prometheus is ready", is_ready).await;
        Self { _process: process, _folder: folder, port }
    }

    /// The labels and the present value of each series.
    pub async fn query(&self, query: &str) -> Vec<(Value, f64)> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let response = Client::new(&self.port).get(&format!("/api/v1/query?query={encoded}")).await;
        assert_eq!(response.status, 200, "{query}: {}", response.text());
        let sample = |series: &Value| {
            let value = series["value"][1].as_str().and_then(|value| value.parse().ok());
            (series["metric"].clone(), value.expect("a number"))
        };
        response.json()["data"]["result"].as_array().expect("a vector").iter().map(sample).collect()
    }
}

/// Runs it in the checkout and gives what it printed. It must succeed.
pub fn promtool(arguments: &str) -> String {
    output_of(Command::new(path_of("promtool")).args(arguments.split_whitespace()).current_dir(repository()))
}
