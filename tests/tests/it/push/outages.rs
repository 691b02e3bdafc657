//! An endpoint that is down costs no attempt, and an event that breaks it runs out of attempts alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use tokio::sync::Semaphore;
use waffo_tests::{Handler, Posted, eventually, free_addr, push_config, run};

use super::{attempts, settled, setup};
use crate::fixtures::{default_account, deliver_all, paid, reconfigure, renewal};

/// Answers with whatever status it is set to.
async fn switchable(first: u16) -> (Handler, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(first));
    let read = status.clone();
    let answer = move |_| std::future::ready(StatusCode::from_u16(read.load(Ordering::Relaxed)).unwrap());
    (Handler::start(answer).await, status)
}

#[tokio::test]
async fn an_endpoint_that_is_away_is_reported_and_then_caught_up_in_order_with_no_attempt_spent() {
    let addr = free_addr();
    let mut bridge = setup(&push_config("shop", &format!("http://{addr}/"), "retries = []")).start().await;
    let orders = Vec::from_iter((0..40).map(|n| format!("A{n:02}")));
    deliver_all(&bridge, (0..).zip(&orders).map(|(n, order)| renewal(order, &format!("S{}", n % 4)))).await;
    let down = bridge.group_when("shop", |group| group.down_time.is_some()).await;
    assert!(down.push && down.lag == 40 && down.down_reason.starts_with("cannot connect"), "{down:?}");
    assert!(bridge.get(bridge.admin_addr, "/metrics").await.body.contains("push_down{group=\"shop\"} 1"));
    let listed = run(&mut bridge.cli(&["groups"])).await.success();
    assert!(listed.contains("down push") && listed.contains("cannot connect"), "{listed}");
    bridge.process.kill().await;

    let bridge = bridge.setup.start().await;
    let handler = Handler::start_at(addr, async |_| ()).await;
    assert!(attempts(&settled(&bridge).await).into_iter().eq(orders.iter().map(|id| (
        id.as_str(),
        1,
        false
    ))));
    let posted = handler.order_ids(40).await;
    for key in 0..4 {
        assert!(
            posted.iter().filter(|id| id[1..].parse::<u32>().unwrap() % 4 == key).is_sorted(),
            "{posted:?}"
        );
    }
    assert_eq!((posted.len(), bridge.group("shop").await.down_time), (40, None));
}

#[tokio::test]
async fn each_status_of_an_outage_costs_nothing_and_the_probes_take_turns_among_keys() {
    let outage = async |code| {
        let (handler, status) = switchable(code).await;
        let bridge =
            setup(&push_config("shop", &handler.url(), "retries = []\nconcurrency = 1")).start().await;
        deliver_all(&bridge, ["A", "B", "C"].map(paid)).await;
        let before = handler.posted(1).await.len();
        let probes = &handler.order_ids(before + 6).await[before..][..6];
        assert!(["A", "B", "C"].iter().all(|order| probes.iter().any(|probe| probe == order)), "{probes:?}");
        assert_eq!(bridge.group("shop").await.down_reason, format!("HTTP {code}"));
        status.store(200, Ordering::Relaxed);
        assert_eq!(attempts(&settled(&bridge).await), [("A", 1, false), ("B", 1, false), ("C", 1, false)]);
    };
    futures_util::future::join_all([429, 502, 503, 504].map(outage)).await;
}

