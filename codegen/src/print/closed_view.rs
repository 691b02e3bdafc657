//! The closed view of a body: a schema that refuses whatever the published, open one does not describe.
//!
//! It validates a normalised body, in which embedded JSON is open and a number is text unless it is a
//! well-formed integer in an integer's place.

use serde_json::{Map, Value, json};

use crate::Model;
use crate::model::{EVENT_TYPE, Field, Kind, RESULT, Shape};

pub(super) fn closed_view(model: &Model, kind: &Kind) -> Value {
    let fields = &model.objects[&kind.object].fields;
    let mut body = object(model, fields.iter().filter(|field| field.in_envelope));
    body["properties"][EVENT_TYPE] = json!({ "type": "string" });
    body["properties"][RESULT] = object(model, fields.iter().filter(|field| !field.in_envelope));
    if let Some(required) = body["required"].as_array_mut() {
        required.push(json!(RESULT));
    }
    body
}

fn object<'a>(model: &Model, fields: impl Iterator<Item = &'a Field> + Clone) -> Value {
    let required: Vec<_> = fields.clone().filter(|field| field.required).map(|field| &field.key).collect();
    let properties: Map<_, _> = fields.map(|field| (field.key.clone(), value(model, &field.shape))).collect();
    json!({ "type": "object", "additionalProperties": false, "required": required, "properties": properties })
}

fn value(model: &Model, shape: &Shape) -> Value {
    match shape {
        Shape::Text | Shape::JsonText => json!({ "type": "string" }),
        Shape::Amount { .. } => json!({ "type": "string", "format": "decimal" }),
        Shape::Integer { .. } => json!({ "type": ["integer", "string"], "format": "int32" }),
        Shape::Time => json!({ "type": "string", "format": "date-time" }),
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::Enum(name) => {
            let values: Vec<_> = model.enums[name].values.iter().map(|value| &value.value).collect();
            json!({ "type": "string", "enum": values })
        }
        Shape::Object(name) => object(model, model.objects[name].fields.iter()),
        Shape::Map => json!({ "type": "object", "additionalProperties": { "type": "string" } }),
        Shape::Array(item) => json!({ "type": "array", "items": value(model, item) }),
        Shape::Embedded(inner) => value(model, inner),
    }
}
