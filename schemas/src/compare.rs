//! Whether one body about an entity holds anything that another does not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::envelope::RESULT;
use crate::shape::{Role, Shape};
use crate::{Decoded, FindingKind, decode};

/// Whether `fresh` has a value that `held` lacks or gives differently, their names and update times aside.
///
/// A missing value counts only if `fresh` is dated later. Waffo's lists and inquiries leave out some of what
/// its notifications have, so otherwise it need not have been withdrawn.
pub fn says_more(fresh: &[u8], held: &[u8]) -> bool {
    let (fresh, held) = (decode(fresh), decode(held));
    let is_later = fresh.facts.update_time > held.facts.update_time;
    let (fresh, held) = (values(fresh), values(held));
    if is_later { fresh != held } else { !fresh.is_subset(&held) }
}

/// Every value with its pointer, whether it is typed or a finding.
fn values(decoded: Decoded) -> BTreeSet<(String, String)> {
    let mut payload = json!(decoded.payload);
    if let Some(Shape::Object(body)) = decoded.facts.kind.map(|kind| kind.body)
        && let Some(Shape::Object(result)) = body.field(RESULT).map(|field| field.shape)
        && let Some(fields) = payload.as_object_mut()
    {
        fields
            .retain(|key, _| result.field(key).is_none_or(|field| !field.roles.contains(&Role::UpdateTime)));
    }
    let findings =
        decoded.findings.into_iter().filter(|finding| finding.kind != FindingKind::UnknownEventType);
    let mut values = findings.map(|finding| (finding.pointer, finding.value_json)).collect();
    add_leaves(&payload, String::new(), &mut values);
    values
}

fn add_leaves(value: &Value, pointer: String, leaves: &mut BTreeSet<(String, String)>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| add_leaves(value, format!("{pointer}/{key}"), leaves))
        }
        Value::Array(items) => {
            (0..).zip(items).for_each(|(index, item)| add_leaves(item, format!("{pointer}/{index}"), leaves))
        }
        leaf => _ = leaves.insert((pointer, leaf.to_string())),
    }
}
