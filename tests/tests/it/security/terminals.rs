//! Others' text cannot forge a log line or drive a terminal.

use serde_json::Value;
use waffo_proto::bridge::v1::Join;
use waffo_tests::{Body, Process, Setup, joining, run};

const HOSTILE: &str = "x\u{1b}[2J\u{9b}31m\u{7f}\u{202e}\u{2028}\r\nforged";

#[track_caller]
fn assert_inert(text: &str) {
    assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}', '\u{2028}', '\r']), "{text:?}");
    assert!(!text.lines().any(|line| line.starts_with("forged")), "{text:?}");
}

#[tokio::test]
async fn hostile_text_is_spelt_out_by_every_command_and_survives_in_json() {
    let mut bridge = Setup::one_account().flag("--log-level", "trace").start().await;
    let body =
        Body::payment(HOSTILE).set("/result/orderStatus", HOSTILE).set(&format!("/result/{HOSTILE}"), 1);
    bridge.waffo().deliver(body).await;
    let mut member = bridge.join(Join { member: HOSTILE.into(), ..joining("g") }).await;
    let delivery = member.next().await;
    member.nack(&delivery, HOSTILE);
    bridge.group_when("g", |group| group.failed == 1).await;

    let id = delivery.event.unwrap().id;
    for args in [
        &["events"][..],
        &["events", "show", &id],
        &["timeline", &id],
        &["deliveries"],
        &["deliveries", "show", "g:1"],
        &["drift"],
        &["erase", "--dry-run", "--entity", HOSTILE],
    ] {
        for format in [&[][..], &["--json"]] {
            let output = run(bridge.cli(args).args(format)).await;
            assert!(output.stdout.contains("forged"), "{args:?}: {output:?}");
            assert_inert(&(output.stdout + &output.stderr));
        }
    }
    let groups = run(&mut bridge.cli(&["groups", "--json"])).await.success();
    assert_inert(&groups);
    assert_eq!(serde_json::from_str::<Value>(&groups).unwrap()["groups"][0]["members"][0], HOSTILE);
    let tail = Process::spawn(&mut bridge.cli(&["tail", "--from", "earliest"]));
    assert_inert(&tail.printed(|line| line.contains("forged")).await);

    run(&mut bridge.cli(&["erase", "--yes", "--entity", HOSTILE])).await.success();
    assert_inert(&run(&mut bridge.cli(&["audit"])).await.success());
    let logs = bridge.process.terminate().await.stderr;
    assert_inert(&logs);
    assert!(logs.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{logs}");
}
