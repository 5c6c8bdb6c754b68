//! The limits of rules with `scope: fleet`, as each rate limit server is configured.

use std::collections::BTreeMap;

use seawall_rate_limit::{CLIENT_ENTRY, Config, RULE_ENTRY, ServerLimit};

use super::emit::text;
use crate::plugins::Plugin;

/// By domain, and then by name.
pub struct Limits(BTreeMap<String, BTreeMap<String, ServerLimit>>);

impl Limits {
    pub fn of<'a>(plugins: impl Iterator<Item = &'a Plugin>) -> Result<Self, String> {
        let mut domains: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
        for plugin in plugins {
            let domain = plugin.document.get("fleet.rate_limit_service.domain");
            let domain = domain.and_then(|domain| domain.read::<String>(plugin.dialect));
            let section = plugin.document.get("rate_limit").and_then(|section| section.read::<Config>(plugin.dialect));
            let Some((domain, section)) = domain.zip(section) else { continue };
            for limit in ServerLimit::all(&section) {
                let known =
                    domains.entry(domain.clone()).or_default().entry(limit.name.clone()).or_insert(limit.clone());
                if *known != limit {
                    return Err(format!(
                        "two documents give {} different limits in one domain; rename one rule",
                        limit.name
                    ));
                }
            }
        }
        if domains.is_empty() {
            return Err("no rate_limit rule has `scope: fleet`, so the server needs no limits".into());
        }
        Ok(Self(domains))
    }

    pub fn for_ratelimit(&self) -> Result<String, String> {
        let [(domain, limits)] = self.0.iter().collect::<Vec<_>>()[..] else {
            return Err("ratelimit takes one domain in each file; render one document at a time".into());
        };
        let mut lines = vec![
            "# Written by `seawall render`, for envoyproxy/ratelimit.".into(),
            format!("domain: {}", text(domain)),
            "descriptors:".into(),
        ];
        for ServerLimit { name, limit, unit, .. } in limits.values() {
            lines.extend([
                format!("  - key: {RULE_ENTRY}"),
                format!("    value: {}", text(name)),
                "    descriptors:".into(),
                format!("      - key: {CLIENT_ENTRY}"),
                format!("        rate_limit: {{ unit: {unit}, requests_per_unit: {limit} }}"),
            ]);
        }
        Ok(lines.join("\n") + "\n")
    }

    pub fn for_limitador(&self) -> String {
        let mut lines =
            vec!["# Written by `seawall render`. Start Limitador with `--rate-limit-headers DRAFT_VERSION_03`.".into()];
        for (domain, limits) in &self.0 {
            for ServerLimit { name, limit, seconds, .. } in limits.values() {
                lines.extend([
                    format!("- name: {}", text(name)),
                    format!("  namespace: {}", text(domain)),
                    format!("  max_value: {limit}"),
                    format!("  seconds: {seconds}"),
                    // A name has no character that CEL or YAML would need to escape.
                    format!("  conditions: [\"descriptors[0]['{RULE_ENTRY}'] == '{name}'\"]"),
                    format!("  variables: [\"descriptors[0]['{CLIENT_ENTRY}']\"]"),
                ]);
            }
        }
        lines.join("\n") + "\n"
    }
}
