//! Loopback ports that no other test, in any process, is using.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use tokio::net::TcpSocket;

/// Below the ephemeral range, so that no outgoing connection takes one before Envoy binds it.
const PORTS: Range<u16> = 12_000..32_000;

/// A TCP port, reserved until this is dropped. Nothing listens on it, so it refuses connections.
#[derive(Debug)]
pub struct Port {
    /// The UDP port of the same number is the lock: it is machine-wide and dies with its process.
    lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let start = RandomState::new().hash_one(()) as usize % PORTS.len();
        let mut candidates = PORTS.cycle().skip(start).take(PORTS.len());
        candidates.find_map(Self::try_reserve).expect("no free port")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(address).ok()?;
        let probe = TcpSocket::new_v4().ok()?;
        // A process that another test is starting keeps a copy of the probe for a moment.
        probe.set_reuseaddr(true).ok()?;
        probe.bind(address).ok()?;
        Some(Self { lock })
    }

    pub fn address(&self) -> SocketAddr {
        self.lock.local_addr().expect("the socket is bound")
    }
}

impl From<&Port> for SocketAddr {
    fn from(port: &Port) -> Self {
        port.address()
    }
}
