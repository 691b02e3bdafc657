//! Software that we did not write, over each transport.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;
use waffo_tests::{Authority, Body, Bridge, Caller, Process, Setup, repository, run};

use super::path;

/// A bridge that has the payment A1, the URL of its API, and a token that reads. `root.pem` is in its folder.
async fn bridge(has_tls: bool) -> (Bridge, String, String) {
    let authority = Authority::generate();
    let setup = Setup::one_account().certificates(&authority);
    let bridge = if has_tls { setup.tls("grpc") } else { setup }.start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    let channel = if has_tls { authority.channel(bridge.grpc_addr, None) } else { bridge.channel().await };
    let owner = Caller::with_no_token(channel).grant(json!({ "name": "owner", "scopes": ["admin"] })).await;
    let reader = owner.grant(json!({ "name": "reader", "scopes": ["read"] })).await;
    let url = format!("{}://localhost:{}", if has_tls { "https" } else { "http" }, bridge.grpc_addr.port());
    (bridge, url, reader.token)
}

/// Prints the answer, and then the version of HTTP on a line of its own.
fn curl(bridge: &Bridge, url: String, token: &str, request: Value) -> Command {
    let mut curl = Command::new("curl");
    curl.current_dir(bridge.setup.folder())
        .args(["--silent", "--show-error", "--noproxy", "*", "--cacert", "root.pem"])
        .args(["--write-out", "\\n%{http_version}", "-H", "Content-Type: application/json"])
        .args(["-H", &format!("Authorization: Bearer {token}"), "-d", &request.to_string(), &url]);
    curl
}

const TRANSPORTS: [(bool, &str, &str); 4] = [
    (false, "--http1.1", "1.1"),
    (false, "--http2-prior-knowledge", "2"),
    (true, "--http1.1", "1.1"),
    (true, "--http2", "2"),
];

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_is_answered_over_both_versions_of_http_with_and_without_tls() {
    for (has_tls, flag, version) in TRANSPORTS {
        let (bridge, url, token) = bridge(has_tls).await;
        let mut curl = curl(&bridge, url + &path("GetTimeline"), &token, json!({ "id": "A1" }));
        let output = run(curl.arg(flag)).await.success();
        let (answer, spoken) = output.rsplit_once('\n').unwrap();
        let answer: Value = serde_json::from_str(answer).unwrap();
        assert_eq!((&answer["events"][0]["payment"]["acquiringOrderId"], spoken), (&json!("A1"), version));
    }
}

/// The listener allows 30 seconds for headers or idleness, and 40 for a ping and its answer.
#[tokio::test]
#[ignore = "needs curl, and waits 45 seconds"]
async fn a_wait_outlasts_every_timeout_of_the_listener() {
    let (mut calls, request) = (Vec::new(), json!({ "kind": "payment", "id": "req-1", "wait": "120s" }));
    for (has_tls, flag, _) in TRANSPORTS {
        let (bridge, url, token) = bridge(has_tls).await;
        let call = Process::spawn(curl(&bridge, url + &path("GetEntity"), &token, request.clone()).arg(flag));
        calls.push((bridge, call));
    }
    tokio::time::sleep(Duration::from_secs(45)).await;
    for (bridge, mut call) in calls {
        bridge.waffo().deliver(Body::payment("A2").set("/result/paymentRequestId", "req-1")).await;
        let answer = call.finish().await.success();
        assert!(answer.starts_with(r#"{"entity":{"key":"default/payment/A2""#), "{answer}");
    }
}

#[tokio::test]
#[ignore = "needs what clients/typescript/check builds"]
async fn connects_own_client_passes() {
    for has_tls in [false, true] {
        let (bridge, url, token) = bridge(has_tls).await;
        let mut node = Command::new("node");
        node.arg(repository().join("clients/typescript/build/conformance/connect.js"));
        let passed = run(node.args([&url, &token, "root.pem"]).current_dir(bridge.setup.folder())).await;
        assert_eq!(passed.success(), "1.1 JSON\n1.1 binary\n2 JSON\n2 binary");
    }
}
