use alloc::vec::Vec;
use core::net::IpAddr;

use hashbrown::HashSet;
use ipnet::IpNet;

/// Networks in a hash set. A lookup takes one probe for each prefix length in use, however many
/// networks there are.
#[derive(Clone, Debug, Default)]
pub struct IpSet {
    networks: HashSet<IpNet>,
    v4_lengths: Vec<u8>,
    v6_lengths: Vec<u8>,
}

impl IpSet {
    /// Adds an address or a CIDR range.
    pub fn insert(&mut self, text: &str) -> Result<(), &'static str> {
        let text = text.trim();
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let network =
            canonical(network.map_err(|_| "not an address or CIDR range; write it like 10.8.0.0/16 or 2001:db8::/32")?);
        let lengths = if network.addr().is_ipv4() { &mut self.v4_lengths } else { &mut self.v6_lengths };
        if !lengths.contains(&network.prefix_len()) {
            lengths.push(network.prefix_len());
        }
        self.networks.insert(network);
        Ok(())
    }

    pub fn networks(&self) -> impl Iterator<Item = IpNet> {
        self.networks.iter().copied()
    }

    /// Whether one of the networks holds all of `network`.
    pub fn covers(&self, network: IpNet) -> bool {
        core::iter::successors(Some(network), IpNet::supernet).any(|around| self.networks.contains(&around))
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        let lengths = if address.is_ipv4() { &self.v4_lengths } else { &self.v6_lengths };
        let mut around = lengths.iter().filter_map(|&length| IpNet::new(address, length).ok());
        around.any(|network| self.networks.contains(&network.trunc()))
    }
}

/// Requests show `::ffff:192.0.2.1` as IPv4, so such ranges must be kept that way too.
fn canonical(network: IpNet) -> IpNet {
    let mapped = match (network.addr(), network.prefix_len().checked_sub(96)) {
        (IpAddr::V6(address), Some(length)) => {
            address.to_ipv4_mapped().and_then(|v4| IpNet::new(v4.into(), length).ok())
        }
        _ => None,
    };
    mapped.unwrap_or(network).trunc()
}
