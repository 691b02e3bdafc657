//! Pushes, to servers that each test starts on loopback.

mod configuring;
mod formats;
mod outages;
mod replies;

use axum::http::StatusCode;
use waffo_proto::bridge::v1::{DeliveryFilter, DeliveryRecord};
use waffo_tests::{Bridge, Handler, Setup};

use crate::fixtures::default_account;

fn setup(pushes: &str) -> Setup {
    Setup::bare().config(default_account("") + pushes)
}

async fn willing_handler() -> Handler {
    Handler::start(async |_| (StatusCode::OK, r#"{"message":"success"}"#)).await
}

/// The delivery log of `shop`, oldest first, once nothing is left to deliver.
async fn settled(bridge: &Bridge) -> Vec<DeliveryRecord> {
    bridge.group_when("shop", |group| group.lag == 0).await;
    let mut rows =
        bridge.deliveries(DeliveryFilter { group: "shop".into(), ..Default::default() }, 500).await;
    rows.reverse();
    rows
}

fn attempts(rows: &[DeliveryRecord]) -> Vec<(&str, u32, bool)> {
    rows.iter().map(|row| (row.order_id.as_str(), row.attempts, row.exhausted)).collect()
}
