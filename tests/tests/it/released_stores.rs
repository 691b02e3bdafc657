//! What each release stored must open, whole, in every later one.
//!
//! `tests/released/VERSION/` holds a SQLite store and a PostgreSQL dump of the same content, and what that
//! release answered about it. A release adds a folder with [`write_this_release`]; none is ever changed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use waffo_tests::{Body, Bridge, Caller, Postgres, Setup, cli, joining, repository, run};

use crate::fixtures::setup_on;

const EXAMPLES: [&str; 9] = [
    "payment",
    "refund",
    "chargeback",
    "subscription-status",
    "subscription-period-changed",
    "subscription-change",
    "payout",
    "payout-reversed",
    "tokenization",
];

fn releases() -> Vec<PathBuf> {
    let folders: Vec<_> = fs::read_dir(repository().join("tests/released"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!folders.is_empty());
    folders
}

#[tokio::test]
async fn every_released_sqlite_store_opens_whole() {
    for release in releases() {
        let setup =
            Setup::one_account().sqlite().file("events.db", fs::read(release.join("store.db")).unwrap());
        check(&release, &setup.start().await).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_released_postgres_dump_opens_whole() {
    for release in releases() {
        let database = Postgres::shared().database();
        database.sql(&fs::read_to_string(release.join("store.sql")).unwrap());
        check(&release, &setup_on(&database).start().await).await;
    }
}

async fn check(release: &Path, bridge: &Bridge) {
    let mut recorded: Value =
        serde_json::from_slice(&fs::read(release.join("answers.json")).unwrap()).unwrap();
    if release.ends_with("0.1.0") {
        // Its `read` tokens could join groups, and still can.
        for token in recorded["answers"]["ListTokens"]["tokens"].as_array_mut().unwrap() {
            token["scopes"].as_array_mut().unwrap().insert(1, "consume".into());
        }
    }
    let owner = bridge.caller(recorded["token"].as_str().unwrap()).await;
    assert_holds(&answers(&owner).await, &recorded["answers"], "");
    assert!(bridge.caller("").await.try_ask("ListGroups", json!({})).await.is_err(), "the store is open");

    // What it has seen is still a repeat, an entity carries on, and a cursor resumes.
    let newest = &recorded["answers"]["events"][0]["event"];
    bridge.waffo().deliver(fs::read(release.join("repeat.json")).unwrap()).await;
    let late = json!({ "eventType": "PAYOUT_NOTIFICATION", "result": { "payoutOrderId": "PO202603050600000001", "status": "IN_PROGRESS" } });
    bridge.waffo().deliver(late.to_string()).await;
    let mut stream =
        owner.open("Subscribe", [json!({ "start": { "afterCursor": newest["cursor"] } })]).await.unwrap();
    let next = &stream.gather("events", 1).await[0];
    let earlier = owner.ask("ListEvents", json!({ "id": "PO202603050600000001" })).await["events"].take();
    let versions =
        Vec::from_iter(earlier.as_array().unwrap().iter().map(|event| event["version"].as_str().unwrap()));
    assert!(versions.len() == 3 && versions.is_sorted_by(|newer, older| newer >= older), "{versions:?}");
    assert_holds(
        next,
        &json!({ "kind": "payout", "revision": 3, "stale": true, "currentStatus": "FULL_REVERSED" }),
        "",
    );
}

/// Everything that the store holds, as the API tells it.
async fn answers(owner: &Caller) -> Value {
    let mut events = Vec::new();
    for event in owner.ask("ListEvents", json!({})).await["events"].as_array().unwrap() {
        let mut history = owner.ask("GetEvent", json!({ "id": event["id"], "includeRaw": true })).await;
        // Better schemas may settle a finding.
        history["event"].as_object_mut().unwrap().remove("findings");
        events.push(history);
    }
    let timeline = owner.ask("GetTimeline", json!({ "id": "order-1001" })).await;
    let timeline: Vec<_> = timeline["events"].as_array().unwrap().iter().map(|event| &event["id"]).collect();
    let mut answers = json!({ "events": events, "timeline": timeline });
    for list in ["ListGroups", "ListTokens", "ListAudit", "ListRefusals"] {
        answers[list] = owner.ask(list, json!({})).await;
    }
    answers
}

/// A later release may add fields, and nothing else.
fn assert_holds(actual: &Value, expected: &Value, pointer: &str) {
    match (actual, expected) {
        (_, Value::Object(fields)) => fields
            .iter()
            .for_each(|(key, value)| assert_holds(&actual[key], value, &format!("{pointer}/{key}"))),
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert_holds(actual, expected, &format!("{pointer}/{index}"));
            }
        }
        _ => assert_eq!(actual, expected, "at {pointer}"),
    }
}

#[tokio::test]
#[ignore = "writes into the repository; run it once, at a release"]
async fn write_this_release() {
    let release = repository().join("tests/released").join(env!("CARGO_PKG_VERSION"));
    assert!(!release.exists(), "this version is released, and its stores must not change");
    let mut bridge = Setup::one_account().sqlite().start().await;
    let waffo = bridge.waffo();
    for name in EXAMPLES.iter().chain(&["payment"]) {
        waffo.deliver(Body::example(name)).await;
    }
    waffo.deliver(r#"{"eventType":"NOT_YET_KNOWN","result":{"note":"a\u0000b"}}"#).await;
    waffo.post("unsigned", &[]).await.assert_failed(401);

    // One of each: acknowledged, exhausted, and not yet reached.
    bridge.create_group("ledger", &[], Duration::from_secs(60)).await;
    let mut member =
        bridge.join(waffo_proto::bridge::v1::Join { max_in_flight: 1, ..joining("ledger") }).await;
    let first = member.next().await;
    member.ack([&first]);
    let second = member.next().await;
    member.drain().await;
    member.nack(&second, "the ledger is locked");
    member.leave().await;

    let owner = bridge.close().await;
    owner.grant(json!({ "name": "retired", "scopes": ["read"], "kinds": ["payment"] })).await;
    owner.ask("RevokeToken", json!({ "name": "retired" })).await;
    owner.ask("Erase", json!({ "userId": "user-3310" })).await;
    let recorded = json!({ "token": owner.token, "answers": answers(&owner).await });
    bridge.process.terminate().await.success();

    fs::create_dir_all(&release).unwrap();
    let database = Postgres::shared().database();
    for target in [release.join("store.db").display().to_string(), database.url()] {
        run(cli(&["backup", "--store", "events.db", &target]).current_dir(bridge.setup.folder()))
            .await
            .success();
    }
    fs::write(release.join("store.sql"), database.dump()).unwrap();
    fs::write(release.join("repeat.json"), Vec::from(Body::example("payment"))).unwrap();
    fs::write(release.join("answers.json"), format!("{recorded:#}\n")).unwrap();
}
