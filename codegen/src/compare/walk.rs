//! Walks a payload and the vendor's schema of it side by side.
//!
//! The walk goes only as deep as our schemas, which cannot contain themselves, so it always ends.

use super::openapi::Schema;
use super::report::{Difference, Mismatch};
use crate::Model;
use crate::model::{RESULT, Shape};
use crate::pointer::below;

pub(super) fn differences(model: &Model, payload: &str, theirs: &Schema) -> anyhow::Result<Vec<Difference>> {
    let mut walk = Walk { model, found: Vec::new() };
    walk.fields(&below("", RESULT), Some(payload), theirs)?;
    walk.found.sort();
    Ok(walk.found)
}

struct Walk<'a> {
    model: &'a Model,
    found: Vec<Difference>,
}

impl Walk<'_> {
    /// `object` is `None` where we have a value with no fields at all.
    fn fields(&mut self, pointer: &str, object: Option<&str>, theirs: &Schema) -> anyhow::Result<()> {
        let mut theirs = theirs.fields()?;
        let ours = object.into_iter().flat_map(|name| &self.model.objects[name].fields);
        for field in ours.filter(|field| !field.in_envelope) {
            let pointer = below(pointer, &field.key);
            match theirs.remove(field.key.as_str()) {
                Some(schema) => self.value(&pointer, &field.shape, &schema)?,
                None => self.note(Mismatch::DocumentLacks, &pointer, our_type(&field.shape)),
            }
        }
        for (key, schema) in theirs {
            self.note(Mismatch::SchemasLack, &below(pointer, key), their_type(&schema)?);
        }
        Ok(())
    }

    fn value(&mut self, pointer: &str, ours: &Shape, theirs: &Schema) -> anyhow::Result<()> {
        if !agree(ours, theirs)? {
            let types = format!("{} here, {} in the document", our_type(ours), their_type(theirs)?);
            self.note(Mismatch::Type, pointer, types);
        }
        // A difference of type must not hide the fields below it.
        let in_array = matches!(ours, Shape::Array(_)) || theirs.types().contains("array");
        let pointer = if in_array { below(pointer, "*") } else { pointer.to_owned() };
        let inside = theirs.with("items")?.with("contentSchema")?;
        let object = match ours.core() {
            // These carry any key.
            Shape::JsonText | Shape::Map => return Ok(()),
            Shape::Object(name) if inside.types().contains("object") => Some(name.as_str()),
            _ => None,
        };
        self.fields(&pointer, object, &inside)
    }

    fn note(&mut self, mismatch: Mismatch, pointer: &str, types: String) {
        self.found.push(Difference { mismatch, pointer: pointer.to_owned(), types });
    }
}

/// Whether the document allows nothing but our type. Waffo seldom gives a format, so a missing one agrees.
fn agree(ours: &Shape, theirs: &Schema) -> anyhow::Result<bool> {
    let (types, format) = (theirs.types(), theirs.format());
    let only = |allowed: &[&str]| types.iter().all(|each| allowed.contains(each));
    let is_string = only(&["string"]) && format != Some("date-time");
    Ok(match ours {
        Shape::Text | Shape::Enum(_) | Shape::Amount { quoted: true } | Shape::Integer { quoted: true } => {
            is_string
        }
        Shape::Amount { quoted: false } => only(&["number", "integer"]),
        Shape::Integer { quoted: false } => only(&["integer"]) && format != Some("int64"),
        Shape::Time => only(&["string"]) && format.is_none_or(|format| format == "date-time"),
        Shape::Boolean => only(&["boolean"]),
        Shape::JsonText => !theirs.with("items")?.with("contentSchema")?.has_fields(),
        Shape::Object(_) => only(&["object"]) && theirs.under("additionalProperties")?.types().is_empty(),
        Shape::Map => {
            let mut values = theirs.fields()?.into_values().chain([theirs.under("additionalProperties")?]);
            only(&["object"]) && values.all(|value| value.types().iter().all(|each| *each == "string"))
        }
        Shape::Array(item) => only(&["array"]) && agree(item, &theirs.under("items")?)?,
        Shape::Embedded(inner) => is_string && agree(inner, &theirs.under("contentSchema")?)?,
    })
}

fn our_type(shape: &Shape) -> String {
    let name = match shape {
        Shape::Text => "text",
        Shape::JsonText => "JSON as text",
        Shape::Amount { quoted: true } => "amount in a string",
        Shape::Amount { quoted: false } => "amount",
        Shape::Integer { quoted: true } => "integer in a string",
        Shape::Integer { quoted: false } => "integer (int32)",
        Shape::Time => "time",
        Shape::Boolean => "boolean",
        Shape::Enum(_) => "enum",
        Shape::Object(_) => "object",
        Shape::Map => "map of text",
        Shape::Array(item) => return format!("array of {}", our_type(item)),
        Shape::Embedded(inner) => return format!("{} in a string", our_type(inner)),
    };
    name.to_owned()
}

/// Names one level of what a container holds, since the document's may contain itself.
fn their_type(schema: &Schema) -> anyhow::Result<String> {
    let plain = |schema: &Schema| {
        let types = Vec::from_iter(schema.types()).join(" or ");
        let format = schema.format().map(|format| format!(" ({format})")).unwrap_or_default();
        if types.is_empty() { format!("any type{format}") } else { types + &format }
    };
    for (keyword, link) in [("items", "of"), ("additionalProperties", "of"), ("contentSchema", "holding")] {
        let inner = schema.under(keyword)?;
        if !inner.types().is_empty() {
            return Ok(format!("{} {link} {}", plain(schema), plain(&inner)));
        }
    }
    Ok(plain(schema))
}
