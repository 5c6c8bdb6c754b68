//! On each host, each filter works or refuses its configuration, just as docs/hosts.md says.

mod cases;

use std::fs;

use seawall_hosts::{Host, Proxy};

use self::cases::{CASES, RATE_LIMIT, passed};

const PORTABLE: &str = "seawall-portable";

fn path(from_root: &str) -> String {
    format!("{}/../../{from_root}", env!("CARGO_MANIFEST_DIR"))
}

/// The cells of the table in docs/hosts.md whose first heading is `heading`, with the headings first.
fn table(heading: &str) -> Vec<Vec<String>> {
    let page = fs::read_to_string(path("docs/hosts.md")).unwrap();
    let lines = page.lines().skip_while(|line| !line.starts_with(&format!("| {heading} |")));
    let rows = lines.take_while(|line| line.starts_with('|')).filter(|line| !line.starts_with("|-"));
    rows.map(|row| row.trim_matches('|').split('|').map(|cell| cell.trim().into()).collect()).collect()
}

fn behaves_as_documented(host: Host) {
    let table = table("Configuration");
    let column = table[0].iter().position(|heading| heading == host.name()).expect("a column for each host");
    assert!(table[1..].iter().map(|row| &row[0]).eq(CASES.iter().map(|case| case.row)), "rows and cases differ");
    for (case, row) in CASES.iter().zip(&table[1..]) {
        println!("{}", case.row);
        let module = if host == Host::EnvoyLike { case.module } else { PORTABLE };
        match (Proxy::start(host, module, case.configuration), row[column].strip_prefix("lacks ")) {
            (Ok(mut proxy), None) => {
                assert_eq!(row[column], "works");
                (case.check)(&mut proxy);
                assert_eq!(proxy.metric("seawall.host_errors").unwrap_or(0), 0);
            }
            (Err(log), Some(lack)) => {
                let named =
                    log.split_once(": needs ").and_then(|(_, rest)| rest.split_once(", which this host lacks; "));
                assert!(named.is_some_and(|(named, _)| named.contains(lack)), "documented as `{lack}`, but: {log}");
            }
            (Ok(_), Some(lack)) => panic!("accepted, though documented as lacking {lack}"),
            (Err(log), None) => panic!("documented as working, but: {log}"),
        }
    }
}

#[test]
fn envoy_like() {
    behaves_as_documented(Host::EnvoyLike);
}

#[test]
fn ngx_wasm_module() {
    behaves_as_documented(Host::Nginx);
}

#[test]
fn traffic_server() {
    behaves_as_documented(Host::TrafficServer);
}

#[test]
fn apisix() {
    behaves_as_documented(Host::Apisix);
}

#[test]
fn service_extensions() {
    behaves_as_documented(Host::Google);
}

#[test]
fn nginx_refuses_to_load_a_module_that_would_crash_it() {
    assert!(Proxy::start(Host::Nginx, "rate-limit", RATE_LIMIT).is_err_and(|log| log.contains("on_vm_start")));
}

#[test]
fn limits_hold_again_after_nginx_evicts_keys() {
    let mut proxy = Proxy::start(Host::Nginx, PORTABLE, RATE_LIMIT).unwrap();
    for every in [3, 2, 1] {
        // Enough users to split the table into several pages.
        for user in 0..150 {
            assert_eq!(passed(&mut proxy, &format!("{every}.{user}")), 3);
        }
        proxy.evict(|place| place % every == 0);
    }
    assert_eq!(passed(&mut proxy, "ada"), 3);
}

#[test]
fn a_refusal_names_the_place_of_an_attribute_that_the_host_lacks() {
    let refusal = |key: &str| {
        let rule = format!(r#"{{"name": "route", "limit": 1, "per": "1s", "key": {key}}}"#);
        Proxy::start(Host::Nginx, PORTABLE, &format!(r#"{{"rate_limit": {{"rules": [{rule}]}}}}"#)).err()
    };
    assert_eq!(refusal(r#""ip""#), None);
    let nested = refusal(r#"{"first_of": ["ip", ["path", "claim.sub"]]}"#).unwrap();
    assert!(nested.contains(r#"rate_limit.rules[0].key.first_of[1][1] = "claim.sub": needs Envoy's"#), "{nested}");
    assert!(refusal(r#""lane""#).unwrap().contains("needs filter state"));
}

#[test]
fn the_page_says_which_hosts_are_real() {
    let table = table("Host");
    let rows = |kind: &'static str| table.iter().filter(move |row| row[1] == kind).map(|row| row[0].as_str());
    assert_eq!(rows("Real").count() + rows("Simulated").count(), table.len() - 1);
    assert!(rows("Simulated").eq(Host::ALL.map(Host::name)));

    // A row is real only if the tests fetch that Envoy, or give a real one that project's filter config.
    let fetcher = fs::read_to_string(path("scripts/fetch_envoy.py")).unwrap();
    let tests = fs::read_to_string(path("tests/e2e/tests/command/hosts.rs")).unwrap();
    for row in rows("Real") {
        let is_run = match row.strip_prefix("Envoy ").filter(|version| version.starts_with('1')) {
            Some(version) => fetcher.contains(&format!("\"{version}\"")),
            None => tests.contains(row.trim_end_matches("'s filter config")),
        };
        assert!(is_run, "nothing runs {row}");
    }
}
