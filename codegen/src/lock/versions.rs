//! A field's protobuf type, and the rule for changing it.
//!
//! Clients stop getting a field once it is published under another name, so that must never follow from a slip.
//! The type and `x-version` have to change together, and each type that a key has had keeps its one version.

use super::{Entry, Numbered};
use crate::model::{Field, Shape};

/// What the lock should hold for `field`, less its number, or why the `fields` of its message forbid that.
pub(super) fn entry(field: &Field, fields: &Numbered) -> Result<Entry, String> {
    let (name, wanted) = (field.published_key(), proto_type(&field.shape));
    let version_of = if field.version == 1 { String::new() } else { field.key.clone() };
    let own = fields.locked.get(&name);
    if let Some(other) = own.filter(|own| own.version_of != version_of) {
        let key = if other.version_of.is_empty() { &name } else { &other.version_of };
        return Err(format!("the name `{name}` is locked to another field, whose key is `{key}`"));
    }

    let published = published_versions(&field.key, fields);
    let of_this_type = published.iter().find(|(_, entry)| entry.proto_type == wanted);
    match (of_this_type, own) {
        (Some((version, Entry { number, .. })), _) if *version != field.version => {
            let edit = match version {
                1 => "remove `x-version`".to_owned(),
                _ => format!("set `\"x-version\": {version}`"),
            };
            Err(format!("as `{wanted}` this field is published as number {number}; to use that, {edit}"))
        }
        (None, Some(Entry { number, proto_type, .. })) => {
            let next = published.iter().map(|(version, _)| version.saturating_add(1)).max().unwrap_or(2);
            Err(format!(
                "number {number} is locked, so its type cannot change from `{proto_type}` to `{wanted}`. If you \
                 mean it, set `\"x-version\": {next}` to publish the field again; clients must then read the new one"
            ))
        }
        _ => Ok(Entry { proto_type: wanted, version_of, ..Entry::default() }),
    }
}

fn published_versions<'a>(key: &str, fields: &'a Numbered) -> Vec<(u32, &'a Entry)> {
    let versions = fields.locked.iter().filter_map(|(name, entry)| match name.strip_prefix(key)? {
        "" if entry.version_of.is_empty() => Some((1, entry)),
        suffix if entry.version_of == key => Some((suffix.strip_prefix('V')?.parse().ok()?, entry)),
        _ => None,
    });
    versions.collect()
}

/// A field's type as a `.proto` file spells it.
fn proto_type(shape: &Shape) -> String {
    let core = match shape.core() {
        Shape::Object(name) | Shape::Enum(name) => name,
        Shape::Map => "map<string, string>",
        Shape::Time => "google.protobuf.Timestamp",
        Shape::Integer { .. } => "int32",
        Shape::Boolean => "bool",
        _ => "string",
    };
    match shape {
        Shape::Array(_) => format!("repeated {core}"),
        Shape::Embedded(_) | Shape::Object(_) | Shape::Map | Shape::Time => core.to_owned(),
        _ => format!("optional {core}"),
    }
}
