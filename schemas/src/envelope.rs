//! The outside of a notification: its name, and from that its kind.

use crate::KINDS;
use crate::document::Document;
use crate::raw::{Raw, Type, lookup};
use crate::shape::Kind;

pub(crate) const EVENT_TYPE: &str = "eventType";
pub(crate) const RESULT: &str = "result";

/// A body that is valid JSON.
pub(crate) struct Envelope<'a> {
    pub body: Raw<'a>,
    pub pairs: Vec<(Raw<'a>, Raw<'a>)>,
    /// `None` when the body is not a notification.
    pub event_type: Option<Raw<'a>>,
    pub kind: Option<&'static Kind>,
}

impl<'a> Envelope<'a> {
    pub fn open(document: &'a Document<'a>) -> Self {
        let body = Raw::root(document);
        let pairs = body.pairs();
        let event_type = lookup(&pairs, EVENT_TYPE).filter(|name| name.json_type() == Type::String);
        let kind = event_type
            .and_then(Raw::text)
            .and_then(|name| Kind::of_event_type(&name.text).or_else(|| recognise(lookup(&pairs, RESULT)?)));
        Self { body, pairs, event_type, kind }
    }
}

/// Some events' names are unconfirmed, so their id gives them away.
fn recognise(result: Raw<'_>) -> Option<&'static Kind> {
    let pairs = result.pairs();
    KINDS.iter().find(|kind| kind.recognised_by.is_some_and(|key| lookup(&pairs, key).is_some()))
}
