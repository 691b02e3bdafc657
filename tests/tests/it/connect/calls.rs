//! A call gets what it would get over gRPC.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use waffo_tests::{Body, Bridge, rpcs};

use super::{answer, assert_refused, call, post};
use crate::fixtures::{bridge_with, paid, refund};

#[tokio::test]
async fn every_unary_rpc_answers_each_caller_as_over_grpc() {
    let bridge = Bridge::start().await;
    let owner = bridge.close().await;
    let reader = owner.grant(json!({ "name": "reader", "scopes": ["read"] })).await;
    let unary = rpcs().into_iter().filter(|rpc| !rpc.is_server_streaming() && !rpc.is_client_streaming());
    let unary = Vec::from_iter(unary);
    assert!(unary.len() > 20);

    for caller in [bridge.caller("").await, bridge.caller("wbt_guess").await, reader, owner] {
        for rpc in unary.iter().map(|rpc| rpc.name()) {
            let request = call(&bridge, rpc, "{}");
            let request = if caller.token.is_empty() { request } else { request.bearer_auth(&caller.token) };
            let (status, json) = answer(request).await;
            match caller.try_ask(rpc, json!({})).await {
                Ok(_) => assert_eq!(status, 200, "{rpc}: {json}"),
                Err(error) => {
                    let code = json["code"].as_str().unwrap().replace('_', "");
                    assert_eq!(code, format!("{:?}", error.code()).to_lowercase(), "{rpc}");
                    assert_eq!(json["message"], error.message(), "{rpc}");
                }
            }
        }
    }
}

#[tokio::test]
async fn events_are_the_same_and_redacted_alike() {
    let bridge = bridge_with([Body::payment("A1"), refund("R1", "A1")]).await;
    let owner = bridge.close().await;
    let reader = owner.grant(json!({ "name": "reader", "scopes": ["read"] })).await;
    for (caller, redacted) in [(owner, json!(null)), (reader, json!(true))] {
        let request = json!({ "id": "A1" });
        let (_, timeline) = answer(call(&bridge, "GetTimeline", &request).bearer_auth(&caller.token)).await;
        assert_eq!(timeline, caller.ask("GetTimeline", request).await);
        assert_eq!(
            (timeline["events"].as_array().unwrap().len(), &timeline["events"][0]["redacted"]),
            (2, &redacted)
        );
    }
}

#[tokio::test]
async fn it_takes_what_ordinary_http_clients_send() {
    let bridge = bridge_with([paid("A1"), paid("A2")]).await;
    for (content_type, body, events) in [
        ("application/json", "", 2),
        ("application/json; charset=utf-8", "{}", 2),
        ("Application/JSON;charset=\"UTF-8\"", r#"{"pageSize": 1}"#, 1),
        ("application/json", "{\"page_size\": \"1\", \"kinds\": null}\n", 1),
    ] {
        let request = post(&bridge, "ListEvents").header("content-type", content_type).body(body);
        let request =
            request.header("accept-encoding", "gzip, br").header("connect-timeout-ms", "9999999999");
        let (status, page) = answer(request).await;
        assert_eq!((status, page["events"].as_array().map(Vec::len)), (200, Some(events)), "{body}: {page}");
    }
}

#[tokio::test]
async fn an_error_has_its_http_status_and_a_stable_reason() {
    let bridge = Bridge::start().await;
    let group = json!({ "name": "shop", "start": { "earliest": true } });
    assert_eq!(answer(call(&bridge, "CreateGroup", &group)).await.1["group"]["name"], "shop");
    let (status, error) = answer(call(&bridge, "CreateGroup", &group)).await;
    assert_eq!((status, &error["code"]), (409, &json!("already_exists")));
    assert_eq!(error["details"][0]["type"], "google.rpc.ErrorInfo");
    assert_eq!(error["details"][0]["debug"], json!({ "reason": "ALREADY_EXISTS", "domain": "waffo-bridge" }));
    assert_refused(call(&bridge, "DeleteGroup", r#"{"name": "shöp %"}"#), 404, "not_found", "shöp %").await;
}

#[tokio::test]
async fn each_service_keeps_its_limit_on_size() {
    let bridge = Bridge::start().await;
    for (mebibytes, words) in [(4, "4194304"), (6, "6291456")] {
        let request = json!({ "id": "x".repeat(mebibytes << 20) });
        assert_refused(call(&bridge, "GetTimeline", request), 400, "out_of_range", words).await;
    }
    // The largest answer to an inquiry gets as far as the method, in spite of Base64.
    let request = json!({ "kind": "no-such-kind", "body": BASE64_STANDARD.encode(vec![b' '; 8 << 20]) });
    assert_refused(call(&bridge, "AdmitAnswer", request), 400, "invalid_argument", "no inquiry").await;
}
