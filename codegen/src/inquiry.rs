//! A kind's `x-inquiry`: how to ask Waffo about its entities. `schemas/annotations.json` explains each part.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Place;

/// A request's body, in which a string in braces stands for a value.
pub(crate) type Template = Map<String, Value>;

#[derive(Debug)]
pub(crate) struct Inquiry {
    pub place: Place,
    /// The name of the event that carries the annotation.
    pub event_type: String,
    pub parts: Parts,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Parts {
    pub path: String,
    pub request: Template,
    pub by_request_id: Option<Template>,
    #[serde(default)]
    pub steady: Vec<String>,
    #[serde(default)]
    pub reversible: Vec<String>,
    pub list: Option<List>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct List {
    pub path: String,
    pub request: Template,
    pub items: String,
    pub pages: String,
}

/// The name between the braces.
pub(crate) fn placeholder(text: &str) -> Option<&str> {
    text.strip_prefix('{')?.strip_suffix('}')
}
