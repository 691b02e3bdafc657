//! No request that a web page can have a browser send reaches a bridge that has no tokens.

use prost::Message;
use reqwest::Method;
use serde_json::json;
use waffo_proto::bridge::v1::DeleteGroupRequest;
use waffo_tests::{Bridge, Setup, http_client};

use super::{answer, assert_refused, call, path, post};
use crate::fixtures::HOUR;

#[tokio::test]
async fn a_page_can_neither_read_nor_change_anything() {
    let bridge = Bridge::start().await;
    bridge.create_group("shop", &[], HOUR).await;
    let delete = || call(&bridge, "DeleteGroup", json!({ "name": "shop" }));
    for origin in ["https://site.example", "http://127.0.0.1:3000", "null"] {
        assert_refused(delete().header("origin", origin), 403, "permission_denied", "web page").await;
    }
    let rebound = delete().header("host", "site.example").header("origin", "http://site.example");
    assert_refused(rebound, 403, "permission_denied", "console_hosts").await;

    let preflight =
        http_client().request(Method::OPTIONS, format!("http://{}{}", bridge.grpc_addr, path("ListEvents")));
    let preflight =
        preflight.header("origin", "https://site.example").header("access-control-request-method", "POST");
    assert_refused(preflight, 405, "unimplemented", "POST").await;

    // A page can write gRPC's bytes too. These carry no `Origin`, so that their type alone must stop them.
    let message = DeleteGroupRequest { name: "shop".into() }.encode_to_vec();
    let framed = [&[0, 0, 0, 0, message.len() as u8], &message[..]].concat();
    for content_type in ["text/plain", "application/grpc", "application/grpc-web"] {
        let request = post(&bridge, "DeleteGroup").header("content-type", content_type).body(framed.clone());
        assert_refused(request, 415, "unimplemented", "application/json").await;
    }
    assert_eq!(answer(call(&bridge, "ListGroups", "{}")).await.1["groups"][0]["name"], "shop");
}

#[tokio::test]
async fn a_name_is_allowed_by_the_config_or_by_a_token() {
    let bridge = Setup::one_account().flag("--console-host", "ops.example").start().await;
    let at = |host| call(&bridge, "ListGroups", "{}").header("host", host);
    for (host, status) in [("localhost:50051", 200), ("ops.example", 200), ("bridge.internal", 403)] {
        assert_eq!(answer(at(host)).await.0, status, "{host}");
    }
    let owner = bridge.close().await;
    assert_refused(at("bridge.internal"), 401, "unauthenticated", "needs a token").await;
    let from_a_function = at("bridge.internal").header("origin", "https://shop.example");
    assert_eq!(answer(from_a_function.bearer_auth(owner.token)).await.0, 200);
}
