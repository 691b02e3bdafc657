//! `waffo-bridge drift`: what traffic holds that the schemas do not, grouped, and safe to show anyone.

use serde_json::{Value, json};
use waffo_tests::{Body, Bridge, Output, protobuf_json, run};

const FOUND_DRIFT: Option<i32> = Some(3);

async fn report(bridge: &Bridge) -> Vec<Value> {
    let output = run(&mut bridge.cli(&["drift", "--json"])).await;
    assert_eq!(output.status.code(), FOUND_DRIFT, "{output:?}");
    let report: Value = serde_json::from_str(&output.stdout).expect("JSON");
    report["drift"].as_array().expect("rows").clone()
}

/// A row's kind, pointer, finding, value or type, and count.
fn summary(row: &Value) -> String {
    let cells = ["kind", "pointer", "finding", "value", "jsonType", "count"].map(|name| row[name].as_str());
    cells.into_iter().flatten().collect::<Vec<_>>().join(" ").replace("FINDING_KIND_", "")
}

async fn summaries(bridge: &Bridge) -> Vec<String> {
    report(bridge).await.iter().map(summary).collect()
}

fn with_novel_keys(order: usize, keys: usize) -> Body {
    (0..keys).fold(Body::payment(order), |body, key| body.set(&format!("/result/k{order}x{key}"), true))
}

#[tokio::test]
async fn the_exit_status_tells_no_drift_from_drift_and_from_failure() {
    let mut bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    assert!(run(&mut bridge.cli(&["drift"])).await.success().starts_with("No drift"));
    assert_eq!(run(&mut bridge.cli(&["drift", "--json"])).await.success(), "{}");

    bridge.waffo().deliver(Body::payment("A2").set("/result/tip", "2.00")).await;
    assert_eq!(run(&mut bridge.cli(&["drift"])).await.status.code(), FOUND_DRIFT);

    bridge.process.terminate().await;
    assert_eq!(run(&mut bridge.cli(&["drift"])).await.status.code(), Some(1));
}

#[tokio::test]
async fn a_row_counts_events_and_has_the_first_as_its_example() {
    let bridge = Bridge::start().await;
    for order in ["A1", "A2", "A2", "A3"] {
        bridge.waffo().deliver(Body::payment(order).set("/result/tip", order)).await;
    }
    let events: Vec<Value> = bridge.events().await.iter().map(protobuf_json).collect();
    let expected = json!({
        "kind": "payment",
        "pointer": "/result/tip",
        "finding": "FINDING_KIND_UNKNOWN_FIELD",
        "jsonType": "string",
        "count": "3",
        "firstSeenTime": events[0]["receiveTime"],
        "lastSeenTime": events[2]["receiveTime"],
        "exampleEventId": events[0]["id"],
    });
    assert_eq!(report(&bridge).await, [expected]);

    let table = run(&mut bridge.cli(&["drift"])).await.stdout;
    let cells: Vec<&str> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(cells[..5], ["payment", "/result/tip", "UNKNOWN_FIELD", "string", "3"]);
    assert_eq!(cells[7], events[0]["id"]);
}

#[tokio::test]
async fn rows_are_by_kind_pointer_and_finding_with_indexes_folded() {
    let bridge = Bridge::start().await;
    let periods = json!([{"period": "1", "fee": 1}, {"period": "2", "fee": 2}]);
    for body in [
        Body::payment("A1").set("/result/orderAmount", "lots").set("/result/orderStatus", "PAY_ON_HOLD"),
        Body::payment("A2").set("/result/orderAmount", json!([])).set("/result/orderStatus", "PAY_FROZEN"),
        Body::payment("A3").set("/result/7", true).remove("/result/orderStatus"),
        Body::example("refund").set("/result/7", true),
        Body::example("subscription-status").set("/result/paymentDetails", periods),
        Body(json!({"eventType": "WALLET_NOTIFICATION"})),
    ] {
        bridge.waffo().deliver(body).await;
    }
    assert_eq!(
        summaries(&bridge).await,
        [
            "payment /result/7 UNKNOWN_FIELD boolean 1",
            "payment /result/orderAmount WRONG_FORMAT 1",
            "payment /result/orderAmount WRONG_TYPE array 1",
            "payment /result/orderStatus MISSING_FIELD 1",
            "payment /result/orderStatus UNKNOWN_ENUM_VALUE PAY_FROZEN 1",
            "payment /result/orderStatus UNKNOWN_ENUM_VALUE PAY_ON_HOLD 1",
            "refund /result/7 UNKNOWN_FIELD boolean 1",
            "subscription /result/paymentDetails/*/fee UNKNOWN_FIELD number 1",
            "unknown /eventType UNKNOWN_EVENT_TYPE WALLET_NOTIFICATION 1",
        ]
    );
}

