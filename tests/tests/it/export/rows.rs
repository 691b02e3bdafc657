//! The rules of each type of row. Every story is told forwards and backwards, and again after erasure.

use chrono::DateTime;
use serde_json::{Value, json};
use waffo_tests::{Body, Bridge};

use super::{charge, export, lines, listing, noon, period, refunded};
use crate::fixtures::{bridge_with, chargeback, deliver_all, notification};

const DATED: &str = "date type id amount currency dated_by";
/// For rows that are dated by their receipt.
const UNDATED: &str = "type id amount currency";

/// Returns what the command said beside the rows.
async fn assert_books(story: &[Body], columns: &str, expected: &[&str]) -> String {
    let mut said = String::new();
    for order in [story.to_vec(), story.iter().rev().cloned().collect()] {
        let bridge = bridge_with(order.iter().chain(story.first()).cloned()).await;
        let books = export(&bridge, &[]).await;
        let mut found = lines(&books.0, columns);
        if columns == UNDATED {
            found.sort();
        }
        assert_eq!(found, expected);
        erase_everything(&bridge).await;
        assert_eq!(export(&bridge, &[]).await, books);
        said = books.1;
    }
    said
}

async fn erase_everything(bridge: &Bridge) {
    let caller = bridge.caller("").await;
    for event in caller.ask("ListEvents", json!({})).await["events"].as_array().unwrap() {
        caller.ask("Erase", json!({"entity": event["entityKey"]})).await;
    }
    let events = caller.ask("ListEvents", json!({})).await;
    assert!(events["events"].as_array().unwrap().iter().all(|event| event["erased"] == true));
}

fn with(mut period: Value, list: &str, orders: Value) -> Value {
    period[list] = orders;
    period
}

fn top_up(order: &str, status: &str) -> Value {
    json!({"acquiringOrderId": order, "orderStatus": status, "topupAmount": "3.00", "orderCurrency": "USD"})
}

fn case(id: &str, status: &str) -> Body {
    (chargeback(id, "A1", status).set("/result/amount", "50.00").set("/result/currency", "USD"))
        .set("/result/feeAmount", "15")
        .set("/result/feeCurrency", "EUR")
}

fn second(case: Body) -> Body {
    case.set("/result/lifeCycle", "SECOND_CYCLE")
}

fn payout(id: &str, status: &str, day: &str) -> Body {
    let result = json!({"payoutOrderId": id, "status": status, "payoutAmount": "200000", "payoutCurrency": "IDR",
        "payoutUpdatedAt": noon(day)});
    notification("PAYOUT_NOTIFICATION", result)
}

fn with_fee(payout: Body, status: &str, amount: Value) -> Body {
    payout
        .set("/result/feeStatus", status)
        .set("/result/actFeeAmount", amount)
        .set("/result/feeCurrency", "USD")
}

#[tokio::test]
async fn each_successful_order_is_one_charge_wherever_it_was_seen() {
    let repayment = json!([{"acquiringOrderId": "REPAY", "orderStatus": "PAY_SUCCESS", "repaymentAmount": "9.50",
        "orderCurrency": "USD"}]);
    let top_ups =
        json!([top_up("SEAT", "PAY_SUCCESS"), top_up("UNSEEN", "PAY_SUCCESS"), top_up("NO", "ORDER_CLOSE")]);
    let (first, failed) =
        (period(1, "BOTH", "PAY_SUCCESS", "01-02"), period(3, "FAILED", "ORDER_CLOSE", "03-01"));
    let periods = json!([
        with(first.clone(), "topupDetails", top_ups),
        period(2, "LISTED", "PAY_SUCCESS", "02-01"),
        with(failed.clone(), "repaymentDetails", repayment),
        period(4, "PENDING", "NEED_RETRY", "04-01"),
    ]);
    let story = [
        charge("BOTH", "9.00", "01-01").set("/result/orderUpdatedAt", noon("01-20")),
        charge("SEAT", "3.00", "01-10").remove("/result/orderCompletedAt"),
        charge("SEAT", "3.00", "01-09").set("/result/orderStatus", "PAY_IN_PROGRESS"),
        charge("FAILED", "9.00", "03-01").set("/result/orderStatus", "ORDER_CLOSE"),
        charge("REPAY", "9.50", "03-04"),
        listing("04-01", periods),
        listing("04-02", json!([first, failed])),
    ];
    let expected = [
        "2026-01-01 charge BOTH 9.00 USD completion",
        "2026-01-02 charge UNSEEN 3.00 USD period",
        "2026-01-10 charge SEAT 3.00 USD update",
        "2026-02-01 charge LISTED 9.00 USD update",
        "2026-03-04 charge REPAY 9.50 USD completion",
    ];
    assert!(!assert_books(&story, DATED, &expected).await.contains("warning"));
}

