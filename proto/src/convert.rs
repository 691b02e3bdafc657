//! From the codec's types to protobuf. The payloads' conversions are generated.

use chrono::{DateTime, Utc};
use waffo_schemas::{Finding, FindingKind, Payload, types};

use crate::bridge::v1 as api;
use crate::bridge::v1::event::Payload as Oneof;
use crate::events::v1 as messages;

include!(concat!(env!("OUT_DIR"), "/conversions.rs"));

/// A `Timestamp` has no leap seconds, so one becomes the last instant of the second before it.
pub fn timestamp(time: DateTime<Utc>) -> prost_types::Timestamp {
    let nanos = time.timestamp_subsec_nanos().min(999_999_999).cast_signed();
    prost_types::Timestamp { seconds: time.timestamp(), nanos }
}

impl From<Finding> for api::Finding {
    fn from(finding: Finding) -> Self {
        let kind = api::FindingKind::from(finding.kind).into();
        Self { kind, pointer: finding.pointer, value_json: finding.value_json }
    }
}

impl From<FindingKind> for api::FindingKind {
    fn from(kind: FindingKind) -> Self {
        match kind {
            FindingKind::UnknownField => Self::UnknownField,
            FindingKind::UnknownEnumValue => Self::UnknownEnumValue,
            FindingKind::WrongType => Self::WrongType,
            FindingKind::WrongFormat => Self::WrongFormat,
            FindingKind::MissingField => Self::MissingField,
            FindingKind::BrokenEmbeddedJson => Self::BrokenEmbeddedJson,
            FindingKind::UnknownEventType => Self::UnknownEventType,
            FindingKind::NotANotification => Self::NotANotification,
            FindingKind::DuplicateKey => Self::DuplicateKey,
            FindingKind::DamagedText => Self::DamagedText,
            FindingKind::TooMany => Self::TooMany,
        }
    }
}
