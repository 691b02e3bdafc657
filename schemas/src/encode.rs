//! From a typed payload back to the text that Waffo would send.

use chrono::{SecondsFormat, Timelike};
use serde_json::{Value, json};

use crate::document::Document;
use crate::envelope::{EVENT_TYPE, RESULT};
use crate::shape::{Kind, Shape};
use crate::{Payload, scalar};

/// A whole body in Waffo's wire form: embedded JSON in strings, and numbers quoted where Waffo quotes them.
///
/// An enum's `Unknown` is written as `UNKNOWN`, since only the finding had its spelling.
pub fn encode(event_type: &str, payload: &Payload) -> String {
    let kind = Kind::named(payload.kind_name()).expect("every payload has a kind");
    // A payload also holds the fields that are sent beside `result`. The shapes pick each from its own copy.
    let mut body = json!(payload);
    body[RESULT] = body.clone();
    body[EVENT_TYPE] = event_type.into();
    wire(&body, kind.body)
}

fn wire(value: &Value, shape: Shape) -> String {
    match (shape, value) {
        (Shape::Object(object), _) => {
            let members = object.fields.iter().filter_map(|field| {
                Some(format!("{}:{}", json!(field.key), wire(value.get(field.key)?, field.shape)))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        (Shape::Array(item), Value::Array(items)) => {
            format!("[{}]", items.iter().map(|each| wire(each, *item)).collect::<Vec<_>>().join(","))
        }
        (Shape::Embedded(inner), _) => json!(wire(value, *inner)).to_string(),
        (Shape::Integer { quoted: true }, _) => format!("\"{value}\""),
        // An amount with a leading zero is no JSON number, so it stays a string.
        (Shape::Amount { quoted: false }, Value::String(text)) if Document::parse(text).is_some() => {
            text.clone()
        }
        (Shape::Time, Value::String(text)) => match scalar::time(text) {
            Some(time) if time.nanosecond() % 1_000_000 == 0 => {
                json!(time.to_rfc3339_opts(SecondsFormat::Millis, true)).to_string()
            }
            _ => value.to_string(),
        },
        _ => value.to_string(),
    }
}
