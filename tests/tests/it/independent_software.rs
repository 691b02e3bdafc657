//! Software that we did not write agrees with the bridge. `.ci/install-tools` installs it.

use serde_json::Value;
use tokio::process::Command;
use waffo_tests::{Body, Bridge, Process, Setup, json_files, python, repository, run};

#[tokio::test]
#[ignore = "needs Python with Waffo's SDK"]
async fn waffos_sdk_makes_the_keys_signs_the_requests_and_accepts_the_replies() {
    let setup = Setup::one_account();
    run(python("official_sdk.py").arg("keys").current_dir(setup.folder())).await.success();
    let bridge = setup.start().await;

    let files = json_files(&repository().join("schemas/examples"));
    let mut send = python("official_sdk.py");
    run(send.args(["send", bridge.waffo().url()]).args(&files).current_dir(setup.folder())).await.success();

    assert_eq!(bridge.requests("default", "stored").await, files.len() as u64);
    assert_eq!(bridge.requests("default", "bad_signature").await, files.len() as u64);
}

#[tokio::test]
#[ignore = "needs grpcurl"]
async fn grpcurl_subscribes_through_reflection_alone() {
    let bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::example("payment")).await;
    let mut grpcurl = Process::spawn(Command::new("grpcurl").args([
        "-plaintext",
        "-d",
        r#"{"start": {"earliest": true}}"#,
        &bridge.grpc_addr.to_string(),
        "waffo.bridge.v1.EventService/Subscribe",
    ]));
    // It writes each response whole.
    grpcurl.printed(|line| line.contains("cardLast4")).await;

    let output = grpcurl.kill().await.stdout;
    let mut responses = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
    let response = responses.find_map(|response| response.unwrap().get("events").cloned()).unwrap();
    let payment = &response[0]["payment"];
    assert_eq!(payment["orderAmount"], "49.90");
    assert_eq!(payment["orderStatus"], "ORDER_STATUS_PAY_SUCCESS");
    assert_eq!(payment["paymentInfo"]["payMethodResponse"]["cardLast4"], "1111");
}

#[tokio::test]
#[ignore = "needs Python with jsonschema"]
async fn another_validator_accepts_the_examples_and_rejects_a_body_with_no_status() {
    let validate = || {
        let mut command = python("validate.py");
        command.arg(repository().join("schemas"));
        command
    };
    let examples = json_files(&repository().join("schemas/examples"));
    let report = run(validate().args(&examples)).await.success();
    assert_eq!(report.lines().filter(|line| line.ends_with(": valid")).count(), examples.len());

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("body.json");
    for (example, status) in [("payment", "orderStatus"), ("subscription-status", "subscriptionStatus")] {
        std::fs::write(&file, Body::example(example).remove(&format!("/result/{status}")).to_string())
            .unwrap();
        run(validate().arg(&file)).await.assert_error(&[&format!("'{status}' is a required property")]);
    }
}
