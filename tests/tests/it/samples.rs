//! Whole bodies arrive with the right values: the published examples, and any of your own.
//!
//! ```sh
//! WAFFO_TEST_BODIES=/bodies WAFFO_TEST_VECTORS=/vectors \
//!     cargo test -p waffo-tests your_own -- --ignored --nocapture
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use waffo_proto::bridge::v1::{Event, Source};
use waffo_tests::{
    Body, Bridge, Setup, WAFFO_KEY, assert_faithful, findings, json_files, protobuf_json, repository,
};

fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).expect("a readable file")).expect("a JSON file")
}

/// Sends each file as it is, to a bridge of its own merchant, and holds the event to it.
async fn deliver_each(folder: &Path) -> Vec<(PathBuf, Event)> {
    let mut delivered = Vec::new();
    for file in json_files(folder) {
        let (bytes, body) = (fs::read(&file).expect("a readable file"), read_json(&file));
        let merchants = ["/result/merchantInfo/merchantId", "/result/merchantId", "/result/mid"]
            .into_iter()
            .filter_map(|pointer| body.pointer(pointer)?.as_str());
        let bridge = merchants.fold(Setup::one_account(), |setup, id| setup.also("--merchant-id", id));
        let bridge = bridge.start().await;

        bridge.waffo().deliver(bytes.clone()).await;
        let [event] = bridge.events().await.try_into().expect("one event");
        println!("{}: {} {} {:?}", file.display(), event.kind, event.status, findings(&event));
        assert_faithful(&body, &event);
        assert_eq!(event.raw_body, bytes);
        assert!(WAFFO_KEY.has_signed(&event.raw_body, &event.raw_signature));
        delivered.push((file, event));
    }
    delivered
}

#[tokio::test]
async fn every_example_arrives_fully_typed() {
    for (file, event) in deliver_each(&repository().join("schemas/examples")).await {
        assert_eq!(findings(&event), [], "{}", file.display());
        assert_eq!((event.account.as_str(), event.source()), ("default", Source::Webhook));
        assert!(event.payload.is_some() && event.receive_time.is_some() && !event.status.is_empty());
    }
}

#[tokio::test]
async fn each_event_type_has_its_kind_and_status() {
    let expected = [
        ("payment", "payment", "PAY_SUCCESS"),
        ("refund", "refund", "ORDER_PARTIALLY_REFUNDED"),
        ("subscription-cancelled", "subscription", "PLATFORM_CANCELLED"),
        ("subscription-period-changed", "subscription", "ACTIVE"),
        ("subscription-change", "subscription_change", "SUCCESS"),
        ("chargeback", "chargeback", "ACTION_REQUIRED"),
        ("payout-reversed", "payout", "FULL_REVERSED"),
        ("tokenization", "tokenization", "UNVERIFIED"),
    ];
    let bridge = Bridge::start().await;
    for (example, ..) in expected {
        bridge.waffo().deliver(Body::example(example)).await;
    }
    let events = bridge.events().await;
    let seen: Vec<_> = events.iter().map(|event| (&*event.kind, &*event.status)).collect();
    assert_eq!(seen, expected.map(|(_, kind, status)| (kind, status)));

    let payment = &protobuf_json(&events[0])["payment"];
    assert_eq!(payment["orderAmount"], "49.90");
    assert_eq!(payment["orderStatus"], "ORDER_STATUS_PAY_SUCCESS");
    assert_eq!(payment["orderUpdatedAt"], "2026-03-01T10:00:05Z");
    assert_eq!(payment["paymentInfo"]["payMethodResponse"]["cardLast4"], "1111");
    assert_eq!(protobuf_json(&events[6])["payout"]["prefundAmount"], "125.25");
}

#[tokio::test]
async fn a_field_that_changed_its_type_arrives_under_its_new_name_alone() {
    let bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::example("subscription-cancelled")).await;
    let period = &protobuf_json(&bridge.events().await[0])["subscription"]["paymentDetails"][0];
    assert_eq!(period["topupDetailsV2"][0]["topupAmount"], "2.00");
    assert_eq!(period["topupDetails"], Value::Null);
}

#[tokio::test]
async fn a_deadline_whose_offset_has_no_colon_is_typed() {
    let body = Body::example("chargeback").set("/result/expiryDateTime", "2026-04-03T08:00:00.000+0800");
    let bridge = Bridge::start().await;
    bridge.waffo().deliver(&body).await;
    let event = &bridge.events().await[0];
    assert_faithful(&body.0, event);
    assert_eq!(protobuf_json(event)["chargeback"]["expiryDateTime"], "2026-04-03T00:00:00Z");
}

/// The tests above are only as good as `assert_faithful`.
#[tokio::test]
async fn the_comparison_notices_a_changed_dropped_or_invented_value() {
    let (bridge, body) = (Bridge::start().await, Body::example("payment"));
    bridge.waffo().deliver(&body).await;
    let event = &bridge.events().await[0];
    let others = [
        body.clone().set("/result/orderAmount", "49.9"),
        body.clone().set("/result/orderStatus", "ORDER_CLOSE"),
        body.clone().set("/result/orderUpdatedAt", "2026-03-01T10:00:05.001Z"),
        body.clone().set("/result/goodsInfo/goodsQuantity", 3),
        body.clone().set("/result/paymentInfo/payMethodResponse", "{}"),
        body.clone().set("/result/novelField", json!({"a": 1})),
        body.remove("/result/userInfo/userId"),
    ];
    for other in others {
        assert!(std::panic::catch_unwind(|| assert_faithful(&other.0, event)).is_err(), "{other}");
    }
}

mod your_own {
    use super::*;

    fn folder_in(variable: &str) -> PathBuf {
        std::env::var_os(variable).ok_or(variable).expect("a folder's absolute path in the variable").into()
    }

    /// Each `*.json` is one body, such as Waffo's portal shows. Findings are printed, and are no failure.
    #[tokio::test]
    #[ignore = "needs a folder of bodies in WAFFO_TEST_BODIES"]
    async fn bodies_lose_nothing() {
        deliver_each(&folder_in("WAFFO_TEST_BODIES")).await;
    }

    /// Each `*.json` is `{"publicKeySpkiBase64", "cases": [{"name", "body", "signature", "valid"}]}`.
    #[tokio::test]
    #[ignore = "needs a folder of signature vectors in WAFFO_TEST_VECTORS"]
    async fn signatures_verify_or_fail_as_marked() {
        for file in json_files(&folder_in("WAFFO_TEST_VECTORS")) {
            let vectors = read_json(&file);
            let key = vectors["publicKeySpkiBase64"].as_str().unwrap();
            let bridge = Setup::one_account().file("waffo.pub", key).start().await;
            let cases = vectors["cases"].as_array().unwrap();
            assert!(!cases.is_empty());
            for case in cases {
                let text = |name: &str| case[name].as_str().unwrap();
                let reply = bridge.waffo().post(text("body"), &[("X-SIGNATURE", text("signature"))]).await;
                println!("{}: {}", text("name"), reply.status);
                if case["valid"].as_bool().unwrap() {
                    reply.assert_success();
                } else {
                    reply.assert_failed(401);
                }
            }
        }
    }
}
