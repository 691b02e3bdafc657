//! The Connect protocol on the gRPC port.

mod calls;
mod real_clients;
mod refusals;
mod web_pages;

use reqwest::RequestBuilder;
use serde_json::Value;
use waffo_tests::{Bridge, Reply, http_client, rpcs};

fn path(rpc: &str) -> String {
    let method = rpcs().into_iter().find(|method| method.name() == rpc).expect("an RPC of that name");
    format!("/{}/{rpc}", method.parent_service().full_name())
}

/// With no headers of its own.
fn post(bridge: &Bridge, rpc: &str) -> RequestBuilder {
    http_client().post(format!("http://{}{}", bridge.grpc_addr, path(rpc)))
}

fn call(bridge: &Bridge, rpc: &str, body: impl ToString) -> RequestBuilder {
    post(bridge, rpc).header("content-type", "application/json").body(body.to_string())
}

/// The HTTP status, and the JSON that every answer and every error is.
async fn answer(request: RequestBuilder) -> (u16, Value) {
    let reply = Reply::to(request).await.expect("a reply");
    assert_eq!(reply.header("content-type"), "application/json", "{reply:?}");
    assert_eq!(reply.header("access-control-allow-origin"), "");
    (reply.status, serde_json::from_str(&reply.body).expect("JSON"))
}

async fn assert_refused(request: RequestBuilder, status: u16, code: &str, words: &str) {
    let (actual, error) = answer(request).await;
    assert_eq!((actual, error["code"].as_str()), (status, Some(code)), "{error}");
    let message = error["message"].as_str().unwrap();
    assert!(message.contains(words) && message.len() < 1_000, "{words:?} in {error}");
}
