//! `seawall schema`: a JSON Schema, generated from the filters' configuration types.

use std::io::Write;
use std::process::ExitCode;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use seawall_core::Filter;
use seawall_core::config::Settings;
use serde_json::{Value, json};

use crate::Outcome;

fn section<F: Filter<Config: JsonSchema>>(generator: &mut SchemaGenerator) -> (&'static str, Schema) {
    (F::SECTION, F::Config::json_schema(generator))
}

pub fn run(out: &mut dyn Write) -> Outcome {
    // Draft 7 is the newest that editors' YAML plugins all read.
    let generator = &mut SchemaSettings::draft07().into_generator();
    let sections = [
        section::<seawall_canary::Canary>(generator),
        section::<seawall_rate_limit::RateLimit>(generator),
        section::<seawall_deadline::Deadlines>(generator),
        section::<seawall_idempotency::Idempotency>(generator),
        section::<seawall_degrade::Degrade>(generator),
        section::<seawall_circuit_breaker::CircuitBreaker>(generator),
        section::<seawall_load_shed::LoadShed>(generator),
    ];
    let mut schema = Settings::json_schema(generator).to_value();
    schema["anyOf"] = sections.iter().map(|(name, _)| json!({ "required": [name] })).collect();
    for (name, section) in sections {
        schema["properties"][name] = section.to_value();
    }
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Seawall".into();
    schema["description"] = "A Seawall document: settings, and a section for each filter.".into();
    schema["additionalProperties"] = false.into();
    schema["definitions"] = generator.take_definitions(false).into();
    fit_to_reader(&mut schema);
    writeln!(out, "{schema:#}")?;
    Ok(ExitCode::SUCCESS)
}

/// The types are derived for serde's usual rules. The filters' reader differs: it refuses null,
/// takes a quoted number or boolean, and takes a whole number as text.
fn fit_to_reader(schema: &mut Value) {
    match schema {
        Value::Array(items) => {
            items.retain(|item| !item.is_null() && item != "null" && *item != json!({ "type": "null" }));
            items.iter_mut().for_each(fit_to_reader);
        }
        Value::Object(fields) => {
            fields.retain(|name, value| name != "default" || !value.is_null());
            fields.values_mut().for_each(fit_to_reader);
            if ["pattern", "enum", "const"].iter().any(|limit| fields.contains_key(*limit)) {
                return;
            }
            let only =
                fields.get("type").map(|kind| if kind.get(1).is_none() { kind.get(0).unwrap_or(kind) } else { kind });
            let (kinds, pattern) = match only.and_then(Value::as_str) {
                Some(kind @ ("integer" | "number")) => {
                    (json!([kind, "string"]), Some(r"^\s*[-+]?[0-9.]+([eE][-+]?[0-9]+)?\s*$"))
                }
                Some("boolean") => (json!(["boolean", "string"]), Some("^(true|false)$")),
                Some("string") => (json!(["string", "integer"]), None),
                _ => return,
            };
            fields.insert("type".into(), kinds);
            fields.extend(pattern.map(|pattern| ("pattern".into(), pattern.into())));
        }
        _ => {}
    }
}
