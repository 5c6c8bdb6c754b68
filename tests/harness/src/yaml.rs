//! YAML fragments as tests write them: indented to suit the Rust around them.

use serde_json::Value;

pub(crate) fn dedent(text: &str) -> String {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let margin = lines().map(indentation).min().unwrap_or(0);
    lines().map(|line| format!("{}\n", &line[margin..])).collect()
}

pub(crate) fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub(crate) fn parse(text: &str) -> Value {
    serde_yaml_ng::from_str(&dedent(text)).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

/// Maps merge by key, a null removes its key, and anything else replaces what was there.
pub(crate) fn merge(base: &mut Value, extra: &Value) {
    match (base, extra) {
        (Value::Object(base), Value::Object(extra)) => {
            for (key, value) in extra {
                if value.is_null() {
                    base.remove(key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (base, extra) => *base = extra.clone(),
    }
}

const VERBATIM: &str = "verbatim-yaml-";

/// Stands for text that [`render`] copies unparsed, so that it is Envoy's YAML reader that decides
/// what `007` or `off` means, as it does for a user.
pub(crate) fn verbatim(text: &str) -> Value {
    let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("{VERBATIM}{hex}").into()
}

pub(crate) fn render(value: &Value) -> String {
    let mut rendered = String::new();
    for line in serde_yaml_ng::to_string(value).expect("JSON is YAML").lines() {
        let (own, hex) = line.split_once(VERBATIM).unwrap_or((line, ""));
        rendered += &format!("{own}\n");
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).expect("written as hex");
        let text: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
        for inner in String::from_utf8_lossy(&text).lines() {
            rendered += &format!("{}{inner}\n", " ".repeat(own.len()));
        }
    }
    rendered
}
