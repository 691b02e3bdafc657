//! How to ask Waffo about each kind of entity and how to read its answers, from the schemas' `x-inquiry`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use waffo_schemas::{Kind, SCHEMA_FILES};

/// A request's body. A string in braces stands for a value: `{id}`, `{merchant}`, or a pointer into the
/// entity's latest body.
pub type Template = Map<String, Value>;

/// `schemas/annotations.json` explains each part.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Inquiry {
    #[serde(skip)]
    pub event_type: String,
    pub path: String,
    pub request: Template,
    pub by_request_id: Option<Template>,
    #[serde(default)]
    pub steady: Vec<String>,
    pub next_due: Option<String>,
    #[serde(default)]
    pub reversible: Vec<String>,
    pub list: Option<List>,
}

#[derive(Deserialize)]
pub struct List {
    pub path: String,
    pub request: Template,
    /// The keys of `data` that hold a page's entities and the number of pages.
    pub items: String,
    pub pages: String,
}

/// By kind.
pub static INQUIRIES: LazyLock<BTreeMap<&'static str, Inquiry>> = LazyLock::new(|| {
    let read = |text: &str| {
        let schema: Value = serde_json::from_str(text).ok()?;
        let event_type = schema.pointer("/properties/eventType/const")?.as_str()?;
        let inquiry = Inquiry::deserialize(schema.get("x-inquiry")?).ok()?;
        Some((
            Kind::of_event_type(event_type)?.name,
            Inquiry { event_type: event_type.to_owned(), ..inquiry },
        ))
    };
    SCHEMA_FILES.iter().filter_map(|(_, text)| read(text)).collect()
});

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
}

impl Inquiry {
    /// Each entity of an answer, word for word, in the envelope of a notification. What has no id is none.
    pub fn notifications(&self, answer: &Answer) -> Vec<String> {
        let listed = self.list.as_ref().and_then(|list| answer.member(&list.items));
        let Some(data) = listed.or(answer.data) else { return Vec::new() };
        let entities = serde_json::from_str::<Vec<&RawValue>>(data.get()).unwrap_or_else(|_| vec![data]);
        let event_type = Value::from(self.event_type.as_str());
        let bodies =
            entities.iter().map(|entity| format!(r#"{{"eventType":{event_type},"result":{entity}}}"#));
        bodies.filter(|body| waffo_schemas::facts(body.as_bytes()).entity_id.is_some()).collect()
    }

    /// The pointers whose values its request takes from the latest body.
    pub fn pointers(&self) -> impl Iterator<Item = &str> {
        self.request.values().filter_map(placeholder).filter(|name| name.starts_with('/'))
    }
}

fn placeholder(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix('{')?.strip_suffix('}')
}

/// A key whose value is not known is left out.
pub fn fill(template: &Template, values: &BTreeMap<String, Value>) -> Value {
    let filled = template.iter().filter_map(|(key, value)| {
        let value = match (value, placeholder(value)) {
            (Value::Object(inner), _) => fill(inner, values),
            (_, Some(name)) => values.get(name)?.clone(),
            _ => value.clone(),
        };
        Some((key.clone(), value))
    });
    filled.collect()
}

/// The key under which a template sends the id.
pub fn id_key(template: &Template) -> Option<&str> {
    template.iter().find(|(_, value)| placeholder(value) == Some("id")).map(|(key, _)| key.as_str())
}
