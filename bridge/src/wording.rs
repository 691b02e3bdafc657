//! Words that the command line and the console share.

use waffo_proto::bridge::v1::{DeliveryStatus, FindingKind};

pub const NO_EVENTS: &str = "No events match.";
pub const NO_DELIVERIES: &str = "No deliveries match.";
pub const NO_GROUPS: &str = "No groups yet. A consumer creates one by joining it.";
pub const NO_DRIFT: &str = "No drift: the schemas describe every stored event.";
pub const NO_REFUSALS: &str = "Nothing has been refused.";

pub fn deliveries(count: u64) -> String {
    format!("{count} {}", if count == 1 { "delivery" } else { "deliveries" })
}

/// Such as `FAILED`.
pub fn delivery_status(status: DeliveryStatus) -> &'static str {
    status.as_str_name().trim_start_matches("DELIVERY_STATUS_")
}

/// Such as `UNKNOWN_FIELD`.
pub fn finding(kind: FindingKind) -> &'static str {
    kind.as_str_name().trim_start_matches("FINDING_KIND_")
}
