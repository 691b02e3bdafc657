//! Intake while ten subscribers follow it, and replay to one.
//!
//! The subscribers share their cores with the bridge, so they count events and leave them undecoded.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use prost::bytes::Bytes;
use tokio::task::JoinHandle;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Request, Streaming};
use tonic_prost::ProstCodec;
use waffo_tests::load::{self, Corpus};
use waffo_tests::{Bridge, earliest, soon};

use crate::figure::Figure;

pub const INTAKE: &str = "intake with ten";
pub const REPLAY: &str = "replay to one";
const SUBSCRIBERS: usize = 10;

pub async fn run(corpus: &Corpus, connections: usize) -> Result<Vec<Figure>> {
    let (bridge, count) = (corpus.setup().start().await, corpus.count());
    let counters = try_join_all((0..SUBSCRIBERS).map(|_| Counter::open(&bridge, count))).await?;
    let elapsed = load::send(corpus, 0..count, bridge.webhook_addr, connections).await?;
    let ended = Instant::now();
    let slowest = counters.iter().map(|counter| counter.seen.load(Ordering::Relaxed)).fold(count, usize::min);
    try_join_all(counters.into_iter().map(Counter::finish)).await?;
    let late = ended.elapsed();
    Ok(vec![
        Figure::rate(INTAKE, count, elapsed),
        Figure { name: "slowest was behind", value: (count - slowest) as f64, unit: "events" },
        Figure::time("  caught up after", late),
        Figure::rate("until all ten had it", count, elapsed + late),
    ])
}

/// Reads a log of `count` events from its start.
pub async fn replay(bridge: &Bridge, count: usize) -> Result<Figure> {
    let started = Instant::now();
    Counter::open(bridge, count).await?.finish().await?;
    Ok(Figure::rate(REPLAY, count, started.elapsed()))
}

/// `SubscribeResponse`, with each event left as bytes.
#[derive(prost::Message)]
struct Undecoded {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    events: Vec<Bytes>,
}

/// A subscriber, on a connection of its own, that expects an exact number of events.
struct Counter {
    seen: Arc<AtomicUsize>,
    reading: JoinHandle<Result<()>>,
}

impl Counter {
    async fn open(bridge: &Bridge, count: usize) -> Result<Self> {
        let mut client = tonic::client::Grpc::new(bridge.channel().await);
        client.ready().await?;
        let path = PathAndQuery::from_static("/waffo.bridge.v1.EventService/Subscribe");
        let stream = client.server_streaming(Request::new(earliest()), path, ProstCodec::default()).await?;
        let seen = Arc::default();
        Ok(Self { reading: tokio::spawn(read(stream.into_inner(), count, Arc::clone(&seen))), seen })
    }

    async fn finish(self) -> Result<()> {
        self.reading.await?
    }
}

async fn read(mut stream: Streaming<Undecoded>, count: usize, seen: Arc<AtomicUsize>) -> Result<()> {
    let mut total = 0;
    while total < count {
        total += soon("the next event", next_events(&mut stream)).await?;
        seen.store(total, Ordering::Relaxed);
    }
    ensure!(total == count, "a subscriber received {total} events of {count}");
    Ok(())
}

/// Passes over heartbeats, so that a lost event ends in a failure and not in an endless wait.
async fn next_events(stream: &mut Streaming<Undecoded>) -> Result<usize> {
    loop {
        let response = stream.message().await?.context("the stream ended")?;
        if !response.events.is_empty() {
            return Ok(response.events.len());
        }
    }
}
