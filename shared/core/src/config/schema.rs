//! JSON Schemas for the types that deserialize by hand.

use alloc::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::Node;
use crate::matcher::Condition;
use crate::status::StatusSet;
use crate::{Attribute, Duration, Key, Match, Mode, Percent, Rule, Size};

macro_rules! schema {
    ($type:ident, |$generator:pat_param| $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

const ATTRIBUTE: &str =
    r"^(path|method|host|ip|peer|route|cluster|lane|direction|port|(header|cookie|query|claim)\..+)$";

schema!(Duration, |_| { "type": "string", "pattern": r"^\s*([0-9.]+\s*(ns|us|ms|s|m|h|d)\s*)+$" });
schema!(Size, |_| { "type": "string", "pattern": r"^\s*[0-9.]+\s*([KMGkmg]i?)?[Bb]?\s*$" });
schema!(Percent, |_| { "type": ["number", "string"], "minimum": 0, "maximum": 100 });
schema!(Attribute, |_| { "type": "string", "pattern": ATTRIBUTE });
schema!(Node, |_| {});
schema!(StatusSet, |_| { "type": "array", "items": { "type": ["integer", "string"] } });

schema!(Key, |generator| {
    "anyOf": [
        generator.subschema_for::<Attribute>(),
        { "type": "array", "items": generator.subschema_for::<Attribute>(), "minItems": 1 },
        {
            "type": "object",
            "properties": { "first_of": { "type": "array", "items": generator.subschema_for::<Key>(), "minItems": 1 } },
            "required": ["first_of"],
            "additionalProperties": false
        }
    ]
});

schema!(Condition, |generator| {
    "anyOf": [
        { "type": ["string", "integer", "boolean"] },
        { "type": "array", "items": { "type": ["string", "integer"] } },
        {
            "type": "object",
            "properties": {
                "prefix": { "type": ["string", "integer", "array"] },
                "glob": { "type": ["string", "array"] },
                "regex": { "type": ["string", "array"] },
                "number": ranges(),
                "version": ranges(),
                "present": { "type": "boolean" },
                "not": generator.subschema_for::<Condition>()
            },
            "minProperties": 1,
            "additionalProperties": false
        }
    ]
});

fn ranges() -> Schema {
    let end = json_schema!({ "type": ["number", "string"] });
    let range = json_schema!({
        "type": "object",
        "properties": { "min": end, "above": end, "max": end, "below": end },
        "minProperties": 1,
        "additionalProperties": false
    });
    json_schema!({ "anyOf": [range, { "type": "array", "items": range }] })
}

schema!(Match, |generator| {
    "anyOf": [conditions(generator), { "type": "array", "items": conditions(generator), "minItems": 1 }]
});

fn conditions(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": { "pattern": ATTRIBUTE },
        "additionalProperties": generator.subschema_for::<Condition>()
    })
}

/// The fields that every rule has.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct RuleHead {
    /// Names the rule in metrics and logs, and owns its state. Unique in its section.
    name: alloc::string::String,
    /// `enforce` (the default), `shadow` (decide and count, change nothing) or `disabled`.
    mode: Option<Mode>,
    /// Which requests the rule takes. Default: all.
    r#match: Option<Match>,
}

impl<T: JsonSchema> JsonSchema for Rule<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        alloc::format!("Rule<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut rule = T::json_schema(generator);
        let head = RuleHead::json_schema(generator);
        for (part, from_head) in head.as_object().into_iter().flatten() {
            match (rule.get_mut(part.as_str()), from_head) {
                (Some(serde_json::Value::Object(own)), serde_json::Value::Object(more)) => own.extend(more.clone()),
                (Some(serde_json::Value::Array(own)), serde_json::Value::Array(more)) => own.extend(more.clone()),
                (None, _) if part != "description" => drop(rule.insert(part.clone(), from_head.clone())),
                _ => {}
            }
        }
        rule
    }
}
