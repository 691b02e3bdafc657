//! `wait`, as the page that a payer returns to uses it. A wait of ten minutes outlasts a test's patience, so
//! an answer to one shows that the call was woken.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tonic::{Code, Status};
use waffo_tests::{Bridge, Caller, Postgres, eventually};

use crate::fixtures::{bridge_with, paid, payment, setup_on, subscription};

fn ask(caller: &Caller, kind: &str, id: &str, wait: &str) -> JoinHandle<Result<Value, Status>> {
    let (caller, request) = (caller.clone(), json!({"kind": kind, "id": id, "wait": wait}));
    tokio::spawn(async move { Ok(caller.try_ask("GetEntity", request).await?["entity"]["status"].take()) })
}

/// Asks, and sees that the call does not answer by itself.
async fn waiting(caller: &Caller, kind: &str, id: &str) -> JoinHandle<Result<Value, Status>> {
    let mut call = ask(caller, kind, id, "600s");
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut call).await.is_err());
    call
}

#[tokio::test]
async fn a_call_waits_past_open_statuses_for_the_outcome() {
    let bridge = Bridge::start().await;
    let caller = bridge.caller("").await;
    let (by_request, by_id) =
        (waiting(&caller, "payment", "req-1").await, waiting(&caller, "payment", "A1").await);
    bridge
        .waffo()
        .deliver(payment("A1", "PAY_IN_PROGRESS", 0).set("/result/paymentRequestId", "req-1"))
        .await;
    let signing_up = waiting(&caller, "subscription", "S1").await;
    assert!(!by_request.is_finished() && !by_id.is_finished());

    bridge.waffo().deliver(paid("A1")).await;
    bridge.waffo().deliver(subscription("S1", "ACTIVE", 0)).await;
    for (call, status) in [(by_request, "PAY_SUCCESS"), (by_id, "PAY_SUCCESS"), (signing_up, "ACTIVE")] {
        assert_eq!(call.await.unwrap().unwrap(), status);
    }
}

#[tokio::test]
async fn a_webhook_that_races_the_call_is_never_missed() {
    let bridge = Bridge::start().await;
    let caller = bridge.caller("").await;
    let race = async |lane: u32| {
        for id in (0..15).map(|n| format!("A{lane}-{n}")) {
            let call = ask(&caller, "payment", &id, "600s");
            bridge.waffo().deliver(paid(&id)).await;
            assert_eq!(call.await.unwrap().unwrap(), "PAY_SUCCESS");
        }
    };
    join_all((0..8).map(race)).await;
}

#[tokio::test]
async fn when_the_time_is_up_the_answer_is_what_there_is() {
    let bridge = bridge_with([payment("A1", "PAY_IN_PROGRESS", 0)]).await;
    let caller = bridge.caller("").await;
    assert_eq!(ask(&caller, "payment", "A1", "0.2s").await.unwrap().unwrap(), "PAY_IN_PROGRESS");
    for (wait, code) in
        [("0.2s", Code::NotFound), ("601s", Code::InvalidArgument), ("-1s", Code::InvalidArgument)]
    {
        assert_eq!(ask(&caller, "payment", "A2", wait).await.unwrap().unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn a_revocation_or_a_shutdown_ends_the_wait() {
    let mut bridge = Bridge::start().await;
    let owner = bridge.close().await;
    let reader = owner.grant(json!({"name": "shop", "scopes": ["read"]})).await;
    let (revoked, stopped) =
        (waiting(&reader, "payment", "A1").await, waiting(&owner, "payment", "A1").await);
    owner.ask("RevokeToken", json!({"name": "shop"})).await;
    assert_eq!(revoked.await.unwrap().unwrap_err().code(), Code::Unauthenticated);
    bridge.process.terminate().await.success();
    assert_eq!(stopped.await.unwrap().unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_thousand_calls_wait_on_another_replica_without_reading_the_store() {
    let database = Postgres::shared().database();
    let (mut receiving, mut asked) = (setup_on(&database).start().await, setup_on(&database).start().await);
    let callers = join_all((0..20).map(|_| asked.caller(""))).await;
    let calls =
        Vec::from_iter((0..1_000).map(|n| ask(&callers[n % 20], "payment", &format!("A{}", n % 2), "600s")));
    // Other traffic, over several seconds, which a call that polled or was woken in vain would read after.
    for n in 0..20 {
        receiving.waffo().deliver(paid(&format!("B{n}"))).await;
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    for id in ["A0", "A1"] {
        receiving.waffo().deliver(paid(id)).await;
    }
    assert!(join_all(calls).await.into_iter().all(|status| status.unwrap().unwrap() == "PAY_SUCCESS"));

    // A session hands in its counts as it ends.
    receiving.process.terminate().await.success();
    asked.process.terminate().await.success();
    let sessions = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'";
    eventually("the sessions to end", async || database.sql(sessions) == "1").await;
    let scans = database.sql("SELECT idx_scan FROM pg_stat_user_tables WHERE relname = 'entities'");
    // Each call tries three keys when it comes, and two when it is woken.
    assert!((2_000..5_200).contains(&scans.parse().unwrap()), "{scans}");
}
