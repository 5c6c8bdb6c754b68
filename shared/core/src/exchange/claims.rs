//! Claims come only from what Envoy's `jwt_authn` filter stored after it verified a token.

use alloc::borrow::Cow;
use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use prost::Message;

use super::Exchange;
use crate::Value;
use crate::config::Node;
use crate::host::Property;

const JWT_FILTER: &str = "envoy.filters.http.jwt_authn";

/// `envoy.config.core.v3.Metadata`, with each filter's Struct left undecoded.
#[derive(Message)]
struct Metadata {
    #[prost(btree_map = "string, bytes", tag = "1")]
    filter_metadata: BTreeMap<String, Vec<u8>>,
}

impl Exchange<'_> {
    pub(super) fn claim(&self, name: &str) -> Option<Value<'_>> {
        // The operator names each provider's `payload_in_metadata`, so look in all of them.
        let tokens = self.facts.tokens.get_or_init(|| self.verified_tokens().unwrap_or_default());
        let claim = tokens.iter().find_map(|token| {
            token.field(name).or_else(|| name.split('.').try_fold(token, |node, step| node.field(step)))
        })?;
        match claim {
            Node::List(items) => Some(Value::List(items.iter().filter_map(scalar).collect())),
            _ => scalar(claim).map(Value::Text),
        }
    }

    fn verified_tokens(&self) -> Option<Vec<Node>> {
        let metadata = Metadata::decode(self.property(Property::DynamicMetadata)?.as_slice()).ok()?;
        let stored = prost_types::Struct::decode(metadata.filter_metadata.get(JWT_FILTER)?.as_slice()).ok()?;
        Some(stored.fields.into_values().map(Node::from).collect())
    }
}

/// A number past 2^53 is left out: Envoy has rounded it, so it could be another user's id.
fn scalar(node: &Node) -> Option<Cow<'_, [u8]>> {
    match node {
        Node::Text(text) => Some(text.as_bytes().into()),
        Node::Bool(value) => Some(value.to_string().into_bytes().into()),
        Node::Whole(value) => Some(value.to_string().into_bytes().into()),
        Node::Fraction(value) if libm::trunc(*value) != *value => Some(value.to_string().into_bytes().into()),
        _ => None,
    }
}
