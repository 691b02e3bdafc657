//! The supported constructs, each recognised by its keywords.

use serde_json::Value;

use super::Reader;
use super::node::{FIELD_ANNOTATIONS, Node};
use crate::model::{Enum, Field, KnownValue, Object, Role, Shape};

impl<'a> Reader<'a> {
    pub(super) fn fields(&mut self, object: &Node<'a>, except: &[&str]) -> Vec<Field> {
        let required: Vec<String> = object.annotation("required").unwrap_or_default();
        for key in required.iter().filter(|key| object.value["properties"].get(key).is_none()) {
            self.mistakes.add(&object.place.child("required"), format!("`{key}` is not a property"));
        }
        let properties = object.properties().into_iter().filter(|(key, _)| !except.contains(key));
        properties
            .filter_map(|(key, node)| self.field(key, &node, required.iter().any(|r| r == key)))
            .collect()
    }

    fn field(&mut self, key: &str, node: &Node<'a>, required: bool) -> Option<Field> {
        // A field's annotations may sit on any schema between it and its value.
        let mut nodes = Vec::new();
        let shape = self.shape(node, &mut nodes);
        let described = nodes.iter().find(|node| node.text("description").is_some());
        let description = self.description(described.unwrap_or(node));
        let flag = |name: &str| nodes.iter().any(|node| node.value[name] == true);
        Some(Field {
            key: key.to_owned(),
            description,
            examples: nodes.iter().find_map(|node| node.annotation("examples")).unwrap_or_default(),
            place: node.place.clone(),
            shape: shape?,
            required,
            personal: flag("x-personal"),
            secret: flag("x-secret"),
            id: nodes.iter().find_map(|node| node.annotation("x-id")),
            roles: nodes
                .iter()
                .filter_map(|node| node.annotation::<Vec<Role>>("x-roles"))
                .flatten()
                .collect(),
            version: nodes.iter().find_map(|node| node.annotation("x-version")).unwrap_or(1),
            in_envelope: false,
        })
    }

    /// `None` after a mistake. `nodes` gains each schema passed on the way to the value.
    pub(super) fn shape(&mut self, node: &Node<'a>, nodes: &mut Vec<Node<'a>>) -> Option<Shape> {
        if self.open.contains(&node.place) {
            return self.refuse(node, "a schema cannot contain itself");
        }
        nodes.push(node.clone());
        self.open.push(node.place.clone());
        let shape = self.construct(node, nodes);
        self.open.pop();
        shape
    }

    fn construct(&mut self, node: &Node<'a>, nodes: &mut Vec<Node<'a>>) -> Option<Shape> {
        let has = |key: &str| node.value.get(key).is_some();
        let mut types: Vec<&str> = match &node.value["type"] {
            Value::Array(types) => types.iter().filter_map(Value::as_str).collect(),
            one => one.as_str().into_iter().collect(),
        };
        types.sort_unstable();
        let quoted = types.contains(&"string");

        let (what, keywords, shape): (_, &[&str], _) = match (types.as_slice(), node.text("format")) {
            _ if has("$ref") => {
                ("a `$ref`", &["$ref"], self.target(node).and_then(|target| self.shape(&target, nodes)))
            }
            _ if has("x-opaque") => ("opaque JSON", &["x-opaque"], Some(Shape::JsonText)),
            (["string"] | ["number"] | ["number", "string"], Some("decimal")) => {
                ("an amount", &["type", "format"], Some(Shape::Amount { quoted }))
            }
            (["string"] | ["integer"] | ["integer", "string"], Some("int32")) => {
                ("an integer", &["type", "format"], Some(Shape::Integer { quoted }))
            }
            (["string"], Some("date-time")) => ("a time", &["type", "format"], Some(Shape::Time)),
            (["string"], _) if has("x-known-values") => {
                ("an enum", &["type", "title", "x-known-values"], self.enumeration(node))
            }
            (["string"], _) if has("contentMediaType") || has("contentSchema") => {
                ("embedded JSON", &["type", "contentMediaType", "contentSchema"], self.embedded(node, nodes))
            }
            (["string"], _) => ("text", &["type"], Some(Shape::Text)),
            (["boolean"], _) => ("a boolean", &["type"], Some(Shape::Boolean)),
            (["array"], _) => ("an array", &["type", "items"], self.array(node, nodes)),
            (["object"], _) if has("additionalProperties") && !has("properties") => {
                ("a map", &["type", "additionalProperties"], self.map(node))
            }
            (["object"], _) => ("an object", &["type", "title", "required", "properties"], self.object(node)),
            (["number" | "integer"], _) => {
                let advice = "a number needs a `format`: `decimal`, or for an integer `int32`";
                ("a number", &["type", "format"], self.refuse(node, advice))
            }
            _ => {
                let advice = "unsupported construct: give it one `type`, a `$ref` or `x-opaque`";
                ("any schema", &["type", "format"], self.refuse(node, advice))
            }
        };
        self.allow_only(node, what, &[keywords, &FIELD_ANNOTATIONS]);
        shape
    }

