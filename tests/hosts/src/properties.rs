//! Each host's properties. Paths are written with dots.

use crate::Host;
use crate::imports::{BAD_ARGUMENT, INTERNAL_FAILURE, NOT_FOUND};
use crate::world::{START_NANOS, Stream};

const UPSTREAM: &str = "192.0.2.200:80";

/// The value, or the ABI's status. `stream` is `None` in the root context.
pub fn property(host: Host, path: &str, stream: Option<&Stream>) -> Result<Vec<u8>, u32> {
    let of_stream = |lookup: fn(&str, &Stream) -> Option<Vec<u8>>| lookup(path, stream?);
    match (host, path) {
        (Host::EnvoyLike | Host::Nginx | Host::TrafficServer, "plugin_name") => Ok("seawall".into()),
        (Host::EnvoyLike, _) => of_stream(envoy).ok_or(NOT_FOUND),
        (Host::Nginx, "worker_id") => Ok("0".into()),
        (Host::Nginx, _) if stream.is_none() && path.contains('.') => Err(INTERNAL_FAILURE),
        (Host::Nginx, _) => of_stream(nginx).ok_or(NOT_FOUND),
        (Host::TrafficServer, _) => Ok(of_stream(traffic_server).unwrap_or_default()),
        (Host::Apisix, _) if stream.is_none() => Err(BAD_ARGUMENT),
        (Host::Apisix, _) => of_stream(apisix).ok_or(NOT_FOUND),
        (Host::Google, _) => Err(NOT_FOUND),
    }
}

fn envoy(path: &str, stream: &Stream) -> Option<Vec<u8>> {
    Some(match path {
        "source.address" => std::net::SocketAddr::new(stream.request.address.parse().ok()?, 40_000).to_string().into(),
        "xds.cluster_name" => "shop".into(),
        "request.time" => START_NANOS.to_le_bytes().into(),
        "response.code_details" => stream.ending.0.into(),
        "response.flags" => stream.ending.1.to_le_bytes().into(),
        "upstream.address" if stream.has_left => UPSTREAM.into(),
        _ => stream.filter_state.get(path)?.clone(),
    })
}

fn nginx(path: &str, stream: &Stream) -> Option<Vec<u8>> {
    Some(match path {
        "source.address" => stream.request.address.clone().into(),
        "request.path" => stream.request.header(":path")?.into(),
        "request.time" => format!("{}.000", START_NANOS / 1_000_000_000).into(),
        "upstream.address" if stream.has_left => UPSTREAM.into(),
        _ => return None,
    })
}

fn traffic_server(path: &str, stream: &Stream) -> Option<Vec<u8>> {
    Some(match path {
        // IPv6 gets no brackets.
        "source.address" => format!("{}:4000", stream.request.address).into(),
        "request.path" => stream.request.header(":path")?.into(),
        "request.method" => stream.request.header(":method")?.into(),
        "request.scheme" => stream.request.header(":scheme")?.into(),
        "request.host" => stream.request.header(":authority")?.into(),
        "request.time" => (START_NANOS as f64 / 1e9).to_le_bytes().into(),
        "response.code" => u32::from(stream.response.as_ref()?.status()).to_le_bytes().into(),
        "upstream.address" if stream.has_left => UPSTREAM.into(),
        _ => return None,
    })
}

fn apisix(path: &str, stream: &Stream) -> Option<Vec<u8>> {
    match path {
        "remote_addr" => Some(stream.request.address.clone().into()),
        "upstream_addr" if stream.has_left => Some(UPSTREAM.into()),
        _ => None,
    }
}
