//! A switch applies or is reported, and the configuration loads either way.

#![no_main]

use seawall_core::UnixTime;
use seawall_core::config::Node;
use seawall_core::switches::{Record, Switch, apply};
use seawall_fuzz::{documents, lines};
use seawall_sim::Proxy;

seawall_fuzz::target!(check, seeds());

fn seeds() -> [Vec<u8>; 5] {
    let switches = [
        ("rate_limit.a.limit", Some("10")),
        ("circuit_breaker.a.force", Some("open")),
        ("degrade.a.max_stale", Some("1.5h")),
        ("degrade.a.mode", Some("shadow")),
        ("plans.sale", None),
    ];
    switches.map(|(name, value)| [name.into(), Record::new(value.map(Into::into), Some(9_000)).encode()].join(&b'\n'))
}

fn check(input: &[u8]) {
    let [name, stored] = lines(input);
    if let Ok(record) = Record::decode(stored) {
        assert_eq!(Record::decode(&record.encode()), Ok(record));
    }
    let Some(switch) = Switch::read(name, stored, UnixTime::ZERO) else { return };
    let document = Node::parse(documents::SWITCHABLE.as_bytes()).unwrap();
    let switched = apply(&document, &[switch], |edited| Proxy::from_document(seawall_all::FILTERS, edited, 1, 0));
    assert!(switched.in_force.len() + switched.invalid.len() <= 1);
    assert!(switched.invalid.iter().all(|(name, _)| !name.contains(char::is_control)));
    documents::serve(&switched.loaded.expect("a switch took the configuration down"));
}
