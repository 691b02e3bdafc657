//! The examples work as a newcomer gets them: installed in an empty project outside the checkout.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::time::timeout;
use waffo_tests::{Body, Bridge, Process, run};

use super::groups::{Outcome, await_outcomes};
use super::program::{Program, script};

/// Downloads and a build come before the first line.
const INSTALLATION: Duration = Duration::from_secs(900);
const AMOUNT: &str = "123456789012345.12345678";

pub async fn install_and_run(installer: &str) {
    let project = TempDir::new().expect("a temporary folder");
    prints_payments_and_acks_them(script(installer).arg(project.path()).current_dir(project.path())).await;
}

#[tokio::test]
async fn the_rust_example_runs() {
    prints_payments_and_acks_them(rust_example().env_remove("WAFFO_BRIDGE_TOKEN")).await;
}

#[tokio::test]
async fn the_rust_example_sends_its_token() {
    let bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    let member = bridge.close().await.grant(json!({ "name": "shop", "scopes": ["read", "consume"] })).await;
    let mut example = rust_example();
    example.env("WAFFO_BRIDGE_GRPC_ADDR", bridge.grpc_addr.to_string());
    let example = Process::spawn(example.env("WAFFO_BRIDGE_TOKEN", member.token));
    assert_eq!(example.printed(|_| true).await, "default/payment/A1 PAY_SUCCESS 49.90");
}

#[tokio::test]
async fn the_rust_example_keeps_its_token_on_loopback() {
    let bridge = Bridge::start().await;
    let mut example = rust_example();
    // Not a loopback address, though it would reach only this bridge.
    example.env("WAFFO_BRIDGE_GRPC_ADDR", format!("0.0.0.0:{}", bridge.grpc_addr.port()));
    let output = run(example.env("WAFFO_BRIDGE_TOKEN", "secret")).await;
    assert!(!output.status.success() && output.stderr.contains("CleartextToken"), "{output:#?}");
}

fn rust_example() -> Command {
    Command::new(env!("CARGO_BIN_EXE_consume-example-under-test"))
}

async fn prints_payments_and_acks_them(example: &mut Command) {
    let bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::example("refund")).await;
    bridge.waffo().deliver(Body::payment("A1").set("/result/orderAmount", AMOUNT)).await;

    let mut example = Program::spawn(example.env("WAFFO_BRIDGE_GRPC_ADDR", bridge.grpc_addr.to_string()));
    let first_event = async {
        loop {
            match example.lines.recv().await.expect("an event before the example ends") {
                line if line.contains("default/") => return line,
                line => eprintln!("installing: {line}"),
            }
        }
    };
    let line = timeout(INSTALLATION, first_event).await.expect("an event from the example");
    for part in ["default/payment/A1", "PAY_SUCCESS", AMOUNT] {
        assert!(line.contains(part), "{part} is not in: {line}");
    }

    example.signal(Signal::TERM);
    example.finish().await;
    let acked = Outcome { order: "A1".into(), status: Some("SUCCESS".into()), ..Outcome::default() };
    await_outcomes(&bridge, "example", &[acked]).await;
}
