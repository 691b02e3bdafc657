//! Removes for good the values that the schemas mark personal or secret, or do not describe.

use crate::document::Document;
use crate::envelope::{EVENT_TYPE, Envelope};
use crate::raw::{Raw, Type};
use crate::shape::Shape;
use crate::{Clearance, scalar};

/// The body with only its described, well-formed, plain values: ids, amounts, statuses and the like.
///
/// These keep their spelling, and embedded JSON is left open, so the result is not longer than a UTF-8 body.
pub fn erase(body: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(body).0;
    let document = Document::parse(&text);
    match document.as_ref().map(Envelope::open) {
        Some(Envelope { kind: Some(kind), body, .. }) => plain(body, kind.body).unwrap_or_default(),
        Some(Envelope { event_type: Some(name), .. }) => format!("{{\"{EVENT_TYPE}\":{}}}", name.json()),
        _ => String::new(),
    }
}

/// What is left of a value, if anything is.
fn plain(raw: Raw<'_>, shape: Shape) -> Option<String> {
    match (shape, raw.json_type()) {
        (Shape::Embedded(inner), Type::String) => {
            plain(Raw::root(&Document::parse(&raw.text()?.text)?), *inner)
        }
        (Shape::Embedded(inner), _) => plain(raw, *inner),
        (Shape::Array(item), Type::Array) => {
            let items: Vec<String> = raw.items().filter_map(|each| plain(each, *item)).collect();
            Some(format!("[{}]", items.join(",")))
        }
        (Shape::Object(object), Type::Object) => Some(plain_members(raw, |key| {
            object.field(key).filter(|field| Clearance::default().covers(field)).map(|field| field.shape)
        })),
        (Shape::Map, Type::Object) => Some(plain_members(raw, |_| Some(Shape::Text))),
        _ => is_well_formed(raw, shape).then(|| raw.json().to_owned()),
    }
}

/// An object with only the keys that `shape_of` gives a shape.
fn plain_members(raw: Raw<'_>, shape_of: impl Fn(&str) -> Option<Shape>) -> String {
    let members = raw.members().into_iter().filter(|member| !member.shadowed).filter_map(|member| {
        let value = plain(member.value, shape_of(&member.key.text)?)?;
        Some(format!("{}:{value}", member.raw_key.json()))
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

fn is_well_formed(raw: Raw<'_>, shape: Shape) -> bool {
    match (shape, raw.text()) {
        (Shape::JsonText, _) | (Shape::Text | Shape::Enum(_), Some(_)) => true,
        (Shape::Boolean, _) => raw.json_type() == Type::Boolean,
        (Shape::Amount { .. }, Some(sent)) => scalar::is_decimal(&sent.text),
        (Shape::Integer { .. }, Some(sent)) => scalar::integer(&sent.text).is_some(),
        (Shape::Time, Some(sent)) => scalar::time(&sent.text).is_some(),
        _ => false,
    }
}
