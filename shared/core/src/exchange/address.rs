use core::net::{IpAddr, SocketAddr};

use log::Level;

use super::Exchange;
use crate::host::Property;

/// Who sent the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// The peer, or a forwarded address that the operator trusts. IPv4 is never mapped into IPv6.
    Verified(IpAddr),
    /// The host offers only what the client wrote in X-Forwarded-For.
    Unverified,
    /// A Unix socket, or a host that does not say.
    Unknown,
}

impl Exchange<'_> {
    pub fn address(&self) -> Address {
        *self.facts.address.get_or_init(|| {
            let source = self.property(Property::SourceAddress).unwrap_or_default();
            let source = core::str::from_utf8(&source).unwrap_or_default();
            match source.parse::<SocketAddr>() {
                // Envoy gives port 0 to an address that it took from X-Forwarded-For.
                Ok(socket) if socket.port() == 0 && !self.settings().trust_forwarded_for => {
                    self.report_unverified();
                    Address::Unverified
                }
                Ok(socket) => Address::Verified(socket.ip().to_canonical()),
                Err(_) => source.parse().map_or(Address::Unknown, |ip: IpAddr| Address::Verified(ip.to_canonical())),
            }
        })
    }

    fn report_unverified(&self) {
        self.count(self.plugin.metrics.unverified_addresses);
        if !self.plugin.has_seen_unverified_address.replace(true)
            && self.plugin.space.is_first_to_see(self, b"unverified", 0)
        {
            self.log(
                Level::Warn,
                format_args!(
                    "a client address came from X-Forwarded-For and is not believed; behind a proxy that sets \
                     that header, set `trust_forwarded_for: true`, and at the edge set Envoy's `use_remote_address: true`"
                ),
            );
        }
    }
}
