//! Finding events: everything linked to an id, and the log by filters.

use serde_json::json;
use tonic::Code;
use waffo_proto::bridge::v1::*;
use waffo_tests::{Body, Bridge, Setup, account_config, run};

use crate::fixtures::*;

/// Reads two events at a time, so that every search crosses pages.
async fn search(bridge: &Bridge, request: ListEventsRequest) -> Vec<Event> {
    let (mut admin, mut events) = (bridge.admin().await, Vec::new());
    let mut request = ListEventsRequest { page_size: 2, ..request };
    loop {
        let page = admin.list_events(request.clone()).await.expect("a page").into_inner();
        assert!(page.events.len() <= 2);
        events.extend(page.events);
        if page.next_page_token.is_empty() {
            return events;
        }
        request.page_token = page.next_page_token;
    }
}

#[tokio::test]
async fn any_id_of_an_order_finds_its_payment_refund_and_chargeback() {
    let [chargeback, payment, refund] = ["chargeback", "payment", "refund"].map(Body::example);
    let bridge = bridge_with([chargeback, paid("another"), payment, refund]).await;
    let whole = bridge.timeline("A202603011000000001", &[]).await;
    assert_eq!(Vec::from_iter(whole.iter().map(|event| &event.kind)), ["chargeback", "payment", "refund"]);
    let theirs = ["R202603031400000001", "CB202603200700000001", "pay-req-1001", "refund-req-3001"];
    let others = ["order-1001", " return-3001\n", &whole[2].id, &whole[0].entity_key];
    for id in theirs.into_iter().chain(others) {
        assert_eq!(bridge.timeline(id, &[]).await, whole, "{id}");
    }
    assert_eq!(bridge.timeline("nothing-names-this", &[]).await, []);
}

#[tokio::test]
async fn links_run_through_periods_plan_changes_and_second_cycles() {
    let change = json!({"subscriptionId": "S2", "originSubscriptionRequest": "first"});
    let bridge = bridge_with([
        subscription("S1", "ACTIVE", 0)
            .set("/result/subscriptionRequest", "first")
            .set("/result/paymentDetails", json!([{"period": "1", "acquiringOrderId": "A1"}])),
        chargeback("C1", "A1", "CASE_WON"),
        chargeback("C2", "", "UNDER_REVIEW").set("/result/relevantChargebackId", "C1"),
        notification("SUBSCRIPTION_CHANGE_NOTIFICATION", change),
        renewal("A2", "S2"),
        renewal("A3", "S3"),
    ])
    .await;
    for id in ["C2", "A2"] {
        assert_eq!(entities(&bridge.timeline(id, &[]).await), ["S1", "C1", "C2", "S2", "A2"]);
    }
}

#[tokio::test]
async fn the_ids_of_a_top_up_or_a_repayment_find_its_subscription() {
    let period = json!({
        "period": "1",
        "topupDetails": [{"acquiringOrderId": "A2", "topupRequest": "seat"}],
        "repaymentDetails": [{"acquiringOrderId": "A3", "requestId": "repay"}],
    });
    let bridge = bridge_with([
        subscription("S1", "ACTIVE", 0).set("/result/paymentDetails", json!([period])),
        subscription("S2", "ACTIVE", 0),
        refund("R3", "A3"),
    ])
    .await;
    for id in ["A2", "seat", "A3", "repay", "S1"] {
        assert_eq!(entities(&bridge.timeline(id, &[]).await), ["S1", "R3"], "{id}");
    }
}

#[tokio::test]
async fn a_reference_of_the_merchant_finds_but_never_links() {
    let order = |id| paid(id).set("/result/merchantOrderId", "cart");
    let plan = |id| subscription(id, "ACTIVE", 0).set("/result/merchantSubscriptionId", "monthly");
    let bridge = bridge_with([order("A1"), order("A2"), refund("R2", "A2"), plan("S1"), plan("S2")]).await;
    assert_eq!(entities(&bridge.timeline("A1", &[]).await), ["A1"]);
    assert_eq!(entities(&bridge.timeline("S2", &[]).await), ["S2"]);
    assert_eq!(entities(&bridge.timeline("cart", &[]).await), ["A1", "A2", "R2"]);
}

