//! Names the resource that a request is about: its lane, URL and audience.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::Audience;
use seawall_core::Exchange;
use seawall_core::config::Settings;
use seawall_core::path::{split_once, split_target};
use seawall_core::recording::{push_part, take_part};

pub struct Naming {
    pub audience: Audience,
    pub ignore_query: Vec<String>,
}

impl Naming {
    /// Differs whenever one name could mean two things. A reload that changes it starts an empty
    /// store, or user 7 of the old key would get the copies of tenant 7 of the new.
    pub fn layout(&self, settings: &Settings) -> String {
        format!("copies.2/{:?}/{:?}/{}", self.audience, self.ignore_query, settings.ipv6_prefix)
    }

    /// `None` for a caller outside any audience.
    pub fn resource(&self, request: &Exchange<'_>) -> Option<Vec<u8>> {
        let headers = request.headers();
        let mut name = Vec::with_capacity(128);
        push_part(&mut name, request.lane().unwrap_or_default());
        let host_at = name.len().saturating_add(size_of::<u32>());
        push_part(&mut name, headers.get(":authority")?);
        name.get_mut(host_at..)?.make_ascii_lowercase();
        push_part(&mut name, headers.get(":scheme").unwrap_or_default());
        let target = headers.get(":path")?;
        if self.ignore_query.is_empty() {
            push_part(&mut name, target);
        } else {
            push_part(&mut name, &self.without_ignored(target));
        }
        self.audience.identify(request, &mut name)?;
        Some(name)
    }

    fn without_ignored(&self, target: &[u8]) -> Vec<u8> {
        let (path, query) = split_target(target);
        let mut kept = Vec::from(path);
        // Some servers also split at a semicolon, so what follows one could choose the response.
        let matters = |pair: &&[u8]| pair.contains(&b';') || !self.ignores(split_once(pair, b'=').0);
        for pair in query.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()).filter(matters) {
            kept.push(if kept.len() == path.len() { b'?' } else { b'&' });
            kept.extend_from_slice(pair);
        }
        kept
    }

    fn ignores(&self, name: &[u8]) -> bool {
        self.ignore_query.iter().any(|ignored| match ignored.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix.as_bytes()),
            None => name == ignored.as_bytes(),
        })
    }
}

/// The part of a resource's name that is the same in every lane.
pub fn without_lane(mut resource: &[u8]) -> &[u8] {
    take_part(&mut resource);
    resource
}
