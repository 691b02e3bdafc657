//! The number lock: every protobuf number ever given out, and what it means.
//!
//! Entries are added and never changed or dropped. One that the schemas no longer have is printed as
//! deprecated, and comes back under its old number. A field that changes its type is a new entry, under the
//! name that its `x-version` gives it.

mod versions;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;

use crate::collisions::folded;
use crate::model::Role;
use crate::{Mistakes, Model, Place};

const FIRST_KIND: u32 = 100;
const FIRST_FIELD: u32 = 1;
/// After `_UNSPECIFIED` and `_UNKNOWN`.
const FIRST_VALUE: u32 = 2;
const KEPT_BY_PROTOBUF: RangeInclusive<u32> = 19_000..=19_999;
const LAST_NUMBER: u32 = (1 << 29) - 1;

const HEADER: &str = "\
# Every protobuf number that was ever given out. `cargo codegen` adds to this file and never takes from it.
# A published entry must not change: running clients and stored events depend on it.
";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lock {
    /// The members of `Event`'s `oneof`.
    pub(crate) kinds: Numbered,
    /// The kind of each `eventType`, which is part of stored entity keys.
    event_types: BTreeMap<String, String>,
    pub(crate) messages: BTreeMap<String, Numbered>,
    pub(crate) enums: BTreeMap<String, Numbered>,
}

/// One space of numbers.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Numbered {
    /// Only counts up, so that even an entry deleted by hand does not free its number.
    next: u32,
    #[serde(default)]
    pub locked: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    pub number: u32,
    /// Empty for an enum value.
    #[serde(default, rename = "type")]
    pub proto_type: String,
    /// For a kind, the key that identifies its entities; otherwise empty.
    #[serde(default)]
    entity_id: String,
    /// For a field with an `x-version`, Waffo's key; otherwise empty.
    #[serde(default)]
    pub version_of: String,
}

impl Lock {
    /// Where the lock is, in a workspace.
    pub const PATH: &str = "proto/numbers.toml";

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(
            path.exists(),
            "{} is missing. Restore it from version control: numbering afresh would break every client",
            Self::PATH
        );
        Self::parse(&crate::sources::read_text(path)?)
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let lock: Self = toml::from_str(text).with_context(|| format!("{} is malformed", Self::PATH))?;
        let (root, mut mistakes) = (Place::root(Self::PATH), Mistakes::default());
        lock.kinds.check(FIRST_KIND, &root.child("kinds"), &mut mistakes);
        for (name, fields) in &lock.messages {
            fields.check(FIRST_FIELD, &root.child("messages").child(name), &mut mistakes);
        }
        for (name, values) in &lock.enums {
            values.check(FIRST_VALUE, &root.child("enums").child(name), &mut mistakes);
        }
        Ok(mistakes.or(lock)?)
    }

    /// This lock, with a number for all that is new in `model`.
    pub fn extended(&self, model: &Model) -> Result<Self, Mistakes> {
        let (lock, review) = self.review(model);
        review.refused.or(lock)
    }

    /// Fails unless everything in `model` is locked already. A build never gives out numbers.
    pub fn covers(&self, model: &Model) -> Result<(), Mistakes> {
        let Review { mut refused, added } = self.review(model).1;
        for (place, name) in added {
            refused.add(&place, format!("`{name}` is not in {}; run `cargo codegen`", Self::PATH));
        }
        refused.or(())
    }

    fn review(&self, model: &Model) -> (Self, Review) {
        let (mut lock, mut review) = (self.clone(), Review::default());
        for kind in model.kinds.values() {
            let entity_id = model.holder(kind, Role::EntityId).map(|field| field.key.clone());
            let entry = Entry {
                proto_type: kind.object.clone(),
                entity_id: entity_id.unwrap_or_default(),
                ..Entry::default()
            };
            review.claim(&mut lock.kinds, FIRST_KIND, &kind.name, entry, &model.objects[&kind.object].place);
            for event in &kind.events {
                match lock.event_types.insert(event.event_type.clone(), kind.name.clone()) {
                    None => review.added.push((event.place.clone(), event.event_type.clone())),
                    Some(locked) if locked == kind.name => {}
                    Some(locked) => review.refused.add(
                        &event.place,
                        format!("locked to the kind `{locked}`, under which its stored entities are keyed"),
                    ),
                }
            }
        }
        for object in model.objects.values() {
            review.name_type(&object.name, &object.place, &self.messages, &self.enums);
            let fields = lock.messages.entry(object.name.clone()).or_default();
            for field in &object.fields {
                match versions::entry(field, fields) {
                    Ok(entry) => {
                        review.claim(fields, FIRST_FIELD, &field.published_key(), entry, &field.place)
                    }
                    Err(refusal) => review.refused.add(&field.place, refusal),
                }
            }
        }
        for known in model.enums.values() {
            review.name_type(&known.name, &known.place, &self.enums, &self.messages);
            let values = lock.enums.entry(known.name.clone()).or_default();
            for (index, value) in known.values.iter().enumerate() {
                let place = known.place.below(&format!("/x-known-values/{index}"));
                review.claim(values, FIRST_VALUE, &value.value, Entry::default(), &place);
            }
        }
        (lock, review)
    }
}

