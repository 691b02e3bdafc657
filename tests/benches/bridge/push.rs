//! A push of `standard-webhooks` to an endpoint that answers at once, while the events are coming in.

use std::time::Instant;

use anyhow::{Context, Result};
use waffo_tests::load::{self, Corpus};
use waffo_tests::{Bridge, Handler, push_config};

use crate::figure::Figure;
use crate::{latency, postgres};

const STEADY_RATE: usize = 500;

pub async fn run(corpus: &Corpus, connections: usize) -> Result<Vec<Figure>> {
    let (mut figures, count) = (Vec::new(), corpus.count());
    for (name, settings) in [("pushed beside intake", ""), ("  with concurrency 256", "concurrency = 256")] {
        let ((bridge, handler), started) = (start(corpus, settings).await, Instant::now());
        load::send(corpus, 0..count, bridge.webhook_addr, connections).await?;
        let last = handler.posted(count).await[count - 1].time.into_std();
        figures.push(Figure::rate(name, count, last - started));
    }

    let ((bridge, handler), count) = (start(corpus, "").await, count.min(STEADY_RATE * latency::SECONDS));
    let due = latency::schedule(STEADY_RATE);
    load::send_when_due(corpus, 0..count, bridge.webhook_addr, connections, move |index| Some(due(index)))
        .await?;
    let delays = handler.posted(count).await.into_iter().map(|request| {
        let index = Corpus::index_of(&request.order_id()).context("not our event")?;
        Ok(request.time.into_std() - due(index))
    });
    figures.extend(latency::percentiles(delays.collect::<Result<_>>()?));
    Ok(figures)
}

async fn start(corpus: &Corpus, settings: &str) -> (Bridge, Handler) {
    let handler = Handler::start(async |_| ()).await;
    let setup = postgres::for_round(corpus.setup(), 0);
    let config = postgres::round_config(0) + "\n" + &push_config("shop", &handler.url(), settings);
    (setup.config(config).start().await, handler)
}
