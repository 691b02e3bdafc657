//! The envelope and the event files, from which all other schemas are reached.

use heck::ToSnakeCase;

use super::Reader;
use super::node::{FIELD_ANNOTATIONS, Node};
use crate::Place;
use crate::model::{ENVELOPE_FILE, EVENT_TYPE, Event, Field, Kind, RESULT, Shape};

impl<'a> Reader<'a> {
    pub(super) fn events(&mut self) {
        let shared = self.envelope();
        for file in self.documents.keys().filter(|file| file.starts_with("events/")) {
            if let Some(node) = self.file(file) {
                self.event(&node);
            }
        }
        if !self.documents.keys().any(|file| file.starts_with("events/")) {
            self.mistakes.add(&Place::root("events/"), "there are no events");
        }
        for kind in self.model.kinds.values() {
            if let Some(payload) = self.model.objects.get_mut(&kind.object) {
                payload.fields.extend(shared.iter().cloned());
            }
        }
    }

    /// The fields that any body may carry beside its name and its result.
    fn envelope(&mut self) -> Vec<Field> {
        if !self.documents.contains_key(ENVELOPE_FILE) {
            self.mistakes.add(&Place::root(ENVELOPE_FILE), "the file is missing");
        }
        let Some(node) = self.file(ENVELOPE_FILE) else { return Vec::new() };
        self.allow_only(&node, "the envelope", &[&["type", "required", "properties"]]);
        // Each event describes these two for itself, so an annotation here would be ignored.
        for (key, property) in node.properties().iter().filter(|(key, _)| [EVENT_TYPE, RESULT].contains(key))
        {
            self.allow_only(property, &format!("the envelope's `{key}`"), &[&["type"]]);
        }
        let fields = self.fields(&node, &[EVENT_TYPE, RESULT]);
        fields.into_iter().map(|field| Field { in_envelope: true, ..field }).collect()
    }

    fn event(&mut self, node: &Node<'a>) {
        self.allow_only(node, "an event", &[&["$ref", "properties", "x-inquiry"]]);
        let description = self.description(node);
        if self.target(node).is_none_or(|target| target.place.file != ENVELOPE_FILE) {
            self.mistakes.add(&node.place, format!("an event must have a `$ref` to {ENVELOPE_FILE}"));
        }

        let (mut event, mut object) = (None, None);
        for (key, property) in node.properties() {
            match key {
                EVENT_TYPE => {
                    self.allow_only(&property, "an event's name", &[&["const"]]);
                    event = property.text("const").map(|name| Event {
                        event_type: name.to_owned(),
                        description: description.clone(),
                        place: property.place.child("const"),
                    });
                }
                RESULT => object = Some(self.payload(&property)),
                _ => {
                    self.mistakes.add(&property.place, format!("a top-level key belongs in {ENVELOPE_FILE}"))
                }
            }
        }
        match (event, object) {
            (Some(event), Some(Some(object))) => {
                let name = object.to_snake_case();
                let kind = Kind { name: name.clone(), object, events: Vec::new(), inquiry: None };
                let event_type = event.event_type.clone();
                self.model.kinds.entry(name.clone()).or_insert(kind).events.push(event);
                self.inquiry(node, &name, event_type);
            }
            (Some(_), Some(None)) => {}
            _ => self.mistakes.add(&node.place, "an event needs `eventType`, with a `const`, and `result`"),
        }
    }

    fn payload(&mut self, node: &Node<'a>) -> Option<String> {
        let mut nodes = Vec::new();
        let shape = self.shape(node, &mut nodes)?;
        for node in &nodes {
            for annotation in FIELD_ANNOTATIONS.iter().filter_map(|key| node.get(key)) {
                self.mistakes.add(&annotation.place, "annotate the payload's fields, not the whole payload");
            }
        }
        match shape {
            Shape::Object(name) => Some(name),
            _ => {
                self.mistakes.add(&node.place, "`result` must be an object with a `title`");
                None
            }
        }
    }
}
