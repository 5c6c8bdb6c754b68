//! A request in curl's words, and what Envoy would know about it.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use prost::Message;
use prost_types::value::Kind;
use seawall_core::Direction;
use seawall_core::headers::is_token;
use seawall_core::host::Property;
use seawall_sim::Request;
use serde_json::{Map, Value};
use ureq::http::Uri;

use crate::plugins::{Chain, Site};

#[derive(clap::Args)]
pub struct RequestArguments {
    /// A URL, or just a path and query. Nothing is sent to it
    #[arg(default_value = "/")]
    url: String,
    /// The method [default: GET, or POST with --data]
    #[arg(short = 'X', long = "request", value_name = "METHOD")]
    method: Option<String>,
    /// Use the method HEAD
    #[arg(short = 'I', long, conflicts_with = "method")]
    head: bool,
    /// A request header
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A cookie
    #[arg(short = 'b', long, value_name = "NAME=VALUE")]
    cookie: Vec<String>,
    /// The User-Agent header
    #[arg(short = 'A', long, value_name = "TEXT")]
    user_agent: Option<String>,
    /// A request body
    #[arg(short, long, visible_aliases = ["data-raw", "data-binary"], value_name = "TEXT")]
    data: Vec<String>,
    /// The address of the connection
    #[arg(long, default_value = "192.0.2.1")]
    ip: IpAddr,
    /// A claim of a verified token; the value may be JSON
    #[arg(long, value_name = "NAME=VALUE")]
    claim: Vec<String>,
    /// The identity in the client's certificate
    #[arg(long)]
    peer: Option<String>,
    /// The name of the Envoy route
    #[arg(long)]
    route: Option<String>,
    /// The cluster that the request is routed to
    #[arg(long)]
    cluster: Option<String>,
    /// Which way the listener faces [default: as the file says]
    #[arg(long, value_parser = ["inbound", "outbound"], ignore_case = true)]
    direction: Option<String>,
    /// The time, in seconds since 1970 [default: now]
    #[arg(long, value_name = "SECONDS")]
    pub at: Option<u64>,
}

/// `envoy.config.core.v3.Metadata`.
#[derive(Message)]
struct Metadata {
    #[prost(btree_map = "string, message", tag = "1")]
    filter_metadata: BTreeMap<String, prost_types::Struct>,
}

