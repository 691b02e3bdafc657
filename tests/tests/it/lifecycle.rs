//! The lifecycle fields, as a subscriber sees them.

use serde_json::{Value, json};
use waffo_proto::bridge::v1::Event;
use waffo_tests::Body;

use crate::fixtures::*;

async fn events_of(bodies: impl IntoIterator<Item = Body>) -> Vec<Event> {
    bridge_with(bodies).await.events().await
}

/// Each event as its revision, its current status and the flags that are set.
fn summaries(events: &[Event]) -> Vec<String> {
    let summary = |event: &Event| {
        let flags = [
            (event.status_changed, " changed"),
            (event.stale, " stale"),
            (event.conflict, " conflict"),
            (event.maybe_repeat, " maybe_repeat"),
        ];
        let flags: String = flags.iter().filter(|(set, _)| *set).map(|(_, name)| *name).collect();
        format!("{} {}{flags}", event.revision, event.current_status)
    };
    events.iter().map(summary).collect()
}

fn with_periods<'a>(periods: impl IntoIterator<Item = (u32, &'a str)>) -> Body {
    let entry = |(number, status): (u32, &str)| json!({"period": number.to_string(), "orderStatus": status});
    subscription("S1", "ACTIVE", 0)
        .set("/result/paymentDetails", Value::from_iter(periods.into_iter().map(entry)))
}

fn announced(events: &[Event]) -> Vec<Vec<i32>> {
    events.iter().map(|event| event.changed_periods.iter().map(|period| period.period()).collect()).collect()
}

#[tokio::test]
async fn late_rebuilt_and_contrary_events_are_delivered_and_marked() {
    let success = payment("A1", "PAY_SUCCESS", 5);
    let events = events_of([
        payment("A1", "AUTHORIZATION_REQUIRED", 1),
        success.clone(),
        success.clone(),
        payment("A1", "PAY_IN_PROGRESS", 2),
        success.set("/result/orderDescription", "rebuilt for a retry"),
        payment("A1", "ORDER_CLOSE", 9),
    ])
    .await;
    assert_eq!(
        summaries(&events),
        [
            "1 AUTHORIZATION_REQUIRED changed",
            "2 PAY_SUCCESS changed",
            "3 PAY_SUCCESS stale",
            "4 PAY_SUCCESS",
            "5 PAY_SUCCESS stale conflict"
        ]
    );
    assert_eq!(events[4].status, "ORDER_CLOSE");
}

#[tokio::test]
async fn an_entity_is_remembered_through_a_kill() {
    let mut bridge = bridge_with([payment("A1", "PAY_SUCCESS", 5)]).await;
    bridge.process.kill().await;
    let bridge = bridge.setup.start().await;
    bridge.waffo().deliver(payment("A1", "PAY_IN_PROGRESS", 1)).await;
    assert_eq!(summaries(&bridge.events().await), ["1 PAY_SUCCESS changed", "2 PAY_SUCCESS stale"]);
}

#[tokio::test]
async fn events_that_arrive_together_are_counted_one_by_one() {
    let bridge = bridge_with([]).await;
    let waffo = bridge.waffo();
    let twice_each = (0..40).map(|n| waffo.deliver(payment("A1", "PAY_IN_PROGRESS", n / 2)));
    futures_util::future::join_all(twice_each).await;
    let events = bridge.events().await;
    assert_eq!(Vec::from_iter(events.iter().map(|event| event.revision)), Vec::from_iter(1..=20));
    assert_eq!(events.iter().filter(|event| event.status_changed).count(), 1);
}

#[tokio::test]
async fn a_chargeback_status_can_recur_until_the_case_is_final() {
    let (action, review) = ("ACTION_REQUIRED", "UNDER_REVIEW");
    let history = [action, action, review, action, action, review, action, "CASE_WON", action, review];
    let events = events_of(history.map(|status| chargeback("C1", "A1", status))).await;
    assert_eq!(
        summaries(&events),
        [
            "1 ACTION_REQUIRED changed",
            "2 UNDER_REVIEW changed",
            "3 ACTION_REQUIRED changed maybe_repeat",
            "4 UNDER_REVIEW changed maybe_repeat",
            "5 ACTION_REQUIRED changed maybe_repeat",
            "6 CASE_WON changed"
        ]
    );
    assert_eq!(events[0].raw_body, events[2].raw_body);
    let ids: std::collections::BTreeSet<_> = events.iter().map(|event| &event.id).collect();
    assert_eq!(ids.len(), events.len());
}

#[tokio::test]
async fn a_second_round_reopens_a_case_and_the_first_rounds_repeats_are_dropped() {
    let case = |round, status| chargeback("C1", "A1", status).set("/result/lifeCycle", round);
    let first = ["ACTION_REQUIRED", "CASE_WON"].map(|status| case("FIRST_CYCLE", status));
    let [respond, lost] =
        ["SECOND_CYCLE_RESPONSE_REQUIRED", "CASE_LOST"].map(|status| case("SECOND_CYCLE", status));
    let events = events_of([&first[..], &[respond], &first, &[lost]].concat()).await;
    assert_eq!(
        summaries(&events),
        [
            "1 ACTION_REQUIRED changed",
            "2 CASE_WON changed",
            "3 SECOND_CYCLE_RESPONSE_REQUIRED changed",
            "4 CASE_LOST changed"
        ]
    );
    assert!(events.is_sorted_by(|a, b| a.version < b.version));
}

