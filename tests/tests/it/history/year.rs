//! A year of history, in any order and with resends, makes no consumer act twice and hides no deadline.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta};
use serde_json::{Value, json};
use waffo_proto::bridge::v1::Event;
use waffo_tests::{Body, Bridge, joining, order_id, run};

use super::{import, import_all, row, streamed};
use crate::fixtures::*;

fn case(id: &str, status: &str, due: u32) -> Body {
    let body = chargeback(id, "A1", status).set("/result/amount", "5.00").set("/result/currency", "USD");
    if status == "ACTION_REQUIRED" { body.set("/result/expiryDateTime", at(due)) } else { body }
}

fn hour(number: usize) -> Option<String> {
    let start = DateTime::parse_from_rfc3339("2026-01-01T00:00:00Z").unwrap();
    Some((start + TimeDelta::hours(number as i64)).to_rfc3339())
}

/// Every entity's key, and what does not depend on when it was received.
async fn states(bridge: &Bridge) -> BTreeSet<String> {
    let page = bridge.caller("").await.ask("ListEntities", json!({"pageSize": 1000})).await;
    let fields =
        "key status open amount currency refundedAmount disputed unpaidPeriods paidThroughTime dueTime";
    assert!(page["nextPageToken"].is_null());
    let state =
        |entity: &Value| Value::from_iter(fields.split(' ').map(|field| entity[field].clone())).to_string();
    page["entities"].as_array().unwrap().iter().map(state).collect()
}

async fn deadlines(bridge: &Bridge) -> Vec<String> {
    let page =
        bridge.caller("").await.ask("ListEntities", json!({"dueBefore": "2200-01-01T00:00:00Z"})).await;
    let deadline = |case: &Value| format!("{} {}", case["id"], case["dueTime"]).replace('"', "");
    let mut all = Vec::from_iter(page["entities"].as_array().into_iter().flatten().map(deadline));
    all.sort();
    all
}

async fn totals(bridge: &Bridge) -> String {
    let output = run(&mut bridge.cli(&["export"])).await;
    assert!(output.status.success());
    output.stderr.split_once('\n').unwrap().1.to_owned()
}

/// What the manual's recipes would ship or credit.
fn is_credited(event: &Event) -> bool {
    (event.status_changed && event.kind != "chargeback" && event.kind != "tokenization")
        || !event.changed_periods.is_empty()
}

#[tokio::test]
async fn a_shuffled_year_with_resends_credits_nothing_clears_no_deadline_and_is_in_the_books() {
    let (mut year, mut random) = (printed("--seed 17").await, fastrand::Rng::with_seed(17));
    // One case came back to the merchant with the same bytes, and one is waiting for Waffo.
    let (asks, waits) = (case("C1", "ACTION_REQUIRED", 1), case("C1", "UNDER_REVIEW", 0));
    year.extend([
        asks.clone(),
        waits.clone(),
        asks,
        case("C2", "ACTION_REQUIRED", 2),
        case("C2", "UNDER_REVIEW", 0),
    ]);
    let live = bridge_with(year.clone()).await;

    let bridge = bridge_with([case("C3", "ACTION_REQUIRED", 9)]).await;
    let mut ledger = bridge.join(joining("ledger")).await;
    let older = [case("C3", "ACTION_REQUIRED", 3), case("C3", "UNDER_REVIEW", 0)];
    let mut rows = Vec::from_iter(year.iter().chain(&older).enumerate().map(|(n, body)| row(body, hour(n))));
    random.shuffle(&mut rows);
    let traffic = deliver_all(&bridge, (0..20).map(|n| payment(&format!("live-{n}"), "ORDER_CLOSE", 0)));
    tokio::join!(import(&bridge, rows.concat(), &[]), traffic).0.success();
    assert!(import(&bridge, rows.concat(), &[]).await.success().starts_with("Imported: 0."));

    let mut imported = states(&bridge).await;
    imported.retain(|state| !state.contains("/live-") && !state.contains("/C3"));
    assert_eq!(imported, states(&live).await);
    assert!(imported.len() > 100);
    assert_eq!(totals(&bridge).await, totals(&live).await);
    let open = ["C1 2026-03-01T10:00:01Z", "C3 2026-03-01T10:00:09Z"];
    assert_eq!(deadlines(&bridge).await, open);

    // Waffo sends a third of it again, and rebuilds some of those bodies.
    year.retain(|body| body.0["result"]["chargebackId"] != "C2" && random.u8(..3) == 0);
    let rebuilt = year.iter().filter(|body| body.0["result"]["chargebackId"].is_null()).step_by(2);
    let rebuilt = Vec::from_iter(rebuilt.map(|body| body.clone().set("/result/extendInfo", "rebuilt")));
    deliver_all(&bridge, [year, rebuilt.clone(), vec![waits, paid("new")]].concat()).await;
    assert_eq!(deadlines(&bridge).await, open);

    let mut delivered = Vec::new();
    for _ in 0..bridge.group("ledger").await.lag {
        let delivery = ledger.next().await;
        ledger.ack([&delivery]);
        delivered.push(event(&delivery).clone());
    }
    assert!(delivered.len() > 20 + rebuilt.len() && delivered.iter().all(|event| !event.history));
    let credited =
        delivered.iter().filter(|event| is_credited(event) && !order_id(event).starts_with("live-"));
    assert_eq!(Vec::from_iter(credited.map(entity)), ["new"]);
    assert!(delivered.iter().all(|event| event.status != "UNDER_REVIEW"));
}

#[tokio::test]
async fn with_no_times_a_cases_deadline_wins_in_either_order() {
    let bridge = Bridge::start().await;
    let story =
        |id| [case(id, "ACTION_REQUIRED", 1), case(id, "ACTION_REQUIRED", 2), case(id, "UNDER_REVIEW", 0)];
    import_all(&bridge, story("C1").into_iter().chain(story("C2").into_iter().rev())).await;
    assert_eq!(deadlines(&bridge).await, ["C1 2026-03-01T10:00:02Z", "C2 2026-03-01T10:00:02Z"]);
    assert_eq!(streamed(&bridge, false).await, []);
}

#[tokio::test]
async fn a_lost_case_is_booked_in_the_month_that_the_old_system_heard_of_it() {
    let bridge = Bridge::start().await;
    import(&bridge, row(&case("C1", "CASE_LOST", 0), hour(24 * 40)), &[]).await.success();
    let february =
        run(&mut bridge.cli(&["export", "--since=2026-02-01", "--until=2026-03-01"])).await.success();
    assert!(february.contains("C1") && february.contains("-5.00"), "{february}");
}
