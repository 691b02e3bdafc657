//! An account that had a life before the bridge: its old paths, its settled periods and `reconcile`.

use serde_json::{Value, json};
use waffo_proto::bridge::v1::Event;
use waffo_tests::{Body, Bridge, Setup, account_config, run};

use super::{import_all, streamed};
use crate::fixtures::*;

/// Month 0 is January 2024. The account is adopted in month 24, after its first day.
const ADOPTED: &str = "adopted_at = 2026-01-15T00:00:00Z";

fn month(number: u32) -> String {
    format!("{}-{:02}-01T00:00:00.000Z", 2024 + number / 12, number % 12 + 1)
}

fn charge(number: u32, status: &str) -> Body {
    payment(&format!("A{number}"), status, 0).set("/result/orderUpdatedAt", month(number - 1))
}

/// Its periods are paid, but for the third.
fn with_periods(count: u32) -> Body {
    let period = |number: u32| {
        let status = if number == 3 { "ORDER_CLOSE" } else { "PAY_SUCCESS" };
        json!({"period": number.to_string(), "acquiringOrderId": format!("A{number}"), "orderStatus": status,
            "orderUpdatedAt": month(number - 1)})
    };
    subscription("S1", "ACTIVE", 0).set("/result/paymentDetails", Value::from_iter((1..=count).map(period)))
}

fn announced(events: &[Event]) -> Vec<Vec<i32>> {
    events.iter().map(|event| event.changed_periods.iter().map(|period| period.period()).collect()).collect()
}

async fn adopted() -> Bridge {
    Setup::bare().config(default_account(ADOPTED)).start().await
}

async fn reconcile(bridge: &Bridge, held: &[Body], arguments: &[&str]) -> String {
    let waffo = Simulator::holding(held).await;
    let mut command = bridge.cli(&[
        "reconcile",
        "--rate=10000",
        "--merchant-private-key=merchant.key",
        "--api",
        &waffo.url,
    ]);
    run(command.args(arguments).env("WAFFO_BRIDGE_API_KEY", API_KEY).current_dir(bridge.setup.folder()))
        .await
        .success()
}

#[tokio::test]
async fn an_account_takes_webhooks_at_each_of_its_paths_and_shares_none() {
    let paths = account_config("live", "waffo.pub").replace("'/live'", "['/new', '/old/notify.php']");
    let bridge = Setup::bare().config(&paths).start().await;
    for path in ["/new", "/old/notify.php/"] {
        bridge.waffo_at(path).deliver(paid("A1")).await;
    }
    assert_eq!((bridge.requests("live", "stored").await, bridge.requests("live", "repeat").await), (1, 1));

    for (config, words) in [
        (paths.clone() + &account_config("new", "other.pub"), "same path"),
        (paths.replace("/old", "old"), "start with a slash"),
        (paths.clone() + "adopted_at = '2026-01-15'", "with its offset"),
        (paths + "adopted_at = 2926-01-15T00:00:00Z", "future"),
    ] {
        Setup::bare().config(config).fail_to_start().await.assert_error(&[words]);
    }
}

#[tokio::test]
async fn periods_settled_before_the_switch_are_counted_and_only_their_later_changes_announced() {
    let bridge = adopted().await;
    let mut repaid = with_periods(27);
    repaid.0["result"]["paymentDetails"][2]["repaymentDetails"] =
        json!([{"acquiringOrderId": "B3", "orderStatus": "PAY_SUCCESS"}]);
    bridge.waffo().deliver(with_periods(26)).await;
    let entity = bridge.caller("").await.ask("GetEntity", json!({"kind": "subscription", "id": "S1"})).await;
    assert_eq!(entity["entity"]["unpaidPeriods"], json!([3]));
    bridge.waffo().deliver(repaid).await;
    assert_eq!(announced(&streamed(&bridge, false).await), [vec![26], vec![3, 27]]);
}

