//! A configuration as a binary `google.protobuf.Struct`.

#![no_main]

use prost::Message;
use prost_types::{Struct, Value};
use seawall_fuzz::documents;
use serde_json::Value as Json;

seawall_fuzz::target!(documents::load, documents::all().map(encode));

fn encode(document: &str) -> Vec<u8> {
    Struct { fields: fields(serde_json::from_str(document).unwrap()) }.encode_to_vec()
}

fn fields(map: serde_json::Map<String, Json>) -> std::collections::BTreeMap<String, Value> {
    map.into_iter().map(|(name, json)| (name, value(json))).collect()
}

fn value(json: Json) -> Value {
    match json {
        Json::Null => Value::default(),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_f64().unwrap().into(),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(value).collect::<Vec<_>>().into(),
        Json::Object(map) => fields(map).into(),
    }
}
