//! What the stories state is what Waffo documents, and no more.

use serde_json::{Value, json};

use crate::fixtures::printed;

/// Every story starts on 31 January with this seed.
const END_OF_JANUARY: u64 = 268;

/// Each event's type, less its common ending, and its `result`.
async fn told(stories: &str) -> (Vec<String>, Vec<Value>) {
    let bodies = printed(&format!("{stories} --seed {END_OF_JANUARY}")).await;
    let name = |body: &Value| body["eventType"].as_str().unwrap().replace("_NOTIFICATION", "");
    bodies.into_iter().map(|mut body| (name(&body.0), body.0["result"].take())).unzip()
}

async fn everything() -> Vec<Value> {
    told("--times 1").await.1
}

fn day(time: &Value) -> &str {
    &time.as_str().expect("a time")[..10]
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn having<'a>(results: &'a [Value], key: &'a str) -> Vec<&'a Value> {
    let found = Vec::from_iter(results.iter().filter(|result| result.get(key).is_some()));
    assert!(!found.is_empty(), "nothing has {key}");
    found
}

/// The last word on a payment.
fn order<'a>(results: &'a [Value], id: &Value) -> &'a Value {
    let mut payments = having(results, "orderStatus").into_iter();
    payments.rfind(|payment| payment["acquiringOrderId"] == *id).expect("a payment event for the order")
}

#[tokio::test]
async fn a_monthly_plan_from_the_31st_is_due_on_each_months_last_day() {
    let (_, results) = told("years-of-periods").await;
    let plans = having(&results, "subscriptionStatus");
    assert!(plans.iter().all(|plan| day(&plan["productInfo"]["startDateTime"]) == "2026-01-31"));
    let due = Vec::from_iter(plans.iter().map(|plan| &plan["productInfo"]["nextPaymentDateTime"]));
    let days = [0, 1, 2, 3, 24, 35].map(|index| day(due[index]));
    assert_eq!(days, ["2026-02-28", "2026-03-31", "2026-04-30", "2026-05-31", "2028-02-29", "2029-01-31"]);
    let charges = having(&results, "orderStatus");
    assert_eq!(Vec::from_iter(charges[1..].iter().map(|charge| &charge["orderCompletedAt"])), due[..35]);
}

#[tokio::test]
async fn every_subscription_event_lists_every_period_and_each_agrees_with_its_payment() {
    let results = everything().await;
    for subscription in having(&results, "subscriptionStatus") {
        let periods = items(&subscription["paymentDetails"]);
        assert!(!periods.is_empty(), "{subscription}");
        for (number, period) in (1..).zip(periods) {
            assert_eq!(period["period"], format!("{number}"));
            let payment = order(&results, &period["acquiringOrderId"]);
            for key in ["orderStatus", "orderAmount", "orderCurrency", "orderUpdatedAt"] {
                assert_eq!(period[key], payment[key], "{key} in {subscription}");
            }
            let link = json!({
                "subscriptionId": subscription["subscriptionId"], "period": period["period"],
                "subscriptionRequest": subscription["subscriptionRequest"], "subscriptionEvent": "PERIOD_CHARGE",
            });
            assert_eq!(payment["subscriptionInfo"], link);
        }
        let reason =
            (subscription["subscriptionStatus"] == "PLATFORM_CANCELLED").then_some("CHARGEBACK_ALERT");
        assert_eq!(subscription["cancelReason"].as_str(), reason);
    }
}

#[tokio::test]
async fn refunds_and_chargebacks_name_their_merchant_and_their_payment() {
    let results = everything().await;
    for refund in having(&results, "refundStatus") {
        let payment = order(&results, &refund["acquiringOrderId"]);
        assert_eq!(refund["origPaymentRequestId"], payment["paymentRequestId"]);
        assert_eq!(refund["merchantId"], payment["merchantInfo"]["merchantId"]);
        let failed = refund["refundStatus"] == "ORDER_REFUND_FAILED";
        assert_eq!(refund["refundFailedReason"].is_string(), failed);
        assert_eq!(refund["remainingRefundAmount"] == payment["orderAmount"], failed);
    }
    for case in having(&results, "chargebackStatus") {
        let payment = order(&results, &case["originalOrderId"]);
        assert_eq!(case["merchantOrderId"].as_str().unwrap(), payment["merchantOrderId"]);
        assert_eq!(case["originalPaymentRequestId"], payment["paymentRequestId"]);
        let days =
            [&payment["orderCompletedAt"], &case["chargebackDateTime"], &case["expiryDateTime"]].map(day);
        assert!(days.is_sorted(), "{days:?}");
    }
}