#[tokio::test]
async fn no_form_of_the_report_shows_a_payload_value_or_drives_the_terminal() {
    let bridge = Bridge::start().await;
    let body = Body::payment("A1")
        .set("/result/nickname", "private")
        .set("/result/profile", json!({"private": "private"}))
        .set("/result/orderAmount", "private")
        .set("/result/orderStatus", json!({"private": "private"}))
        .set("/result/orderFailedReason", "{private")
        .set("/result/\u{1b}[2J\u{9b}", true);
    bridge.waffo().deliver(body.to_string().replacen('{', r#"{"result":"private","#, 1)).await;
    bridge.waffo().deliver(Body(json!({"eventType": "NEW", "result": {"private": "private"}}))).await;
    bridge.waffo().deliver(Body(json!({"eventType": {"private": "private"}}))).await;
    bridge.waffo().deliver("private").await;
    for args in [&["drift"][..], &["drift", "--json"], &["drift", "--patch"]] {
        let Output { stdout, stderr, .. } = run(&mut bridge.cli(args)).await;
        let shown = stdout + &stderr;
        assert!(shown.contains("nickname") && shown.contains("NOT_A_NOTIFICATION"), "{shown}");
        assert!(!shown.contains("private") && !shown.contains(['\u{1b}', '\u{9b}']), "{shown}");
    }
}

#[tokio::test]
async fn a_restart_counts_nothing_twice() {
    let mut bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::payment("A1").set("/result/tip", "1")).await;
    assert_eq!(summaries(&bridge).await, ["payment /result/tip UNKNOWN_FIELD string 1"]);
    bridge.waffo().deliver(Body::payment("A2").set("/result/tip", "1")).await;
    bridge.process.kill().await;
    assert_eq!(summaries(&bridge.setup.start().await).await, ["payment /result/tip UNKNOWN_FIELD string 2"]);
}

#[tokio::test]
async fn one_wild_body_leaves_room_for_the_rest() {
    let bridge = Bridge::start().await;
    bridge.waffo().deliver(with_novel_keys(1, 5_000)).await;
    assert_eq!(summaries(&bridge).await, ["payment TOO_MANY 1"]);

    bridge.waffo().deliver(with_novel_keys(2, 900)).await;
    bridge.waffo().deliver(Body::payment("A3").set(&format!("/result/{}", "é".repeat(50_000)), 1)).await;
    let rows = summaries(&bridge).await;
    assert_eq!((rows.len(), rows[0].as_str()), (102, "payment TOO_MANY 2"));
    assert!(rows[101].contains("éé…") && rows[101].len() < 300, "a long key is cut short");
}

#[tokio::test]
async fn a_flood_of_novel_keys_fills_the_report_no_further_and_earlier_rows_stay_exact() {
    let bridge = Bridge::start().await;
    let tipped = |body: Body| body.set("/result/tip", "1");
    bridge.waffo().deliver(tipped(Body::payment("A1"))).await;
    for (orders, last) in [(0..5, 501), (5..30, 2_000), (30..40, 2_000)] {
        for order in orders.clone() {
            bridge.waffo().deliver(tipped(with_novel_keys(order, 200))).await;
        }
        let (rows, flooded) = (summaries(&bridge).await, orders.end);
        assert_eq!(rows.len(), last + 1);
        assert_eq!(rows[0], format!("payment TOO_MANY {flooded}"));
        assert_eq!(rows[last], format!("payment /result/tip UNKNOWN_FIELD string {}", flooded + 1));
    }
}

#[tokio::test]
async fn drift_that_no_schema_edit_can_clear_is_left_out_once_it_is_old() {
    let bridge = Bridge::start().await;
    bridge.waffo().deliver("no notification").await;
    let since = format!("--since={}", chrono::Utc::now().to_rfc3339());
    let drift = async || run(&mut bridge.cli(&["drift", &since])).await;
    assert_eq!(drift().await.success(), "No drift since then.");

    bridge.waffo().deliver(Body::payment("A1").set("/result/novelField", 1)).await;
    let report = drift().await;
    assert_eq!(report.status.code(), Some(3));
    assert!(
        report.stdout.contains("novelField") && !report.stdout.contains("NOT_A_NOTIFICATION"),
        "{report:?}"
    );
}
