//! A request that the adapter cannot honour whole is an error that says why.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use waffo_tests::{Bridge, http_client, soon};

use super::{assert_refused, call, path, post};

#[tokio::test]
async fn a_body_is_understood_whole_or_not_at_all() {
    let bridge = Bridge::start().await;
    let long_name = format!(r#"{{"{}": 1}}"#, "é".repeat(5_000));
    for (rpc, body, words) in [
        ("ListEvents", r#"{"kind": "payment"}"#, "'kind'"),
        ("ListEvents", r#"{"kind": "payment"}"#, "accounts, kinds"),
        ("ListDeliveries", r#"{"filter": {"gruop": "shop"}}"#, "gruop"),
        ("ListDeliveries", r#"{"filter": {"status": "FAILED"}}"#, "FAILED"),
        ("ListEvents", r#"{"kinds": "payment"}"#, "expected a list"),
        ("ListEvents", r#"{"pageSize": -1}"#, "ListEventsRequest"),
        ("ListEvents", r#"{} {"kinds": ["payment"]}"#, "trailing"),
        ("ListEvents", "kinds=payment", "line 1"),
        ("ListEvents", "[]", "ListEventsRequest"),
        ("ListEvents", &long_name, "ListEventsRequest"),
        ("UpdateGroup", r#"{"ackDeadline": "1m"}"#, "duration"),
        ("UpdateGroup", r#"{"ackDeadline": "-99999999999999999999s"}"#, "duration"),
        ("RewindGroup", r#"{"to": {"time": "yesterday"}}"#, "timestamp"),
        ("RewindGroup", r#"{"to": {"earliest": true, "latest": true}}"#, "oneof"),
    ] {
        assert_refused(call(&bridge, rpc, body), 400, "invalid_argument", words).await;
    }
}

#[tokio::test]
async fn what_it_does_not_speak_is_named() {
    let bridge = Bridge::start().await;
    for (name, value, status, code, words) in [
        ("content-encoding", "gzip", 501, "unimplemented", "identity"),
        ("connect-protocol-version", "2", 400, "invalid_argument", "must be 1"),
        ("connect-timeout-ms", "5s", 400, "invalid_argument", "Connect-Timeout-Ms"),
        ("connect-timeout-ms", "10000000000", 400, "invalid_argument", "Connect-Timeout-Ms"),
    ] {
        assert_refused(call(&bridge, "ListEvents", "{}").header(name, value), status, code, words).await;
    }
    for content_type in ["application/x-www-form-urlencoded", "application/json; charset=latin1", ""] {
        let request = post(&bridge, "ListEvents").header("content-type", content_type).body("{}");
        assert_refused(request, 415, "unimplemented", "application/json").await;
    }
    for rpc in ["Subscribe", "Consume"] {
        assert_refused(call(&bridge, rpc, "{}"), 415, "unimplemented", "is a stream").await;
    }
    let url = format!("http://{}{}", bridge.grpc_addr, path("ListEvents"));
    assert_refused(http_client().get(&url), 405, "unimplemented", "POST").await;
    assert_refused(http_client().post(url + "z"), 501, "unimplemented", "no such method").await;
}

/// The start of the reply to a call whose body never comes.
async fn reply_to_head(bridge: &Bridge, header: &str) -> String {
    let head = format!(
        "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 2\r\n{header}\r\n\r\n",
        path("ListEvents")
    );
    let mut socket = TcpStream::connect(bridge.grpc_addr).await.unwrap();
    socket.write_all(head.as_bytes()).await.unwrap();
    status_line(socket).await
}

async fn status_line(mut socket: TcpStream) -> String {
    let mut start = [0; 12];
    soon("a reply", socket.read_exact(&mut start)).await.unwrap();
    String::from_utf8_lossy(&start).into_owned()
}

#[tokio::test]
async fn a_call_ends_at_its_deadline_and_a_strangers_body_is_never_awaited() {
    let bridge = Bridge::start().await;
    assert_eq!(reply_to_head(&bridge, "Connect-Timeout-Ms: 50").await, "HTTP/1.1 504");
    bridge.close().await;
    assert_eq!(reply_to_head(&bridge, "Authorization: Bearer wbt_guess").await, "HTTP/1.1 401");
}

#[tokio::test]
async fn a_client_that_is_still_sending_hears_its_refusal() {
    let bridge = Bridge::start().await;
    bridge.close().await;
    let (mut socket, body) = (TcpStream::connect(bridge.grpc_addr).await.unwrap(), vec![b' '; 8 << 20]);
    let head = format!("POST {} HTTP/1.1\r\nContent-Length: {}\r\n\r\n", path("AdmitAnswer"), body.len());
    socket.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
    assert_eq!(status_line(socket).await, "HTTP/1.1 401");
}
