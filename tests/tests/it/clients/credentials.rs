//! A client reads over TLS with its certificate and a token, and stops when the token is revoked.

use serde_json::json;
use waffo_tests::{Authority, Body, Caller, Setup};

use super::program::{Program, script};

pub async fn check(runner: &str) {
    let authority = Authority::generate();
    let setup = Setup::one_account().certificates(&authority).tls("grpc");
    let bridge = setup.flag("--grpc-tls-client-roots", "root.pem").start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    let channel = authority.channel(bridge.grpc_addr, Some(authority.issue()));
    let admin = Caller::with_no_token(channel);
    let admin = admin.grant(json!({ "name": "admin", "scopes": ["admin"] })).await;

    let folder = bridge.setup.folder();
    for (mode, scopes) in [("subscribe", json!(["read"])), ("consume", json!(["read", "consume"]))] {
        let reader = admin.grant(json!({ "name": mode, "scopes": scopes })).await;
        let options = json!({
            "mode": mode, "group": "g", "start": "earliest",
            "address": format!("localhost:{}", bridge.grpc_addr.port()), "token": reader.token,
            "tls_roots": folder.join("root.pem"),
            "tls_cert": folder.join("client.pem"), "tls_key": folder.join("client.key"),
        });
        let mut client = Program::spawn(script(runner).arg(options.to_string()));
        let event = client.next_json().await["event"].take();
        assert_eq!(event["payment"]["acquiringOrderId"], "A1", "{mode}");
        assert_eq!(event["redacted"], true, "{mode}");

        admin.ask("RevokeToken", json!({ "name": mode })).await;
        assert_eq!(client.next_json().await["error"], "UNAUTHENTICATED", "{mode}");
        assert_eq!(client.finish().await.code(), Some(1));
    }
}