#[tokio::test]
async fn an_order_listed_with_no_id_is_matched_by_what_else_names_it() {
    let mut seat = top_up("", "PAY_SUCCESS");
    seat["topupRequest"] = "seat-1".into();
    let of_period = |body: Body, number: &str| {
        body.set("/result/subscriptionInfo", json!({"subscriptionId": "S1", "period": number}))
    };
    let periods = [
        with(period(1, "", "PAY_SUCCESS", "01-01"), "topupDetails", json!([seat])),
        period(2, "", "PAY_SUCCESS", "02-01"),
    ];
    let story = [
        of_period(charge("A1", "9", "01-01"), "1"),
        charge("SEAT", "3.00", "01-10").set("/result/paymentRequestId", "seat-1"),
        of_period(charge("CARD", "0.00", "02-10"), "2"),
        listing("02-01", json!(periods)),
        listing("02-02", json!(periods)),
    ];
    assert_books(&story, "id amount period", &["A1 9 1", "SEAT 3.00 ?", "? 9.00 2", "CARD 0.00 2"]).await;
}

#[tokio::test]
async fn a_refund_is_in_its_payments_currency_or_in_none() {
    let story = [
        charge("A1", "20.00", "01-01").set("/result/orderCurrency", "BRL"),
        listing("01-02", json!([period(1, "A2", "PAY_SUCCESS", "01-02")])),
        refunded("R1", "A1", "5.25", "02-09").set("/result/refundCompletedAt", noon("02-01")),
        refunded("R2", "A2", "9.00", "02-02").set("/result/refundStatus", "ORDER_PARTIALLY_REFUNDED"),
        refunded("R3", "A3", "7.00", "02-03"),
        refunded("R4", "A1", "1.00", "02-04").set("/result/refundStatus", "ORDER_REFUND_FAILED"),
        refunded("R5", "A1", "1.00", "02-05").set("/result/refundStatus", "REFUND_IN_PROGRESS"),
    ];
    let expected = [
        "2026-01-01 charge A1 20.00 BRL completion",
        "2026-01-02 charge A2 9.00 USD update",
        "2026-02-01 refund R1 -5.25 BRL completion",
        "2026-02-02 refund R2 -9.00 USD update",
        "2026-02-03 refund R3 -7.00 ? update",
    ];
    assert!(assert_books(&story, DATED, &expected).await.contains("Unvalued: 1."));
}

#[tokio::test]
async fn the_last_round_of_a_dispute_decides_and_each_closed_case_has_its_fee() {
    let after =
        |first: &str, case: Body| case.set("/result/relevantChargebackId", first).remove("/result/feeAmount");
    let free = |id, status| case(id, status).set("/result/feeAmount", "0.00");
    let story = [
        vec![case("lost", "UNDER_REVIEW"), case("lost", "ACCEPTED"), case("open", "ACTION_REQUIRED")],
        vec![case("won", "CASE_WON")],
        vec![
            free("twice-b", "CASE_LOST"),
            second(case("twice-a", "CASE_LOST")).set("/result/relevantChargebackId", "twice-b"),
        ],
        vec![free("overturned-b", "CASE_LOST"), after("overturned-b", case("overturned-a", "CASE_WON"))],
        vec![free("pending", "CASE_LOST"), after("pending", second(case("pending-2", "UNDER_REVIEW")))],
        vec![
            free("z", "ESCALATE_TO_2ND_CYCLE"),
            after("z", case("y", "CASE_WON")),
            after("y", case("x", "EXPIRED")),
        ],
        vec![case("same-id", "CASE_WON"), second(case("same-id", "CASE_LOST"))],
        vec![case("reopened", "CASE_LOST"), second(case("reopened", "UNDER_REVIEW"))],
    ];
    let expected = [
        "chargeback lost -50.00 USD",
        "chargeback same-id -50.00 USD",
        "chargeback twice-a -50.00 USD",
        "chargeback x -50.00 USD",
        "chargeback_fee lost -15 EUR",
        "chargeback_fee same-id -15 EUR",
        "chargeback_fee twice-a -15 EUR",
        "chargeback_fee won -15 EUR",
    ];
    assert_books(&story.concat(), UNDATED, &expected).await;
}

