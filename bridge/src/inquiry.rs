//! How to ask Waffo about each kind of entity and how to read its answers, from the schemas' `x-inquiry`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use waffo_schemas::KINDS;
pub use waffo_schemas::shape::{Inquiry, List, Slot, Template};

/// By kind.
pub static INQUIRIES: LazyLock<BTreeMap<&'static str, Inquiry>> =
    LazyLock::new(|| KINDS.iter().filter_map(|kind| Some((kind.name, kind.inquiry?))).collect());

/// The envelope of every answer.
#[derive(Deserialize)]
pub struct Answer<'a> {
    code: Value,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

impl<'a> Answer<'a> {
    pub const SUCCESS: &'static str = "0";

    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn code(&self) -> String {
        self.code.as_str().map_or_else(|| self.code.to_string(), str::to_owned)
    }

    pub fn member(&self, key: &str) -> Option<&'a RawValue> {
        serde_json::from_str::<BTreeMap<String, &RawValue>>(self.data?.get()).ok()?.remove(key)
    }

    /// Each entity in the answer, byte for byte, wrapped as a notification. An item with no id is left out.
    pub fn notifications(&self, inquiry: &Inquiry) -> Vec<String> {
        let listed = inquiry.list.and_then(|list| self.member(list.items));
        let Some(data) = listed.or(self.data) else { return Vec::new() };
        let entities = serde_json::from_str::<Vec<&RawValue>>(data.get()).unwrap_or_else(|_| vec![data]);
        let event_type = Value::from(inquiry.event_type);
        let bodies =
            entities.iter().map(|entity| format!(r#"{{"eventType":{event_type},"result":{entity}}}"#));
        bodies.filter(|body| waffo_schemas::facts(body.as_bytes()).entity_id.is_some()).collect()
    }
}

/// A request's body, from the values of its placeholders. A key whose value is not known is left out.
pub fn fill(template: &Template, values: &BTreeMap<String, Value>) -> Value {
    let filled = template.0.iter().filter_map(|&(key, slot)| {
        let value = match slot {
            Slot::Placeholder(name) => values.get(name)?.clone(),
            Slot::Text(text) => text.into(),
            Slot::Integer(number) => number.into(),
            Slot::Boolean(flag) => flag.into(),
            Slot::Object(inner) => fill(&inner, values),
        };
        Some((key, value))
    });
    filled.collect()
}

/// The key under which a template sends the id.
pub fn id_key(template: &Template) -> Option<&'static str> {
    template.0.iter().find(|(_, slot)| *slot == Slot::Placeholder("id")).map(|(key, _)| *key)
}