#[tokio::test]
async fn links_stay_within_an_account() {
    let account = |name| account_config(name, "waffo.pub");
    let bridge = Setup::bare().config(account("live") + &account("sandbox")).start().await;
    bridge.waffo_at("/live").deliver(paid("A1")).await;
    bridge.waffo_at("/sandbox").deliver(refund("R1", "A1")).await;
    assert_eq!(entities(&bridge.timeline("R1", &[]).await), ["R1"]);
    assert_eq!(entities(&bridge.timeline("A1", &[]).await), ["A1", "R1"]);
    assert_eq!(entities(&bridge.timeline("A1", &["live"]).await), ["A1"]);
    // A test payment must not answer "is this order paid?".
    let caller = bridge.caller("").await;
    for request in [json!({ "id": "A1" }), json!({ "id": "A1", "accounts": ["live"], "allAccounts": true })] {
        assert_eq!(caller.try_ask("GetTimeline", request).await.unwrap_err().code(), Code::InvalidArgument);
    }
    let printed = run(&mut bridge.cli(&["timeline", "A1"])).await.success();
    assert!(printed.contains("live/payment/A1") && printed.contains("sandbox/refund/R1"), "{printed}");
    let sandbox = ListEventsRequest { accounts: vec!["sandbox".into()], ..Default::default() };
    assert_eq!(entities(&search(&bridge, sandbox).await), ["R1"]);
}

#[tokio::test]
async fn a_timeline_larger_than_a_message_comes_in_pages() {
    let bridge =
        bridge_with((0..7).map(|second| payment("A1", "PAY_SUCCESS", second).padded_to(700_000))).await;
    let revisions: Vec<_> = bridge.timeline("A1", &[]).await.iter().map(|event| event.revision).collect();
    assert_eq!(revisions, Vec::from_iter(1..=7));
}

#[tokio::test]
async fn events_are_listed_newest_first_by_kind_status_id_and_time() {
    let closed = |id| payment(id, "ORDER_CLOSE", 0);
    let bridge = bridge_with([paid("A1"), refund("R1", "A1"), closed("A2"), paid("A3"), closed("A1")]).await;
    let all = search(&bridge, ListEventsRequest::default()).await;
    assert_eq!(entities(&all), ["A1", "A3", "A2", "R1", "A1"]);

    let any = ListEventsRequest::default;
    let range = TimeRange { start_time: all[3].receive_time, end_time: all[1].receive_time };
    for (request, expected) in [
        (ListEventsRequest { kinds: vec!["refund".into(), "payout".into()], ..any() }, &["R1"][..]),
        (ListEventsRequest { status: "ORDER_CLOSE".into(), ..any() }, &["A1", "A2"]),
        (ListEventsRequest { id: "A1".into(), ..any() }, &["A1", "R1", "A1"]),
        (ListEventsRequest { id: "A1".into(), status: "PAY_SUCCESS".into(), ..any() }, &["A1"]),
        (ListEventsRequest { id: all[0].id.clone(), ..any() }, &["A1"]),
        (ListEventsRequest { id: "A9".into(), ..any() }, &[]),
        (ListEventsRequest { received: Some(range), ..any() }, &["A2", "R1"]),
    ] {
        assert_eq!(entities(&search(&bridge, request.clone()).await), expected, "{request:?}");
    }

    let backwards = TimeRange { start_time: range.end_time, end_time: range.start_time };
    for request in [
        ListEventsRequest { kinds: vec!["paymnet".into()], ..any() },
        ListEventsRequest { page_size: 1001, ..any() },
        ListEventsRequest { page_token: "x".into(), ..any() },
        ListEventsRequest { received: Some(backwards), ..any() },
    ] {
        assert_eq!(
            bridge.admin().await.list_events(request).await.unwrap_err().code(),
            Code::InvalidArgument
        );
    }
}

#[tokio::test]
async fn an_event_is_shown_with_each_receipt() {
    let bridge = bridge_with([paid("A1"), paid("A1"), paid("A1")]).await;
    let event = bridge.timeline("A1", &[]).await.remove(0);
    let mut admin = bridge.admin().await;
    let shown =
        admin.get_event(GetEventRequest { id: event.id, include_raw: true }).await.unwrap().into_inner();
    assert_eq!(shown.event.unwrap().raw_body, Vec::from(paid("A1")));
    assert_eq!((shown.receipt_times.len(), Some(shown.receipt_times[0])), (3, event.receive_time));
    let missing = admin.get_event(GetEventRequest { id: "0".repeat(32), include_raw: false }).await;
    assert_eq!(missing.unwrap_err().code(), Code::NotFound);
}
