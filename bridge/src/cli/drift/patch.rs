//! Proposes schema edits for new fields and enum values, as a diff that keeps each file's layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Context;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use similar::TextDiff;
use waffo_proto::bridge::v1::{Drift, FindingKind};
use waffo_schemas::collisions::folded;
use waffo_schemas::{Place, SCHEMA_FILES};

use super::names::Names;

const DESCRIPTION: &str = "Seen in traffic, and not documented by Waffo.";

pub struct Proposal<'a> {
    pub diff: String,
    /// The rows that no mechanical edit would settle.
    pub left: Vec<&'a Drift>,
}

enum Addition {
    /// With the JSON type that it was seen as, or none if it was seen as several.
    Field(Option<String>),
    EnumValue,
}

pub fn propose<'a>(drift: &'a [Drift], folder: Option<&Path>) -> anyhow::Result<Proposal<'a>> {
    // Kinds share schemas, so several rows can ask for one addition.
    let mut additions: BTreeMap<(Place, &str), Addition> = BTreeMap::new();
    for row in drift {
        let Some(target) = target(row) else { continue };
        let addition = match (row.finding(), additions.get(&target)) {
            (FindingKind::UnknownEnumValue, _) => Addition::EnumValue,
            (_, Some(Addition::Field(seen))) if seen.as_ref() != Some(&row.json_type) => {
                Addition::Field(None)
            }
            _ => Addition::Field(Some(row.json_type.clone())),
        };
        additions.insert(target, addition);
    }

    let (mut diff, mut settled, mut names) = (String::new(), BTreeSet::new(), Names::of_this_build()?);
    for (file, built_in) in SCHEMA_FILES {
        let mut edits = additions.iter().filter(|((place, _), _)| place.file == *file).peekable();
        if edits.peek().is_none() {
            continue;
        }
        let before = match folder.map(|folder| folder.join(file)) {
            Some(path) => {
                std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?
            }
            None => (*built_in).to_owned(),
        };
        // The diff must match the file as it was saved, so a byte-order mark is set aside and put back.
        let json = before.trim_start_matches('\u{feff}');
        let root = CstRootNode::parse(json, &ParseOptions::default())
            .with_context(|| format!("cannot parse {file}"))?;
        for (&(place, name), addition) in edits {
            let is_described = add(&root, place.pointer, name, addition, &mut names)
                .with_context(|| format!("{file} has no schema at {}", place.pointer))?;
            settled.extend(is_described.then_some((place, name)));
        }
        let after = format!("{}{root}", &before[..before.len() - json.len()]);
        let (old, new) = (format!("a/schemas/{file}"), format!("b/schemas/{file}"));
        diff += &TextDiff::from_lines(&before, &after).unified_diff().header(&old, &new).to_string();
    }
    let left = drift.iter().filter(|row| !target(row).is_some_and(|target| settled.contains(&target)));
    Ok(Proposal { diff, left: left.collect() })
}

/// The schema to add to, and the key or value to add.
fn target(row: &Drift) -> Option<(Place, &str)> {
    let (owner, name) = match row.finding() {
        FindingKind::UnknownField => row.pointer.rsplit_once('/')?,
        FindingKind::UnknownEnumValue => (row.pointer.as_str(), row.value.as_str()),
        _ => return None,
    };
    // Anything else could not become a name in generated code, and is not safe to print in a diff.
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    Some((waffo_schemas::locate(&row.kind, owner).filter(|_| is_name)?, name))
}

/// Says whether the schema now has `name`, which it does not if that would collide with another.
fn add(
    root: &CstRootNode,
    pointer: &str,
    name: &str,
    addition: &Addition,
    names: &mut Names,
) -> Option<bool> {
    let schema =
        pointer.split('/').skip(1).try_fold(root.object_value()?, |object, key| object.object_value(key))?;
    let title = text(&schema, "title");
    // Schemas from a folder may be ahead of this build, and so have what `names` does not.
    let namesake = |siblings: Vec<String>| siblings.into_iter().find(|other| folded(other) == folded(name));
    match addition {
        Addition::Field(json_type) => {
            let properties = schema.object_value("properties").map(|object| object.properties());
            let keys = properties.iter().flatten().filter_map(|key| key.name()?.decoded_value().ok());
            if let Some(other) = namesake(keys.collect()) {
                return Some(other == name);
            }
            if !names.claim_key(title, name) {
                return Some(false);
            }
            schema.object_value_or_create("properties")?.append(name, field(json_type.as_deref()));
        }
        Addition::EnumValue => {
            let list = schema.array_value("x-known-values")?;
            let known: Vec<CstObject> =
                list.elements().iter().filter_map(|value| value.as_object()).collect();
            if let Some(other) = namesake(known.iter().filter_map(|value| text(value, "value")).collect()) {
                return Some(other == name);
            }
            if !names.claim_value(&title?, name) {
                return Some(false);
            }
            list.insert(0, enum_value(name, known.first().and_then(|first| text(first, "tier"))));
        }
    }
    Some(true)
}

fn text(object: &CstObject, key: &str) -> Option<String> {
    object.get(key)?.value()?.as_string_lit()?.decoded_value().ok()
}

/// A new status goes first and in the open tier, where it ranked while unknown, so the edit reorders nothing.
/// A sub-status is always in the overriding tier.
fn enum_value(name: &str, tier_of_first: Option<String>) -> CstInputValue {
    match tier_of_first.as_deref() {
        Some("overriding") => json!({ "value": name, "tier": "overriding", "description": DESCRIPTION }),
        Some(_) => json!({ "value": name, "tier": "open", "description": DESCRIPTION }),
        None => json!({ "value": name, "description": DESCRIPTION }),
    }
}

/// Personal and secret until a person says otherwise.
fn field(json_type: Option<&str>) -> CstInputValue {
    let shape = match json_type {
        Some(name @ ("string" | "boolean")) => ("type", name.into()),
        // A number may be a count or an amount, and text keeps either exactly.
        _ => ("x-opaque", true.into()),
    };
    let keywords =
        [("description", DESCRIPTION.into()), shape, ("x-personal", true.into()), ("x-secret", true.into())];
    CstInputValue::Object(keywords.into_iter().map(|(keyword, value)| (keyword.to_owned(), value)).collect())
}