#[tokio::test]
async fn an_unknown_status_is_a_conflict_only_once_an_undated_entity_is_closed() {
    let events =
        events_of(["IN_MEDIATION", "CASE_WON", "REOPENED"].map(|status| chargeback("C1", "A1", status)))
            .await;
    assert_eq!(
        summaries(&events),
        ["1 IN_MEDIATION changed", "2 CASE_WON changed", "3 CASE_WON stale conflict"]
    );
}

#[tokio::test]
async fn each_new_or_moved_top_up_or_repayment_announces_its_period_once() {
    let with = |own: &str, repayment: Option<&str>, top_up: Option<&str>| {
        let orders = |id, status: Option<&str>| {
            Vec::from_iter(status.map(|status| json!({"acquiringOrderId": id, "orderStatus": status})))
        };
        let period = json!({"period": "2", "orderStatus": own,
            "repaymentDetails": orders("A23", repayment), "topupDetails": orders("A24", top_up)});
        subscription("S1", "ACTIVE", 0).set("/result/paymentDetails", json!([period]))
    };
    let (closed, pending, paid) = ("ORDER_CLOSE", Some("PAY_IN_PROGRESS"), Some("PAY_SUCCESS"));
    let events = events_of([
        with(closed, None, None),
        with(closed, pending, None),
        with(closed, paid, None),
        with(closed, paid, paid),
        // Late, and then a period that catches up with its repayment.
        with(closed, pending, pending),
        with("PAY_SUCCESS", paid, paid),
    ])
    .await;
    assert_eq!(announced(&events), [vec![2], vec![2], vec![2], vec![2], vec![], vec![]]);
}

#[tokio::test]
async fn a_reversal_is_the_status_of_a_payout_and_no_conflict() {
    let events = events_of(["payout-reversed", "payout"].map(Body::example)).await;
    assert_eq!(summaries(&events), ["1 FULL_REVERSED changed", "2 FULL_REVERSED stale"]);
}

#[tokio::test]
async fn periods_compare_as_numbers() {
    let events =
        events_of([9, 10, 8].map(|count| with_periods((1..=count).map(|n| (n, "PAY_SUCCESS"))))).await;
    assert_eq!(announced(&events), [Vec::from_iter(1..=9), vec![10], vec![]]);
}

#[tokio::test]
async fn a_period_is_announced_once_for_each_tier_whichever_event_brings_it() {
    let events = events_of([
        with_periods([(1, "TO_PAY")]),
        with_periods([(1, "NEED_RETRY")]),
        with_periods([(1, "ORDER_CLOSE")]).set("/eventType", "SUBSCRIPTION_PERIOD_CHANGED_NOTIFICATION"),
        with_periods([(1, "PAY_SUCCESS")]).set("/result/subscriptionStatus", "USER_CANCELLED"),
        with_periods([(1, "ORDER_CLOSE"), (2, "INIT")]),
    ])
    .await;
    assert_eq!(announced(&events), [vec![1], vec![], vec![1], vec![1], vec![2]]);
    assert!(events[4].stale);
}

#[tokio::test]
async fn a_refund_has_the_currency_of_its_payment_if_that_came_first() {
    let in_rupiah = |id| refund(id, "A1").set("/result/userCurrency", "IDR");
    let events =
        events_of([in_rupiah("R1"), paid("A1").set("/result/orderCurrency", "USD"), in_rupiah("R2")]).await;
    let currencies: Vec<_> = events.iter().map(|event| event.order_currency.as_deref()).collect();
    assert_eq!(currencies, [None, None, Some("USD")]);
}

#[tokio::test]
async fn the_ordering_key_is_the_subscription_or_the_payment_and_never_changes() {
    let events = events_of([
        renewal("A1", "S1"),
        refund("R1", "A1"),
        chargeback("C1", "A1", "ACTION_REQUIRED"),
        subscription("S1", "ACTIVE", 0),
        refund("R2", "A2"),
        paid("A2"),
        renewal("A2", "S1"),
    ])
    .await;
    let keys: Vec<_> = events.iter().map(|event| event.ordering_key.as_str()).collect();
    assert_eq!(keys, [&["default/subscription/S1"; 4][..], &["default/payment/A2"; 3]].concat());
    assert_eq!(events[1].entity_key, "default/refund/R1");
}

#[tokio::test]
async fn a_secret_id_is_digested_and_an_event_with_no_id_stands_alone() {
    let nameless = |second| payment("", "PAY_SUCCESS", second);
    let events = events_of([Body::example("tokenization"), nameless(1), nameless(2)]).await;
    assert!(events[0].entity_key.starts_with("default/tokenization/sha256:"), "{}", events[0].entity_key);
    assert_ne!(events[1].entity_key, events[2].entity_key);
    assert_eq!(summaries(&events[1..]), ["1 PAY_SUCCESS changed"; 2]);
}
