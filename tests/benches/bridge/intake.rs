//! Durable intake with default settings and no subscriber, into an empty store, and replay of what it stored.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use waffo_proto::bridge::v1::ListDriftRequest;
use waffo_tests::Bridge;
use waffo_tests::load::{self, Corpus};

use crate::figure::Figure;
use crate::subscribers;

pub const DURABLE: &str = "durable intake";
pub const WITH_INDEXING: &str = "  with indexing";

pub async fn run(corpus: &Corpus, connections: usize) -> Result<Vec<Figure>> {
    let mut bridge = corpus.setup().start().await;
    let mut figures = measure(&bridge, corpus, 0..corpus.count(), connections).await?;
    figures.push(Figure::megabytes("peak memory", bridge.process.memory().peak_mb));

    // A rate counts only if every acknowledged event outlives the process.
    bridge.process.kill().await;
    figures.push(subscribers::replay(&bridge.setup.start().await, corpus.count()).await?);
    Ok(figures)
}

/// Sends part of the corpus, and waits for the look-ups, which are written behind the acknowledgement.
pub async fn measure(
    bridge: &Bridge,
    corpus: &Corpus,
    part: Range<usize>,
    connections: usize,
) -> Result<Vec<Figure>> {
    let (count, mut admin) = (part.len(), bridge.admin().await);
    let elapsed = load::send(corpus, part, bridge.webhook_addr, connections).await?;
    let ended = Instant::now();
    // The drift report waits for the index.
    admin.list_drift(ListDriftRequest::default()).await?;
    let late = ended.elapsed();
    Ok(vec![
        Figure::rate(DURABLE, count, elapsed),
        Figure::rate(WITH_INDEXING, count, elapsed + late),
        Figure::time("  indexed after", late),
    ])
}
