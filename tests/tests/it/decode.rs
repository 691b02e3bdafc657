//! `decode`: one body or several, and input that is none.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;
use waffo_tests::{BODY_LIMIT, Body, Output, Process, cli, example_file, run};

use crate::fixtures::printed;

async fn decode(input: impl AsRef<[u8]>) -> Output {
    let mut decode = Process::spawn(&mut cli(&["decode", "-"]));
    decode.feed(input.as_ref()).await;
    decode.finish().await
}

async fn decode_stdin(body: &[u8]) -> Value {
    serde_json::from_str(&decode(body).await.success()).expect("one JSON document")
}

#[tokio::test]
async fn decode_prints_a_file_or_stdin_as_protobuf_json() {
    let file = example_file("payment-declined");
    let event: Value = serde_json::from_str(&run(cli(&["decode"]).arg(&file)).await.success()).unwrap();
    assert_eq!([&event["kind"], &event["status"]], ["payment", "ORDER_CLOSE"]);
    assert_eq!(event["payment"]["orderAmount"], "135.00");
    assert_eq!(event["payment"]["orderFailedReason"]["orderFailedCode"], "CARD_DECLINED");

    let text = fs::read_to_string(file).unwrap();
    assert_eq!(decode_stdin(text.as_bytes()).await, event);
    assert_eq!(decode_stdin(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()).await, event);
}

#[tokio::test]
async fn decode_shows_findings() {
    let event = decode_stdin(&Vec::from(Body::example("refund").set("/result/novelField", 1.5))).await;
    let finding = serde_json::json!({
        "kind": "FINDING_KIND_UNKNOWN_FIELD", "pointer": "/result/novelField", "valueJson": "1.5",
    });
    assert_eq!(event["findings"].as_array().unwrap(), &[finding]);
}

#[tokio::test]
async fn decode_names_a_file_that_it_cannot_read() {
    let folder = TempDir::new().unwrap();
    run(cli(&["decode", "absent.json"]).current_dir(&folder)).await.assert_error(&["absent.json"]);
}

#[tokio::test]
async fn decode_makes_one_event_of_each_body_that_the_simulator_prints() {
    let bodies = printed("plan-change").await;
    let mut alone = Vec::new();
    for body in &bodies {
        alone.push(decode_stdin(&Vec::from(body)).await);
    }
    let lines = Vec::from_iter(bodies.iter().map(Body::to_string));
    let pretty = Vec::from_iter(bodies.iter().map(|body| format!("{:#}", body.0)));
    for input in [lines.join("\n"), format!("\u{feff}{}\r\n", lines.join("\r\n\r\n")), pretty.join("\n")] {
        let output = decode(input).await.success();
        assert_eq!(Vec::from_iter(output.lines().map(|line| line.parse::<Value>().unwrap())), alone);
    }
}

#[tokio::test]
async fn decode_fails_with_the_line_of_what_is_no_body_and_prints_nothing() {
    let body = Body::example("refund").to_string();
    let huge = Body::example("refund").padded_to(BODY_LIMIT + 1);
    for (input, words) in [
        ("\n".to_owned(), &["no body"][..]),
        (format!("Seed 1.\n{body}"), &["line 1:", "not JSON"]),
        (format!("{body}\n\n{}\n{body}", &body[..40]), &["line 3:", "not JSON"]),
        (format!("{body}\n{body},\n"), &["line 2:", "not JSON"]),
        (format!("[{body},\n{body}]"), &["line 1:", "not a notification"]),
        (format!("{body}\n{{\"code\":\"0\"}}"), &["line 2:", "not a notification"]),
        (format!("{body}\n{huge}"), &["line 2:", "limit"]),
    ] {
        let output = decode(input).await;
        output.assert_error(words);
        assert_eq!(output.stdout, "");
    }
    let latin_1 = [body.as_bytes(), b"\n{\"eventType\":\"CAF\xc9\"}"].concat();
    decode(latin_1).await.assert_error(&["not UTF-8"]);
    assert_eq!(decode_stdin(br#"{"eventType":"NEW","result":{}}"#).await["kind"], "unknown");
}
