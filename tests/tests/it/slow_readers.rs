//! A reader that stops costs bounded memory, and delays neither intake nor other readers.

use waffo_tests::{Bridge, earliest, latest, order_ids};

use crate::fixtures::{fill_every_buffer, frozen_subscriber};

#[tokio::test]
async fn stuck_readers_delay_nobody_and_miss_nothing() {
    let bridge = Bridge::start().await;
    let _frozen = frozen_subscriber(&bridge).await;
    let mut stuck = bridge.subscribe(latest()).await;
    let mut live = bridge.subscribe(latest()).await;
    drop(bridge.subscribe(earliest()).await);

    let (sent, read_live) = tokio::join!(fill_every_buffer(&bridge), live.take(40));
    assert_eq!(order_ids(&read_live), sent);
    assert_eq!(order_ids(&stuck.take(40).await), sent);
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes"]
async fn memory_stays_flat_while_100_000_events_pass_stuck_readers() {
    use waffo_tests::load::{self, Corpus};
    use waffo_tests::order_id;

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
