//! Reading a delivered event.

use waffo_proto::bridge::v1::event::Payload;
use waffo_proto::bridge::v1::{Event, FindingKind};

/// Waffo's id of a payment. It is empty for other kinds.
pub fn order_id(event: &Event) -> &str {
    match &event.payload {
        Some(Payload::Payment(payment)) => payment.acquiring_order_id(),
        _ => "",
    }
}

pub fn order_ids(events: &[Event]) -> Vec<&str> {
    events.iter().map(order_id).collect()
}

/// Each finding's pointer and kind, by pointer.
pub fn findings(event: &Event) -> Vec<(&str, FindingKind)> {
    let mut all: Vec<_> = event.findings.iter().map(|finding| (&*finding.pointer, finding.kind())).collect();
    all.sort();
    all
}
