//! `check` on files as people save them.

use crate::support::*;

const BLOCK: &str = "rate_limit:\n  rules:\n    - name: all\n      limit: 10\n      per: 1s\n";
const JSON: &str = r#"{ "rate_limit": { "rules": [{ "name": "all", "limit": 10, "per": "1s" }] } }"#;

#[test]
fn an_error_shows_its_place_and_the_likely_word() {
    let ran = on_file("check", "yaml", BLOCK.replace("limit: 10", "limt: 10"), &[]);
    let lines: Vec<&str> = ran.out.lines().collect();
    assert!(lines[0].contains(".yaml:4:7: error: ") && lines[0].contains("did you mean `limit`?"), "{ran:#?}");
    assert_eq!((ran.code, lines[1], lines[2]), (1, "     4 | limt: 10", "       | ^"));
    assert_one(&findings_in("yaml", BLOCK.replace("1s", "soon")), &["5:12 config", "per = \"soon\""]);
    assert_one(&findings_in("json", JSON.replace("per", "pre")), &["1:59 config", "unknown field"]);
}

#[test]
fn byte_order_marks_and_crlf_move_nothing() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_accepted("yaml", saved(BLOCK), 1);
    assert_accepted("json", saved(JSON), 1);
    assert_accepted("yaml", saved(&envoy(LIMIT)), 1);
    assert_one(&findings_in("yaml", saved(&BLOCK.replace("1s", "soon"))), &["5:12 config"]);
}

#[test]
fn other_encodings_are_named() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for mark in ["\u{feff}", ""] {
            let bytes: Vec<u8> = format!("{mark}{BLOCK}").encode_utf16().flat_map(order).collect();
            assert_one(&findings_in("yaml", bytes), &["UTF-16", "save it as UTF-8"]);
        }
    }
    assert_one(&findings_in("yaml", [BLOCK.as_bytes(), b"# caf\xe9"].concat()), &["6:6 file", "Latin-1"]);
}

#[test]
fn numbers_may_be_quoted() {
    assert_accepted("yaml", BLOCK.replace("10", "\"10\""), 1);
    assert_accepted("yaml", istio("", &LIMIT.replace("10", "'10'")), 1);
    assert_accepted("json", JSON.replace("10", "\"10\""), 1);
}

#[test]
fn scalars_are_read_as_the_host_reads_them() {
    let with = |id: &str| LIMIT.replace("name: all", &format!("name: all, match: {{ header.x-id: {id} }}"));
    assert_one(&findings_in("yaml", envoy(&with("010"))), &["retyped", "Envoy reads 010 as 8"]);
    assert_accepted("yaml", envoy(&with("'010'")), 1);
    // Envoy keeps these as text, and Kubernetes rounds them.
    for id in ["1.10", "1234567890123456789"] {
        assert_accepted("yaml", envoy(&with(id)), 1);
        assert_one(&findings_in("yaml", istio("", &with(id))), &["config", "quote it"]);
    }
    assert_one(&findings_in("yaml", LIMIT.replace("all", "off")), &["config", "quote it"]);
}

#[test]
fn anchors_work_everywhere_and_merge_keys_where_the_host_has_them() {
    let aliased = "rate_limit: { rules: [{ name: a, limit: 1, per: 1s, match: &api { path: /a } }] },
          deadline: { rules: [{ name: b, timeout: 1s, match: *api }] }";
    assert_accepted("yaml", envoy(aliased), 1);
    let merged = "rate_limit: { rules: [&first { name: a, limit: 1, per: 1s }, { <<: *first, name: b }] }";
    assert_accepted("yaml", merged, 1);
    assert_accepted("yaml", istio("", merged), 1);
    assert_one(&findings_in("yaml", envoy(merged)), &["merge-key"]);
    assert_one(&findings_in("yaml", "rate_limit: *limits"), &["1:13 syntax", "no anchor `&limits`"]);
}

#[test]
fn every_document_of_a_file_is_checked() {
    let other = "apiVersion: v1\nkind: Service\nmetadata: { name: shop }\n";
    let file = |last: &str| format!("---\n{other}---\n{}---\n# nothing\n---\n{}...\n", istio("", LIMIT), gateway(last));
    assert_accepted("yaml", file(LIMIT), 2);
    assert_one(&findings_in("yaml", file(&LIMIT.replace("10", "ten"))), &["16:", "config"]);
    assert_one(&findings_in("yaml", format!("{other}---\n{}", envoy(LIMIT))), &["later-document"]);
}