#[tokio::test]
async fn a_period_that_history_left_open_and_that_was_paid_before_the_switch_is_not_announced() {
    let (bridge, mut pending) = (adopted().await, with_periods(25));
    pending.0["result"]["paymentDetails"][24]["orderStatus"] = "PAY_IN_PROGRESS".into();
    import_all(&bridge, [pending]).await;
    bridge.waffo().deliver(with_periods(26)).await;
    assert_eq!(announced(&streamed(&bridge, false).await), [[26]]);
}

#[tokio::test]
async fn reconcile_fetches_an_old_subscriptions_orders_as_history_and_its_new_one_as_news() {
    let bridge = adopted().await;
    bridge.waffo().deliver(with_periods(26)).await;
    let held = Vec::from_iter((1..=26).map(|number| charge(number, "PAY_SUCCESS")).chain([with_periods(26)]));
    let said = reconcile(&bridge, &held, &[]).await;
    assert!(said.contains("New events: 26.") && said.contains("`adopted_at`: 25."), "{said}");

    let news = streamed(&bridge, false).await;
    assert!(entities(&news) == ["S1", "A26"] && news[1].status_changed);
    let old = bridge.caller("").await.ask("GetEntity", json!({"kind": "payment", "id": "A7"})).await;
    assert!(old["entity"]["status"] == "PAY_SUCCESS" && old["entity"]["event"]["history"] == true);
}

#[tokio::test]
async fn ids_fill_in_the_past_and_an_order_that_was_pending_at_the_switch_is_still_news() {
    let bridge = adopted().await;
    bridge.setup.clone().file("ids.txt", "A1\nA2\nA3\nA4\n");
    let paid_later = |id| paid(id).set("/result/orderUpdatedAt", month(25));
    import_all(&bridge, [charge(5, "PAY_IN_PROGRESS")]).await;
    let held = [
        charge(1, "PAY_SUCCESS"),
        charge(2, "PAY_IN_PROGRESS"),
        charge(3, "PAY_IN_PROGRESS"),
        paid_later("A4"),
        charge(5, "PAY_SUCCESS"),
    ];
    reconcile(&bridge, &held, &["--ids=ids.txt", "--all-open"]).await;
    bridge.waffo().deliver(paid_later("A2")).await;
    reconcile(&bridge, &[paid_later("A3")], &["--all-open"]).await;

    let news = streamed(&bridge, false).await;
    assert_eq!(entities(&news), ["A4", "A2", "A3"]);
    assert!(
        news.iter()
            .all(|event| event.status_changed && event.current_status == "PAY_SUCCESS" && !event.history)
    );
    assert_eq!(streamed(&bridge, true).await.len(), 8);
}

#[tokio::test]
async fn a_subscription_that_renewed_after_the_switch_is_news_whatever_its_own_time() {
    let bridge = adopted().await;
    bridge.setup.clone().file("ids.txt", "S1\n");
    let renewed = with_periods(26).set("/result/updatedAt", month(0));
    reconcile(&bridge, &[renewed], &["--ids=ids.txt", "--kind=subscription"]).await;
    assert_eq!(announced(&streamed(&bridge, false).await), [[26]]);
}

#[tokio::test]
async fn a_possible_repeat_keeps_a_cases_deadline_until_waffo_confirms_it() {
    let waits = chargeback("C1", "A1", "UNDER_REVIEW");
    let asks = chargeback("C1", "A1", "ACTION_REQUIRED").set("/result/expiryDateTime", at(0));
    let bridge = bridge_with([waits.clone(), asks, waits.clone()]).await;
    let (caller, request) = (bridge.caller("").await, json!({"kind": "chargeback", "id": "C1"}));
    assert_eq!(caller.ask("GetEntity", request.clone()).await["entity"]["dueTime"], "2026-03-01T10:00:00Z");
    reconcile(&bridge, &[waits], &[]).await;
    assert!(caller.ask("GetEntity", request).await["entity"]["dueTime"].is_null());
}
