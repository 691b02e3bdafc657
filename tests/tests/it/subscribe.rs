//! `Subscribe`: where it starts, what it filters, and which requests it refuses.

use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_types::StatusExt;
use waffo_proto::bridge::v1::event::Payload;
use waffo_proto::bridge::v1::start::At;
use waffo_proto::bridge::v1::{Start, SubscribeRequest};
use waffo_tests::{Body, Bridge, Setup, after, earliest, latest, order_id, order_ids, since};

use crate::fixtures::bridge_with;

async fn with_payments(order_ids: &[&str]) -> Bridge {
    bridge_with(order_ids.iter().map(Body::payment)).await
}

fn of_kinds(kinds: &[&str]) -> SubscribeRequest {
    SubscribeRequest { kinds: kinds.iter().map(ToString::to_string).collect(), ..earliest() }
}

async fn assert_refused(bridge: &Bridge, request: SubscribeRequest, code: Code) -> Status {
    let status = bridge.try_subscribe(request.clone()).await.expect_err("a refusal");
    assert_eq!(status.code(), code, "{request:?}: {status}");
    let info = status.get_details_error_info().expect("an ErrorInfo");
    assert!(info.domain == "waffo-bridge" && !info.reason.is_empty(), "{info:?}");
    status
}

#[tokio::test]
async fn each_start_gives_what_follows_it_and_then_live_events() {
    let bridge = Bridge::start().await;
    // These do not fit one page, so a reader has to resume where a page was cut.
    for order in ["A1", "A2"] {
        bridge.waffo().deliver(Body::payment(order).padded_to(600_000)).await;
    }
    // Receive times must differ for a time to fall between two events.
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    bridge.waffo().deliver(Body::payment("A3")).await;
    let stored = bridge.subscribe(earliest()).await.take(3).await;

    let starts = [
        (earliest(), &["A1", "A2", "A3"][..]),
        (after(&stored[0].cursor), &["A2", "A3"]),
        (after(&stored[2].cursor), &[]),
        (since(stored[2].receive_time.unwrap()), &["A3"]),
        (since(prost_types::Timestamp::default()), &["A1", "A2", "A3"]),
        (latest(), &[]),
    ];
    let mut subscribers = Vec::new();
    for (request, expected) in starts {
        subscribers.push((bridge.subscribe(request).await, expected));
    }
    bridge.waffo().deliver(Body::payment("live")).await;
    for (mut subscriber, expected) in subscribers {
        assert_eq!(order_ids(&subscriber.until("live").await), expected);
    }
}

#[tokio::test]
async fn the_first_heartbeats_cursor_holds_a_place_even_in_an_empty_log() {
    for before in [&[][..], &["old"]] {
        let bridge = with_payments(before).await;
        let cursor = bridge.subscribe(latest()).await.cursor;
        bridge.waffo().deliver(Body::payment("missed")).await;
        assert_eq!(order_id(&bridge.subscribe(after(&cursor)).await.next().await), "missed");
    }
}

#[tokio::test]
async fn a_heartbeat_moves_a_filtered_reader_past_what_it_skips() {
    let bridge = Bridge::start().await;
    let mut refunds = bridge.subscribe(of_kinds(&["refund"])).await;
    let first_cursor = refunds.cursor.clone();
    bridge.waffo().deliver(Body::payment("skipped")).await;
    assert_eq!(refunds.receive().await.unwrap(), 0);
    assert_ne!(refunds.cursor, first_cursor);

    bridge.waffo().deliver(Body::payment("next")).await;
    assert_eq!(order_id(&bridge.subscribe(after(&refunds.cursor)).await.next().await), "next");
}

#[tokio::test]
async fn kinds_filter_the_stream() {
    let examples = ["subscription-status", "refund", "subscription-change", "subscription-period-changed"];
    let bridge = bridge_with(examples.map(Body::example)).await;
    bridge.waffo().deliver("{}").await;
    let events = bridge.subscribe(of_kinds(&["subscription", "unknown"])).await.take(3).await;
    let kinds: Vec<_> = events.iter().map(|event| &event.kind).collect();
    assert_eq!(kinds, ["subscription", "subscription", "unknown"]);
}

