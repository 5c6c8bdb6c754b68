use proptest::prelude::*;
use prost::Message;
use prost_types::value::Kind;
use serde::Deserialize;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;
use crate::status::StatusSet;
use crate::{Duration, Key, Mode, Rule};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    rules: Vec<Rule<Body>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Body {
    limit: u32,
    per: Duration,
    size: Option<Size>,
    percent: Option<Percent>,
    lane: String,
    sticky: bool,
    key: Option<Key>,
    statuses: Option<StatusSet>,
}

fn section(bytes: &[u8]) -> Result<Section, String> {
    let document = Node::parse(bytes).map_err(|error| error.to_string())?;
    read(&document).map_err(|error| error.with_value_from(&document).to_string())
}

fn rule(fields: &str) -> Result<Rule<Body>, String> {
    section(format!(r#"{{"rules": [{{"name": "a", {fields}}}]}}"#).as_bytes()).map(|mut found| found.rules.remove(0))
}

fn map(fields: Vec<(&str, Kind)>) -> prost_types::Struct {
    prost_types::Struct { fields: fields.into_iter().map(|(name, kind)| (name.into(), kind.into())).collect() }
}

#[test]
fn a_struct_reads_as_envoys_yaml_reader_left_it() {
    let fields = map(vec![
        ("name", Kind::NumberValue(7.0)),
        ("limit", Kind::StringValue("4000000000".into())),
        ("percent", Kind::StringValue("0.5".into())),
        ("lane", Kind::NumberValue(2.0)),
        ("sticky", Kind::BoolValue(true)),
    ]);
    let rules = prost_types::ListValue { values: vec![Kind::StructValue(fields).into()] };
    let rules = section(&map(vec![("rules", Kind::ListValue(rules))]).encode_to_vec()).unwrap().rules;
    let [rule] = &rules[..] else { panic!("{rules:?}") };
    assert_eq!((&*rule.name, rule.limit, rule.percent), ("7", 4_000_000_000, Some(Percent(0.5))));
    assert_eq!((&*rule.lane, rule.sticky, rule.mode), ("2", true, Mode::Enforce));
}

#[test]
fn a_struct_that_begins_like_json_is_still_a_struct() {
    let bytes = map(vec![("k", Kind::StringValue("v".repeat(116)))]).encode_to_vec();
    assert!(bytes.starts_with(b"\n{"));
    assert_eq!(Node::parse(&bytes).unwrap().field("k"), Some(&Node::Text("v".repeat(116))));
}

#[test]
fn json_may_have_a_byte_order_mark_and_windows_line_ends() {
    assert_eq!(section("\u{feff}\r\n{\r\n\"rules\": []\r\n}\r\n".as_bytes()).unwrap().rules.len(), 0);
}

#[test]
fn text_that_is_not_json_is_told_where_yaml_goes() {
    let error = section(b"rules:\n  - name: a\n").unwrap_err();
    assert!(error.contains("line 1 column 1") && error.contains("google.protobuf.Struct"), "{error}");
}

#[test]
fn units_and_quoted_numbers() {
    for (text, nanos) in [("250ms", 250_000_000), ("1.5s", 1_500_000_000), ("1h 30m", 5_400_000_000_000), ("0s", 0)] {
        assert_eq!(rule(&format!(r#""per": "{text}""#)).unwrap().per, Duration::from_nanos(nanos));
    }
    for (text, bytes) in [("64KiB", 65_536), ("1.5 MiB", 1_572_864), ("2Mi", 2 << 20), ("1kB", 1_000), ("10B", 10)] {
        assert_eq!(rule(&format!(r#""size": "{text}""#)).unwrap().size, Some(Size(bytes)));
    }
    assert_eq!(rule(r#""limit": "1e3""#).unwrap().limit, 1_000);
    assert_eq!(rule(r#""limit": 5.0"#).unwrap().limit, 5);
    assert_eq!(rule(r#""percent": "2.5%""#).unwrap().percent, Some(Percent(2.5)));
    let statuses = rule(r#""statuses": [429, "502-504", "3xx"]"#).unwrap().body.statuses.unwrap();
    assert_eq!(
        [299, 300, 399, 429, 501, 503].map(|status| statuses.contains(status)),
        [false, true, true, true, false, true]
    );
}

#[test]
fn an_error_gives_the_path_the_value_and_the_mend() {
    for (fields, expected) in [
        (r#""per": 10"#, "rules[0].per = 10: not a duration; write a number and a unit"),
        (r#""per": "-1s""#, r#"rules[0].per = "-1s": not a duration"#),
        (r#""per": "99999999999d""#, "too long; use 3650d or less"),
        (r#""size": 64"#, "rules[0].size = 64: not a size"),
        (r#""percent": 101"#, "rules[0].percent = 101: not a percentage; use a number from 0 to 100"),
        (r#""limit": -1"#, "rules[0].limit = -1: too small; use 0 or more"),
        (r#""limit": 1.5"#, "rules[0].limit = 1.5: expected a whole number"),
        (r#""limit": null"#, "rules[0].limit: has no value; give it one or remove it"),
        (r#""limit": 1, "limit": 2"#, "rules[0].limit = 1: given twice; keep one"),
        (r#""limt": 1"#, "rules[0].limt = 1: unknown field; did you mean `limit`?"),
        (r#""macth": {}"#, "rules[0].macth: unknown field; did you mean `match`?"),
        (r#""lane": false"#, "rules[0].lane = false: expected text; YAML reads a bare true"),
        (r#""lane": 1.10"#, "loses its spelling, so quote it"),
        (r#""mode": false"#, "rules[0].mode = false: expected one of enforce, shadow, disabled"),
        (r#""mode": "shaddow""#, "did you mean `shadow`?"),
        (r#""key": "headers.x-user""#, "did you mean `header.x-user`?"),
        (r#""key": {"first_of": ["ip", "header"]}"#, r#"key.first_of[1] = "header": needs a name; write header.NAME"#),
        (r#""key": []"#, "rules[0].key: an empty list"),
        (r#""statuses": [600]"#, "statuses[0] = 600: not an HTTP status"),
        (r#""match": {"ip": ["10.0.0.0/8", "10.0.0.0/33"]}"#, r#"match.ip[1] = "10.0.0.0/33": not an address"#),
        (r#""match": {"ip": {"prefix": "10."}}"#, "list CIDR ranges"),
        (r#""match": {"path": "api"}"#, "a path begins with a slash"),
        (r#""match": {"path": "/api/*"}"#, "write {glob: ...}"),
        (r#""match": {"path": {"prefx": "/a"}}"#, "match.path.prefx = \"/a\": unknown field; did you mean `prefix`?"),
        (
            r#""match": {"path": {"regex": "a)|(b"}}"#,
            "match.path.regex = \"a)|(b\": not a usable pattern (unopened group)",
        ),
        (r#""match": {"path": {"regex": "(a{1000}){1000}"}}"#, "not a usable pattern"),
        (r#""match": {"host": "a.test:8080"}"#, "remove the scheme, port and path"),
        (r#""match": {"method": "GET, POST"}"#, "write a list such as [GET, POST]"),
        (r#""match": {"header.x-debug": true}"#, "quote it if you meant the word"),
        (r#""match": []"#, "an empty list matches nothing"),
    ] {
        let error = rule(fields).unwrap_err();
        assert!(error.contains(expected), "{fields} gave: {error}");
    }
    assert_eq!(section(br#"{"rules": [{}]}"#).unwrap_err(), "rules[0].name: missing; add this field");
}

#[test]
fn an_error_is_one_short_line_whatever_the_user_wrote() {
    let error = rule(&format!(r#""a\nb": "c\r\n{}""#, "d".repeat(10_000))).unwrap_err();
    assert!(!error.contains(['\r', '\n']) && error.len() < 300, "{error}");
}

#[test]
fn deep_nesting_is_refused_before_it_can_overflow_the_stack() {
    assert!(Node::parse("[".repeat(100_000).as_bytes()).is_err());
}

proptest! {
    #[test]
    fn a_duration_reads_back_as_it_displays(count in 0..100_000u64, unit in 0..4usize) {
        let duration = Duration::from_nanos(count * [1, 1_000_000, 1_000_000_000, 60_000_000_000][unit]);
        prop_assert_eq!(duration.to_string().parse(), Ok(duration));
    }

    #[test]
    fn arbitrary_bytes_are_rejected_on_one_line(bytes in any::<Vec<u8>>()) {
        prop_assert!(!section(&bytes).unwrap_err().contains('\n'));
    }
}
