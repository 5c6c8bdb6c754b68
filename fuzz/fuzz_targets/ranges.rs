//! Numbers and versions are in a total order, which is that of integers and of Semantic Versioning.

#![no_main]

use seawall_fuzz::lines;
use seawall_sim::{Proxy, Request};
use semver::Version;
use serde_json::json;

const SEEDS: [&str; 4] =
    ["1.2.3-rc.1\n1.2.3-rc.a.10+b", "v2.10\n2.9.0.1", "-007\n12", "-0.50\n99999999999999999999999"];

seawall_fuzz::target!(check, SEEDS);

/// Whether `value` is in the range that begins at `min`. `None` if `min` is refused.
fn is_at_least(scale: &str, value: &str, min: &str) -> Option<bool> {
    let rule = json!({ "name": "a", "lane": "in", "match": { "header.value": { scale: { "min": min } } } });
    let proxy = Proxy::try_start(seawall_all::FILTERS, json!({ "canary": { "rules": [rule] } }), 1, 0).ok()?;
    Some(proxy.send(Request::get("/").header("value", value)).sent("x-lane")? == "in")
}

fn check(input: &[u8]) {
    // A host trims header values, and keeps control characters out of them.
    let texts = lines(input).map(|line| str::from_utf8(line).ok().filter(|text| !text.contains(char::is_control)));
    let [Some(one), Some(other)] = texts.map(|text| text.map(str::trim)) else { return };
    let integer = |text: &str| text.parse::<i128>().ok().filter(|_| !text.starts_with('+'));
    let by_number = integer(one).zip(integer(other)).map(|(one, other)| one.cmp(&other));
    let versions = Version::parse(one).ok().zip(Version::parse(other).ok());
    let by_version = versions.map(|(one, other)| one.cmp_precedence(&other));
    for (scale, order) in [("number", by_number), ("version", by_version)] {
        let found = (is_at_least(scale, one, other), is_at_least(scale, other, one));
        match (order, found) {
            (Some(order), _) => assert_eq!(found, (Some(order.is_ge()), Some(order.is_le()))),
            (None, (Some(above), Some(below))) => assert!(above || below),
            // Text that cannot end a range is in none.
            (None, _) => assert!(found.0 != Some(true) && found.1 != Some(true)),
        }
    }
}
