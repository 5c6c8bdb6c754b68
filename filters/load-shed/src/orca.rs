//! Reads the load that an upstream reports about itself, in ORCA's `endpoint-load-metrics` forms.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use prost::Message;
use serde::Deserialize;

pub const HEADER: &str = "endpoint-load-metrics";
/// gRPC's form, usually sent in trailers.
pub const BINARY_HEADER: &str = "endpoint-load-metrics-bin";

/// gRPC leaves the padding out, and Envoy puts it in.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The first two fields of `xds.data.orca.v3.OrcaLoadReport`: fractions that may pass 1.
#[derive(Clone, Copy, PartialEq, Message, Deserialize)]
#[serde(default)]
pub struct Report {
    #[prost(double, tag = "1")]
    #[serde(alias = "cpuUtilization")]
    pub cpu_utilization: f64,
    #[prost(double, tag = "2")]
    #[serde(alias = "memUtilization")]
    pub mem_utilization: f64,
}

impl Report {
    /// Parses a value of [`HEADER`].
    pub fn parse(value: &[u8]) -> Option<Self> {
        match core::str::from_utf8(value).ok()?.split_once(' ')? {
            ("TEXT", pairs) => Self::parse_text(pairs)?.checked(),
            ("JSON", json) => serde_json::from_str::<Self>(json).ok()?.checked(),
            ("BIN", base64) => Self::parse_binary(base64.as_bytes()),
            _ => None,
        }
    }

    /// Parses a value of [`BINARY_HEADER`].
    pub fn parse_binary(value: &[u8]) -> Option<Self> {
        Self::decode(BASE64.decode(value).ok()?.as_slice()).ok()?.checked()
    }

    fn parse_text(pairs: &str) -> Option<Self> {
        let mut report = Self::default();
        for (name, value) in pairs.split(',').filter_map(|pair| pair.split_once(['=', ':'])) {
            match name.trim() {
                "cpu_utilization" => report.cpu_utilization = value.trim().parse().ok()?,
                "mem_utilization" => report.mem_utilization = value.trim().parse().ok()?,
                _ => {}
            }
        }
        Some(report)
    }

    fn checked(self) -> Option<Self> {
        let is_fraction = |value: f64| value.is_finite() && value >= 0.0;
        (is_fraction(self.cpu_utilization) && is_fraction(self.mem_utilization)).then_some(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    use super::*;

    #[test]
    fn reads_each_form() {
        // The binary form also has `rps: 10`, and comes with and without padding.
        for value in [
            "TEXT cpu_utilization=0.5, mem_utilization=0.25, rps_fractional=10.0, named_metrics.cpu_utilization=9",
            "TEXT mem_utilization:0.25,cpu_utilization:0.5",
            r#"JSON {"cpu_utilization": 0.5, "mem_utilization": 0.25, "named_metrics": {"queue": 3}}"#,
            r#"JSON {"cpuUtilization": 0.5, "memUtilization": 0.25}"#,
            "BIN CQAAAAAAAOA/EQAAAAAAANA/GAo=",
            "BIN CQAAAAAAAOA/EQAAAAAAANA/GAo",
        ] {
            let expected = Report { cpu_utilization: 0.5, mem_utilization: 0.25 };
            assert_eq!(Report::parse(value.as_bytes()), Some(expected), "{value}");
        }
    }

    #[test]
    fn refuses_what_is_no_report() {
        for value in [
            "",
            "cpu_utilization=0.5",
            "TEXT cpu_utilization=NaN",
            "TEXT cpu_utilization=inf",
            "TEXT mem_utilization=-1",
            "TEXT cpu_utilization=high",
            "JSON {",
            "BIN !",
            "BIN CQ",
        ] {
            assert_eq!(Report::parse(value.as_bytes()), None, "{value}");
        }
    }

    proptest! {
        #[test]
        fn never_panics(form in "(TEXT|JSON|BIN) ", bytes: Vec<u8>) {
            Report::parse(&[form.as_bytes(), &bytes].concat());
            Report::parse_binary(BASE64.encode(&bytes).as_bytes());
        }
    }
}