impl RequestArguments {
    pub fn build(&self, chain: &Chain) -> Result<Request, String> {
        let url = if self.url.starts_with('/') || self.url.contains("://") {
            self.url.clone()
        } else {
            format!("http://{}", self.url)
        };
        let url: Uri = url
            .parse()
            .map_err(|error| format!("`{url}` is not a URL ({error}); write it like http://shop/api?a=1"))?;
        let usual = if self.head {
            "HEAD"
        } else if self.data.is_empty() {
            "GET"
        } else {
            "POST"
        };
        let target = format!("{}{}", url.path(), url.query().map(|query| format!("?{query}")).unwrap_or_default());
        let authority = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        let mut request = Request::new(self.method.as_deref().unwrap_or(usual), &target)
            .header(":authority", authority.unwrap_or("localhost"));
        request.has_body = !self.data.is_empty();
        request = self.add_headers(request)?;

        request.properties.remove(&Property::Cluster);
        let named =
            [(Property::PeerUri, &self.peer), (Property::Route, &self.route), (Property::Cluster, &self.cluster)];
        request
            .properties
            .extend(named.into_iter().filter_map(|(property, value)| Some((property, value.clone()?.into_bytes()))));
        let listener = match &chain.site {
            Site::Envoy(listener) => listener.listener.as_ref(),
            _ => None,
        };
        let listed = |field| listener.and_then(|listener| listener.text_at(field));
        let port = url.port_u16().or(listed("address.socket_address.port_value").and_then(|port| port.parse().ok()));
        let port = port.unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
        let mode = chain.plugins[0].wrapper.items_at("spec.match").first().and_then(|traffic| traffic.text_at("mode"));
        let direction = match self
            .direction
            .as_deref()
            .or(listed("traffic_direction"))
            .or(mode)
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            Some("inbound" | "server") => Direction::Inbound,
            Some("outbound" | "client") => Direction::Outbound,
            _ => Direction::Unspecified,
        };
        let source = self.source(chain, &request).to_string();
        let request = request
            .from(&source)
            .direction(direction)
            .property(Property::DestinationPort, u64::from(port).to_le_bytes());
        Ok(request.property(Property::DynamicMetadata, self.verified_token()?))
    }

    /// The options for attributes that only the proxy could know, where they were not given.
    pub fn missing(&self) -> impl Iterator<Item = &'static str> {
        let given = [
            ("cluster", self.cluster.is_some()),
            ("route", self.route.is_some()),
            ("peer", self.peer.is_some()),
            ("claim", !self.claim.is_empty()),
        ];
        given.into_iter().filter(|(_, is_given)| !is_given).map(|(option, _)| option)
    }

    fn add_headers(&self, mut request: Request) -> Result<Request, String> {
        let mut cookies: Vec<&str> = self.cookie.iter().map(String::as_str).collect();
        for header in &self.header {
            let parts = header.split_once(':').filter(|(name, _)| is_token(name));
            let (name, value) = parts.ok_or(format!("`{header}` is not a header; write it like 'x-user-id: 7'"))?;
            match name.to_ascii_lowercase().as_str() {
                "host" => request = request.header(":authority", value.trim()),
                "cookie" => cookies.push(value.trim()),
                name => request = request.header(name, value.trim()),
            }
        }
        request.headers.extend((!cookies.is_empty()).then(|| ("cookie", cookies.join("; "))));
        request.headers.extend(self.user_agent.as_ref().map(|agent| ("user-agent", agent)));
        Ok(request)
    }

    /// As Envoy picks it: from X-Forwarded-For, with port 0, or else from the connection.
    fn source(&self, chain: &Chain, request: &Request) -> SocketAddr {
        let skipped_hops = match &chain.site {
            Site::Envoy(listener) => {
                let dialect = chain.plugins[0].dialect;
                let hops = listener
                    .manager
                    .get("xff_num_trusted_hops")
                    .and_then(|hops| hops.read::<u32>(dialect))
                    .unwrap_or(0);
                let is_edge = listener.manager.get("use_remote_address").and_then(|is| is.read(dialect)) == Some(true);
                hops.checked_sub(is_edge.into())
            }
            Site::EnvoyGateway => None,
            Site::Alone | Site::Istio => Some(0),
        };
        let forwarded: Vec<&[u8]> =
            request.headers.get_all("x-forwarded-for").flat_map(|list| list.split(|&byte| byte == b',')).collect();
        let chosen = skipped_hops.and_then(|hops| forwarded.iter().nth_back(hops as usize));
        let address = chosen.and_then(|text| str::from_utf8(text).ok()?.trim().parse::<IpAddr>().ok());
        address.map_or((self.ip, 40_000), |address| (address, 0)).into()
    }

    /// What `jwt_authn` leaves for later filters.
    fn verified_token(&self) -> Result<Vec<u8>, String> {
        let mut claims = Map::new();
        for claim in &self.claim {
            let (name, value) =
                claim.split_once('=').ok_or(format!("`{claim}` is not a claim; write it like sub=ada"))?;
            let list_or_map =
                serde_json::from_str(value).ok().filter(|value: &Value| value.is_array() || value.is_object());
            claims.insert(name.into(), list_or_map.unwrap_or(value.into()));
        }
        let stored = prost_types::Struct { fields: [("token".into(), to_protobuf(claims.into()))].into() };
        Ok(Metadata { filter_metadata: [("envoy.filters.http.jwt_authn".into(), stored)].into() }.encode_to_vec())
    }
}

fn to_protobuf(value: Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(value) => Kind::BoolValue(value),
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text),
        Value::Array(items) => {
            Kind::ListValue(prost_types::ListValue { values: items.into_iter().map(to_protobuf).collect() })
        }
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| (name, to_protobuf(value))).collect();
            Kind::StructValue(prost_types::Struct { fields })
        }
    };
    prost_types::Value { kind: Some(kind) }
}
