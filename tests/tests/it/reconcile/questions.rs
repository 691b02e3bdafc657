//! What `reconcile` asks about, and what it leaves alone.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use waffo_tests::{Body, MERCHANT_ID, Setup, account_config};

use super::waffo_api::WaffoApi;
use super::{Scene, assert_says};
use crate::fixtures::{edit_events, paid, payment, refund, renewal, subscription};

fn due(id: &str, status: &str, hours_from_now: i64) -> Body {
    let time = (Utc::now() + TimeDelta::hours(hours_from_now)).to_rfc3339();
    subscription(id, status, 1).set("/result/productInfo", json!({"nextPaymentDateTime": time}))
}

fn case(id: &str, status: &str) -> Body {
    Body::example("chargeback").set("/result/chargebackId", id).set("/result/chargebackStatus", status)
}

fn payout(example: &str, id: &str) -> Body {
    Body::example(example).set("/result/payoutOrderId", id)
}

#[tokio::test]
async fn a_dry_run_lists_each_reason_to_ask_and_calls_only_the_bridge() {
    let scene = Scene::start().await;
    let periods = json!([
        {"period": "1", "acquiringOrderId": "A1", "orderStatus": "PAY_SUCCESS"},
        {"period": "2", "acquiringOrderId": "A-period", "orderStatus": "PAY_SUCCESS"},
    ]);
    for body in [
        paid("A1"),
        payment("A-open", "PAY_IN_PROGRESS", 1),
        payment("A-closed", "ORDER_CLOSE", 1),
        refund("R1", "A-refunded"),
        renewal("A2", "S-named"),
        due("S-overdue", "ACTIVE", -3),
        due("S-current", "ACTIVE", 24).set("/result/paymentDetails", periods),
        due("S-cancelled", "USER_CANCELLED", -3),
        case("C-open", "UNDER_REVIEW").set("/result/originalOrderId", "A1"),
        case("C-won", "CASE_WON").set("/result/originalOrderId", "A1"),
        payout("payout", "P-paid"),
        payout("payout-failed", "P-failed"),
        payout("payout", "P-reversed").set("/result/subStatus", "FULL_REVERSED"),
        Body::example("tokenization"),
    ] {
        scene.notify(&body).await;
    }
    let usual = [
        "chargeback C-open still open",
        "payment A-period a period's order is missing",
        "payment A-refunded named by another event",
        "payout P-paid may have been reversed",
        "subscription S-named named by another event",
        "subscription S-overdue renewal overdue",
    ];
    assert_eq!(scene.plan("").await, usual);
    let beyond_usual = async |arguments: &str| {
        Vec::from_iter(scene.plan(arguments).await.into_iter().filter(|row| !usual.contains(&row.as_str())))
    };
    assert_eq!(beyond_usual("--older-than 0s").await, ["payment A-open open too long"]);
    assert_eq!(
        beyond_usual("--all-open").await,
        ["payment A-open still open", "subscription S-current still open"]
    );
    assert_eq!(scene.plan("--older-than 4h").await, usual[..5]);
    assert!(scene.waffo.requests().is_empty());
}

#[tokio::test]
async fn a_silent_reversal_a_reopened_case_and_a_finished_plan_change_are_learnt() {
    let scene = Scene::start().await;
    let disputed = |status| case("C1", status).set("/result/originalOrderId", "A1");
    let change = Body::example("subscription-change").set("/result/subscriptionId", "S1");
    for body in [
        paid("A1"),
        subscription("S1", "USER_CANCELLED", 1),
        disputed("ACTION_REQUIRED"),
        disputed("UNDER_REVIEW"),
        payout("payout", "P1"),
        change.clone().set("/result/subscriptionChangeStatus", "IN_PROGRESS"),
    ] {
        scene.notify(&body).await;
    }
    scene.waffo.hold(&disputed("ACTION_REQUIRED"));
    scene.waffo.hold(&payout("payout", "P1").set("/result/subStatus", "PARTIAL_REVERSED"));
    scene.waffo.hold(&change);
    assert_says(&scene.reconcile("--older-than 0s").await.success(), "Asked: 3. New events: 3.");
    assert_eq!(
        scene.log().await[6..],
        ["chargeback/C1 ACTION_REQUIRED", "payout/P1 PARTIAL_REVERSED", "subscription_change/S1 SUCCESS"]
    );
}

