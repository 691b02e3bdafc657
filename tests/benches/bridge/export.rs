//! `waffo-bridge export` of a whole store, to a file. Every event of the corpus is a charge.

use std::time::Instant;

use anyhow::{Result, ensure};
use waffo_tests::{Bridge, Process};

use crate::figure::Figure;

/// The bridge should have just started, so that its peak is the export's.
pub async fn run(bridge: &Bridge, accounts: &[String], events: usize) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (file, rate, memory) in [
        ("books.csv", "export as CSV", "  command's peak, CSV"),
        ("books.xlsx", "export as xlsx", "  command's peak, xlsx"),
    ] {
        let (folder, started) = (tempfile::tempdir()?, Instant::now());
        let mut command = bridge.cli(&["export", "--account", &accounts.join(","), "--output", file]);
        let mut command = Process::spawn(command.current_dir(folder.path()));
        let peak = command.peak_until_end().await;
        figures.extend([Figure::rate(rate, events, started.elapsed()), Figure::megabytes(memory, peak)]);
        let said = command.finish().await.stderr;
        let rows = said.split("Rows: ").nth(1).and_then(|rest| rest.split('.').next()?.parse().ok());
        ensure!(rows >= Some(events) && folder.path().join(file).exists(), "{said}");
    }
    figures.push(Figure::megabytes("  bridge's peak", bridge.process.memory().peak_mb));
    Ok(figures)
}
