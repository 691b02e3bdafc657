//! `waffo-bridge export`: which rows there are, who may have them, and the files that they come in.

mod access;
mod files;
mod rows;
mod spreadsheet;
mod year;

use serde_json::{Value, json};
use waffo_tests::{Body, Bridge, run};

use crate::fixtures::notification;

/// The rows of `export --format jsonl ARGS`, and what it said beside them.
async fn export(bridge: &Bridge, args: &[&str]) -> (Vec<Value>, String) {
    let output = run(bridge.cli(&["export", "--format=jsonl"]).args(args)).await;
    let said = output.stderr.clone();
    (output.success().lines().map(|line| serde_json::from_str(line).unwrap()).collect(), said)
}

/// Each row's `columns`, with `?` for an empty one.
fn lines(rows: &[Value], columns: &str) -> Vec<String> {
    let cell = |value: &Value| match value {
        Value::Null => "?".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    rows.iter().map(|row| Vec::from_iter(columns.split(' ').map(|name| cell(&row[name]))).join(" ")).collect()
}

/// Noon on a day of 2026, such as `03-01`.
fn noon(day: &str) -> String {
    format!("2026-{day}T12:00:00.000Z")
}

fn charge(id: &str, amount: &str, day: &str) -> Body {
    let result = json!({"acquiringOrderId": id, "orderStatus": "PAY_SUCCESS", "orderAmount": amount,
        "orderCurrency": "USD", "orderCompletedAt": noon(day), "orderUpdatedAt": noon(day)});
    notification("PAYMENT_NOTIFICATION", result)
}

fn refunded(id: &str, payment: &str, amount: &str, day: &str) -> Body {
    (crate::fixtures::refund(id, payment))
        .set("/result/refundAmount", amount)
        .set("/result/userCurrency", "JPY")
        .set("/result/refundUpdatedAt", noon(day))
}

fn period(number: u32, order: &str, status: &str, day: &str) -> Value {
    json!({"period": number.to_string(), "acquiringOrderId": order, "orderStatus": status, "orderAmount": "9.00",
        "orderCurrency": "USD", "orderUpdatedAt": noon(day)})
}

fn listing(day: &str, periods: Value) -> Body {
    (crate::fixtures::subscription("S1", "ACTIVE", 0))
        .set("/result/updatedAt", noon(day))
        .set("/result/paymentDetails", periods)
}
