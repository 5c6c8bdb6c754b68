//! `seawall render` for the rate limit servers.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Standard output, or after a failure standard error.
fn render(file: &str, options: &[&str]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_seawall"));
    command.args(["render", "-"]).args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // A bad option ends it before it reads.
    let _ = child.stdin.take().unwrap().write_all(file.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn document(rules: &str) -> String {
    format!("fleet: {{ rate_limit_service: {{ cluster: limits, domain: 'no' }} }}\nrate_limit: {{ rules: [{rules}] }}")
}

/// The end-to-end tests give Limitador's file to Limitador.
#[test]
fn the_example_renders_to_the_files_beside_it() {
    let read = |name: &str| std::fs::read_to_string(Path::new("../envoy-configs").join(name)).unwrap();
    for server in ["limitador", "ratelimit"] {
        let expected = read(&format!("rate-limit-fleet/{server}.yaml"));
        assert_eq!(render(&read("rate-limit-fleet.yaml"), &["--for", server]), Ok(expected));
    }
    assert_eq!(render(&read("fleet/envoy.yaml"), &["--for", "limitador"]), Ok(read("fleet/limitador.yaml")));
}

#[test]
fn overrides_and_disabled_rules_are_written_and_local_rules_are_not() {
    let file = document(
        "{ name: local, limit: 1, per: 1s },
         { name: '404', mode: disabled, scope: fleet, limit: 5, per: 10s,
           overrides: [{ name: pro, match: { path: /pro }, limit: 70, per: 12h }] }",
    );
    let wanted = [
        (
            "ratelimit",
            [r#"domain: "no""#, r#"value: "404""#, "minute, requests_per_unit: 5", "day, requests_per_unit: 70"],
        ),
        ("limitador", [r#"namespace: "no""#, "== '404/pro'", "5\n  seconds: 10\n", "70\n  seconds: 43200\n"]),
    ];
    for (server, parts) in wanted {
        let out = render(&file, &["--for", server]).unwrap();
        assert!(parts.iter().all(|part| out.contains(part)) && !out.contains("local"), "{out}");
    }
}

#[test]
fn a_file_without_fleet_rules_or_a_needless_option_is_refused() {
    let file = document("{ name: local, limit: 1, per: 1s }");
    assert!(render(&file, &["--for", "limitador"]).unwrap_err().contains("`scope: fleet`"));
    assert!(render(&file, &["--for", "ratelimit", "--namespace", "shop"]).unwrap_err().contains("--namespace"));
}