#[tokio::test]
async fn the_raw_body_comes_only_when_asked_for() {
    let event = with_payments(&["A1"]).await.subscribe(earliest()).await.next().await;
    assert!(event.raw_body.is_empty() && event.raw_signature.is_empty());
}

#[tokio::test]
async fn a_misspelt_kind_is_an_error() {
    let status = assert_refused(&Bridge::start().await, of_kinds(&["refunds"]), Code::InvalidArgument).await;
    assert!(status.message().contains("refunds"), "{status}");
}

#[tokio::test]
async fn there_is_no_default_start() {
    let bridge = Bridge::start().await;
    let starts = [None, Some(At::Earliest(false)), Some(At::Latest(false))].map(|at| Some(Start { at }));
    for start in starts.into_iter().chain([None]) {
        assert_refused(&bridge, SubscribeRequest { start, ..earliest() }, Code::InvalidArgument).await;
    }
}

#[tokio::test]
async fn a_malformed_cursor_is_an_error() {
    let bridge = with_payments(&["A1"]).await;
    for cursor in ["", "0", "not a cursor", "éééééééééééééééé", &"9".repeat(10_000)] {
        assert_refused(&bridge, after(cursor), Code::InvalidArgument).await;
    }
}

#[tokio::test]
async fn a_cursor_from_another_log_is_an_error() {
    let cursor = with_payments(&["A1"]).await.subscribe(earliest()).await.next().await.cursor;
    assert_refused(&with_payments(&["A1", "A2"]).await, after(&cursor), Code::OutOfRange).await;
}

#[tokio::test]
async fn a_cursor_past_the_end_of_a_restored_store_is_an_error() {
    let mut bridge = Setup::one_account().sqlite().start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    let kept = bridge.subscribe(earliest()).await.next().await.cursor;
    bridge.process.terminate().await.success();
    let setup = bridge.setup.clone();
    std::fs::copy(setup.folder().join("events.db"), setup.folder().join("backup.db")).unwrap();

    let bridge = setup.start().await;
    bridge.waffo().deliver(Body::payment("A2")).await;
    let lost = bridge.subscribe(after(&kept)).await.next().await.cursor;

    let restored = setup.store("backup.db").start().await;
    assert_refused(&restored, after(&lost), Code::OutOfRange).await;
    restored.waffo().deliver(Body::payment("B2")).await;
    // Another event has that position now, and a reader who resumed there would skip it.
    assert_refused(&restored, after(&lost), Code::OutOfRange).await;
    assert_eq!(order_id(&restored.subscribe(after(&kept)).await.next().await), "B2");
}

#[tokio::test]
async fn subscriptions_of_5000_periods_fit_a_stock_client() {
    let periods: Value = (1..=5000)
        .map(|period| {
            json!({
                "period": period.to_string(),
                "acquiringOrderId": format!("A20260301{period:012}"),
                "orderStatus": "PAY_SUCCESS",
                "orderCurrency": "USD",
                "orderAmount": "9.00",
                "orderUpdatedAt": "2026-03-01T09:00:20.000Z",
            })
        })
        .collect();
    let body = Body::example("subscription-period-changed").set("/result/paymentDetails", periods);
    let bridge = Bridge::start().await;
    // Together these pass the stock limit of 4 MiB, so they must not share a message.
    for id in 0..5 {
        bridge.waffo().deliver(body.clone().set("/result/subscriptionId", format!("SC{id}"))).await;
    }
    let mut subscriber = bridge.subscribe(SubscribeRequest { include_raw: true, ..earliest() }).await;
    for event in subscriber.take(5).await {
        let Some(Payload::Subscription(subscription)) = event.payload else { panic!("not a subscription") };
        assert_eq!(subscription.payment_details.len(), 5000);
        assert_eq!(subscription.payment_details[4999].period, Some(5000));
    }
}