#[tokio::test]
async fn a_plan_change_is_a_change_a_cancellation_a_start_and_a_charge() {
    let (events, results) = told("plan-change").await;
    assert_eq!(events[2..], ["SUBSCRIPTION_CHANGE", "SUBSCRIPTION_STATUS", "SUBSCRIPTION_STATUS", "PAYMENT"]);
    let [_, first, change, old, new, charge] = &results[..] else { unreachable!() };
    assert_eq!([&old["subscriptionStatus"], &new["subscriptionStatus"]], ["MERCHANT_CANCELLED", "ACTIVE"]);
    assert_eq!(old["subscriptionId"], first["subscriptionId"]);
    assert_eq!(change["originSubscriptionRequest"], old["subscriptionRequest"]);
    for key in ["subscriptionId", "subscriptionRequest"] {
        assert_eq!(change[key], new[key]);
        assert_ne!(old[key], new[key]);
    }
    assert_eq!(
        [&new["amount"], &change["remainingAmount"], &charge["orderAmount"]],
        ["19.00", "4.50", "14.50"]
    );
    let dates = ["startDateTime", "nextPaymentDateTime"].map(|key| day(&new["productInfo"][key]));
    assert_eq!(dates, ["2026-02-15", "2026-03-15"]);
}

#[tokio::test]
async fn only_a_periods_last_attempt_has_a_period_event_and_a_failure_names_no_next_date() {
    let (events, results) = told("renewal-recovers").await;
    assert_eq!(events[2..], ["PAYMENT", "PAYMENT", "SUBSCRIPTION_PERIOD_CHANGED"]);
    assert_eq!(day(&results[4]["productInfo"]["nextPaymentDateTime"]), "2026-03-31");

    let (events, results) = told("failed-renewal").await;
    assert_eq!(events[2..], ["PAYMENT", "SUBSCRIPTION_PERIOD_CHANGED"]);
    assert!(results[2]["orderFailedReason"].is_string() && results[3]["failedReason"].is_null());
    assert_eq!(results[3]["productInfo"].get("nextPaymentDateTime"), None);
}

#[tokio::test]
async fn a_repayment_and_a_top_up_are_orders_of_their_own_within_a_period() {
    for (story, index, status, list, request, amount) in [
        ("repaid-period", 1, "ORDER_CLOSE", "repaymentDetails", "requestId", "repaymentAmount"),
        ("top-up", 0, "PAY_SUCCESS", "topupDetails", "topupRequest", "topupAmount"),
    ] {
        let (_, results) = told(story).await;
        let period = &results.last().unwrap()["paymentDetails"][index];
        let (extra, payment) = (&period[list][0], order(&results, &period[list][0]["acquiringOrderId"]));
        assert_ne!(extra["acquiringOrderId"], period["acquiringOrderId"]);
        assert_eq!([&period["orderStatus"], &extra["orderStatus"]], [status, "PAY_SUCCESS"]);
        assert_eq!(
            [&extra[request], &extra[amount]],
            [&payment["paymentRequestId"], &payment["orderAmount"]]
        );
    }
}

#[tokio::test]
async fn a_changed_card_pays_for_no_period_and_is_used_from_then_on() {
    let (_, results) = told("changed-card").await;
    let [first, _, added, renewal, plan] = &results[..] else { unreachable!() };
    assert_eq!(added["subscriptionInfo"]["subscriptionEvent"], "USER_ADD_PAYMENT_METHOD");
    assert!(
        items(&plan["paymentDetails"])
            .iter()
            .all(|each| each["acquiringOrderId"] != added["acquiringOrderId"])
    );
    assert_ne!(added["paymentInfo"], first["paymentInfo"]);
    assert_eq!(added["paymentInfo"], renewal["paymentInfo"]);
}

#[tokio::test]
async fn a_scheduled_cancellation_and_an_expiry_happen_at_the_time_that_was_named() {
    let cancelled = told("scheduled-cancellation").await.1.pop().unwrap();
    assert_eq!(day(&cancelled["scheduledCancelAt"]), "2026-02-28");
    assert_eq!(cancelled["updatedAt"], cancelled["scheduledCancelAt"]);
    let (_, results) = told("expiry").await;
    assert_eq!(day(&results[1]["productInfo"]["endDateTime"]), "2026-03-31");
    assert_eq!(results[4]["updatedAt"], results[1]["productInfo"]["endDateTime"]);
}

#[tokio::test]
async fn a_second_round_has_a_new_deadline_under_either_id() {
    for (story, is_a_new_case) in [("second-round", true), ("second-round-same-id", false)] {
        let (_, results) = told(story).await;
        let [.., won, again, _] = &results[..] else { unreachable!() };
        assert_eq!([&won["chargebackStatus"], &again["lifeCycle"]], ["CASE_WON", "SECOND_CYCLE"]);
        assert!(day(&again["expiryDateTime"]) > day(&won["expiryDateTime"]));
        assert_eq!(again["chargebackId"] != won["chargebackId"], is_a_new_case);
        assert_eq!(again["relevantChargebackId"] == won["chargebackId"], is_a_new_case);
    }
}

#[tokio::test]
async fn a_payout_costs_a_fee_only_while_it_is_deducted_and_a_reversal_keeps_its_success() {
    let (_, results) = told("payout-reversal failed-payout").await;
    let rows = results.iter().map(|result| ["status", "feeStatus", "actFeeAmount"].map(|key| &result[key]));
    assert_eq!(
        Vec::from_iter(rows),
        [["SUCCESS", "DEDUCTED", "0.75"], ["SUCCESS", "RETURNED", "0"], ["FAILURE", "NONE", "0"]]
    );
    assert_eq!(results[1]["payoutArrivalTime"], results[0]["payoutUpdatedAt"]);
    assert!(results[2]["failureCode"].is_string() && results[2]["payoutArrivalTime"].is_null());
}