#[test]
fn documents_are_found_inside_text() {
    let filter = |json: &str| {
        format!(
            "vm_config: {{ code: {{ local: {{ filename: seawall.wasm }} }} }} # envoy.filters.http.wasm
configuration:
  '@type': type.googleapis.com/google.protobuf.StringValue
  value: |
    {json}
"
        )
    };
    assert_accepted("yaml", filter(JSON), 1);
    let broken = filter(&JSON.replace("per", "pre"));
    assert_one(&findings_in("yaml", &broken), &["5:63 config"]);
    assert_one(&findings_in("yaml", filter(LIMIT)), &["not JSON", "Struct takes YAML"]);
    let kept =
        format!("apiVersion: v1\nkind: ConfigMap\ndata:\n  envoy.yaml: |\n    {}", broken.replace('\n', "\n    "));
    assert_one(&findings_in("yaml", kept), &["9:67 config"]);
}

#[test]
fn istios_traffic_extension_is_read_too() {
    let file = "apiVersion: extensions.istio.io/v1alpha1\nkind: TrafficExtension\nspec: { wasm: { url: seawall, ";
    assert_accepted("yaml", format!("{file}pluginConfig: {{ {LIMIT} }} }} }}"), 1);
}

#[test]
fn slips_of_the_editor_are_named() {
    assert_one(&findings_in("yaml", "rate_limit:\n\trules: []"), &["2:1 syntax", "not tabs"]);
    assert_one(&findings_in("yaml", format!("{BLOCK}      limit: 5")), &["6:7 repeated-key", "line 4"]);
    assert_one(&findings_in("json", JSON.replace("}]", "},]")), &["syntax", "trailing comma"]);
    assert_one(&findings_in("yaml", ""), &["has no section"]);
    assert_one(&findings_in("yaml", BLOCK.replace("rate_limit", "ratelimit")), &["1:1", "did you mean `rate_limit`?"]);
}

#[test]
fn a_section_that_is_not_indented_enough_is_an_error() {
    let stray = "deadline: { rules: [{ name: a, timeout: 1s }] },";
    for neighbour in ["value:", "configuration:"] {
        let file = envoy(LIMIT).replace(neighbour, &format!("{stray} {neighbour}"));
        assert_one(&findings_in("yaml", file), &["config", "`deadline` is outside the document"]);
    }
}

#[test]
fn a_single_module_refuses_other_sections() {
    assert_one(&findings_in("yaml", bootstrap(&[&wasm("canary", LIMIT)])), &["this module has no such filter"]);
}

#[test]
fn a_file_without_seawall_passes() {
    let ran = on_file("check", "yaml", bootstrap(&[&wasm("firewall", "block: [a]")]), &[]);
    assert!(ran.code == 0 && ran.out.ends_with("no Seawall configuration\n"), "{ran:#?}");
}

#[test]
fn endless_files_are_refused() {
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect::<String>();
    assert_one(&findings_in("yaml", format!("a0: &a0 x\n{doubling}")), &["aliases stand for over"]);
    assert_one(&findings_in("yaml", "[".repeat(5_000)), &["syntax"]);
    assert_one(&findings_in("json", "[".repeat(5_000)), &["syntax"]);
}

#[test]
fn one_bad_file_fails_the_run_and_the_rest_are_still_checked() {
    let good = repository().join("envoy-configs/demo.yaml");
    let ran = seawall(&["check", "absent.yaml", good.to_str().unwrap()]);
    assert!(ran.code == 2 && ran.out.contains("cannot be read") && ran.out.contains("demo.yaml: ok"), "{ran:#?}");
    let ran = seawall(&["explain", "absent.yaml", "/"]);
    assert!(ran.code == 2 && ran.err.contains("absent.yaml cannot be read"), "{ran:#?}");
}

#[test]
fn every_example_passes_without_a_warning() {
    let mut paths = vec![repository().join("envoy-configs")];
    let mut files = Vec::new();
    while let Some(path) = paths.pop() {
        match path.read_dir() {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.extend(path.to_str().filter(|name| name.ends_with(".yaml")).map(str::to_owned)),
        }
    }
    // These are the rate limit services' own files.
    files.retain(|file| !file.ends_with("/limitador.yaml") && !file.ends_with("/ratelimit.yaml"));
    let ran = seawall(&["check", "--strict"].into_iter().chain(files.iter().map(String::as_str)).collect::<Vec<_>>());
    assert!(ran.code == 0 && ran.out.contains(": ok"), "{}", ran.out);
}
