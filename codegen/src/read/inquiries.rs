//! Reads `x-inquiry`, and checks it against the payload that it asks about.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Reader;
use super::node::Node;
use crate::inquiry::{Inquiry, Template, placeholder};
use crate::model::{Field, IdType, Kind, KnownValue, Reached, Role, Shape, Tier};
use crate::{Mistakes, Model, Place};

const ANNOTATION: &str = "x-inquiry";

impl Reader<'_> {
    /// Gives `kind` the inquiry of the event at `node`, if that has one.
    pub(super) fn inquiry(&mut self, node: &Node<'_>, kind: &str, event_type: String) {
        let (Some(parts), Some(kind)) = (node.annotation(ANNOTATION), self.model.kinds.get_mut(kind)) else {
            return;
        };
        let place = node.place.child(ANNOTATION);
        match &kind.inquiry {
            None => kind.inquiry = Some(Inquiry { place, event_type, parts }),
            Some(first) => {
                let message = format!("the kind `{}` already has an inquiry, at {}", kind.name, first.place);
                self.mistakes.add(&place, message);
            }
        }
    }
}

pub(super) fn check(model: &Model, mistakes: &mut Mistakes) {
    let mut paths = BTreeMap::new();
    for kind in model.kinds.values() {
        let Some(inquiry @ Inquiry { place, parts, .. }) = &kind.inquiry else { continue };
        let list_path = parts.list.as_ref().map(|list| (&list.path, place.below("/list/path")));
        for (path, place) in [(&parts.path, place.child("path"))].into_iter().chain(list_path) {
            if let Some(first) = paths.insert(path, place.clone()) {
                mistakes.add(&place, format!("`{path}` is also the path of {first}"));
            }
        }
        let mut checker = Checker { model, kind, inquiry, fields: model.reach(&kind.object), mistakes };
        checker.request();
        checker.by_request_id();
        checker.list();
        checker.statuses();
    }
}

struct Checker<'a> {
    model: &'a Model,
    kind: &'a Kind,
    inquiry: &'a Inquiry,
    fields: Vec<Reached<'a>>,
    mistakes: &'a mut Mistakes,
}

/// A placeholder in a template.
struct Blank<'a> {
    name: &'a str,
    /// The key that it is sent under, unless that is in a nested object.
    top_key: Option<&'a str>,
    place: Place,
}

impl<'a> Checker<'a> {
    fn request(&mut self) {
        let place = self.inquiry.place.child("request");
        let blanks = self.blanks(&self.inquiry.parts.request, &place);
        for blank in &blanks {
            match blank.name {
                "id" => self.id(blank, "the role `entity-id`", |field| field.has(Role::EntityId)),
                "merchant" => {}
                pointer if pointer.starts_with('/') => self.sendable(pointer, &blank.place),
                _ => self.unknown(blank, "`{id}`, `{merchant}` and `{/POINTER}`"),
            }
        }
        if blanks.iter().all(|blank| blank.name == "merchant") {
            self.mistakes.add(&place, "the request must name its entity, with `{id}` or a `{/POINTER}`");
        }
    }

    /// No body is at hand when only a request id is known, so there is nothing to point into.
    fn by_request_id(&mut self) {
        let Some(template) = &self.inquiry.parts.by_request_id else { return };
        let (kind, place) = (&self.kind.name, self.inquiry.place.child("by-request-id"));
        let is_request_id = |field: &Field| {
            field.id.as_ref().is_some_and(|id| id.of == *kind && matches!(id.id_type, IdType::Request))
        };
        let blanks = self.blanks(template, &place);
        for blank in &blanks {
            match blank.name {
                "id" => self.id(blank, &format!("a `request` id of `{kind}`"), is_request_id),
                "merchant" => {}
                _ => self.unknown(blank, "`{id}` and `{merchant}`"),
            }
        }
        self.require(&blanks, &["id"], &place);
    }

    fn list(&mut self) {
        const NEEDED: [&str; 3] = ["start", "end", "page"];
        let Some(list) = &self.inquiry.parts.list else { return };
        let place = self.inquiry.place.below("/list/request");
        let blanks = self.blanks(&list.request, &place);
        for blank in blanks.iter().filter(|blank| blank.name != "merchant" && !NEEDED.contains(&blank.name)) {
            self.unknown(blank, "`{merchant}`, `{start}`, `{end}` and `{page}`");
        }
        self.require(&blanks, &NEEDED, &place);
    }

