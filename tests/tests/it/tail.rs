//! `waffo-bridge tail` against a running bridge.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::net::TcpSocket;
use waffo_tests::{Body, Bridge, Process, Proxy, cli, earliest, eventually, protobuf_json, run};

use crate::fixtures::bridge_with;

async fn bridge_with_three_kinds() -> Bridge {
    bridge_with(["payment", "refund", "chargeback"].map(Body::example)).await
}

async fn tail_json(bridge: &Bridge, args: &[&str]) -> Vec<Value> {
    let output = run(bridge.cli(&["tail", "--json"]).args(args)).await.success();
    output.lines().map(|line| serde_json::from_str(line).expect("one JSON event to a line")).collect()
}

#[tokio::test]
async fn it_prints_a_line_for_each_event() {
    let bridge = bridge_with_three_kinds().await;
    let output = run(&mut bridge.cli(&["tail", "--from", "earliest", "--count", "2"])).await.success();
    let [payment, refund] = output.lines().collect::<Vec<_>>().try_into().unwrap();
    assert!(payment.contains("payment") && payment.contains("PAY_SUCCESS"), "{payment}");
    assert!(refund.contains("refund") && refund.contains("ORDER_PARTIALLY_REFUNDED"), "{refund}");
}

#[tokio::test]
async fn its_json_is_what_a_subscriber_gets_and_its_flags_select() {
    let bridge = bridge_with_three_kinds().await;
    let events = bridge.subscribe(earliest()).await.take(3).await;
    let all: Vec<_> = events.iter().map(protobuf_json).collect();

    assert_eq!(tail_json(&bridge, &["--from=earliest", "--account=default", "--count=3"]).await, all);
    assert_eq!(tail_json(&bridge, &["--from=2001-01-01T08:00:00+08:00", "--count=3"]).await, all);
    assert_eq!(tail_json(&bridge, &[&format!("--after={}", events[0].cursor), "--count=2"]).await, all[1..]);
    let kinds = ["--from=earliest", "--kind=chargeback", "--kind=refund", "--count=2"];
    assert_eq!(tail_json(&bridge, &kinds).await, all[1..]);

    let raw = tail_json(&bridge, &["--from=earliest", "--raw", "--count=1"]).await;
    assert_eq!(raw[0]["rawBody"], BASE64_STANDARD.encode(Body::example("payment").to_string()));
}

#[tokio::test]
async fn by_default_it_shows_only_what_is_new() {
    let bridge = bridge_with_three_kinds().await;
    let mut tail = Process::spawn(&mut bridge.cli(&["tail", "--json", "--count=1"]));
    let mut sent = 0;
    // There is no telling when it has subscribed, so events keep coming until it has had one.
    eventually("tail to print an event", async || {
        sent += 1;
        bridge.waffo().deliver(Body::payment(format!("new-{sent}"))).await;
        !tail.is_running()
    })
    .await;
    let event: Value = serde_json::from_str(&tail.finish().await.success()).unwrap();
    assert!(event["payment"]["acquiringOrderId"].as_str().unwrap().starts_with("new-"), "{event}");
}

#[tokio::test]
async fn a_bodys_text_cannot_drive_the_terminal() {
    let bridge = Bridge::start().await;
    let hostile = "\u{1b}[2J\u{9b}2J\r\nforged line";
    let body =
        Body::payment(hostile).set("/result/orderStatus", hostile).set(&format!("/result/{hostile}"), 1);
    bridge.waffo().deliver(&body).await;
    bridge.waffo().deliver(body.set("/eventType", hostile)).await;
    let output = run(&mut bridge.cli(&["tail", "--from=earliest", "--count=2"])).await.success();
    assert_eq!(output.matches(char::is_control).collect::<Vec<_>>(), ["\n"], "{output:?}");
}

#[tokio::test]
async fn a_bad_request_is_an_error_that_names_it() {
    let bridge = Bridge::start().await;
    for (flag, value, named) in [
        ("--kind", "refunds", "refunds"),
        ("--account", "production", "production"),
        ("--from", "yesterday", "yesterday"),
        ("--after", "nonsense", "cursor"),
    ] {
        run(&mut bridge.cli(&["tail", flag, value])).await.assert_error(&[named]);
    }
}

#[tokio::test]
async fn an_absent_bridge_is_an_error_that_names_the_address() {
    // Bound but not listening: the port refuses connections, and no other process can take it.
    let reserved = TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let addr = reserved.local_addr().unwrap().to_string();
    run(&mut cli(&["tail", "--grpc-addr", &addr])).await.assert_error(&[&addr]);
}

#[tokio::test]
async fn it_goes_on_from_its_place_after_a_broken_connection() {
    let bridge = bridge_with([Body::payment("A1")]).await;
    let proxy = Proxy::to(bridge.grpc_addr).await;
    let addr = proxy.addr.to_string();
    let mut tail = Process::spawn(&mut cli(&["tail", "--from=earliest", "--count=2", "--grpc-addr", &addr]));
    tail.printed(|line| line.contains("A1")).await;
    proxy.stall();
    bridge.waffo().deliver(Body::payment("A2")).await;
    proxy.cut();
    let output = tail.finish().await;
    assert!(output.stderr.starts_with("Trying again: "), "{output:?}");
    assert!(output.success().lines().last().unwrap().contains("A2"));
}
