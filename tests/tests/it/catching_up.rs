//! `until_caught_up`: a stream that ends where the log did when it opened.

use tonic::Code;
use waffo_proto::bridge::v1::SubscribeRequest;
use waffo_tests::{Body, Bridge, Subscriber, after, earliest, latest, order_id, run};

use crate::fixtures::{bridge_with, fill_every_buffer, paid, refund};

async fn open(bridge: &Bridge, request: SubscribeRequest) -> Subscriber {
    bridge.subscribe(SubscribeRequest { until_caught_up: true, ..request }).await
}

/// The order ids up to a clean end, and the last cursor.
async fn read_out(mut subscriber: Subscriber) -> (Vec<String>, String) {
    let mut ids = Vec::new();
    loop {
        match subscriber.try_next().await {
            Ok(event) => ids.push(order_id(&event).to_owned()),
            Err(end) => {
                assert_eq!(end.code(), Code::Ok, "{end}");
                return (ids, subscriber.cursor);
            }
        }
    }
}

#[tokio::test]
async fn each_run_of_a_batch_job_takes_up_where_the_last_ended() {
    let bridge = Bridge::start().await;
    let (ids, cursor) = read_out(open(&bridge, earliest()).await).await;
    assert!(ids.is_empty());

    bridge.waffo().deliver(paid("A1")).await;
    bridge.waffo().deliver(paid("A2")).await;
    let (ids, cursor) = read_out(open(&bridge, after(&cursor)).await).await;
    assert_eq!(ids, ["A1", "A2"]);
    for request in [after(&cursor), latest()] {
        assert_eq!(read_out(open(&bridge, request).await).await, (vec![], cursor.clone()));
    }
}

#[tokio::test]
async fn the_last_cursor_is_past_what_the_filters_skip() {
    let bridge = bridge_with([paid("A1"), refund("R1", "A1")]).await;
    let end = bridge.subscribe(latest()).await.cursor;
    for (kind, expected) in [("payment", &["A1"][..]), ("payout", &[])] {
        let request = SubscribeRequest { kinds: vec![kind.into()], ..earliest() };
        let (ids, cursor) = read_out(open(&bridge, request).await).await;
        assert_eq!(ids, expected);
        assert_eq!(cursor, end);
    }
}

#[tokio::test]
async fn what_arrives_while_it_reads_is_left_for_the_next_run() {
    let bridge = Bridge::start().await;
    let stored = fill_every_buffer(&bridge).await;
    let stalled = open(&bridge, SubscribeRequest { include_raw: true, ..earliest() }).await;
    bridge.waffo().deliver(Body::payment("late")).await;

    let (ids, cursor) = read_out(stalled).await;
    assert_eq!(ids, stored);
    assert_eq!(read_out(open(&bridge, after(&cursor)).await).await.0, ["late"]);
}

#[tokio::test]
async fn tail_reads_the_whole_log_and_says_how_to_go_on() {
    let bridge = bridge_with([paid("A1"), paid("A2")]).await;
    let first = run(&mut bridge.cli(&["tail", "--until-caught-up"])).await;
    let cursor = first.stderr.split_whitespace().last().unwrap().to_owned();
    assert_eq!(first.success().lines().count(), 2);

    bridge.waffo().deliver(paid("A3")).await;
    let second = run(&mut bridge.cli(&["tail", "--until-caught-up", "--after", &cursor])).await.success();
    assert!(second.lines().count() == 1 && second.contains("A3"), "{second}");
}
