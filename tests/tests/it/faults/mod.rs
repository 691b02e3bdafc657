//! Seeded faults under steady traffic, on each store, and a check of the history that they leave.
//!
//! `WAFFO_TEST_FAULTS` sets how many each store gets, and `WAFFO_TEST_SEED` which. A seed fixes the faults
//! and their order, but not how they interleave with the traffic.

mod actors;
mod broken_histories;
mod cluster;
mod history;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use waffo_proto::bridge::v1::{DeliveryFilter, DeliveryStatus};
use waffo_tests::{Bridge, Database, Postgres, earliest};

use self::actors::{GROUP, PUSH, entry};
use self::cluster::Cluster;
use self::history::{ATTEMPTS, Ending, History};
use crate::fixtures::LAZY_COMMITS;

const READERS: usize = 2;
const MEMBERS: usize = 3;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a while"]
async fn sqlite_keeps_its_promises() {
    run(None).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_keeps_its_promises() {
    run(Some(Postgres::start(LAZY_COMMITS).database())).await;
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

async fn run(database: Option<Database>) {
    let store = if database.is_some() { "PostgreSQL" } else { "SQLite" };
    let (faults, seed) = (setting("WAFFO_TEST_FAULTS", 25), setting("WAFFO_TEST_SEED", 1));
    let mut random = Rng::with_seed(seed);
    let mut cluster = Cluster::start(database, random.fork()).await;
    let waits = [Duration::from_millis(20); ATTEMPTS as usize - 1];
    cluster.replicas[0].bridge.create_group(GROUP, &waits, Duration::from_secs(2)).await;

    let (scene, stop, mut consumers) = (cluster.scene.clone(), Arc::new(Notify::new()), JoinSet::new());
    scene.history().readers = vec![Vec::new(); READERS];
    for reader in 0..READERS {
        consumers.spawn(scene.clone().play_reader(reader, random.fork()));
    }
    for _ in 0..MEMBERS {
        consumers.spawn(scene.clone().play_member(random.fork()));
    }
    let waffo = tokio::spawn(scene.clone().play_waffo(random.fork(), stop.clone()));

    // Dealt like cards, so that even a short round has every kind.
    let mut deck = Vec::new();
    for number in 1..=faults {
        if deck.is_empty() {
            deck = cluster.faults();
            random.shuffle(&mut deck);
        }
        let fault = deck.pop().expect("a fault");
        println!("{store}, fault {number}: {fault:?}");
        sleep(Duration::from_millis(random.u64(50..250))).await;
        cluster.suffer(fault, &mut random).await;
    }
    stop.notify_one();
    waffo.await.expect("only the replies that Waffo expects");

    let history = conclude(&cluster).await;
    while let Some(ended) = consumers.try_join_next() {
        ended.expect("no consumer panics");
    }
    let endings = history.endings.iter().chain(history.push_endings.iter().flatten());
    let exhausted = endings.filter(|(_, ending)| **ending != Ending::Succeeded).count();
    let (sent, acknowledged, stored) = (history.sent.len(), history.acknowledged.len(), history.log.len());
    println!(
        "{store}, seed {seed}: {faults} faults; {sent} sent, {acknowledged} acknowledged, {stored} stored, {exhausted} exhausted"
    );
    let violations = history.violations();
    assert!(
        violations.is_empty(),
        "{} violations, first {:?}",
        violations.len(),
        &violations[..violations.len().min(20)]
    );
    assert!(acknowledged > sent / 2 && exhausted < stored / 10, "too little got through to prove anything");
}

/// Lets the consumers finish, and adds the log and the group's account of it to the history.
async fn conclude(cluster: &Cluster) -> History {
    let (scene, bridge) = (&cluster.scene, &cluster.replicas[0].bridge);
    let (last, body) = scene.new_event();
    assert!(scene.attempt(0, &last, &body.to_string()).await);
    let (mut subscriber, mut log) = (bridge.subscribe(earliest()).await, vec![]);
    while log.last().is_none_or(|entry: &history::Entry| entry.order != last) {
        log.push(entry(&subscriber.next().await));
    }

    // Waits for as long as they make progress. Whoever is still behind then is for the checker to name.
    let (mut least, mut progressed_at) = (usize::MAX, Instant::now());
    while least > 0 && progressed_at.elapsed() < Duration::from_secs(30) {
        sleep(Duration::from_millis(500)).await;
        let unread: usize =
            scene.history().readers.iter().map(|read| log.len().saturating_sub(read.len())).sum();
        let behind = unread + (bridge.group(GROUP).await.lag + bridge.group(PUSH).await.lag) as usize;
        if behind < least {
            println!("the consumers are {behind} behind");
            (least, progressed_at) = (behind, Instant::now());
        }
    }
    let (endings, push_endings) = (endings(bridge, GROUP).await, Some(endings(bridge, PUSH).await));
    History { log, endings, push_endings, ..scene.history().clone() }
}

async fn endings(bridge: &Bridge, group: &str) -> HashMap<String, Ending> {
    let records = bridge.deliveries(DeliveryFilter { group: group.into(), ..Default::default() }, 500).await;
    let endings = records.into_iter().filter_map(|record| match record.status() {
        DeliveryStatus::Success => Some((record.order_id, Ending::Succeeded)),
        _ => record.exhausted.then_some((record.order_id, Ending::Exhausted { attempts: record.attempts })),
    });
    endings.collect()
}
