/// The proxy whose behaviour the test host copies. docs/hosts.md names the version that was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// The control: it has everything.
    EnvoyLike,
    Nginx,
    TrafficServer,
    Apisix,
    Google,
}

impl Host {
    pub const ALL: [Self; 5] = [Self::EnvoyLike, Self::Nginx, Self::TrafficServer, Self::Apisix, Self::Google];

    pub fn name(self) -> &'static str {
        match self {
            Self::EnvoyLike => "Envoy-like",
            Self::Nginx => "ngx_wasm_module",
            Self::TrafficServer => "Traffic Server",
            Self::Apisix => "APISIX",
            Self::Google => "Service Extensions",
        }
    }

    /// The `end_of_stream` that comes with headers.
    pub(crate) fn says_ended(self, has_ended: bool) -> bool {
        match self {
            Self::Nginx | Self::TrafficServer => false,
            Self::Apisix => true,
            Self::EnvoyLike | Self::Google => has_ended,
        }
    }

    /// Whether a response that the proxy itself made passes the response callbacks.
    pub(crate) fn shows_own_responses(self) -> bool {
        self != Self::TrafficServer
    }

    /// What calling a callback that the module does not export comes to.
    pub(crate) fn objection_to_missing(self, callback: &str) -> Option<&'static str> {
        match (self, callback) {
            (Self::Nginx, _) => Some("follows a null pointer"),
            (Self::Apisix, "done") => Some("logs an error for every request"),
            _ => None,
        }
    }
}
