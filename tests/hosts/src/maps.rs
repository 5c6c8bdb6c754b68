//! Header maps, as each host shows them and in the ABI's encoding.

use crate::{Host, Message};

pub fn shown(host: Host, message: &Message) -> Message {
    let mut shown = message.clone();
    if let Some(authority) = message.header(":authority").filter(|_| host != Host::EnvoyLike && host != Host::Google) {
        shown = shown.with("Host", authority);
    }
    match host {
        Host::EnvoyLike | Host::Apisix | Host::Google => {
            shown.headers.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
        }
        Host::Nginx => {
            if let Some(target) = message.header(":path") {
                // nginx has decoded the path, and gives its `server_name` whatever the caller asked for.
                shown = shown.with(":path", &target.replace("%3F", "?")).with(":authority", "localhost:80");
            }
        }
        Host::TrafficServer => {
            shown.headers.retain(|(name, _)| !name.starts_with(':'));
            shown.headers.iter_mut().for_each(|(_, value)| value.truncate(value.find(',').unwrap_or(value.len())));
        }
    }
    shown
}

pub fn encode(headers: &[(String, String)]) -> Vec<u8> {
    let texts = || headers.iter().flat_map(|(name, value)| [name, value]);
    let numbers = [headers.len()].into_iter().chain(texts().map(String::len));
    let numbers = numbers.flat_map(|number| (number as u32).to_le_bytes());
    numbers.chain(texts().flat_map(|text| text.bytes().chain([0]))).collect()
}

pub fn decode(bytes: &[u8]) -> Vec<(String, String)> {
    let count = u32::from_le_bytes(bytes[..4].try_into().unwrap()) as usize;
    let texts = bytes[4 + 8 * count..].split(|&byte| byte == 0).map(|text| String::from_utf8(text.into()).unwrap());
    let texts: Vec<String> = texts.collect();
    texts.chunks_exact(2).take(count).map(|pair| (pair[0].clone(), pair[1].clone())).collect()
}
