//! One schema inside a file: its keywords, its annotations and its `$ref`.

use jsonschema::error::ValidationErrorKind;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Reader;
use crate::Place;

/// Allowed on any schema.
const NOTES: [&str; 4] = ["$schema", "$comment", "description", "examples"];
/// Allowed wherever a field is described, beside `$ref` too.
pub(super) const FIELD_ANNOTATIONS: [&str; 5] = ["x-personal", "x-secret", "x-id", "x-roles", "x-version"];

#[derive(Clone)]
pub(super) struct Node<'a> {
    pub place: Place,
    pub value: &'a Value,
}

impl<'a> Node<'a> {
    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        Some(Node { place: self.place.child(key), value: self.value.get(key)? })
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.value[key].as_str().filter(|text| !text.trim().is_empty())
    }

    /// `None` also for a malformed value, which the check of the annotations reports.
    pub fn annotation<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        T::deserialize(self.value.get(key)?).ok()
    }

    pub fn properties(&self) -> Vec<(&'a str, Node<'a>)> {
        let place = self.place.child("properties");
        let properties = self.value["properties"].as_object().into_iter().flatten();
        properties.map(|(key, value)| (key.as_str(), Node { place: place.child(key), value })).collect()
    }
}

impl<'a> Reader<'a> {
    pub(super) fn file(&mut self, file: &str) -> Option<Node<'a>> {
        self.used_files.insert(file.to_owned());
        Some(Node { place: Place::root(file), value: self.documents.get(file)?.as_ref()? })
    }

    /// The file that a node's `$ref` names.
    pub(super) fn target(&mut self, node: &Node<'a>) -> Option<Node<'a>> {
        let (place, reference) = (node.place.child("$ref"), node.value["$ref"].as_str()?);
        if reference.contains(['#', ':']) || reference.starts_with('/') {
            self.mistakes.add(&place, "a `$ref` must be the relative path of a whole file");
            return None;
        }
        let file = resolve(&node.place.file, reference).filter(|file| self.documents.contains_key(file));
        if file.is_none() {
            self.mistakes.add(&place, format!("dangling `$ref`: there is no schema `{reference}`"));
        }
        self.file(&file?)
    }

    pub(super) fn description(&mut self, node: &Node<'a>) -> String {
        let description = node.text("description");
        if description.is_none() {
            self.mistakes.add(&node.place, "missing `description`");
        }
        description.unwrap_or_default().to_owned()
    }

    /// Refuses every keyword that the generator would otherwise ignore, and checks the annotations.
    pub(super) fn allow_only(&mut self, node: &Node<'a>, what: &str, allowed: &[&[&str]]) {
        for (key, value) in node.value.as_object().into_iter().flatten() {
            let place = node.place.child(key);
            let mut misspelt = false;
            if key.starts_with("x-") {
                let annotation = serde_json::json!({ key: value });
                for error in self.annotations.iter_errors(&annotation) {
                    let pointer = error.instance_path().as_str();
                    misspelt = pointer.is_empty()
                        && matches!(error.kind(), ValidationErrorKind::AdditionalProperties { .. });
                    if misspelt {
                        self.mistakes.add(&place, "unknown annotation; annotations.json lists them");
                    } else {
                        self.mistakes.add(&node.place.below(pointer), format!("bad annotation: {error}"));
                    }
                }
            }
            let key = key.as_str();
            if !misspelt && !NOTES.contains(&key) && !allowed.iter().any(|keys| keys.contains(&key)) {
                let hint = if key == "enum" { "; list values in `x-known-values`" } else { "" };
                self.mistakes.add(&place, format!("`{key}` is not supported on {what}{hint}"));
            }
        }
    }
}

/// `None` when the path leaves the schemas' folder.
fn resolve(from_file: &str, reference: &str) -> Option<String> {
    let mut parts: Vec<&str> = from_file.split('/').collect();
    parts.pop();
    for part in reference.split('/') {
        match part {
            "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