#[tokio::test]
async fn an_event_that_fails_hangs_or_breaks_the_endpoint_runs_out_of_attempts_alone() {
    let answer = async |request: Posted| match request.order_id().as_str() {
        "fails" => (StatusCode::INTERNAL_SERVER_ERROR, "no such customer").into_response(),
        "breaks" => StatusCode::BAD_GATEWAY.into_response(),
        "defers" => (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "1")]).into_response(),
        "moves" => (StatusCode::TEMPORARY_REDIRECT, [("location", "/elsewhere")]).into_response(),
        "hangs" => std::future::pending().await,
        _ => StatusCode::OK.into_response(),
    };
    let handler = Handler::start(answer).await;
    let bridge =
        setup(&push_config("shop", &handler.url(), "retries = ['10ms']\ntimeout = '3s'")).start().await;
    deliver_all(&bridge, ["fails", "breaks", "defers", "moves", "hangs"].map(paid)).await;
    let mut others = 0;
    eventually("five to be exhausted", async || {
        others += 1;
        bridge.waffo().deliver(paid(&format!("A{others}"))).await;
        bridge.group("shop").await.exhausted >= 5
    })
    .await;

    let rows = settled(&bridge).await;
    let reasons = Vec::from_iter(rows[..5].iter().map(|row| (row.failure_reason.as_str(), row.attempts)));
    assert_eq!(
        reasons,
        ["HTTP 500: no such customer", "HTTP 502", "HTTP 503", "HTTP 307", "no reply within 3s"]
            .map(|why| (why, 2))
    );
    assert!(rows.len() == 5 + others && rows[5..].iter().all(|row| !row.exhausted));
    assert!(handler.posted(1).await.iter().all(|request| request.uri == "/hooks"));
}

#[tokio::test]
async fn a_backlog_gets_through_an_endpoint_that_takes_two_at_a_time_with_no_attempt_spent() {
    let limited = async |code| {
        let places = Arc::new(Semaphore::new(2));
        let answer = move |_| {
            let place = places.clone().try_acquire_owned();
            async move {
                let Ok(_place) = place else { return code };
                tokio::time::sleep(Duration::from_millis(20)).await;
                StatusCode::OK
            }
        };
        let (handler, bridge) = (Handler::start(answer).await, setup("").start().await);
        deliver_all(&bridge, (0..30).map(|n| paid(&format!("A{n}")))).await;
        reconfigure(&bridge, default_account("") + &push_config("shop", &handler.url(), "retries = []"))
            .await;
        let rows = settled(&bridge).await;
        assert!(rows.len() == 30 && rows.iter().all(|row| !row.exhausted), "{rows:?}");
        assert!(handler.posted(30).await.len() > 30, "the limit was never met");
    };
    tokio::join!(limited(StatusCode::TOO_MANY_REQUESTS), limited(StatusCode::SERVICE_UNAVAILABLE));
}

#[tokio::test]
async fn retry_after_holds_the_whole_push_on_a_429_and_one_delivery_on_a_500() {
    let answer = async |request: Posted| match request.order_id().as_str() {
        "limited" => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")]),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, [("retry-after", "7200")]),
    };
    let handler = Handler::start(answer).await;
    let bridge = setup(&push_config("shop", &handler.url(), "retries = ['10ms']")).start().await;
    bridge.waffo().deliver(paid("limited")).await;
    bridge.group_when("shop", |group| group.down_reason == "HTTP 429").await;
    bridge.waffo().deliver(paid("fails")).await;
    bridge.group_when("shop", |group| group.failed == 1).await;

    let posted = handler.posted(2).await;
    assert!(posted[1].time - posted[0].time >= Duration::from_secs(2));
    let failed = &bridge.deliveries(Default::default(), 10).await[0];
    assert_eq!(failed.next_retry_time.unwrap().seconds - failed.update_time.unwrap().seconds, 7200);
}

#[tokio::test]
async fn a_410_pauses_the_push_until_an_operator_resumes_it() {
    let (handler, status) = switchable(410).await;
    let bridge = setup(&push_config("shop", &handler.url(), "retries = []")).start().await;
    bridge.waffo().deliver(paid("A1")).await;
    let group = bridge.group_when("shop", |group| group.paused).await;
    assert_eq!((group.down_reason.as_str(), group.lag, group.failed), ("HTTP 410", 1, 0));
    let audit = bridge.caller("").await.ask("ListAudit", json!({})).await;
    assert_eq!(audit["records"][0]["detail"], "shop: HTTP 410");

    status.store(200, Ordering::Relaxed);
    // It has joined again, and was handed nothing.
    bridge.group_when("shop", |group| !group.members.is_empty()).await;
    assert_eq!(handler.posted(1).await.len(), 1);
    run(&mut bridge.cli(&["groups", "resume", "shop"])).await.success();
    assert_eq!(attempts(&settled(&bridge).await), [("A1", 1, false)]);
}
