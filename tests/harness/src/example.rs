//! Runs a file from `envoy-configs/` as it is written, but for its ports.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crate::envoy::Launch;
use crate::process::Folder;
use crate::{Envoy, Port, repository, yaml};

/// A whole Envoy file from `envoy-configs/`, which names its modules as `dist/<name>.wasm`.
///
/// Every `port_value` moves to a free port, the same number to the same port, and `0.0.0.0`
/// becomes `127.0.0.1`. [`Envoy::listener`] counts listeners in the file's order.
#[derive(Debug)]
#[must_use]
pub struct Example {
    text: String,
    ports: BTreeMap<u16, u16>,
    workers: usize,
}

impl Example {
    pub fn new(file: &str) -> Self {
        let path = repository().join("envoy-configs").join(file);
        let text = std::fs::read_to_string(&path)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self {
            text,
            ports: BTreeMap::new(),
            workers: Launch::WORKERS,
        }
    }

    /// Points whatever the file has at `port` to an `&Upstream` or an address.
    pub fn upstream(mut self, port: u16, address: impl Into<SocketAddr>) -> Self {
        self.ports.insert(port, address.into().port());
        self
    }

    /// Edits the text, say to shorten a duration. `from` must be there.
    pub fn replace(self, from: &str, to: &str) -> Self {
        assert!(
            self.text.contains(from),
            "the example does not contain {from:?}"
        );
        Self {
            text: self.text.replace(from, to),
            ..self
        }
    }

    /// The default is 4.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Starts Envoy and waits until it serves.
    pub async fn start(mut self) -> Envoy {
        let (bootstrap, ports) = self.move_ports();
        let parsed = yaml::parse(&bootstrap);
        let listeners = parsed["static_resources"]["listeners"]
            .as_array()
            .into_iter()
            .flatten();
        let addresses = listeners
            .filter_map(|listener| listener["address"]["socket_address"]["port_value"].as_u64())
            .map(|port| SocketAddr::from(([127, 0, 0, 1], port as u16)))
            .collect();
        let launch = Launch {
            folder: Folder::new(),
            bootstrap,
            addresses,
            workers: self.workers,
            listeners: Vec::new(),
            ports,
        };
        launch
            .start()
            .await
            .unwrap_or_else(|log| panic!("Envoy did not start:\n{log}"))
    }

    fn move_ports(&mut self) -> (String, Vec<Port>) {
        const KEY: &str = "port_value: ";
        let text = self.text.replace("address: 0.0.0.0", "address: 127.0.0.1");
        let mut pieces = text.split(KEY);
        let mut moved = pieces.next().unwrap_or_default().to_owned();
        let mut reserved = Vec::new();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let written = piece[..piece.len() - rest.len()]
                .parse()
                .expect("a port number");
            let port = self.ports.entry(written).or_insert_with(|| {
                let port = Port::reserve();
                let number = port.address().port();
                reserved.push(port);
                number
            });
            moved += &format!("{KEY}{port}{rest}");
        }
        (moved, reserved)
    }
}
