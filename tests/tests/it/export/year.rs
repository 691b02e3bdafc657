//! Every story of the simulator, shuffled and with gaps, against a sum that shares no code with the bridge.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use waffo_tests::{Body, Bridge};

use super::export;
use crate::fixtures::printed;

/// Chargebacks are dated by their receipt, so the stories do not say which month is theirs.
const ON_RECEIPT: &str = "";

#[derive(Clone)]
struct Entry {
    month: String,
    currency: String,
    cents: i64,
}

/// By type and id. What is said later replaces what was said before.
type Books = BTreeMap<(&'static str, String), Entry>;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn cents(amount: &str) -> i64 {
    let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
    assert!(fraction.len() <= 2);
    format!("{whole}{fraction:0<2}").parse().unwrap()
}

/// Reads the bodies in the order in which they happened, as a bookkeeper would.
fn keep_books(bodies: &[Body]) -> Books {
    let mut books = Books::new();
    for Body(body) in bodies {
        let result = &body["result"];
        let entry = |of: &Value, time: &Value, currency: &str, amount: &str, sign: i64| Entry {
            month: time.as_str().map_or(ON_RECEIPT, |time| &time[..7]).to_owned(),
            currency: text(&of[currency]),
            cents: sign * cents(&text(&of[amount])),
        };
        let own = |time: &str, currency, amount, sign| entry(result, &result[time], currency, amount, sign);
        let id = |key: &str| text(&result[key]);
        if result["orderStatus"] == "PAY_SUCCESS" {
            books.insert(
                ("charge", id("acquiringOrderId")),
                own("orderCompletedAt", "orderCurrency", "orderAmount", 1),
            );
        }
        for period in result["paymentDetails"].as_array().into_iter().flatten() {
            let list = |key: &str, amount| {
                period[key].as_array().into_iter().flatten().map(move |order| (order, amount))
            };
            let extras =
                list("topupDetails", "topupAmount").chain(list("repaymentDetails", "repaymentAmount"));
            for (order, amount) in extras.chain([(period, "orderAmount")]) {
                if order["orderStatus"] == "PAY_SUCCESS" {
                    let listed = entry(order, &period["orderUpdatedAt"], "orderCurrency", amount, 1);
                    books.entry(("charge", text(&order["acquiringOrderId"]))).or_insert(listed);
                }
            }
        }
        if id("refundStatus").ends_with("_REFUNDED") {
            let currency = books[&("charge", id("acquiringOrderId"))].currency.clone();
            let refund = Entry { currency, ..own("refundCompletedAt", "", "refundAmount", -1) };
            books.insert(("refund", id("acquiringRefundOrderId")), refund);
        }
        if id("chargebackStatus").starts_with("CASE_") {
            books.insert(("chargeback_fee", id("chargebackId")), own("", "feeCurrency", "feeAmount", -1));
            books.remove(&("chargeback", id("originalOrderId")));
            if result["chargebackStatus"] == "CASE_LOST" {
                books.insert(("chargeback", id("originalOrderId")), own("", "currency", "amount", -1));
            }
        }
        if result["subStatus"] == "FULL_REVERSED" {
            books.remove(&("payout_fee", id("payoutOrderId")));
            let back = own("payoutUpdatedAt", "payoutCurrency", "payoutAmount", 1);
            books.insert(("payout_reversal", id("payoutOrderId")), back);
        } else if result["status"] == "SUCCESS" {
            books.insert(
                ("payout", id("payoutOrderId")),
                own("payoutArrivalTime", "payoutCurrency", "payoutAmount", -1),
            );
            books.insert(
                ("payout_fee", id("payoutOrderId")),
                own("payoutArrivalTime", "feeCurrency", "actFeeAmount", -1),
            );
        }
    }
    books
}

/// Cents and rows, by currency and type.
type Totals = BTreeMap<(String, String), (i64, usize)>;

fn add_up(books: &Books, month: Option<&str>) -> Totals {
    let mut totals = Totals::new();
    for ((row_type, _), entry) in
        books.iter().filter(|(_, entry)| month.is_none_or(|month| entry.month == month))
    {
        for name in [row_type, "net"] {
            let total = totals.entry((entry.currency.clone(), name.to_owned())).or_default();
            *total = (total.0 + entry.cents, total.1 + 1);
        }
    }
    totals
}

fn printed_totals(said: &str) -> Totals {
    assert!(!said.contains("warning"), "{said}");
    let total = |line: &str| {
        let cells = Vec::from_iter(line.split_whitespace());
        ((cells[0].to_owned(), cells[1].to_owned()), (cents(cells[2]), cells[3].parse().unwrap()))
    };
    said.lines().skip(2).map(total).collect()
}

#[tokio::test]
async fn a_simulated_year_adds_up_month_by_month() {
    let mut random = fastrand::Rng::with_seed(16);
    let mut bodies = printed("--seed 16 --times 3").await;
    // A third of the subscriptions' charges are seen only in periods.
    bodies.retain(|Body(body)| body["result"]["subscriptionInfo"].is_null() || random.u8(..3) > 0);
    let books = keep_books(&bodies);

    bodies.extend(bodies.clone().into_iter().step_by(5));
    random.shuffle(&mut bodies);
    let bridge = Bridge::start().await;
    let waffo = bridge.waffo();
    stream::iter(&bodies).for_each_concurrent(8, |body| waffo.deliver(body)).await;

    let (rows, said) = export(&bridge, &[]).await;
    assert_eq!(printed_totals(&said), add_up(&books, None));
    assert_eq!(add_up(&books, None).keys().filter(|(_, name)| name != "net").count(), 8, "{said}");
    assert_eq!(rows.len(), books.len());
    assert!(rows.is_sorted_by_key(|row| text(&row["time"])));

    let first_day = |month: u32| format!("{}-{:02}-01", 2026 + month / 12, month % 12 + 1);
    for month in 0..12 {
        let (since, until) = (first_day(month), first_day(month + 1));
        let dated = "--type=charge,refund,payout,payout_fee,payout_reversal";
        let (part, said) = export(&bridge, &["--since", &since, "--until", &until, dated]).await;
        assert_eq!(printed_totals(&said), add_up(&books, Some(&since[..7])), "{since}");
        let of_month = |row: &&Value| text(&row["date"])[..7] == since[..7] && row["dated_by"] != "receipt";
        assert!(part.iter().eq(rows.iter().filter(of_month)), "{since}");
    }
}
