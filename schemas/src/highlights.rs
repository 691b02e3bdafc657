//! The few values that a person wants beside an entity's status, such as the card and why it was declined.

use crate::Clearance;
use crate::document::Document;
use crate::envelope::Envelope;
use crate::raw::{Raw, lookup};
use crate::shape::{Role, Shape};

const ROLES: [Role; 4] = [Role::Method, Role::LastDigits, Role::ReasonCode, Role::Reason];

#[derive(Clone, Debug, PartialEq)]
pub struct Highlight {
    /// `Method`, `LastDigits`, `ReasonCode` or `Reason`.
    pub role: Role,
    /// `None` if the body has it, but the clearance does not cover it.
    pub value: Option<String>,
}

/// Those that the body has, in the order of its schema.
pub fn highlights(body: &[u8], clearance: Clearance) -> Vec<Highlight> {
    let (text, mut found) = (encoding_rs::UTF_8.decode(body).0, Vec::new());
    if let Some(Envelope { kind: Some(kind), pairs, .. }) =
        Document::parse(&text).as_ref().map(Envelope::open)
    {
        collect(&pairs, kind.body, Some(clearance), &mut found);
    }
    found
}

/// With no clearance, all that is below is withheld.
fn collect(
    pairs: &[(Raw<'_>, Raw<'_>)],
    shape: Shape,
    clearance: Option<Clearance>,
    found: &mut Vec<Highlight>,
) {
    let Shape::Object(object) = shape else { return };
    for field in object.fields {
        let Some(value) = lookup(pairs, field.key) else { continue };
        let clearance = clearance.filter(|clearance| clearance.covers(field));
        match field.shape {
            Shape::Object(_) => collect(&value.pairs(), field.shape, clearance, found),
            Shape::Embedded(inner) => {
                value.opened(|inside| collect(&inside.pairs(), *inner, clearance, found))
            }
            _ => {
                let roles = field.roles.iter().filter(|role| ROLES.contains(role));
                found.extend(roles.filter_map(|&role| {
                    let text = value.text()?.text;
                    Some(Highlight { role, value: clearance.map(|_| text.into_owned()) })
                }));
            }
        }
    }
}
