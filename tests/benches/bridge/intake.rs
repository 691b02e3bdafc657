//! Durable intake: default settings, an empty store and no subscriber.

use anyhow::Result;
use waffo_tests::load::{self, Corpus};
use waffo_tests::{Bridge, earliest};

use crate::figure::Figure;

pub async fn run(corpus: &Corpus, connections: usize) -> Result<Vec<Figure>> {
    let mut bridge = corpus.setup().start().await;
    let elapsed = load::send(corpus, 0..corpus.count(), bridge.webhook_addr, connections).await?;
    let memory = bridge.process.memory();

    // A rate counts only if every acknowledged event outlives the process.
    bridge.process.kill().await;
    read_back(&bridge.setup.start().await, corpus.count()).await;

    Ok(vec![
        Figure {
            name: "durable intake",
            value: corpus.count() as f64 / elapsed.as_secs_f64(),
            unit: "events/s",
        },
        Figure { name: "peak memory", value: memory.peak_mb, unit: "MB" },
    ])
}

async fn read_back(bridge: &Bridge, count: usize) {
    let mut subscriber = bridge.subscribe(earliest()).await;
    for _ in 0..count {
        subscriber.next().await;
    }
}
