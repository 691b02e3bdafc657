//! An authentic body is never refused for its shape, and loses nothing on its way to a subscriber.
//! The codec's own tests cover each kind of drift in depth.

use serde_json::json;
use waffo_proto::bridge::v1::{Event, FindingKind};
use waffo_tests::{Body, Bridge, assert_faithful, findings, order_id, protobuf_json};

async fn through_the_bridge(body: impl Into<Vec<u8>>) -> Event {
    let (bridge, body) = (Bridge::start().await, body.into());
    bridge.waffo().deliver(body.clone()).await;
    let [event] = bridge.events().await.try_into().expect("one event");
    assert_eq!(event.raw_body, body);
    event
}

#[tokio::test]
async fn each_departure_is_a_finding_and_the_rest_is_typed() {
    let body = Body::payment("A1")
        .set("/result/goodsInfo/goodsName", json!(["a", "list"]))
        .set("/result/loyalty", json!({"points": 12}))
        .set("/result/orderAmount", "lots")
        .set("/result/orderFailedReason", "{broken")
        .set("/result/orderStatus", "PAY_ON_HOLD")
        .set("/result/orderUpdatedAt", "yesterday")
        .set("/result/paymentInfo/payMethodResponse", r#"{"cardLast4":"1111","cardTier":"GOLD"}"#);
    let event = through_the_bridge(&body).await;
    assert_eq!(
        findings(&event),
        [
            ("/result/goodsInfo/goodsName", FindingKind::WrongType),
            ("/result/loyalty", FindingKind::UnknownField),
            ("/result/orderAmount", FindingKind::WrongFormat),
            ("/result/orderFailedReason", FindingKind::BrokenEmbeddedJson),
            ("/result/orderStatus", FindingKind::UnknownEnumValue),
            ("/result/orderUpdatedAt", FindingKind::WrongFormat),
            ("/result/paymentInfo/payMethodResponse/cardTier", FindingKind::UnknownField),
        ]
    );
    assert_eq!((order_id(&event), event.status.as_str()), ("A1", "PAY_ON_HOLD"));
    assert_faithful(&body.0, &event);
}

#[tokio::test]
async fn an_amount_sent_as_a_number_keeps_its_text() {
    let body = Body::payment("A1").set("/result/orderAmount", "AMOUNT").to_string();
    let event = through_the_bridge(body.replace(r#""AMOUNT""#, "12345678901234567890.10")).await;
    assert_eq!(protobuf_json(&event)["payment"]["orderAmount"], "12345678901234567890.10");
    assert_eq!(findings(&event), []);
}

#[tokio::test]
async fn a_bad_character_costs_that_character_alone() {
    let body = Body::payment("A\0").set("/result/orderDescription", "Gift HALF!").to_string();
    let event = through_the_bridge(body.replace("HALF", r"\ud83c")).await;
    assert_eq!(order_id(&event), "A\0");
    assert_eq!(protobuf_json(&event)["payment"]["orderDescription"], "Gift \u{fffd}!");
    assert_eq!(findings(&event), [("/result/orderDescription", FindingKind::DamagedText)]);
}

#[tokio::test]
async fn an_unknown_event_type_is_delivered_whole() {
    let body = Body(json!({"eventType": "WALLET_NOTIFICATION", "result": {"balance": "1.50"}}));
    let event = through_the_bridge(&body).await;
    assert_eq!((event.kind.as_str(), &event.payload), ("unknown", &None));
    assert!(event.findings.iter().any(|finding| finding.kind() == FindingKind::UnknownEventType));
    assert_faithful(&body.0, &event);
}

#[tokio::test]
async fn signed_bytes_that_are_no_notification_are_still_an_event() {
    let deep = "[".repeat(100_000);
    for body in [&b""[..], b"[]", b"plain text", b"\xff\xfe", deep.as_bytes()] {
        let event = through_the_bridge(body).await;
        assert_eq!((event.kind.as_str(), &event.payload), ("unknown", &None));
        assert!(event.findings.iter().any(|finding| finding.kind() == FindingKind::NotANotification));
    }
}
