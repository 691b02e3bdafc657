//! Typed payloads reach protobuf whole, as a client that has only the descriptors would read them.

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::{Value, json};
use waffo_proto::bridge::v1::{Event, Finding};
use waffo_proto::{FILE_DESCRIPTOR_SET, timestamp};

/// Protobuf JSON differs from the typed payload's only in prefixing enum values with their enum's name, and in
/// the version after the key of a field that changed its type.
fn same(typed: &Value, proto: &Value) -> bool {
    match (typed, proto) {
        (Value::Object(typed), Value::Object(proto)) => {
            let published = |key: &str| {
                proto.get(key).or_else(|| (2..100).find_map(|version| proto.get(&format!("{key}V{version}"))))
            };
            typed.len() == proto.len()
                && typed.iter().all(|(key, value)| published(key).is_some_and(|other| same(value, other)))
        }
        (Value::Array(typed), Value::Array(proto)) => {
            typed.len() == proto.len() && typed.iter().zip(proto).all(|(value, other)| same(value, other))
        }
        (Value::String(typed), Value::String(proto)) => {
            typed == proto || proto.ends_with(&format!("_{typed}"))
        }
        _ => typed == proto,
    }
}

#[test]
fn every_example_keeps_its_values_under_waffos_keys() {
    let pool = DescriptorPool::decode(FILE_DESCRIPTOR_SET).unwrap();
    let descriptor = pool.get_message_by_name("waffo.bridge.v1.Event").unwrap();
    let examples: Vec<_> = std::fs::read_dir("../schemas/examples").unwrap().collect();
    assert!(!examples.is_empty());
    for example in examples {
        let payload =
            waffo_schemas::decode(&std::fs::read(example.unwrap().path()).unwrap()).payload.unwrap();
        let (member, typed) = (descriptor.get_field_by_name(payload.kind_name()).unwrap(), json!(payload));
        let bytes = Event { payload: Some(payload.into()), ..Event::default() }.encode_to_vec();
        let event = json!(DynamicMessage::decode(descriptor.clone(), bytes.as_slice()).unwrap());
        assert!(same(&typed, &event[member.json_name()]), "{typed}\n{event}");
    }
}

#[test]
fn a_finding_keeps_its_kind_pointer_and_value() {
    let finding = Finding::from(waffo_schemas::decode(br#"{"eventType":"GIFT"}"#).findings.remove(0));
    assert_eq!(finding.kind().as_str_name(), "FINDING_KIND_UNKNOWN_EVENT_TYPE");
    assert_eq!((finding.pointer.as_str(), finding.value_json.as_str()), ("/eventType", r#""GIFT""#));
}

#[test]
fn leap_seconds_and_times_before_1970_are_valid_timestamps() {
    let parts = |text: &str| Some(timestamp(text.parse().ok()?)).map(|time| (time.seconds, time.nanos));
    assert_eq!(parts("2016-12-31T23:59:60.5Z"), Some((1_483_228_799, 999_999_999)));
    assert_eq!(parts("1969-12-31T23:59:59.25Z"), Some((-1, 250_000_000)));
}
