//! Short bodies for the tests of lifecycles and groups, and ways to read what comes back.

use serde_json::{Value, json};
use waffo_proto::bridge::v1::{Delivery, Event};
use waffo_tests::{Body, Bridge};

pub fn notification(event_type: &str, result: Value) -> Body {
    Body(json!({"eventType": event_type, "result": result}))
}

pub fn at(second: u32) -> String {
    format!("2026-03-01T10:00:{second:02}.000Z")
}

pub fn payment(id: &str, status: &str, second: u32) -> Body {
    let result = json!({"acquiringOrderId": id, "orderStatus": status, "orderUpdatedAt": at(second)});
    notification("PAYMENT_NOTIFICATION", result)
}

pub fn paid(id: &str) -> Body {
    payment(id, "PAY_SUCCESS", 0)
}

/// A payment whose ordering key is that of `subscription`.
pub fn renewal(id: &str, subscription: &str) -> Body {
    paid(id).set("/result/subscriptionInfo", json!({"subscriptionId": subscription}))
}

pub fn refund(id: &str, payment: &str) -> Body {
    let result = json!({"acquiringRefundOrderId": id, "acquiringOrderId": payment,
        "refundStatus": "ORDER_FULLY_REFUNDED", "refundAmount": "1.00"});
    notification("REFUND_NOTIFICATION", result)
}

pub fn chargeback(id: &str, payment: &str, status: &str) -> Body {
    let result = json!({"chargebackId": id, "originalOrderId": payment, "chargebackStatus": status});
    notification("CHARGEBACK_NOTIFICATION", result)
}

pub fn subscription(id: &str, status: &str, second: u32) -> Body {
    let result = json!({"subscriptionId": id, "subscriptionStatus": status, "updatedAt": at(second)});
    notification("SUBSCRIPTION_STATUS_NOTIFICATION", result)
}

pub async fn deliver_all(bridge: &Bridge, bodies: impl IntoIterator<Item = Body>) {
    let waffo = bridge.waffo();
    for body in bodies {
        waffo.deliver(body).await;
    }
}

pub async fn bridge_with(bodies: impl IntoIterator<Item = Body>) -> Bridge {
    let bridge = Bridge::start().await;
    deliver_all(&bridge, bodies).await;
    bridge
}

/// Waffo's id of the event's entity.
pub fn entity(event: &Event) -> &str {
    event.entity_key.splitn(3, '/').last().expect("a key has three parts")
}

pub fn entities(events: &[Event]) -> Vec<&str> {
    events.iter().map(entity).collect()
}

pub fn event(delivery: &Delivery) -> &Event {
    delivery.event.as_ref().expect("a delivery has an event")
}

/// Each delivery's entity, attempt and whether it is replayed.
pub fn attempts(deliveries: &[Delivery]) -> Vec<(&str, u32, bool)> {
    deliveries.iter().map(|delivery| (entity(event(delivery)), delivery.attempt, delivery.replayed)).collect()
}
