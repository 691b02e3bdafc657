//! Words that the command line, the console and the API share.

use waffo_proto::bridge::v1::{DeliveryStatus, Entity, Event, FindingKind};

use crate::clock;

pub const NO_EVENTS: &str = "No events match.";
pub const NO_DELIVERIES: &str = "No deliveries match.";
pub const NO_GROUPS: &str = "No groups yet. A consumer creates one by joining it.";
pub const NO_DRIFT: &str = "No drift: the schemas describe every stored event.";
pub const NO_REFUSALS: &str = "Nothing has been refused.";
pub const NO_SUCH_ENTITY: &str = "no entity of that kind has that id, as Waffo's id or as its request id";

pub fn deliveries(count: u64) -> String {
    format!("{count} {}", if count == 1 { "delivery" } else { "deliveries" })
}

pub fn events(count: u64) -> String {
    format!("{count} {}", if count == 1 { "event" } else { "events" })
}

/// Such as `FAILED`.
pub fn delivery_status(status: DeliveryStatus) -> &'static str {
    status.as_str_name().trim_start_matches("DELIVERY_STATUS_")
}

/// Such as `UNKNOWN_FIELD`.
pub fn finding(kind: FindingKind) -> &'static str {
    kind.as_str_name().trim_start_matches("FINDING_KIND_")
}

/// What is unusual about an event, in a few words.
pub fn remarks(event: &Event) -> Vec<String> {
    let count = |n: usize, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
    let remarks = [
        (event.stale, format!("stale (came after {})", event.current_status)),
        (event.history, "history".to_owned()),
        (event.erased, "erased".to_owned()),
        (event.conflict, "conflict".to_owned()),
        (event.maybe_repeat, "maybe a repeat".to_owned()),
        (!event.changed_periods.is_empty(), count(event.changed_periods.len(), "changed period")),
        (!event.findings.is_empty(), count(event.findings.len(), "finding")),
    ];
    remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
}

/// What is worth knowing of an entity beside its status and amount.
pub fn entity_remarks(entity: &Entity) -> Vec<String> {
    let unpaid = Vec::from_iter(entity.unpaid_periods.iter().map(i32::to_string));

    let remarks = [
        (entity.open, "open".to_owned()),
        (entity.conflict, "conflict".to_owned()),
        (entity.due_time.is_some(), format!("due {}", clock::show(entity.due_time))),
        (has_refunds(entity), format!("{} refunded", entity.refunded_amount())),
        (entity.disputed, "disputed".to_owned()),
        (
            entity.paid_through_time.is_some(),
            format!("paid through {}", clock::show(entity.paid_through_time)),
        ),
        (
            !unpaid.is_empty(),
            format!("unpaid period{} {}", if unpaid.len() == 1 { "" } else { "s" }, unpaid.join(" ")),
        ),
    ];
    remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
}

/// Whether its refunds are known, and come to more than zero.
pub fn has_refunds(entity: &Entity) -> bool {
    entity.refunded_amount().contains(|digit| ('1'..='9').contains(&digit))
}

/// Such as `10.50 USD`. Empty if the amount is not known.
pub fn amount(entity: &Entity) -> String {
    let currency = entity.currency.as_deref().unwrap_or("(currency unknown)");
    entity.amount.as_ref().map(|amount| format!("{amount} {currency}")).unwrap_or_default()
}
