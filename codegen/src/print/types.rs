//! The Rust types. typify writes them from a lowered bundle: one document, with embedded JSON opened, enums
//! closed by an `UNKNOWN` value, and nothing required.

use serde_json::{Map, Value, json};
use typify::{TypeSpace, TypeSpaceImpl, TypeSpaceSettings};

use crate::model::Shape;
use crate::{Model, names};

const AMOUNT: &str = "Amount";

/// The body of a module whose parent has an `Amount`.
pub fn types(model: &Model) -> anyhow::Result<String> {
    let mut settings = TypeSpaceSettings::default();
    settings
        .with_derive("PartialEq".to_owned())
        .with_map_type("::std::collections::BTreeMap")
        .with_replacement(AMOUNT, "super::Amount", [TypeSpaceImpl::Display].into_iter());
    let bundle: schemars::schema::RootSchema = serde_json::from_value(bundle(model))?;
    let mut space = TypeSpace::new(&settings);
    space.add_root_schema(bundle)?;
    super::rust_file(space.to_stream())
}

fn bundle(model: &Model) -> Value {
    let mut definitions = Map::new();
    definitions.insert(AMOUNT.to_owned(), json!({ "type": "string" }));
    for object in model.objects.values() {
        let mut properties = Map::new();
        for field in &object.fields {
            let mut schema = lower(&field.shape);
            schema["description"] = json!(field.description);
            properties.insert(field.key.clone(), schema);
        }
        // With no properties, typify would make an open object a map.
        let schema = json!({
            "description": object.description,
            "type": "object",
            "properties": properties,
            "additionalProperties": false,
        });
        definitions.insert(object.name.clone(), schema);
    }
    for known in model.enums.values() {
        let values: Vec<&str> =
            known.values.iter().map(|value| value.value.as_str()).chain([names::UNKNOWN]).collect();
        let schema = json!({ "description": known.description, "type": "string", "enum": values });
        definitions.insert(known.name.clone(), schema);
    }
    json!({ "definitions": definitions })
}

fn lower(shape: &Shape) -> Value {
    let reference = |name: &str| json!({ "$ref": format!("#/definitions/{name}") });
    match shape {
        Shape::Text | Shape::JsonText => json!({ "type": "string" }),
        Shape::Amount { .. } => reference(AMOUNT),
        Shape::Integer { .. } => json!({ "type": "integer", "format": "int32" }),
        Shape::Time => json!({ "type": "string", "format": "date-time" }),
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::Enum(name) | Shape::Object(name) => reference(name),
        Shape::Map => json!({ "type": "object", "additionalProperties": { "type": "string" } }),
        Shape::Array(item) => json!({ "type": "array", "items": lower(item) }),
        Shape::Embedded(inner) => lower(inner),
    }
}