    fn statuses(&mut self) {
        let Inquiry { place, parts, .. } = self.inquiry;
        for (part, statuses, wants_open, advice) in [
            ("steady", &parts.steady, true, "is settled, and a steady status must be open"),
            ("reversible", &parts.reversible, false, "is open, and a reversible status must be settled"),
        ] {
            for (index, status) in statuses.iter().enumerate() {
                let place = place.below(&format!("/{part}/{index}"));
                match self.is_open(status) {
                    None => {
                        self.mistakes.add(&place, format!("`{status}` is no status of `{}`", self.kind.name))
                    }
                    Some(open) if open != wants_open => {
                        self.mistakes.add(&place, format!("`{status}` {advice}"))
                    }
                    Some(_) => {}
                }
            }
        }
    }

    /// `None` for a status that the kind does not list. A sub-status always overrides, so none is open.
    fn is_open(&self, status: &str) -> Option<bool> {
        let listed = |role| -> Option<&KnownValue> {
            let Shape::Enum(name) = &self.model.holder(self.kind, role)?.shape else { return None };
            self.model.enums[name].values.iter().find(|known| known.value == status)
        };
        let as_status = listed(Role::Status).map(|known| known.tier == Some(Tier::Open));
        as_status.or(listed(Role::SubStatus).map(|_| false))
    }

    /// The pointed value leaves the bridge in a question, which is not redacted.
    fn sendable(&mut self, pointer: &str, place: &Place) {
        match self.pointed(pointer) {
            Ok(at) if at.is_withheld() => {
                self.mistakes.add(place, format!("{pointer} is personal or secret, so it is never given out"))
            }
            Ok(_) => {}
            Err(message) => self.mistakes.add(place, message),
        }
    }

    /// The text field that a plain JSON Pointer finds in a body.
    fn pointed(&self, pointer: &str) -> Result<&Reached<'a>, String> {
        match self.fields.iter().find(|at| at.pointer == pointer) {
            None => Err(format!("`{pointer}` points to no field of `{}`", self.kind.name)),
            Some(at) if at.ancestors.iter().any(|field| !matches!(field.shape, Shape::Object(_))) => {
                Err(format!("{pointer} is inside an array or embedded JSON"))
            }
            Some(at) if at.field.shape != Shape::Text => Err(format!("{pointer} must be text")),
            Some(at) => Ok(at),
        }
    }

    /// An id goes out under the key that it has in a body, which is how the bridge knows a secret one.
    fn id(&mut self, blank: &Blank, wanted: &str, fits: impl Fn(&Field) -> bool) {
        let fields = &self.model.objects[&self.kind.object].fields;
        if !fields.iter().any(|field| blank.top_key == Some(&field.key) && fits(field)) {
            let message = format!("`{{id}}` belongs at the top, under the key of the field with {wanted}");
            self.mistakes.add(&blank.place, message);
        }
    }

    fn unknown(&mut self, blank: &Blank, known: &str) {
        self.mistakes.add(&blank.place, format!("`{{{}}}` has no value here; there are {known}", blank.name));
    }

    fn require(&mut self, blanks: &[Blank], names: &[&str], place: &Place) {
        for name in names.iter().filter(|name| blanks.iter().all(|blank| blank.name != **name)) {
            self.mistakes.add(place, format!("the request needs `{{{name}}}`"));
        }
    }

    /// A template's placeholders, at any depth. Whatever else it holds must be a constant of the tables.
    fn blanks(&mut self, template: &'a Template, place: &Place) -> Vec<Blank<'a>> {
        let mut blanks = Vec::new();
        for (key, value) in template {
            let place = place.child(key);
            match value {
                Value::String(text) => match placeholder(text) {
                    Some(name) => blanks.push(Blank { name, top_key: Some(key), place }),
                    None if text.contains(['{', '}']) => {
                        self.mistakes.add(&place, "a placeholder must be the whole string, such as `{id}`")
                    }
                    None => {}
                },
                Value::Object(inner) => {
                    let nested = self.blanks(inner, &place);
                    blanks.extend(nested.into_iter().map(|blank| Blank { top_key: None, ..blank }));
                }
                _ if value.is_boolean() || value.is_i64() => {}
                _ => self.mistakes.add(&place, "a request holds only text, integers, booleans and objects"),
            }
        }
        blanks
    }
}
