//! A reader that stops costs bounded memory, and delays neither intake nor other readers.

use serde_json::json;
use waffo_tests::{Body, Bridge, earliest, joining, latest, order_id, order_ids, soon};

use crate::fixtures::{HOUR, fill_every_buffer, frozen_subscriber};

/// More than the store has connections to read with, so that holding one each would starve the rest.
const STUCK_SUBSCRIBERS: usize = 6;

/// The stuck readers are not read until the others are done, so whatever waits for them waits for ever.
#[tokio::test]
async fn stuck_readers_delay_nobody_and_miss_nothing() {
    let bridge = Bridge::start().await;
    let _frozen = frozen_subscriber(&bridge).await;
    let mut stuck = Vec::new();
    for _ in 0..STUCK_SUBSCRIBERS {
        stuck.push(bridge.subscribe(latest()).await);
    }
    bridge.create_group("stuck", &[], HOUR).await;
    let mut stuck_member = bridge.join(joining("stuck")).await;
    let mut live = bridge.subscribe(latest()).await;
    drop(bridge.subscribe(earliest()).await);

    let filled = soon("intake, past stuck readers", fill_every_buffer(&bridge));
    let (sent, read_live) = tokio::join!(filled, live.take(40));
    assert_eq!(order_ids(&read_live), sent);

    // Every stuck reader's buffers are full. Intake, and old and new readers of both sorts, still work.
    soon("intake, with every buffer full", bridge.waffo().deliver(Body::payment("last"))).await;
    assert_eq!(order_id(&live.next().await), "last");
    assert_eq!(bridge.subscribe(earliest()).await.until("last").await.len(), 41);
    bridge.create_group("live", &[], HOUR).await;
    bridge.join(joining("live")).await.take(42).await;

    // A reader that gets this event erased had not been sent it by now, and so was truly stuck.
    bridge.caller("").await.ask("Erase", json!({ "entity": "last" })).await;
    for mut subscriber in stuck {
        assert_eq!(order_ids(&subscriber.take(40).await), sent);
        assert!(subscriber.next().await.erased, "the buffers held everything, so nobody was stuck");
    }
    let held = stuck_member.take(42).await;
    assert!(held.iter().all(|delivery| delivery.attempt == 1));
    assert!(held[41].event.as_ref().unwrap().erased, "the member was not stuck");
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes"]
async fn memory_stays_flat_while_100_000_events_pass_stuck_readers() {
    use waffo_tests::load::{self, Corpus};

    const EVENTS: usize = 100_000;
    /// By now every buffer and cache is full.
    const WARM: usize = 30_000;

    async fn read_ids(subscriber: &mut waffo_tests::Subscriber, count: usize) -> Vec<String> {
        let mut ids = Vec::new();
        for _ in 0..count {
            ids.push(order_id(&subscriber.next().await).to_owned());
        }
        ids
    }

    let corpus = Corpus::load(env!("CARGO_TARGET_TMPDIR").as_ref(), EVENTS).unwrap();
    let bridge = corpus.setup().start().await;
    let _frozen = frozen_subscriber(&bridge).await;
    let mut stuck = bridge.subscribe(latest()).await;
    let mut live = bridge.subscribe(latest()).await;

    let (mut read_live, mut memory) = (Vec::new(), Vec::new());
    for part in [0..WARM, WARM..EVENTS] {
        let reading = read_ids(&mut live, part.len());
        let (sent, read) = tokio::join!(load::send(&corpus, part, bridge.webhook_addr, 64), reading);
        sent.unwrap();
        read_live.extend(read);
        memory.push(bridge.process.memory().resident_mb);
    }
    println!("resident MB after {WARM} and {EVENTS} events: {memory:.1?}");
    // Holding the bodies in between would take 105 MB for each reader.
    assert!(memory[1] - memory[0] < 20.0, "{memory:.1?}");

    assert!(read_ids(&mut stuck, EVENTS).await == read_live, "the stuck reader saw another log");
    assert_eq!(read_live.iter().collect::<std::collections::HashSet<_>>().len(), EVENTS);
}
