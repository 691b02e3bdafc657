//! What `reconcile` makes of each answer, and the pace that it keeps.

use std::time::{Duration, Instant};

use serde_json::json;
use waffo_tests::{Body, OTHER_KEY, run};

use super::waffo_api::Fault;
use super::{Scene, assert_says};
use crate::fixtures::{API_KEY, paid, payment};

/// Waffo has this many payments that the log lacks, and the file `ids` lists them.
async fn missing(count: usize) -> Scene {
    let scene = Scene::start().await;
    let ids = Vec::from_iter((1..=count).map(|number| format!("A{number}")));
    ids.iter().for_each(|id| scene.waffo.hold(&Body::payment(id)));
    scene.write("ids", ids.join("\n"));
    scene
}

#[tokio::test]
async fn an_unknown_outcome_or_a_passing_fault_is_asked_again_after_a_growing_wait() {
    let scene = missing(1).await;
    scene.waffo.fail([
        Fault::Code(500, "E0001"),
        Fault::Gateway(429),
        Fault::Code(503, "C0007"),
        Fault::Gateway(502),
    ]);
    assert_says(&scene.reconcile("--ids ids --rate 100").await.success(), "New events: 1.");
    let requests = scene.waffo.requests();
    assert_eq!(requests.len(), 5);
    for (pair, wait) in requests.windows(2).zip([50, 100, 200, 400]) {
        assert!(pair[1].time - pair[0].time >= Duration::from_millis(wait));
    }
    assert_eq!(scene.log().await, ["payment/A1 PAY_SUCCESS"]);
}

#[tokio::test]
async fn an_outcome_that_stays_unknown_is_never_a_failed_payment() {
    let scene = missing(2).await;
    scene.bridge.waffo().deliver(payment("A1", "PAY_IN_PROGRESS", 1)).await;
    scene.waffo.fail(vec![Fault::Code(500, "E0001"); 5]);
    let output = scene.reconcile("--ids ids").await;
    output.assert_error(&["running again is safe"]);
    assert_says(&output.stdout, "payment A1: no definite answer yet (code E0001)");
    assert_eq!(scene.log().await, ["payment/A1 PAY_IN_PROGRESS", "payment/A2 PAY_SUCCESS"]);
}

#[tokio::test]
async fn it_stops_when_waffo_is_down() {
    let scene = missing(20).await;
    scene.waffo.fail(vec![Fault::Gateway(503); 100]);
    scene.reconcile("--ids ids").await.assert_error(&["try again later"]);
    assert_eq!(scene.waffo.requests().len(), 25);
}

#[tokio::test]
async fn requests_keep_to_the_rate() {
    let scene = missing(6).await;
    let start = Instant::now();
    scene.reconcile("--ids ids --rate 4").await.success();
    let requests = scene.waffo.requests();
    assert_eq!(requests.len(), 6);
    for (earlier, request) in (0..).zip(requests) {
        assert!(request.time - start >= Duration::from_millis(250) * earlier);
    }
    scene.reconcile("--rate 0").await.assert_error(&["--rate"]);
}

#[tokio::test]
async fn an_answer_that_cannot_be_trusted_or_used_is_reported_and_not_admitted() {
    let foreign = Body::payment("A1").set("/result/merchantInfo/merchantId", "2").0["result"].clone();
    let scene = missing(1).await;
    for (fault, why) in [
        (Fault::Unsigned, "unsigned"),
        (Fault::WronglySigned, "no configured key verifies it"),
        (Fault::Data(foreign), "names a merchant id"),
        (Fault::Data(json!(null)), "describes nothing"),
        (Fault::Data(json!({})), "describes nothing"),
        (Fault::Code(406, "D0001"), "code D0001"),
        (Fault::Gateway(307), "HTTP 307"),
    ] {
        scene.waffo.fail([fault]);
        let output = scene.reconcile("--ids ids").await;
        output.assert_error(&["no answer that the bridge could use"]);
        assert_says(&output.stdout, why);
        assert_says(&output.stdout, "New events: 0. Unchanged: 0. Not found: 0. Unresolved: 1.");
        assert_eq!(scene.waffo.requests().len(), 1, "{why}");
    }
    assert!(scene.log().await.is_empty());
}

#[tokio::test]
async fn a_list_that_does_not_count_its_pages_is_not_taken_for_whole() {
    let scene = Scene::start().await;
    scene.notify(&paid("A1")).await;
    let case = Body::example("chargeback").set("/result/originalOrderId", "A1");
    scene.waffo.hold(&case);
    scene.waffo.fail([Fault::Data(json!({"records": [case.0["result"]]}))]);
    let output = scene.reconcile("--chargebacks-since 1d").await;
    output.assert_error(&["no answer that the bridge could use"]);
    assert_says(&output.stdout, "how many pages");
    assert_says(&output.stdout, "New events: 1.");
}

#[tokio::test]
async fn an_answer_that_moves_nothing_is_no_event_and_an_unknown_id_is_no_error() {
    let scene = Scene::start().await;
    scene.bridge.waffo().deliver(paid("A1")).await;
    scene.bridge.waffo().deliver(paid("A2")).await;
    scene.waffo.hold(&paid("A1"));
    scene.waffo.hold(&payment("A2", "PAY_IN_PROGRESS", 0));
    scene.write("ids", "A1\nA2\nA3");
    let report = scene.reconcile("--ids ids").await.success();
    assert_says(&report, "payment A3: Waffo does not know it");
    assert_says(&report, "Asked: 3. New events: 0. Unchanged: 2. Not found: 1. Unresolved: 0.");
    assert_eq!(scene.log().await.len(), 2);
}

#[tokio::test]
async fn wrong_credentials_stop_the_run_at_the_first_request() {
    let scene = missing(3).await;
    let output = run(scene.command("--ids ids").env("WAFFO_BRIDGE_API_KEY", "mistyped-key")).await;
    output.assert_error(&["API key", "A0001"]);
    assert!(!format!("{output:?}").contains("mistyped-key"));
    scene.write("other.key", OTHER_KEY.private_pem());
    scene
        .reconcile("--ids ids --merchant-private-key other.key")
        .await
        .assert_error(&["private key", "A0002"]);
    assert_eq!(scene.waffo.requests().len(), 2);

    let mut keyless = scene.command("--ids ids");
    run(keyless.env_remove("WAFFO_BRIDGE_API_KEY")).await.assert_error(&["--api-key-file"]);
    scene.write("api.key", format!("\u{feff}{API_KEY}\r\n"));
    assert_says(&run(keyless.arg("--api-key-file=api.key")).await.success(), "New events: 3.");
}