    fn embedded(&mut self, node: &Node<'a>, nodes: &mut Vec<Node<'a>>) -> Option<Shape> {
        if node.value["contentMediaType"] != "application/json" {
            self.mistakes.add(&node.place, "`contentMediaType` must be \"application/json\"");
        }
        let Some(content) = node.get("contentSchema") else { return Some(Shape::JsonText) };
        match self.shape(&content, nodes)? {
            inner @ (Shape::Object(_) | Shape::Map) => Some(Shape::Embedded(Box::new(inner))),
            _ => self.refuse(&content, "embedded JSON must be an object or a map"),
        }
    }

    fn array(&mut self, node: &Node<'a>, nodes: &mut Vec<Node<'a>>) -> Option<Shape> {
        let Some(items) = node.get("items") else { return self.refuse(node, "an array needs `items`") };
        match self.shape(&items, nodes)? {
            Shape::Array(_) | Shape::Map | Shape::Embedded(_) => {
                self.refuse(&items, "an array's items must be objects or scalars")
            }
            item => Some(Shape::Array(Box::new(item))),
        }
    }

    fn map(&mut self, node: &Node<'a>) -> Option<Shape> {
        let values = node.get("additionalProperties")?;
        if values.value["type"] != "string" {
            return self.refuse(&values, "a map's values must be `{\"type\": \"string\"}`");
        }
        self.allow_only(&values, "a map's values", &[&["type"]]);
        Some(Shape::Map)
    }

    fn object(&mut self, node: &Node<'a>) -> Option<Shape> {
        let description = self.description(node);
        let fields = self.fields(node, &[]);
        let name = self.title(node)?;
        let object = Object { name: name.clone(), description, place: node.place.clone(), fields };
        self.model.objects.insert(name.clone(), object);
        Some(Shape::Object(name))
    }

    fn enumeration(&mut self, node: &Node<'a>) -> Option<Shape> {
        let description = self.description(node);
        let name = self.title(node)?;
        let values: Vec<KnownValue> = node.annotation("x-known-values")?;
        let known = Enum { name: name.clone(), description, place: node.place.clone(), values };
        self.model.enums.insert(name.clone(), known);
        Some(Shape::Enum(name))
    }

    fn title(&mut self, node: &Node<'a>) -> Option<String> {
        let Some(title) = node.text("title") else {
            return self.refuse(node, "missing `title`, which names the type in every language");
        };
        let object = self.model.objects.get(title).map(|object| &object.place);
        match object.or(self.model.enums.get(title).map(|known| &known.place)) {
            Some(first) if *first != node.place => {
                self.mistakes
                    .add(&node.place.child("title"), format!("`{title}` is also the title of {first}"));
                None
            }
            _ => Some(title.to_owned()),
        }
    }

    fn refuse<T>(&mut self, node: &Node<'a>, message: &str) -> Option<T> {
        self.mistakes.add(&node.place, message);
        None
    }
}
