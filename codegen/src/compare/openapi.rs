//! Reads what an OpenAPI 3 document says of an answer. Its text is escaped wherever an error quotes it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::pointer::below;

/// The key of an answer that holds the entity.
const DATA: &str = "data";

pub(super) struct Document(Value);

/// A value in the document, with its JSON Pointer.
#[derive(Clone)]
struct Node<'a> {
    pointer: String,
    value: &'a Value,
}

/// All that is said of one value: a schema with those that it refers to and is composed of.
///
/// Alternatives are merged like the parts of an `allOf`, since a field of any of them may arrive.
pub(super) struct Schema<'a> {
    document: &'a Document,
    parts: Vec<Node<'a>>,
}

impl Document {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let root: Value = serde_json::from_str(text).context("not JSON (YAML must be converted first)")?;
        ensure!(
            root["openapi"].as_str().is_some_and(|version| version.starts_with("3.")),
            "not an OpenAPI 3 document: it needs an `openapi` version such as \"3.1.0\""
        );
        Ok(Self(root))
    }

    /// The paths that are `path` below a base such as `/api/v1`. Where a longer one ends alike, it is
    /// another resource's.
    pub fn paths_to(&self, path: &str) -> Vec<&str> {
        let paths = self.0["paths"].as_object().into_iter().flat_map(Map::keys);
        let alike = paths.map(String::as_str).filter(|full| full.trim_end_matches('/').ends_with(path));
        let depth = |full: &str| full.trim_end_matches('/').matches('/').count();
        let least = alike.clone().map(depth).min();
        alike.filter(|full| Some(depth(full)) == least).collect()
    }

    /// The entity in a successful answer from one of the document's paths, be it alone or in an array.
    pub fn entity(&self, path: &str) -> anyhow::Result<Schema<'_>> {
        let root = Node { pointer: String::new(), value: &self.0 };
        let item = self.followed(root.need(&["paths"])?.need(&[path])?)?;
        let response = item.need(&["post"])?.need(&["responses"])?.need(&["200", "2XX", "default"])?;
        let content = self.followed(response)?.need(&["content"])?;
        let bodies = content.members()?.into_iter().filter_map(|(_, media)| media.get("schema"));
        let data = self.schema(bodies.collect())?.fields()?.remove(DATA);
        let data = data.with_context(|| format!("{content} describes no `{DATA}`"))?;
        let entity = if data.types().contains("array") { data.with("items")? } else { data };
        ensure!(entity.has_fields(), "{content} describes no fields in `{DATA}`");
        Ok(entity)
    }

    fn schema<'a>(&'a self, mut pending: Vec<Node<'a>>) -> anyhow::Result<Schema<'a>> {
        let (mut parts, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some(node) = pending.pop() {
            ensure!(node.value.is_object() || node.value.is_boolean(), "{node} is not a schema");
            if !seen.insert(node.pointer.clone()) {
                continue;
            }
            // Parts may include one another, but bare references must end somewhere.
            self.followed(node.clone())?;
            pending.extend(self.target(&node)?);
            for list in ["allOf", "anyOf", "oneOf"].iter().filter_map(|keyword| node.get(keyword)) {
                pending.extend(list.elements()?);
            }
            parts.push(node);
        }
        Ok(Schema { document: self, parts })
    }

    /// The end of a chain of references.
    fn followed<'a>(&'a self, mut node: Node<'a>) -> anyhow::Result<Node<'a>> {
        let mut seen = BTreeSet::new();
        while let Some(target) = self.target(&node)? {
            ensure!(seen.insert(node.pointer.clone()), "the `$ref` at {node} leads back to itself");
            node = target;
        }
        Ok(node)
    }

    fn target(&self, node: &Node<'_>) -> anyhow::Result<Option<Node<'_>>> {
        let Some(reference) = node.value.get("$ref") else { return Ok(None) };
        let reference = reference.as_str().with_context(|| format!("the `$ref` at {node} is not text"))?;
        let shown = reference.escape_debug();
        let Some(fragment) = reference.strip_prefix('#') else {
            bail!("the `$ref` at {node} names another file, `{shown}`; bundle the document into one");
        };
        let pointer = percent_decode_str(fragment).decode_utf8_lossy().into_owned();
        let value = self.0.pointer(&pointer);
        let value = value.with_context(|| format!("dangling `$ref` at {node}: there is no `{shown}`"))?;
        Ok(Some(Node { pointer, value }))
    }
}

impl<'a> Schema<'a> {
    /// The JSON types that the value may have, but `null`, which is absence. None if it may be anything.
    pub fn types(&self) -> BTreeSet<&'a str> {
        let mut types = BTreeSet::new();
        for Node { value, .. } in &self.parts {
            match &value["type"] {
                Value::String(one) => _ = types.insert(one.as_str()),
                Value::Array(several) => types.extend(several.iter().filter_map(Value::as_str)),
                _ if value.get("properties").is_some() => _ = types.insert("object"),
                _ if value.get("items").is_some() => _ = types.insert("array"),
                _ => {}
            }
        }
        types.remove("null");
        types
    }

    pub fn format(&self) -> Option<&'a str> {
        self.parts.iter().find_map(|part| part.value["format"].as_str())
    }

    pub fn has_fields(&self) -> bool {
        self.parts.iter().any(|part| part.value["properties"].as_object().is_some_and(|all| !all.is_empty()))
    }

    pub fn fields(&self) -> anyhow::Result<BTreeMap<&'a str, Self>> {
        let mut fields = BTreeMap::<_, Vec<_>>::new();
        for properties in self.parts.iter().filter_map(|part| part.get("properties")) {
            for (key, node) in properties.members()? {
                fields.entry(key).or_default().push(node);
            }
        }
        fields.into_iter().map(|(key, nodes)| Ok((key, self.document.schema(nodes)?))).collect()
    }

    /// The schema under a keyword such as `items`. Where there is none, it allows anything.
    pub fn under(&self, keyword: &str) -> anyhow::Result<Self> {
        self.document.schema(self.parts.iter().filter_map(|part| part.get(keyword)).collect())
    }

    /// This schema merged with the one under a keyword.
    pub fn with(&self, keyword: &str) -> anyhow::Result<Self> {
        let mut merged = self.under(keyword)?;
        merged.parts.extend(self.parts.iter().cloned());
        Ok(merged)
    }
}

impl<'a> Node<'a> {
    fn at(&self, step: &str, value: &'a Value) -> Self {
        Self { pointer: below(&self.pointer, step), value }
    }

    fn get(&self, key: &str) -> Option<Self> {
        Some(self.at(key, self.value.get(key)?))
    }

    /// The first of `keys` that is there.
    fn need(&self, keys: &[&str]) -> anyhow::Result<Self> {
        let found = keys.iter().find_map(|key| self.get(key));
        found.with_context(|| format!("{self} has no `{}`", keys.join("` or `").escape_debug()))
    }

    fn members(&self) -> anyhow::Result<Vec<(&'a str, Self)>> {
        let members = self.value.as_object().with_context(|| format!("{self} is not an object"))?;
        Ok(members.iter().map(|(key, value)| (key.as_str(), self.at(key, value))).collect())
    }

    fn elements(&self) -> anyhow::Result<Vec<Self>> {
        let elements = self.value.as_array().with_context(|| format!("{self} is not an array"))?;
        Ok(elements.iter().enumerate().map(|(index, value)| self.at(&index.to_string(), value)).collect())
    }
}

impl std::fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "#{}", self.pointer.escape_debug())
    }
}
