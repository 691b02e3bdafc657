//! The same content is one event, and other content is another.

use futures_util::future::join_all;
use serde_json::Value;
use waffo_tests::{Body, Bridge, WAFFO_KEY, order_ids};

#[tokio::test]
async fn fifty_concurrent_copies_are_one_event() {
    let bridge = Bridge::start().await;
    let (waffo, body) = (bridge.waffo(), Body::payment("A1").to_string());
    let signature = WAFFO_KEY.sign(body.as_bytes());
    let headers = [("X-SIGNATURE", signature.as_str())];
    for reply in join_all((0..50).map(|_| waffo.post(&*body, &headers))).await {
        reply.assert_success();
    }
    assert_eq!(bridge.requests("default", "stored").await, 1);
    assert_eq!(bridge.requests("default", "repeat").await, 49);
    assert_eq!(order_ids(&bridge.events().await), ["A1"]);

    // The first copy may have had a commit to itself. With ten new bodies at once, most share one with a copy.
    let bodies = Vec::from_iter((0..10).map(|number| Body::payment(number).to_string()));
    let signatures = Vec::from_iter(bodies.iter().map(|body| WAFFO_KEY.sign(body.as_bytes())));
    let post = async |copy: usize| {
        waffo.post(&*bodies[copy / 5], &[("X-SIGNATURE", &signatures[copy / 5])]).await.assert_success();
    };
    join_all((0..50).map(post)).await;
    assert_eq!(bridge.events().await.len(), 11);
}

/// Reverses the keys of every object, and spreads out the JSON inside strings.
fn respelt(value: &Value) -> Value {
    match value {
        Value::Object(object) => object.iter().rev().map(|(key, value)| (key, respelt(value))).collect(),
        Value::String(text) if text.starts_with('{') => {
            format!("{:#}", respelt(&serde_json::from_str(text).expect("embedded JSON"))).into()
        }
        other => other.clone(),
    }
}

#[tokio::test]
async fn spacing_key_order_and_escapes_do_not_make_a_new_event() {
    let bridge = Bridge::start().await;
    let body = Body::example("payment");
    let spellings = [
        body.to_string(),
        format!("{:#}\n", body.0).replace('\n', "\r\n"),
        respelt(&body.0).to_string(),
        body.to_string().replace("Maya", r"\u004daya").replace("https://", r"https:\/\/"),
    ];
    for spelling in &spellings {
        bridge.waffo().deliver(spelling.as_str()).await;
    }
    let events = bridge.events().await;
    assert_eq!(events.len(), 1);
    assert_eq!(events[0].raw_body, spellings[0], "the first bytes are the ones kept");
}

#[tokio::test]
async fn a_payout_and_its_reversal_are_two_events() {
    let bridge = Bridge::start().await;
    for name in ["payout", "payout-reversed", "payout", "payout-reversed"] {
        bridge.waffo().deliver(Body::example(name)).await;
    }
    let events = bridge.events().await;
    assert_eq!(events.iter().map(|event| &event.status).collect::<Vec<_>>(), ["SUCCESS", "FULL_REVERSED"]);
    assert_ne!(events[0].id, events[1].id);
}

#[tokio::test]
async fn sharing_an_id_and_a_status_is_not_being_a_repeat() {
    let bridge = Bridge::start().await;
    let first = Body::example("subscription-status");
    let bodies = [
        first.clone(),
        first.clone().set("/eventType", "SUBSCRIPTION_PERIOD_CHANGED_NOTIFICATION"),
        first.clone().set("/result/amount", "9.0"),
        first.set("/result/novelField", "1"),
        Body::example("subscription-period-changed"),
    ];
    for body in &bodies {
        bridge.waffo().deliver(body).await;
    }
    assert_eq!(bridge.events().await.len(), bodies.len());
}

#[tokio::test]
async fn a_repeat_is_known_after_a_restart_and_ids_do_not_depend_on_the_store() {
    let mut bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    let before = bridge.events().await;
    bridge.process.kill().await;

    let bridge = bridge.setup.start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    assert_eq!(bridge.events().await, before);

    let elsewhere = Bridge::start().await;
    elsewhere.waffo().deliver(Body::payment("A0")).await;
    elsewhere.waffo().deliver(Body::payment("A1")).await;
    assert_eq!(elsewhere.events().await[1].id, before[0].id);
}
