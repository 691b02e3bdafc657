//! One entity, and the values that are derived for it.

use serde_json::{Value, json};
use tonic::Code;
use waffo_tests::{Body, Bridge};

use super::{case_due, get, priced, refund_of, with_periods};
use crate::fixtures::{bridge_with, chargeback, deliver_all, notification, paid, payment};

#[tokio::test]
async fn a_read_after_success_sees_that_event_and_a_stale_one_changes_nothing() {
    let bridge = Bridge::start().await;
    let caller = bridge.caller("").await;
    let steps = [
        ("PAY_IN_PROGRESS", 1, "1.00", json!(["PAY_IN_PROGRESS", true, "1.00", 1])),
        ("PAY_SUCCESS", 3, "3.00", json!(["PAY_SUCCESS", null, "3.00", 2])),
        ("AUTHORIZATION_REQUIRED", 2, "2.00", json!(["PAY_SUCCESS", null, "3.00", 2])),
    ];
    for (status, second, amount, expected) in steps {
        bridge.waffo().deliver(payment("A1", status, second).set("/result/orderAmount", amount)).await;
        let entity = get(&caller, "payment", " A1\n").await;
        assert_eq!(
            json!([entity["status"], entity["open"], entity["amount"], entity["event"]["revision"]]),
            expected
        );
    }
}

#[tokio::test]
async fn only_an_entitys_own_ids_find_it() {
    let requested =
        |body: Body| body.set("/result/paymentRequestId", "req-1").set("/result/merchantOrderId", "cart-1");
    let its_refund = refund_of("R1", "A1", "1")
        .set("/result/origPaymentRequestId", "req-1")
        .set("/result/refundRequestId", "req-2");
    let bridge =
        bridge_with([requested(paid("A1")), requested(payment("A2", "ORDER_CLOSE", 1)), its_refund]).await;
    let caller = bridge.caller("").await;
    assert_eq!(get(&caller, "payment", "req-1").await["id"], "A1");
    assert_eq!(get(&caller, "refund", "req-2").await["id"], "R1");
    for (kind, id, code) in [
        ("payment", "cart-1", Code::NotFound),
        ("refund", "req-1", Code::NotFound),
        ("refund", "A1", Code::NotFound),
        ("payments", "A1", Code::InvalidArgument),
        ("", "A1", Code::InvalidArgument),
        ("payment", " ", Code::InvalidArgument),
    ] {
        let refusal = caller.try_ask("GetEntity", json!({"kind": kind, "id": id})).await.unwrap_err();
        assert_eq!(refusal.code(), code, "{kind} {id}");
    }
}

#[tokio::test]
async fn successful_refunds_are_summed_exactly_and_have_their_payments_currency_whichever_came_first() {
    let unfinished = |id, status| refund_of(id, "A1", "50").set("/result/refundStatus", status);
    let bridge = bridge_with([
        refund_of("R1", "A1", "0.1"),
        unfinished("R8", "REFUND_IN_PROGRESS"),
        unfinished("R9", "ORDER_REFUND_FAILED"),
    ])
    .await;
    let caller = bridge.caller("").await;
    assert_eq!(get(&caller, "refund", "R1").await["currency"], Value::Null);

    let tiny = refund_of("R4", "A3", "0.00000001");
    let later = [
        priced("A1", "9", "USD"),
        refund_of("R2", "A1", "0.20"),
        refund_of("R3", "A1", "90071992547409930"),
        paid("A2"),
        paid("A3"),
        tiny,
    ];
    deliver_all(&bridge, later).await;
    for (id, refunded) in [("A1", "90071992547409930.30"), ("A2", "0"), ("A3", "0.00000001")] {
        assert_eq!(get(&caller, "payment", id).await["refundedAmount"], refunded);
    }
    for id in ["R1", "R2"] {
        let refund = get(&caller, "refund", id).await;
        assert_eq!((&refund["currency"], &refund["refundedAmount"]), (&json!("USD"), &Value::Null));
    }

    deliver_all(&bridge, [refund_of("R5", "A2", "a lot"), chargeback("C1", "A2", "CASE_WON")]).await;
    let payment = get(&caller, "payment", "A2").await;
    assert_eq!((&payment["refundedAmount"], &payment["disputed"]), (&Value::Null, &json!(true)));
    assert_eq!(get(&caller, "payment", "A1").await["disputed"], Value::Null);
}