#[tokio::test]
async fn a_chargeback_is_dated_by_the_first_receipt_of_its_last_rounds_outcome() {
    let lost_again = second(case("C1", "CASE_LOST"));
    let bridge =
        bridge_with([case("C1", "CASE_LOST"), second(case("C1", "UNDER_REVIEW")), lost_again.clone()]).await;
    let listed = bridge.caller("").await.ask("ListEvents", json!({})).await;
    let time =
        |value: &Value| DateTime::parse_from_rfc3339(value.as_str().unwrap()).unwrap().timestamp_millis();
    deliver_all(&bridge, [lost_again.clone(), lost_again.set("/result/description", "more")]).await;
    let (rows, _) = export(&bridge, &[]).await;
    assert_eq!(
        lines(&rows, "type dated_by payment_id"),
        ["chargeback receipt A1", "chargeback_fee receipt A1"]
    );
    assert!(
        rows.iter().all(|row| time(&row["time"]) == time(&listed["events"][0]["receiveTime"])),
        "{rows:?}"
    );
}

#[tokio::test]
async fn a_reversal_is_a_row_of_its_own_and_never_moves_its_payout() {
    let reversed = |id, how, day| payout(id, "SUCCESS", day).set("/result/subStatus", how);
    let story = [
        with_fee(payout("P1", "SUCCESS", "01-05"), "DEDUCTED", json!(0.75))
            .set("/result/payoutArrivalTime", noon("01-01")),
        with_fee(payout("P2", "SUCCESS", "02-01"), "DEDUCTED", json!("0.75")),
        with_fee(reversed("P2", "FULL_REVERSED", "03-01"), "RETURNED", json!("0"))
            .set("/result/payoutArrivalTime", noon("02-09")),
        payout("P3", "SUCCESS", "04-02"),
        payout("P3", "SUCCESS", "04-01"),
        reversed("P3", "PARTIAL_REVERSED", "05-01"),
        reversed("P3", "FULL_REVERSED", "06-01"),
        reversed("P4", "FULL_REVERSED", "07-09").set("/result/payoutArrivalTime", noon("07-01")),
        payout("P5", "FAILURE", "08-01").set("/result/feeAmount", "0.75"),
        payout("P6", "IN_PROGRESS", "08-01"),
    ];
    let expected = [
        "2026-01-01 payout P1 -200000 IDR completion",
        "2026-01-01 payout_fee P1 -0.75 USD completion",
        "2026-02-01 payout P2 -200000 IDR update",
        "2026-03-01 payout_reversal P2 200000 IDR update",
        "2026-04-01 payout P3 -200000 IDR update",
        "2026-05-01 payout_reversal P3 ? IDR update",
        "2026-06-01 payout_reversal P3 200000 IDR update",
        "2026-07-01 payout P4 -200000 IDR completion",
        "2026-07-09 payout_reversal P4 200000 IDR update",
    ];
    assert!(assert_books(&story, DATED, &expected).await.contains("Unvalued: 1."));
}

#[tokio::test]
async fn what_is_absurd_unknown_or_contradicted_is_counted() {
    let story = [
        charge("exponent", "1e999999999", "01-01"),
        charge("long", &"9".repeat(500_000), "01-01"),
        charge("negative", "-5", "01-01"),
        charge("undated", "1.000000000000000001", "01-01")
            .remove("/result/orderCompletedAt")
            .remove("/result/orderUpdatedAt"),
        charge("novel", "5", "01-01").set("/result/orderStatus", "PAY_SETTLED"),
        listing(
            "01-01",
            json!([with(period(1, "A1", "TO_PAY", "01-01"), "topupDetails", json!([top_up("T1", "DONE")]))]),
        ),
        payout("P1", "SUCCESS", "01-01"),
        payout("P1", "FAILURE", "01-02"),
    ];
    let expected = [
        "charge exponent ? USD",
        "charge long ? USD",
        "charge negative ? USD",
        "charge undated 1.000000000000000001 USD",
    ];
    let said = assert_books(&story, UNDATED, &expected).await;
    for words in ["in no total: 3.", "(see `reconcile`): 1.", "(see `drift`): 2."] {
        assert!(said.contains(words), "{said}");
    }
}
