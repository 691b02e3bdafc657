//! Withholds or removes the values that the schemas mark personal or secret.
//!
//! What the schemas do not describe could be anything, so it counts as both.

use serde_json::Value;

use crate::document::Document;
use crate::envelope::{EVENT_TYPE, Envelope};
use crate::raw::{Raw, Type};
use crate::shape::{Field, Kind, Shape};
use crate::{Finding, FindingKind, scalar};

/// Which classes of value may be seen. The default is neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Clearance {
    pub personal: bool,
    pub secret: bool,
}

impl Clearance {
    pub const FULL: Self = Self { personal: true, secret: true };

    fn covers(self, field: &Field) -> bool {
        (self.personal || !field.personal) && (self.secret || !field.secret)
    }

    /// Takes out of a valid body what may not be seen, and says whether there was any.
    pub(crate) fn withhold(self, value: &mut Value, shape: Shape) -> bool {
        let mut withheld = false;
        match (shape, value) {
            (Shape::Embedded(inner), value) => withheld = self.withhold(value, *inner),
            (Shape::Array(item), Value::Array(items)) => {
                items.iter_mut().for_each(|each| withheld |= self.withhold(each, *item));
            }
            (Shape::Object(object), Value::Object(members)) => members.retain(|key, member| {
                let field = object.field(key).filter(|field| self.covers(field));
                withheld |= field.is_none_or(|field| self.withhold(member, field.shape));
                field.is_some()
            }),
            _ => {}
        }
        withheld
    }

    /// Empties the values that may not be seen, and says whether there were any.
    pub(crate) fn withhold_findings(self, findings: &mut [Finding], kind: Option<&Kind>) -> bool {
        let mut withheld = false;
        for finding in findings {
            let new_status = finding.kind == FindingKind::UnknownEnumValue
                && kind.is_some_and(|kind| self.reaches(kind.body, &finding.folded_pointer));
            withheld |= !new_status && !std::mem::take(&mut finding.value_json).is_empty();
        }
        withheld
    }

    fn reaches(self, body: Shape, folded_pointer: &str) -> bool {
        let step = |shape, key| match opened(shape) {
            Shape::Object(object) => {
                object.field(key).filter(|field| self.covers(field)).map(|field| field.shape)
            }
            Shape::Array(item) => Some(*item),
            _ => None,
        };
        folded_pointer.split('/').skip(1).try_fold(body, step).is_some()
    }
}

fn opened(shape: Shape) -> Shape {
    if let Shape::Embedded(inner) = shape { *inner } else { shape }
}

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

fn plain(raw: Raw<'_>, shape: Shape) -> Option<String> {
    let well_formed = |check: fn(&str) -> bool| raw.text().is_some_and(|scalar| check(&scalar.text));
    let keep = match (shape, raw.json_type()) {
        (Shape::Embedded(inner), Type::String) => {
            return plain(Raw::root(&Document::parse(&raw.text()?.text)?), *inner);
        }
        (Shape::Embedded(inner), _) => return plain(raw, *inner),
        (Shape::Array(item), Type::Array) => {
            let items: Vec<String> = raw.items().filter_map(|each| plain(each, *item)).collect();
            return Some(format!("[{}]", items.join(",")));
        }
        (Shape::Object(_) | Shape::Map, Type::Object) => {
            let members = raw.members().into_iter().filter(|member| !member.shadowed).filter_map(|member| {
                let shape = match shape {
                    Shape::Object(object) => {
                        object
                            .field(&member.key.text)
                            .filter(|field| Clearance::default().covers(field))?
                            .shape
                    }
                    _ => Shape::Text,
                };
                Some(format!("{}:{}", member.raw_key.json(), plain(member.value, shape)?))
            });
            return Some(format!("{{{}}}", members.collect::<Vec<_>>().join(",")));
        }
        (Shape::JsonText, _) | (Shape::Boolean, Type::Boolean) => true,
        (Shape::Text | Shape::Enum(_), _) => well_formed(|_| true),
        (Shape::Amount { .. }, _) => well_formed(scalar::is_decimal),
        (Shape::Integer { .. }, _) => well_formed(|text| scalar::integer(text).is_some()),
        (Shape::Time, _) => well_formed(|text| scalar::time(text).is_some()),
        _ => false,
    };
    keep.then(|| raw.json().to_owned())
}
