//! The schema, and the pages that must keep in step with it.

use std::collections::BTreeSet;

use seawall_core::config::SECTIONS;
use serde_json::{Value, json};

use crate::support::*;

/// The types that all filters share, which docs/configuration.md describes.
const COMMON_TYPES: [&str; 4] = ["Condition", "Key", "Match", "ReplyConfig"];
const COMMON_FIELDS: [&str; 4] = ["rules", "name", "mode", "match"];

/// The name of every field under `part`, short of the types named in `seen`.
fn fields(schema: &Value, part: &Value, seen: &mut BTreeSet<String>) -> BTreeSet<String> {
    let mut found: BTreeSet<String> =
        part["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
    let name = part["$ref"].as_str().and_then(|path| path.rsplit('/').next());
    let referred = name.filter(|&name| seen.insert(name.into())).map(|name| &schema["definitions"][name]);
    let inner = part.as_object().into_iter().flat_map(|map| map.values()).chain(part.as_array().into_iter().flatten());
    for next in inner.chain(referred) {
        found.extend(fields(schema, next, seen));
    }
    found
}

/// A field counts as named if it is a word inside backticks, as in `guard.min_requests`.
fn unnamed(page: &str, fields: BTreeSet<String>) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap_or_default();
    let prose = text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
    let words: BTreeSet<&str> = prose.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    fields.into_iter().filter(|field| !words.contains(field.as_str())).map(|field| format!("{page}: {field}")).collect()
}

#[test]
fn every_field_is_named_in_its_page() {
    let schema = seawall(&["schema"]).json();
    let common = || COMMON_TYPES.map(String::from).into();
    let mut general = schema["properties"].clone();
    let mut missing = Vec::new();
    for section in SECTIONS {
        let mut own = fields(&schema, &general[section].take(), &mut common());
        assert!(own.contains("rules") && own.len() > COMMON_FIELDS.len(), "the schema lacks {section}");
        own.retain(|field| !COMMON_FIELDS.contains(&field.as_str()));
        missing.extend(unnamed(&format!("{}.md", section.replace('_', "-")), own));
    }
    let shared = json!([{ "properties": general }, COMMON_TYPES.map(|name| &schema["definitions"][name])]);
    let mut shared = fields(&schema, &shared, &mut common());
    shared.extend(COMMON_FIELDS.map(String::from));
    missing.extend(unnamed("configuration.md", shared));
    assert!(missing.is_empty(), "name these in backticks: {missing:#?}");
}

#[test]
fn the_schema_describes_fields_and_refuses_unknown_ones() {
    let schema = seawall(&["schema"]).json();
    for section in SECTIONS {
        let path = schema["properties"][section]["properties"]["rules"]["items"]["$ref"].as_str().unwrap();
        let rule = schema.pointer(path.trim_start_matches('#')).unwrap();
        assert!(rule["required"].as_array().unwrap().contains(&"name".into()), "{section}");
        assert_eq!(rule["additionalProperties"], false, "{section}");
        let fields = rule["properties"].as_object().unwrap();
        let bare: Vec<_> = fields.iter().filter(|(_, field)| !field["description"].is_string()).collect();
        assert!(bare.is_empty(), "give these fields of {section} a doc comment: {bare:#?}");
    }
}
