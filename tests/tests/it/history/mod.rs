//! History is never news: importing, `adopted_at`, and the whole switch from an old handler.

mod adopted;
mod importing;
mod switch;
mod year;

use serde_json::json;
use waffo_proto::bridge::v1::{Event, SubscribeRequest};
use waffo_tests::{Body, Bridge, Output, WAFFO_KEY, earliest, run};

/// A line of JSON Lines, as an old system would have kept it.
fn row(body: &Body, receive_time: Option<String>) -> String {
    let body = body.to_string();
    format!(
        "{}\n",
        json!({"signature": WAFFO_KEY.sign(body.as_bytes()), "body": body, "receive_time": receive_time})
    )
}

async fn import(bridge: &Bridge, file: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    let setup = bridge.setup.clone().file("old", file);
    run(bridge.cli(&["import", "old"]).args(flags).current_dir(setup.folder())).await
}

async fn import_all(bridge: &Bridge, bodies: impl IntoIterator<Item = Body>) {
    import(bridge, String::from_iter(bodies.into_iter().map(|body| row(&body, None))), &[]).await.success();
}

/// What a stream has up to now.
async fn streamed(bridge: &Bridge, include_history: bool) -> Vec<Event> {
    let mut subscriber =
        bridge.subscribe(SubscribeRequest { include_history, until_caught_up: true, ..earliest() }).await;
    let mut events = Vec::new();
    loop {
        match subscriber.try_next().await {
            Ok(event) => events.push(event),
            Err(end) => break assert_eq!(end.code(), tonic::Code::Ok),
        }
    }
    events
}