#[tokio::test]
async fn a_refund_of_a_charge_that_was_only_seen_in_a_period_has_that_currency() {
    let mut renewed =
        with_periods("S1", &["PAY_SUCCESS"], "2026-04-01T00:00:00Z").set("/result/currency", "USD");
    renewed.0["result"]["paymentDetails"][0]["topupDetails"] =
        json!([{"acquiringOrderId": "T1", "orderCurrency": "EUR"}]);
    let without_periods = renewed.clone().remove("/result/paymentDetails");
    let bridge =
        bridge_with([refund_of("R1", "S1-1", "5"), renewed, without_periods, refund_of("R2", "T1", "5")])
            .await;
    let caller = bridge.caller("").await;
    assert_eq!(get(&caller, "refund", "R1").await["currency"], "IDR");
    assert_eq!(get(&caller, "refund", "R2").await["currency"], "EUR");
}

#[tokio::test]
async fn a_subscription_is_paid_through_what_waffo_stated_while_its_newest_period_was_paid() {
    let (april, may, june) = ("2026-04-01T00:00:00Z", "2026-05-01T00:00:00Z", "2026-06-01T00:00:00Z");
    let mut repaid = with_periods("S1", &["PAY_SUCCESS", "ORDER_CLOSE"], may);
    repaid.0["result"]["paymentDetails"][1]["repaymentDetails"] =
        json!([{"acquiringOrderId": "P1", "orderStatus": "PAY_SUCCESS"}]);
    let bridge = Bridge::start().await;
    let caller = bridge.caller("").await;
    for (body, expected) in [
        (with_periods("S1", &["TO_PAY"], april), json!([null, null])),
        (with_periods("S1", &["PAY_SUCCESS", "ORDER_CLOSE"], june), json!([null, [2]])),
        (with_periods("S1", &["PAY_SUCCESS"], april), json!([april, [2]])),
        (repaid, json!([may, null])),
        (with_periods("S1", &["PAY_SUCCESS"], april).set("/result/amount", "1"), json!([may, null])),
    ] {
        bridge.waffo().deliver(body).await;
        let entity = get(&caller, "subscription", "S1").await;
        assert_eq!(json!([entity["paidThroughTime"], entity["unpaidPeriods"]]), expected);
        assert_eq!(entity["open"], Value::Null);
    }
}

#[tokio::test]
async fn a_case_is_due_only_while_it_waits_for_the_merchant() {
    let (first, second) = ("2026-03-10T00:00:00Z", "2026-04-10T00:00:00Z");
    let bridge = Bridge::start().await;
    let caller = bridge.caller("").await;
    for (status, stated, expected) in [
        ("ACTION_REQUIRED", first, json!([true, first])),
        ("UNDER_REVIEW", first, json!([true, null])),
        ("CASE_WON", first, json!([null, null])),
        ("SECOND_CYCLE_RESPONSE_REQUIRED", second, json!([true, second])),
    ] {
        bridge.waffo().deliver(case_due("C1", status, stated)).await;
        let case = get(&caller, "chargeback", "C1").await;
        assert_eq!(json!([case["open"], case["dueTime"]]), expected, "{status}");
    }
}

#[tokio::test]
async fn odd_bodies_are_entities_too() {
    let no_status =
        notification("PAYMENT_NOTIFICATION", json!({"acquiringOrderId": "A1", "orderAmount": "7"}));
    let long_status = "S".repeat(20_000);
    let reversed = notification(
        "PAYOUT_NOTIFICATION",
        json!({"payoutOrderId": "P1", "status": "SUCCESS", "subStatus": "NEW_KIND"}),
    );
    let bridge =
        bridge_with([priced("A1", "5", "USD"), no_status, payment("A2", &long_status, 0), reversed]).await;
    let caller = bridge.caller("").await;
    let entity = get(&caller, "payment", "A1").await;
    assert_eq!(
        json!([entity["status"], entity["amount"], entity["open"]]),
        json!(["PAY_SUCCESS", "5", null])
    );
    assert_eq!(super::ids(&caller, json!({"open": true})).await, ["A2"]);
}
