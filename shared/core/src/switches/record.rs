//! A switch as etcd stores it: under `PREFIX/switches/NAME`, a small JSON object.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{Duration, UnixTime};

pub const FOLDER: &str = "switches";
pub const MOST_SWITCHES: usize = 256;
pub(super) const LONGEST_RECORD: usize = 1_024;

const FORMAT_VERSION: u32 = 1;

/// These say whose state a request uses. Changing one under load could hand one caller's stored
/// response to another, so it takes a reviewed configuration.
const FIXED_FIELDS: [&str; 7] = ["name", "match", "key", "audience", "id", "store", "scope"];

/// What a switch's name stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// `plans.NAME`
    Plan(String),
    /// `SECTION.RULE.FIELD`
    Field { section: String, rule: String, field: String },
}

impl core::str::FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (section, rest) = name.split_once('.').unwrap_or((name, ""));
        match rest.rsplit_once('.') {
            _ if section == "plans" && !rest.is_empty() => Ok(Self::Plan(rest.into())),
            Some((_, field)) if FIXED_FIELDS.contains(&field) => {
                Err(format!("`{field}` cannot be switched; change it in the configuration"))
            }
            Some((rule, field)) if ![section, rule, field].contains(&"") => {
                Ok(Self::Field { section: section.into(), rule: rule.into(), field: field.into() })
            }
            _ => Err("not a switch; write SECTION.RULE.FIELD, such as rate_limit.per-user.limit, or plans.NAME".into()),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plan(name) => write!(out, "plans.{name}"),
            Self::Field { section, rule, field } => write!(out, "{section}.{rule}.{field}"),
        }
    }
}

/// The stored value. Unknown fields are ignored, so a later release may add some.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The field's value as text, which the configuration language reads as any scalar. A plan has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// In milliseconds since 1970. Each proxy applies it by its own clock, even with etcd away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
}

impl Record {
    pub fn new(value: Option<String>, expires_at: Option<u64>) -> Self {
        Self { version: FORMAT_VERSION, value, expires_at }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > LONGEST_RECORD {
            return Err(format!("over {LONGEST_RECORD} bytes; use a shorter value"));
        }
        match serde_json::from_slice::<Self>(bytes) {
            Ok(record) if record.version == FORMAT_VERSION => Ok(record),
            Ok(record) => Err(format!("written in format {}; upgrade this Seawall", record.version)),
            Err(error) => Err(format!("not a switch record ({error}); set it with `seawall switch`")),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    pub fn has_expired(&self, now: UnixTime) -> bool {
        self.expires_at.is_some_and(|millis| now - UnixTime::ZERO >= Duration::from_millis(millis))
    }
}

/// One key of the switches folder, valid or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Switch {
    pub name: String,
    /// The value, or why the record cannot be read.
    pub value: Result<Option<String>, String>,
}

impl Switch {
    /// `None` if it has expired.
    pub fn read(name: &[u8], stored: &[u8], now: UnixTime) -> Option<Self> {
        let record = Record::decode(stored);
        let is_live = !record.as_ref().is_ok_and(|record| record.has_expired(now));
        is_live.then(|| Self { name: name.escape_ascii().to_string(), value: record.map(|record| record.value) })
    }
}

#[cfg(test)]
mod tests {
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    use super::*;

    /// Every later release must still read these bytes.
    const FORMAT_1: &[u8] = br#"{"version":1,"value":"open","expires_at":1700000060000}"#;

    #[test]
    fn the_stored_sample_opens_whole_and_expires() {
        let record = Record::new(Some("open".into()), Some(1_700_000_060_000));
        assert_eq!((Record::decode(FORMAT_1), record.encode()), (Ok(record), FORMAT_1.to_vec()));
        let at = |seconds| Switch::read(b"a", FORMAT_1, UnixTime::ZERO + Duration::from_secs(seconds));
        assert!(at(1_700_000_059).is_some() && at(1_700_000_060).is_none());
    }

    #[test]
    fn a_rule_name_may_have_dots() {
        let target = Target::Field { section: "canary".into(), rule: "v1.2".into(), field: "percent".into() };
        assert_eq!("canary.v1.2.percent".parse(), Ok(target));
        assert!("canary.percent".parse::<Target>().is_err() && "degrade.a.audience".parse::<Target>().is_err());
    }
}
