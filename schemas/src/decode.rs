//! From signed bytes to a typed payload and its findings.

use serde_json::Value;

use crate::document::Document;
use crate::envelope::{EVENT_TYPE, Envelope, RESULT};
use crate::normalise::{normalise, undescribed};
use crate::raw::Raw;
use crate::shape::Kind;
use crate::validate::{self, Faults};
use crate::{Clearance, Facts, Finding, FindingKind, MAX_FINDINGS, Payload};

#[derive(Clone, Debug, PartialEq)]
pub struct Decoded {
    pub facts: Facts,
    /// `None` for an event of unknown kind.
    pub payload: Option<Payload>,
    /// Empty when the body is just as the schemas describe it.
    pub findings: Vec<Finding>,
    /// Whether [`decode_for`] withheld a value.
    pub redacted: bool,
}

/// Types all that the schemas describe and reports the rest. It takes any bytes, and cannot fail.
pub fn decode(body: &[u8]) -> Decoded {
    decode_for(body, Clearance::FULL)
}

/// Like [`decode`], with what `clearance` does not cover left out of the payload and the findings.
/// The facts are not redacted.
pub fn decode_for(body: &[u8], clearance: Clearance) -> Decoded {
    let mut decoded = read(body, Some(clearance));
    if clearance != Clearance::FULL {
        decoded.redacted |= clearance.withhold_findings(&mut decoded.findings, decoded.facts.kind);
    }
    decoded
}

/// The facts and findings that [`decode`] gives, without the cost of typing the payload.
pub fn inspect(body: &[u8]) -> (Facts, Vec<Finding>) {
    let Decoded { facts, findings, .. } = read(body, None);
    (facts, findings)
}

/// With no clearance at all, no payload is made.
fn read(body: &[u8], clearance: Option<Clearance>) -> Decoded {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(body);
    let mut decoded = match Document::parse(&text) {
        Some(document) => decode_json(&Envelope::open(&document), clearance),
        None => Decoded {
            facts: Facts::default(),
            payload: None,
            redacted: false,
            findings: vec![Finding::new(FindingKind::NotANotification, "", &Value::from(&*text).to_string())],
        },
    };
    if damaged {
        decoded.findings.push(Finding::new(FindingKind::DamagedText, "", ""));
    }
    if decoded.findings.len() > MAX_FINDINGS {
        decoded.findings = vec![Finding::new(FindingKind::TooMany, "", text.trim())];
    }
    decoded
}

fn decode_json(envelope: &Envelope<'_>, clearance: Option<Clearance>) -> Decoded {
    let facts = Facts::of(envelope);
    let Some(event_type) = envelope.event_type else {
        let findings = vec![Finding::new(FindingKind::NotANotification, "", envelope.body.json())];
        return Decoded { facts, payload: None, findings, redacted: false };
    };
    let (payload, mut findings, redacted) = match envelope.kind {
        Some(kind) => typed(kind, envelope.body, clearance),
        None => (None, undescribed(envelope.body, EVENT_TYPE), false),
    };
    if Kind::of_event_type(&facts.event_type).is_none() {
        let pointer = format!("/{EVENT_TYPE}");
        findings.insert(0, Finding::new(FindingKind::UnknownEventType, &pointer, event_type.json()));
    }
    Decoded { facts, payload, findings, redacted }
}

fn typed(kind: &Kind, body: Raw<'_>, clearance: Option<Clearance>) -> (Option<Payload>, Vec<Finding>, bool) {
    let (mut value, mut findings) = normalise(body, kind.body, &Faults::new());
    let faults = validate::faults(kind, &value);
    if !faults.is_empty() {
        (value, findings) = normalise(body, kind.body, &faults);
    }
    let Some(clearance) = clearance else { return (None, findings, false) };
    let redacted = clearance != Clearance::FULL && clearance.withhold(&mut value, kind.body);
    let payload = Payload::from_valid(kind.name, flatten(value));
    if payload.is_none() {
        // Only a fault in the generator leads here, and even then nothing is lost.
        findings.push(Finding::new(FindingKind::WrongType, "", body.json()));
    }
    (payload, findings, redacted)
}

/// The payload's fields: those of `result`, and any that the schemas describe beside it.
fn flatten(body: Value) -> Value {
    let Value::Object(mut body) = body else { return body };
    body.remove(EVENT_TYPE);
    let mut fields = match body.remove(RESULT) {
        Some(Value::Object(fields)) => fields,
        _ => serde_json::Map::new(),
    };
    fields.append(&mut body);
    Value::Object(fields)
}