#[tokio::test]
async fn a_payout_is_watched_for_ninety_days() {
    let bridge = Setup::one_account().sqlite().start().await;
    let mut scene = Scene { bridge, waffo: WaffoApi::start().await };
    scene.notify(&payout("payout", "P-old")).await;
    scene.notify(&payout("payout", "P-recent")).await;
    scene.bridge.process.terminate().await;
    // The first becomes 91 days old, and the second 89.
    let age = "UPDATE events SET received_at = received_at - (93 - 2 * seq) * 86400000000";
    edit_events(&scene.bridge.setup.folder().join("events.db"), age);
    scene.bridge = scene.bridge.setup.start().await;
    assert_eq!(scene.plan("").await, ["payout P-recent may have been reversed"]);
}

#[tokio::test]
async fn chargebacks_are_listed_in_pages_and_in_spans_that_waffo_accepts() {
    let scene = Scene::start().await;
    scene.notify(&paid("A1")).await;
    let hold = |id: &str, day: &str| {
        let closed = case(id, "CASE_LOST").set("/result/originalOrderId", "A1");
        scene.waffo.hold(&closed.set("/result/chargebackDateTime", format!("{day}T00:00:00.000Z")));
    };
    (0..120).for_each(|number| hold(&format!("C{number}"), "2026-02-10"));
    hold("C-summer", "2026-08-30");
    hold("C-before", "2026-01-31");
    hold("C-after", "2026-09-01");

    let range = "--chargebacks-since 2026-02-01 --chargebacks-until 2026-09-01";
    assert_says(&scene.reconcile(range).await.success(), "New events: 121.");
    let pages = Vec::from_iter(scene.waffo.requests().iter().map(|request| request.body["pageNum"].clone()));
    assert_eq!(Value::from(pages), json!([1, 2, 3, 1, 1]));
    assert!(scene.log().await.contains(&"chargeback/C-summer CASE_LOST".to_owned()));
    assert_says(&scene.reconcile(range).await.success(), "New events: 0. Unchanged: 121.");

    let backwards = "--chargebacks-since 2026-09-01 --chargebacks-until 2026-02-01";
    scene.reconcile(backwards).await.assert_error(&["ends before it starts"]);
}

#[tokio::test]
async fn more_questions_than_fit_one_page_are_each_listed_once() {
    let scene = Scene::start().await;
    for name in ["S1", "S2", "S3"] {
        let period = |number: u32| json!({"period": number.to_string(), "acquiringOrderId": format!("{name}-{number}"), "orderStatus": "PAY_SUCCESS"});
        let periods = Value::from_iter((1..=600).map(period));
        scene.notify(&due(name, "ACTIVE", 24).set("/result/paymentDetails", periods)).await;
    }
    let rows = scene.plan("").await;
    assert_eq!((rows.len(), BTreeSet::from_iter(&rows).len()), (1800, 1800));
}

#[tokio::test]
async fn a_token_is_asked_about_under_each_merchant_id_and_never_printed() {
    let setup = Setup::one_account().flag("--merchant-id", "1").also("--merchant-id", MERCHANT_ID);
    let scene = Scene { bridge: setup.start().await, waffo: WaffoApi::start().await };
    scene.waffo.hold(&Body::example("tokenization").set("/result/tokenId", "tok_secret_1234"));
    scene.write("ids", "tok_secret_1234");
    assert_eq!(scene.plan("--ids ids --kind tokenization").await, ["tokenization …1234 in the file"]);
    let report = scene.reconcile("--ids ids --kind tokenization").await.success();
    assert_says(&report, "New events: 1.");
    assert!(!report.contains("tok_secret"), "{report}");
    assert_eq!(scene.waffo.requests().len(), 2);
}

#[tokio::test]
async fn only_the_named_account_is_surveyed() {
    let names = ["shop", "shop-2", "shop0"];
    let account = |name| account_config(name, "waffo.pub");
    let bridge = Setup::bare().config(names.map(account).concat()).start().await;
    let scene = Scene { bridge, waffo: WaffoApi::start().await };
    for name in names {
        scene.bridge.waffo_at(&format!("/{name}")).deliver(payment(name, "PAY_IN_PROGRESS", 1)).await;
    }
    for name in names {
        let rows = scene.plan(&format!("--all-open --account {name}")).await;
        assert_eq!(rows, [format!("payment {name} still open")]);
    }
    scene.reconcile("--all-open").await.assert_error(&["account"]);
}
