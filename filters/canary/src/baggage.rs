//! The lane as a member of W3C `baggage`, which tracing libraries copy from a request to the calls
//! that it causes.

use alloc::vec::Vec;

use seawall_core::Exchange;
use seawall_core::path::{form_decode, split_once};

const BAGGAGE: &str = "baggage";

/// The value of the member called `name`.
pub fn read<'a>(request: &'a Exchange<'_>, name: &str) -> Option<&'a [u8]> {
    let (_, value) = split_once(members(request).find(|member| is_named(member, name))?, b'=');
    let (value, _properties) = split_once(value, b';');
    Some(value.trim_ascii())
}

/// Replaces every member called `name`. Ours goes first, where a library that cuts a long list
/// short will keep it.
pub fn write(request: &mut Exchange<'_>, name: &str, value: &[u8]) {
    let mut list: Vec<u8> = [name.as_bytes(), value].join(&b'=');
    for member in members(request).filter(|member| !is_named(member, name)) {
        list.push(b',');
        list.extend_from_slice(member);
    }
    request.set_header(BAGGAGE, list);
}

fn members<'a>(request: &'a Exchange<'_>) -> impl Iterator<Item = &'a [u8]> {
    // The list may span several headers, but reading them all costs more than looking for one.
    let headers = request.header(BAGGAGE).map(|_| request.headers().get_all(BAGGAGE));
    let members = headers.into_iter().flatten().flat_map(|list| list.split(|&byte| byte == b','));
    members.map(<[u8]>::trim_ascii).filter(|member| !member.is_empty())
}

/// Loose on purpose. A library that decodes keys or folds their case would turn a caller's
/// `X%2Dlane` into our member, and the next hop would believe it.
fn is_named(member: &[u8], name: &str) -> bool {
    let (key, _) = split_once(member, b'=');
    [key, &form_decode(key)].iter().any(|key| key.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
}
