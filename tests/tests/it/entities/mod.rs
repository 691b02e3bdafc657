//! Asking what is true now: `GetEntity`, `ListEntities` and their commands.

mod access;
mod agreement;
mod commands;
mod getting;
mod listing;
mod waiting;

use serde_json::{Value, json};
use waffo_tests::{Body, Caller};

use crate::fixtures::{chargeback, paid, refund, subscription};

async fn get(caller: &Caller, kind: &str, id: &str) -> Value {
    caller.ask("GetEntity", json!({"kind": kind, "id": id})).await["entity"].take()
}

/// Every page.
async fn list(caller: &Caller, mut request: Value) -> Vec<Value> {
    let mut entities = Vec::new();
    loop {
        let mut page = caller.ask("ListEntities", request.clone()).await;
        entities.extend(items(&page["entities"]).iter().cloned());
        request["pageToken"] = page["nextPageToken"].take();
        if request["pageToken"].is_null() {
            return entities;
        }
    }
}

async fn ids(caller: &Caller, request: Value) -> Vec<String> {
    list(caller, request).await.iter().map(|entity| text(&entity["id"]).to_owned()).collect()
}

/// Protobuf JSON leaves out an empty list.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn priced(id: &str, amount: &str, currency: &str) -> Body {
    paid(id).set("/result/orderAmount", amount).set("/result/orderCurrency", currency)
}

fn refund_of(id: &str, payment: &str, amount: &str) -> Body {
    refund(id, payment).set("/result/refundAmount", amount)
}

fn case_due(id: &str, status: &str, due: &str) -> Body {
    chargeback(id, "A1", status).set("/result/expiryDateTime", due)
}

/// An active subscription whose periods have these statuses. Period `n` is charged as `ID-n`, in IDR.
fn with_periods(id: &str, statuses: &[&str], next_payment: &str) -> Body {
    let period = |(number, status): (u32, &&str)| json!({"period": number.to_string(), "acquiringOrderId": format!("{id}-{number}"), "orderStatus": status, "orderCurrency": "IDR"});
    subscription(id, "ACTIVE", 0)
        .set("/result/paymentDetails", Vec::from_iter((1..).zip(statuses).map(period)))
        .set("/result/productInfo", json!({"nextPaymentDateTime": next_payment}))
}
