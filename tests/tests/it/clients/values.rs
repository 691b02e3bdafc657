//! Holds a client to `clients/conformance/values.toml`, and to what Rust reads from the same bridge.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use waffo_proto::bridge::v1::SubscribeRequest;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_tests::{Body, Bridge, Proxy, earliest, protobuf_json, soon};

use super::program::Program;

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    example: String,
    set: Map<String, Value>,
    remove: Vec<String>,
    padded_to: Option<usize>,
    event: Map<String, Value>,
    absent: Vec<String>,
    amount: Option<String>,
}

impl Case {
    fn body(&self) -> Body {
        let body = Body::example(&self.example);
        let body = self.set.iter().fold(body, |body, (pointer, value)| body.set(pointer, value.clone()));
        let body = self.remove.iter().fold(body, |body, pointer| body.remove(pointer));
        match self.padded_to {
            Some(bytes) => body.padded_to(bytes),
            None => body,
        }
    }

    fn assert_event(&self, event: &Value) {
        for (pointer, value) in &self.event {
            assert_eq!(event.pointer(pointer), Some(value), "{}: {pointer}", self.name);
        }
        for pointer in &self.absent {
            assert_eq!(event.pointer(pointer), None, "{}: {pointer}", self.name);
        }
    }

    fn assert_line(&self, line: &Value, reference: &Value) {
        self.assert_event(&line["event"]);
        assert!(
            line["event"] == *reference,
            "{}:\n{:.4000}\n{:.4000}",
            self.name,
            line["event"].to_string(),
            reference.to_string()
        );
        let amount = (!line["amount"].is_null()).then(|| line["amount"].as_str().expect("an amount as text"));
        assert_eq!(amount.map(shortest), self.amount.as_deref().map(shortest), "{}", self.name);
    }
}

/// Not every exact type keeps trailing zeros.
fn shortest(amount: &str) -> &str {
    if amount.contains('.') { amount.trim_end_matches('0').trim_end_matches('.') } else { amount }
}

async fn bridge_with_cases() -> (Bridge, Vec<Case>) {
    let cases = super::cases::<Cases>("values.toml").case;
    let bridge = Bridge::start().await;
    for case in &cases {
        bridge.waffo().deliver(case.body()).await;
    }
    (bridge, cases)
}

async fn read_in_rust(bridge: &Bridge, count: usize, include_raw: bool) -> Vec<Value> {
    let mut client = EventServiceClient::new(bridge.channel().await).max_decoding_message_size(64 << 20);
    let request = SubscribeRequest { include_raw, ..earliest() };
    let mut stream = client.subscribe(request).await.expect("a stream").into_inner();
    let mut events = Vec::new();
    while events.len() < count {
        let response = soon("events", stream.message()).await.expect("a live stream").expect("a response");
        events.extend(response.events.iter().map(protobuf_json));
    }
    events
}

pub async fn check(runner: &str) {
    let (bridge, cases) = bridge_with_cases().await;
    let proxy = Proxy::to(bridge.grpc_addr).await;

    let options = json!({"mode": "subscribe", "start": "earliest", "include_raw": true});
    let mut subscriber = Program::runner(runner, &proxy, options);
    for (case, reference) in cases.iter().zip(read_in_rust(&bridge, cases.len(), true).await) {
        case.assert_line(&subscriber.next_json().await, &reference);
    }

    // A group keeps order only within a key.
    let options = json!({"mode": "consume", "group": "g", "start": "earliest"});
    let mut consumer = Program::runner(runner, &proxy, options);
    let mut unread: Vec<_> = cases.iter().zip(read_in_rust(&bridge, cases.len(), false).await).collect();
    while !unread.is_empty() {
        let line = consumer.next_json().await;
        let place = unread.iter().position(|(_, reference)| reference["id"] == line["event"]["id"]);
        let (case, reference) = unread.remove(place.expect("each event once"));
        case.assert_line(&line, &reference);
    }
}

#[tokio::test]
async fn rust_reads_the_values_that_the_cases_state() {
    let (bridge, cases) = bridge_with_cases().await;
    for (case, event) in cases.iter().zip(read_in_rust(&bridge, cases.len(), false).await) {
        case.assert_event(&event);
    }
}
