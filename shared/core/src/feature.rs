//! What Envoy has and another host may not. A configuration that needs such a thing is refused
//! there, rather than left to hang requests or match none.

use alloc::string::String;

use crate::config::Node;
use crate::{Attribute, ConfigError};

/// The fields whose text names an attribute. In a `match`, the fields' own names do.
pub const KEY_FIELDS: [&str; 5] = ["key", "first_of", "audience", "id", "cost_from"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Holding a request, and alarms.
    Timers,
    /// Sending given bytes, unchanged, in place of the upstream's response.
    ReplacingResponses,
    /// A response callback even when the upstream gave no response.
    UpstreamFailures,
    /// Header values that are not cut at their first comma.
    WholeHeaders,
    Grpc,
    FilterState,
    ClientAddress,
    /// `route`, `cluster`, `direction`, `port`, `peer` and `claim.NAME`.
    EnvoyAttributes,
}

impl Feature {
    fn description(self) -> &'static str {
        match self {
            Self::Timers => "timers that can return to a request",
            Self::ReplacingResponses => "a way to replace a response",
            Self::UpstreamFailures => "word of an upstream that cannot be reached",
            Self::WholeHeaders => "whole header values",
            Self::Grpc => "gRPC calls",
            Self::FilterState => "filter state",
            Self::ClientAddress => "the client's address",
            Self::EnvoyAttributes => "Envoy's attributes",
        }
    }
}

/// The features that a host does not have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lacking(pub &'static [Feature]);

impl Lacking {
    pub(crate) fn require(self, feature: Feature, mend: &str) -> Result<(), ConfigError> {
        if !self.0.contains(&feature) {
            return Ok(());
        }
        let feature = feature.description();
        Err(ConfigError::new(format_args!("needs {feature}, which this host lacks; {mend}, or use another host")))
    }

    /// Refuses a section that names an attribute which the host can never give.
    pub(crate) fn check_attributes(self, section: &Node, document: &Node) -> Result<(), ConfigError> {
        if self.0.is_empty() {
            return Ok(());
        }
        let has_canary = document.field("canary").is_some();
        each_attribute(section, false, &|attribute| match attribute {
            Attribute::Ip => self.require(Feature::ClientAddress, "use a header that the proxy sets"),
            Attribute::Lane if !has_canary => self.require(Feature::FilterState, "put `canary` in this document"),
            Attribute::Route
            | Attribute::Cluster
            | Attribute::Direction
            | Attribute::Port
            | Attribute::Peer
            | Attribute::Claim(_) => self.require(Feature::EnvoyAttributes, "use the path, the host or a header"),
            _ => Ok(()),
        })
    }
}

fn each_attribute(
    node: &Node,
    is_key: bool,
    check: &dyn Fn(Attribute) -> Result<(), ConfigError>,
) -> Result<(), ConfigError> {
    let check_name = |name: &str| Attribute::try_from(String::from(name)).map_or(Ok(()), check);
    match node {
        Node::Text(name) if is_key => check_name(name),
        Node::List(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| each_attribute(item, is_key, check).map_err(|error| error.at_item(index))),
        // A reply's headers may have any name.
        Node::Map(fields) => fields.iter().filter(|(name, _)| name != "headers").try_for_each(|(name, value)| {
            let inside = || each_attribute(value, KEY_FIELDS.contains(&name.as_str()), check);
            check_name(name).and_then(|()| inside()).map_err(|error| error.at(name))
        }),
        _ => Ok(()),
    }
}
