//! Holds an event to the body that it came from.

use chrono::DateTime;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, ReflectMessage, Value as Typed};
use prost_types::Timestamp;
use serde_json::Value;
use waffo_proto::bridge::v1::{Event, Finding, FindingKind};

use crate::descriptors::reflect;

/// Asserts that nothing was dropped or invented: each value of the body is in the field of the same name or
/// in a finding, and no other field is set. It knows the descriptors, and nothing of the schemas or codec.
pub fn assert_faithful(body: &Value, event: &Event) {
    let comparison = Comparison { findings: &event.findings };
    let Some(envelope) = body.as_object().filter(|_| comparison.finding_at("").is_none()) else {
        return comparison.value("", body, None);
    };
    let reflected = reflect(event);
    for (key, sent) in envelope {
        match key.as_str() {
            "eventType" => assert_eq!(*sent, event.event_type),
            "result" => {
                comparison.value("/result", sent, member(&reflected, |field| field.name() == event.kind))
            }
            _ => comparison.value(&child("", key), sent, None),
        }
    }
}

/// A protobuf value with its declared type.
type Field = (Typed, Kind);

struct Comparison<'a> {
    findings: &'a [Finding],
}

impl Comparison<'_> {
    fn value(&self, pointer: &str, sent: &Value, typed: Option<Field>) {
        if let Some(finding) = self.finding_at(pointer) {
            assert_eq!(parse(&finding.value_json), *sent, "the finding at {pointer}");
            match (finding.kind(), typed) {
                (FindingKind::UnknownEnumValue, Some(field)) => {
                    self.scalar(pointer, &"UNKNOWN".into(), field)
                }
                (_, typed) => assert!(typed.is_none(), "{pointer} is both a finding and {typed:?}"),
            }
        } else if sent.is_null() || sent == "" {
            assert!(typed.is_none(), "{pointer} is absent, but reads {typed:?}");
        } else if let Some(field) = typed {
            self.present(pointer, sent, field);
        } else {
            assert!(sent.is_object() || sent.as_array().is_some_and(Vec::is_empty), "{pointer} was dropped");
            self.members(pointer, sent, |_| None);
        }
    }

    fn present(&self, pointer: &str, sent: &Value, (typed, kind): Field) {
        match &typed {
            Typed::Message(message) if message.descriptor().package_name() != "google.protobuf" => {
                let sent = opened(sent);
                self.members(pointer, &sent, |key| member(message, |field| sent_as(field) == key));
                for (field, _) in message.fields() {
                    assert!(sent.get(sent_as(&field)).is_some(), "{pointer} gained {}", field.name());
                }
            }
            Typed::Map(map) => {
                let sent = opened(sent);
                let entry = |key: &str| map.get(&MapKey::String(key.to_owned())).cloned();
                self.members(pointer, &sent, |key| Some((entry(key)?, Kind::String)));
                assert!(map.keys().all(|key| key.as_str().is_some_and(|key| sent.get(key).is_some())));
            }
            Typed::List(items) => {
                let sent = sent.as_array().expect("a list comes from an array");
                assert_eq!(items.len(), sent.len(), "the length of {pointer}");
                for (index, (sent, item)) in sent.iter().zip(items).enumerate() {
                    self.value(&format!("{pointer}/{index}"), sent, Some((item.clone(), kind.clone())));
                }
            }
            _ => self.scalar(pointer, sent, (typed, kind)),
        }
    }

    fn members(&self, pointer: &str, sent: &Value, typed: impl Fn(&str) -> Option<Field>) {
        for (key, sent) in sent.as_object().into_iter().flatten() {
            self.value(&child(pointer, key), sent, typed(key));
        }
    }

    fn scalar(&self, pointer: &str, sent: &Value, (typed, kind): Field) {
        let text = sent.as_str().map_or_else(|| sent.to_string(), str::to_owned);
        let agrees = match (&typed, kind) {
            (Typed::String(typed), _) if sent.is_string() => *typed == text,
            // A number's spelling is lost in `sent`, and opaque JSON may be spaced in any way.
            (Typed::String(typed), _) => parse(typed) == *sent,
            (Typed::EnumNumber(number), Kind::Enum(values)) => {
                let prefix = values.default_value().name().replace("UNSPECIFIED", "");
                values.get_value(*number).is_some_and(|value| value.name() == prefix + &text)
            }
            (Typed::Message(time), _) => {
                let sent = DateTime::parse_from_str(&text, "%+").expect("a time comes from ISO 8601");
                let time: Timestamp = time.transcode_to().expect("a timestamp");
                DateTime::from_timestamp(time.seconds, time.nanos.cast_unsigned()) == Some(sent.to_utc())
            }
            (number_or_bool, _) => number_or_bool.to_string() == text,
        };
        assert!(agrees, "{pointer} was sent as {sent}, but reads {typed:?}");
    }

    /// The finding that holds the value at `pointer`.
    fn finding_at(&self, pointer: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.pointer == pointer && !finding.value_json.is_empty())
    }
}

fn member(message: &DynamicMessage, is_wanted: impl Fn(&FieldDescriptor) -> bool) -> Option<Field> {
    message.fields().find(|(field, _)| is_wanted(field)).map(|(field, value)| (value.clone(), field.kind()))
}

/// Waffo's key for a field. One that changed its type is `keyV2`, beside a deprecated `key`.
fn sent_as(field: &FieldDescriptor) -> &str {
    let name = field.json_name();
    let is_deprecated = |key: &str| {
        let earlier = field.parent_message().get_field_by_json_name(key);
        earlier.is_some_and(|earlier| {
            earlier.field_descriptor_proto().options.as_ref().is_some_and(|options| options.deprecated())
        })
    };
    match name.rsplit_once('V') {
        Some((key, version)) if version.parse::<u32>().is_ok() && is_deprecated(key) => key,
        _ => name,
    }
}

/// An object, whether it was sent as one or as JSON in a string.
fn opened(sent: &Value) -> Value {
    let object = sent.as_str().map_or_else(|| sent.clone(), parse);
    assert!(object.is_object(), "a message comes from an object, not {sent}");
    object
}

fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).map_err(|error| (json, error)).expect("JSON text")
}
