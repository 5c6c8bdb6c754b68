//! Runs a file from `envoy-configs/` as it is written, but for its ports.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde_json::Value;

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
    folder: Folder,
    ports: BTreeMap<u16, u16>,

    workers: usize,
}

impl Example {
    pub fn new(file: &str) -> Self {
        let path = repository().join("envoy-configs").join(file);
        let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self { text, folder: Folder::new(), ports: BTreeMap::new(), workers: Launch::WORKERS }
    }

    /// Points whatever the file has at `port` to an `&Upstream` or an address.
    pub fn upstream(mut self, port: u16, address: impl Into<SocketAddr>) -> Self {
        self.ports.insert(port, address.into().port());
        self
    }

    /// Edits the text, say to shorten a duration. `from` must be there.
    pub fn replace(self, from: &str, to: &str) -> Self {
        assert!(self.text.contains(from), "the example does not contain {from:?}");
        Self { text: self.text.replace(from, to), ..self }
    }

    /// Has Envoy watch a copy of the discovery file at `path`, which begins as `text`. The file must
    /// be named after its filter, for [`Envoy::push_file`].
    pub fn discovered(self, path: &str, text: &str) -> Self {
        let copy = self.folder.write(path.rsplit('/').next().unwrap_or(path), text);
        self.replace(path, &copy)
    }

    /// The default is 4.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Starts Envoy and waits until it serves.
    pub async fn start(mut self) -> Envoy {
        let (bootstrap, ports) = self.move_ports();
        let parsed = yaml::parse(&bootstrap);
        let listeners = parsed["static_resources"]["listeners"].as_array().into_iter().flatten();
        let addresses: Vec<_> = listeners.filter_map(address_of).collect();
        let admin = address_of(&parsed["admin"]);
        for address in addresses.iter().chain(&admin) {
            // Envoy would share the port with another Envoy, without a word.
            let taken = std::net::TcpStream::connect(address).is_ok();
            assert!(!taken, "{address} is in use: stop whatever listens there");
        }
        let launch = Launch {
            folder: self.folder,
            bootstrap,
            addresses,
            admin,
            workers: self.workers,
            listeners: Vec::new(),
            ports,
        };
        launch.start().await.unwrap_or_else(|log| panic!("Envoy did not start:\n{log}"))
    }

    fn move_ports(&mut self) -> (String, Vec<Port>) {
        const KEY: &str = "port_value: ";
        let text = self.text.replace("address: 0.0.0.0", "address: 127.0.0.1");
        let mut pieces = text.split(KEY);
        let mut moved = pieces.next().unwrap_or_default().to_owned();
        let mut reserved = Vec::new();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let written = piece[..piece.len() - rest.len()].parse().expect("a port number");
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

fn address_of(listener: &Value) -> Option<SocketAddr> {
    let port = listener["address"]["socket_address"]["port_value"].as_u64()?;
    Some(([127, 0, 0, 1], port.try_into().ok()?).into())
}
