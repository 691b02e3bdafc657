//! The whole loop of following a change at Waffo: see the drift, edit the schemas, rebuild and restart.
//!
//! This test was compiled against the old descriptors, so it is also the client that nobody updated.

use std::path::Path;

use serde_json::{Value, json};
use waffo_proto::bridge::v1::{Event, Join, SubscribeRequest};
use waffo_tests::{Body, Bridge, cli_of, earliest, joining, order_id, protobuf_json, run};

use crate::fixtures::{WorkspaceCopy, event, propose};

fn voucher(status: &str) -> Body {
    Body(json!({"eventType": "VOUCHER_NOTIFICATION", "result": {"voucherId": "V1", "state": status}}))
}

fn voucher_schema() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "description": "Sent when a voucher changes.",
        "$ref": "../envelope.json",
        "properties": {
            "eventType": {"const": "VOUCHER_NOTIFICATION"},
            "result": {
                "title": "Voucher",
                "description": "A voucher.",
                "type": "object",
                "properties": {
                    "voucherId": {
                        "description": "Waffo's id for the voucher.",
                        "type": "string",
                        "x-id": {"of": "voucher", "type": "waffo"},
                        "x-roles": ["entity-id"],
                    },
                    "state": {"description": "How far along it is.", "type": "string"},
                },
            },
        },
    })
}

fn vouchers() -> SubscribeRequest {
    SubscribeRequest { kinds: vec!["voucher".into()], ..earliest() }
}

fn ids(events: &[Event]) -> Vec<&str> {
    events.iter().map(|event| event.id.as_str()).collect()
}

/// What a group that filters on vouchers is handed. It acknowledges all that comes before `last`.
async fn consume_through(bridge: &Bridge, last: &Event) -> Vec<Event> {
    let mut member = bridge.join(Join { kinds: vouchers().kinds, ..joining("vouchers") }).await;
    let mut events = Vec::new();
    loop {
        let delivery = member.next().await;
        events.push(event(&delivery).clone());
        if event(&delivery).id == last.id {
            member.leave().await;
            return events;
        }
        member.ack([&delivery]);
    }
}

/// The first events of the log, as a client with the new descriptors reads them.
async fn tail(binary: &Path, bridge: &Bridge, count: &str) -> Vec<Value> {
    let addr = format!("--grpc-addr={}", bridge.grpc_addr);
    let lines =
        run(&mut cli_of(binary, &["tail", "--json", "--from=earliest", "--count", count, &addr])).await;
    lines.success().lines().map(|line| serde_json::from_str(line).expect("JSON")).collect()
}

#[tokio::test]
#[ignore = "rebuilds the bridge"]
async fn a_schema_edit_alone_carries_drift_to_every_consumer() {
    // Waffo adds a key inside embedded JSON, a status and an event type.
    let mut old = Bridge::start().await;
    let payment = Body::payment("A1")
        .set("/result/orderStatus", "PAY_ON_HOLD")
        .set("/result/paymentInfo/payMethodResponse", r#"{"cardLast4":"1111","networkRef":"N1"}"#);
    old.waffo().deliver(payment).await;
    old.waffo().deliver(voucher("issued")).await;
    let before = old.subscribe(earliest()).await.take(2).await;
    assert_eq!((before[0].findings.len(), before[1].kind.as_str()), (2, "unknown"));
    assert!(old.try_subscribe(vouchers()).await.is_err());
    assert_eq!(old.timeline("N1", &[]).await, []);
    let report = run(&mut old.cli(&["drift"])).await.stdout;
    for news in ["/payMethodResponse/networkRef", "PAY_ON_HOLD", "VOUCHER_NOTIFICATION"] {
        assert!(report.contains(news), "{report}");
    }

    // A person applies the patch, sees that the new key is an id, and writes the new event's schema.
    let copy = WorkspaceCopy::new();
    copy.git_apply(propose(&old, &[]).await.patch.as_bytes()).await;
    let mut response = copy.schema("embedded/pay-method-response.json");
    response["properties"]["networkRef"]["x-id"] = json!({"of": "payment", "type": "reference"});
    copy.write("schemas/embedded/pay-method-response.json", response);
    copy.write("schemas/events/voucher.json", voucher_schema());
    let written = copy.regenerate();
    assert!(!written.iter().any(|path| path.ends_with(".rs")), "{written:?}");
    assert!(copy.read("docs/reference.md").contains("Waffo's id for the voucher."));
    let binary = copy.build().await;
    old.process.terminate().await.success();
    let upgraded = old.setup.clone().binary(&binary);
    let mut new = upgraded.start().await;

    // The old payment is typed, in the place that it had, and is found by its new id.
    let [typed, unknown, promoted] = tail(&binary, &new, "3").await.try_into().unwrap();
    assert_eq!(typed["payment"]["orderStatus"], "ORDER_STATUS_PAY_ON_HOLD");
    assert_eq!(typed["payment"]["paymentInfo"]["payMethodResponse"]["networkRef"], "N1");
    assert_eq!(typed["findings"], Value::Null);
    for (now, then) in [(&typed, &before[0]), (&unknown, &before[1])] {
        assert!(now["id"] == then.id && now["cursor"] == then.cursor && now["kind"] == then.kind, "{now}");
    }
    assert_eq!(ids(&new.timeline("N1", &[]).await), [&before[0].id]);
    run(&mut new.cli(&["drift"])).await.success();

    // The old client still reads all that it knew.
    let replayed = new.subscribe(earliest()).await.next().await;
    assert_eq!((order_id(&replayed), replayed.status.as_str()), ("A1", "PAY_ON_HOLD"));
    let [mut then, now] = [&before[0], &replayed].map(|event| protobuf_json(event)["payment"].take());
    assert!(now["orderStatus"].is_number(), "a value that its enum lacks: {now}");
    then["orderStatus"] = now["orderStatus"].clone();
    assert_eq!(now, then);

    // The stored voucher reaches readers of its kind once, though Waffo sends it again.
    assert_eq!(promoted["voucher"], json!({"voucherId": "V1", "state": "issued"}));
    assert_ne!(promoted["id"], unknown["id"]);
    new.waffo().deliver(voucher("issued")).await;
    new.waffo().deliver(voucher("redeemed")).await;
    let first = new.subscribe(vouchers()).await.take(2).await;
    assert_eq!(promoted["id"], first[0].id);
    assert_eq!(ids(&consume_through(&new, &first[1]).await), ids(&first));

    // Neither a restart nor a rollback and a second upgrade brings it again.
    new.process.terminate().await.success();
    upgraded.start().await.process.terminate().await.success();
    old.setup.start().await.process.terminate().await.success();
    let new = upgraded.start().await;
    new.waffo().deliver(voucher("expired")).await;
    let all = new.subscribe(vouchers()).await.take(3).await;
    let log = tail(&binary, &new, "5").await;
    let states: Vec<_> = log[2..].iter().map(|event| &event["voucher"]["state"]).collect();
    assert_eq!(states, ["issued", "redeemed", "expired"]);
    assert_eq!(ids(&all[..2]), ids(&first));
    assert_eq!(ids(&consume_through(&new, &all[2]).await), ids(&all[1..]));
    assert!(ids(&new.timeline("V1", &[]).await).ends_with(&ids(&all)));
}
