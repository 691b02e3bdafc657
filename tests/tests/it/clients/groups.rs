//! The bridge's side of a client's work: its group, and what the delivery log says of it.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use waffo_proto::bridge::v1::{DeliveryFilter, DeliveryRecord};
use waffo_tests::{Bridge, eventually};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    ack_deadline_ms: u64,
    retry_ms: u64,
}

impl Default for Policy {
    fn default() -> Self {
        Self { ack_deadline_ms: 10_000, retry_ms: 100 }
    }
}

pub async fn create(bridge: &Bridge, name: &str, policy: &Policy) {
    let waits = [Duration::from_millis(policy.retry_ms); 20];
    bridge.create_group(name, &waits, Duration::from_millis(policy.ack_deadline_ms)).await;
}

pub async fn await_creation(bridge: &Bridge, name: &str) {
    let operator = bridge.caller("").await;
    let exists = async || operator.ask("ListGroups", json!({})).await["groups"][0]["name"] == name;
    eventually("the client's group", exists).await;
}

/// What the record of one order's delivery must say.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    pub order: String,
    pub status: Option<String>,
    pub attempts: Option<u32>,
    /// A part of the failure's reason.
    pub reason: Option<String>,
}

impl Outcome {
    fn matches(&self, record: &DeliveryRecord) -> bool {
        let status = record.status().as_str_name().trim_start_matches("DELIVERY_STATUS_");
        record.order_id == self.order
            && self.status.as_ref().is_none_or(|wanted| wanted == status)
            && self.attempts.is_none_or(|wanted| wanted == record.attempts)
            && self.reason.as_ref().is_none_or(|wanted| record.failure_reason.contains(wanted))
    }
}

pub async fn await_outcomes(bridge: &Bridge, group: &str, outcomes: &[Outcome]) {
    let filter = DeliveryFilter { group: group.to_owned(), include_pending: true, ..Default::default() };
    let mut records = Vec::new();
    eventually(&format!("{outcomes:?}"), async || {
        let latest = bridge.deliveries(filter.clone(), 0).await;
        if latest != records {
            eprintln!("delivery log: {latest:?}");
            records = latest;
        }
        outcomes.iter().all(|outcome| records.iter().any(|record| outcome.matches(record)))
    })
    .await;
}
