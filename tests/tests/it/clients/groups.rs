//! The bridge's side of a client's work: its group, and what the delivery log says of it.

use std::time::Duration;

use serde::Deserialize;
use waffo_proto::bridge::v1::admin_service_client::AdminServiceClient;
use waffo_proto::bridge::v1::{
    CreateGroupRequest, DeliveryFilter, DeliveryRecord, ListDeliveriesRequest, RetrySchedule,
};
use waffo_tests::{Bridge, earliest, soon};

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
    let duration = |ms| Duration::from_millis(ms).try_into().expect("a short time");
    let request = CreateGroupRequest {
        name: name.to_owned(),
        start: earliest().start,
        retry_schedule: Some(RetrySchedule { waits: vec![duration(policy.retry_ms); 20] }),
        ack_deadline: Some(duration(policy.ack_deadline_ms)),
        ..CreateGroupRequest::default()
    };
    AdminServiceClient::new(bridge.channel().await).create_group(request).await.expect("a new group");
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
    let mut admin = AdminServiceClient::new(bridge.channel().await);
    let filter = DeliveryFilter { group: group.to_owned(), include_pending: true, ..Default::default() };
    let request = ListDeliveriesRequest { filter: Some(filter), ..Default::default() };
    let mut shown = Vec::new();
    soon(&format!("{outcomes:?}"), async {
        loop {
            let response = admin.list_deliveries(request.clone()).await.expect("the delivery log");
            let records = response.into_inner().deliveries;
            if outcomes.iter().all(|outcome| records.iter().any(|record| outcome.matches(record))) {
                return;
            }
            if records != shown {
                eprintln!("delivery log: {records:?}");
                shown = records;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}
