use alloc::vec::Vec;

use serde::Deserialize;

use super::{ConfigError, Node, Size, ensure, read};
use crate::fleet::Fleet;
use crate::switches::Plans;

/// The top-level fields that are not a filter's section.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Settings {
    /// Believe the client address that the host took from X-Forwarded-For. Default: false.
    pub trust_forwarded_for: bool,
    /// The most memory that all rules' state may take together. Default: 64MiB.
    pub max_memory: Size,
    /// How many leading bits of an IPv6 address make one client in a `key`. Default: 64.
    pub ipv6_prefix: u8,
    /// The services through which many proxies agree. Default: none.
    pub fleet: Fleet,
    /// Named sets of overrides, by `SECTION.RULE` and field, each turned on by one live switch. Default: none.
    pub plans: Plans,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            trust_forwarded_for: false,
            max_memory: Size::mib(64),
            ipv6_prefix: 64,
            fleet: Fleet::default(),
            plans: Plans::new(),
        }
    }
}

const FIELDS: [&str; 5] = ["trust_forwarded_for", "max_memory", "ipv6_prefix", "fleet", "plans"];

const MOST_PLANS: usize = 32;

/// Every section of any module, so that a module can tell another filter's from a misspelling.
pub const SECTIONS: [&str; 7] =
    ["canary", "rate_limit", "deadline", "idempotency", "degrade", "circuit_breaker", "load_shed"];

impl Settings {
    /// Reads the settings, and checks that the rest of `document` is sections out of `supported`.
    pub(crate) fn from_document(document: &Node, supported: &[&str]) -> Result<Self, ConfigError> {
        let fields = match document {
            Node::Map(fields) => fields.as_slice(),
            _ => &[],
        };
        for (name, _) in fields {
            let name = name.as_str();
            if FIELDS.contains(&name) || supported.contains(&name) {
                continue;
            }
            let error = if SECTIONS.contains(&name) {
                let module = name.replace('_', "-");
                ConfigError::new(format_args!(
                    "this module has no such filter; load seawall.wasm, or give the section to {module}.wasm"
                ))
            } else {
                let known: Vec<&str> = supported.iter().chain(&FIELDS).copied().collect();
                ConfigError::new(ConfigError::unknown("field", name, &known))
            };
            return Err(error.at(name));
        }
        let settings: Self = read(document)?;
        if !supported.iter().any(|section| document.field(section).is_some()) {
            return Err(ConfigError::new(format_args!("has no section; add one of {}", supported.join(", "))));
        }
        ensure(settings.max_memory >= Size::mib(1), "max_memory", "too small; use 1MiB or more")?;
        ensure((1..=128).contains(&settings.ipv6_prefix), "ipv6_prefix", "out of range; use 1 to 128")?;
        settings.fleet.check().map_err(|error| error.at("fleet"))?;
        ensure(settings.plans.len() <= MOST_PLANS, "plans", format_args!("too many; use {MOST_PLANS} or fewer"))?;
        let can_be_switched = settings.plans.is_empty() || settings.fleet.etcd.is_some();
        ensure(can_be_switched, "plans", "nothing can turn a plan on; add `fleet.etcd`")?;
        Ok(settings)
    }
}
