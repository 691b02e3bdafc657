//! `waffo-bridge import` of the corpus as CSV, into an empty store.

use std::time::Instant;

use anyhow::{Result, ensure};
use waffo_tests::Process;
use waffo_tests::load::Corpus;

use crate::figure::Figure;

pub async fn run(corpus: &Corpus) -> Result<Vec<Figure>> {
    let bridge = corpus.setup().start().await;
    let mut file = csv::Writer::from_path(bridge.setup.folder().join("old.csv"))?;
    corpus.webhooks().try_for_each(|(signature, body)| file.write_record([body, signature]))?;
    file.flush()?;

    let started = Instant::now();
    let mut command = Process::spawn(bridge.cli(&["import", "old.csv"]).current_dir(bridge.setup.folder()));
    let peak = command.peak_until_end().await;
    let (elapsed, said) = (started.elapsed(), command.finish().await.stdout);
    ensure!(said.starts_with(&format!("Imported: {}.", corpus.count())), "{said}");
    Ok(vec![
        Figure::rate("import", corpus.count(), elapsed),
        Figure::megabytes("  command's peak", peak),
        Figure::megabytes("  bridge's peak", bridge.process.memory().peak_mb),
    ])
}
