use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

pub const LIMIT: &str = "rate_limit: { rules: [{ name: all, limit: 10, per: 1s }] }";

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn seawall(arguments: &[&str]) -> Ran {
    let output = Command::new(env!("CARGO_BIN_EXE_seawall")).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().expect("no signal"), out: text(output.stdout), err: text(output.stderr) }
}

/// Runs `seawall COMMAND FILE REST...` on a file with this extension and content.
pub fn on_file(command: &str, extension: &str, content: impl AsRef<[u8]>, rest: &[&str]) -> Ran {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("{}-{}.{extension}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, content).unwrap();
    let ran = seawall(&[&[command, path.to_str().unwrap()], rest].concat());
    std::fs::remove_file(path).unwrap();
    ran
}

/// Each as `LINE:COLUMN CODE MESSAGE`. The exit code must say whether any is an error.
#[track_caller]
pub fn findings_in(extension: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let ran = on_file("check", extension, content, &["--json"]);
    let found = ran.json()["files"][0]["findings"].as_array().unwrap().clone();
    assert_eq!(ran.code, i32::from(found.iter().any(|finding| finding["severity"] == "error")), "{ran:#?}");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line =
        |one: &Value| format!("{}:{} {} {}", one["line"], one["column"], text(&one["code"]), text(&one["message"]));
    found.iter().map(line).collect()
}

#[track_caller]
pub fn assert_one(findings: &[String], parts: &[&str]) {
    let is_it = matches!(findings, [only] if parts.iter().all(|part| only.contains(part)));
    assert!(is_it, "wanted one finding with {parts:?}, got {findings:#?}");
}

#[track_caller]
pub fn assert_accepted(extension: &str, content: impl AsRef<[u8]>, documents: usize) {
    let ran = on_file("check", extension, content, &["--json", "--strict"]);
    assert!(ran.code == 0 && ran.json()["files"][0]["documents"] == documents, "{}", ran.out);
}

/// A wasm filter in YAML's flow style.
pub fn wasm(module: &str, document: &str) -> String {
    format!(
        r#"{{ name: wasm, typed_config: {{ "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm,
          config: {{ vm_config: {{ code: {{ local: {{ filename: {module}.wasm }} }} }},
          configuration: {{ "@type": type.googleapis.com/google.protobuf.Struct, value: {{ {document} }} }} }} }} }}"#
    )
}

/// A bootstrap with nothing wrong, around these HTTP filters.
pub fn bootstrap(filters: &[&str]) -> String {
    let filters = filters.join(", ");
    format!(
        "static_resources:
  listeners:
  - filter_chains:
    - filters:
      - typed_config:
         stat_prefix: shop
         use_remote_address: true
         http_filters: [{filters}, {{ name: envoy.filters.http.router }}]
         route_config:
           virtual_hosts:
           - routes:
             - {{ name: slow, match: {{ prefix: /slow }}, route: {{ cluster: shop, timeout: 60s }} }}
             - {{ name: rest, match: {{ prefix: / }}, route: {{ cluster: shop, timeout: 5s }} }}
  clusters:
  - {{ name: shop }}
"
    )
}

pub fn envoy(document: &str) -> String {
    bootstrap(&[&wasm("seawall", document)])
}

pub fn istio(spec: &str, document: &str) -> String {
    format!(
        "apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {{ name: guard }}
spec: {{ url: 'oci://example.com/seawall:1', {spec} pluginConfig: {{ {document} }} }}
"
    )
}

pub fn gateway(document: &str) -> String {
    format!(
        "apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: {{ name: guard }}
spec: {{ wasm: [{{ code: {{ image: {{ url: 'example.com/seawall:1' }} }}, config: {{ {document} }} }}] }}
"
    )
}