/// How a model differs from the lock.
#[derive(Default)]
struct Review {
    added: Vec<(Place, String)>,
    refused: Mistakes,
}

impl Review {
    fn name_type(
        &mut self,
        name: &str,
        place: &Place,
        alike: &BTreeMap<String, Numbered>,
        unlike: &BTreeMap<String, Numbered>,
    ) {
        if alike.contains_key(name) {
            return;
        }
        match alike.keys().chain(unlike.keys()).find(|other| folded(other) == folded(name)) {
            Some(other) => {
                self.refused.add(place, format!("`{name}` collides with the locked type `{other}`"))
            }
            None => self.added.push((place.clone(), name.to_owned())),
        }
    }

    fn claim(&mut self, space: &mut Numbered, first: u32, name: &str, wanted: Entry, place: &Place) {
        if let Some(Entry { number, proto_type, entity_id, .. }) = space.locked.get(name) {
            if *proto_type != wanted.proto_type {
                let change = format!("from `{proto_type}` to `{}`", wanted.proto_type);
                self.refused
                    .add(place, format!("number {number} is locked, so its type cannot change {change}"));
            }
            if *entity_id != wanted.entity_id {
                self.refused.add(
                    place,
                    format!("the `entity-id` is locked to `{entity_id}`, which keys stored entities"),
                );
            }
        } else if let Some(other) = space.locked.keys().find(|other| folded(other) == folded(name)) {
            self.refused.add(place, format!("`{name}` collides in generated code with the locked `{other}`"));
        } else {
            let next = space.next.max(first);
            let number = if KEPT_BY_PROTOBUF.contains(&next) { KEPT_BY_PROTOBUF.end() + 1 } else { next };
            space.next = number + 1;
            space.locked.insert(name.to_owned(), Entry { number, ..wanted });
            self.added.push((place.clone(), name.to_owned()));
        }
    }
}

impl Numbered {
    pub fn by_number(&self) -> Vec<(&str, &Entry)> {
        let mut entries: Vec<_> = self.locked.iter().map(|(name, entry)| (name.as_str(), entry)).collect();
        entries.sort_by_key(|(_, entry)| entry.number);
        entries
    }

    fn check(&self, first: u32, place: &Place, mistakes: &mut Mistakes) {
        if self.next > LAST_NUMBER {
            mistakes.add(&place.child("next"), "past the last protobuf number");
        }
        let mut owners = BTreeMap::new();
        for (name, &Entry { number, .. }) in self.by_number() {
            let place = place.child("locked").child(name);
            if let Some(other) = owners.insert(number, name) {
                mistakes.add(&place, format!("number {number} is reused: `{other}` has it too"));
            } else if KEPT_BY_PROTOBUF.contains(&number) {
                mistakes.add(&place, "protobuf keeps 19000 to 19999 for itself");
            } else if !(first..self.next).contains(&number) {
                mistakes.add(&place, format!("number {number} must be at least {first} and below `next`"));
            }
        }
    }
}

/// One line for each number, in order, so that a change to the lock is easy to review.
impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}\n[event_types]")?;
        for (event_type, kind) in &self.event_types {
            writeln!(f, "{} = {kind:?}", toml_key(event_type))?;
        }
        write!(f, "\n[kinds]\n{}", self.kinds)?;
        for (table, spaces) in [("messages", &self.messages), ("enums", &self.enums)] {
            spaces.iter().try_for_each(|(name, space)| write!(f, "\n[{table}.{name}]\n{space}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Numbered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "next = {}", self.next)?;
        for (name, entry) in self.by_number() {
            write!(f, "locked.{} = {{ number = {}", toml_key(name), entry.number)?;
            for (key, value) in [
                ("type", &entry.proto_type),
                ("entity_id", &entry.entity_id),
                ("version_of", &entry.version_of),
            ] {
                if !value.is_empty() {
                    write!(f, ", {key} = {value:?}")?;
                }
            }
            writeln!(f, " }}")?;
        }
        Ok(())
    }
}

fn toml_key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.to_owned() } else { serde_json::Value::from(name).to_string() }
}
