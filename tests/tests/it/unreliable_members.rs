//! Three members nack, stall and disconnect while the bridge is killed under them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use waffo_proto::bridge::v1::{Delivery, DeliveryFilter, DeliveryStatus, Join};
use waffo_tests::{Bridge, joining};

use crate::fixtures::*;

const EVENTS: usize = 150;
const KEYS: usize = 12;
const ATTEMPTS: u32 = 4;

#[derive(Default)]
struct Journal {
    /// The events of each ordering key, by their place in the log, as they were received.
    received: BTreeMap<String, Vec<usize>>,
    acked: BTreeSet<usize>,
}

/// Nobody ever handles these.
fn is_poison(number: usize) -> bool {
    number % 37 == 5
}

async fn misbehave(bridge: &Bridge, journal: &RefCell<Journal>, mut random: Rng) {
    loop {
        let mut member = bridge.join(Join { max_in_flight: 3, ..joining("shop") }).await;
        loop {
            let batch = member.batch().await;
            let mut journal = journal.borrow_mut();
            let number = |delivery: &Delivery| entity(event(delivery)).parse().expect("a number");
            for delivery in &batch {
                journal
                    .received
                    .entry(event(delivery).ordering_key.clone())
                    .or_default()
                    .push(number(delivery));
            }
            if random.u32(..100) < 6 {
                break;
            }
            for delivery in &batch {
                match random.u32(..100) {
                    ..5 => {} // It stalls, and the deadline passes.
                    roll if roll < 25 || is_poison(number(delivery)) => member.nack(delivery, "no"),
                    _ => {
                        journal.acked.insert(number(delivery));
                        member.ack([delivery]);
                    }
                }
            }
        }
    }
}

async fn survive(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let bodies: Vec<_> =
        (0..EVENTS).map(|n| renewal(&n.to_string(), &format!("S{}", random.usize(..KEYS)))).collect();
    let mut bridge = bridge_with(bodies).await;
    let waits = [Duration::from_millis(10); ATTEMPTS as usize - 1];
    bridge.create_group("shop", &waits, Duration::from_secs(1)).await;

    let journal = RefCell::default();
    for lag in [100, 50, 0] {
        let mut members = Box::pin(join_all([(); 3].map(|()| misbehave(&bridge, &journal, random.fork()))));
        tokio::select! {
            _ = &mut members => {}
            _ = bridge.group_when("shop", |group| group.lag <= lag) => {}
        }
        // The members are still connected, and hold deliveries, when it dies.
        bridge.process.signal(rustix::process::Signal::KILL);
        drop(members);
        bridge.process.finish().await;
        bridge = bridge.setup.start().await;
    }

    let Journal { received, acked } = journal.into_inner();
    for (key, numbers) in &received {
        assert!(numbers.is_sorted(), "seed {seed}: {key} was received as {numbers:?}");
    }
    let rows = bridge.deliveries(DeliveryFilter::default(), 0).await;
    assert_eq!(rows.len(), EVENTS, "seed {seed}");
    for row in &rows {
        let is_settled = match row.status() {
            DeliveryStatus::Success => acked.contains(&row.order_id.parse().expect("a number")),
            _ => row.exhausted && row.attempts == ATTEMPTS,
        };
        assert!(is_settled, "seed {seed}: {row:?}");
    }
    assert!(
        rows.iter().any(|row| row.exhausted) && rows.iter().any(|row| !row.exhausted && row.attempts > 1)
    );
}

#[tokio::test]
async fn every_event_ends_acknowledged_or_exhausted_and_each_key_keeps_its_order() {
    survive(1).await;
}

#[tokio::test]
#[ignore = "takes a minute"]
async fn so_it_does_with_more_seeds() {
    for seed in 2..12 {
        survive(seed).await;
    }
}
