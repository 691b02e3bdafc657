//! Everything that is measured on a large SQLite store. Filling it takes minutes, so that is done once.

use std::fs;
use std::time::Instant;

use anyhow::Result;
use waffo_tests::Setup;
use waffo_tests::load::{BODY_BYTES, Corpus};

use crate::figure::Figure;
use crate::report::{Report, Section};
use crate::{Options, console, group, intake, interfaces, subscribers};

pub const MEMORY: &str = "peak memory";
pub const DISK: &str = "disk against body";

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let [stored, events, connections, runs] =
        [options.stored, options.events, options.connections, options.runs].map(usize::from);
    let total = stored + runs * events;
    let corpus = Corpus::load(&options.cache, total + events)?;
    let mut bridge = corpus.setup().start().await;

    for (section, part) in
        [(Section::FillingTenth, 0..stored / 10), (Section::FillingRest, stored / 10..stored)]
    {
        let mut figures = intake::measure(&bridge, &corpus, part.clone(), connections).await?;
        let memory = bridge.process.memory();
        figures.extend([
            Figure { name: "now stored", value: part.end as f64, unit: "events" },
            Figure::megabytes(MEMORY, memory.peak_mb),
            Figure::megabytes("resident memory", memory.resident_mb),
        ]);
        report.add(section, &[figures]);
    }

    let (mut into_large, mut into_empty) = (Vec::new(), Vec::new());
    for part in (stored..total).step_by(events).map(|first| first..first + events) {
        into_large.push(intake::measure(&bridge, &corpus, part.clone(), connections).await?);
        into_empty.push(intake::measure(&corpus.setup().start().await, &corpus, part, connections).await?);
    }
    report.add(Section::LargeIntake, &into_large);
    report.add(Section::EmptyInTurn, &into_empty);

    // Each new process also holds none of the memory that intake took, which would hide the group's.
    let mut results = Vec::new();
    for _ in 0..runs {
        bridge.process.terminate().await.success();
        let started = Instant::now();
        bridge = bridge.setup.start().await;
        results.push(vec![Figure::time("start-up", started.elapsed())]);
    }
    report.add(Section::LargeStartUp, &results);
    report.add(Section::LargeDisk, &[disk(&bridge.setup, total)?]);

    let (figures, samples) = group::run(&bridge, total).await?;
    report.add(Section::LargeGroup, &[figures]);
    report.add(Section::LargeReplay, &[vec![subscribers::replay(&bridge, total).await?]]);
    report.add(Section::LargeConsole, &[console::run(&bridge, &samples).await?]);
    let figures = interfaces::run(&bridge, &corpus, total..total + events, connections).await?;
    report.add(Section::LargeInterfaces, &[figures]);
    Ok(())
}

/// Counts the store's side files too.
fn disk(setup: &Setup, events: usize) -> Result<Vec<Figure>> {
    let mut bytes = 0;
    for entry in fs::read_dir(setup.folder())? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(setup.location()) {
            bytes += entry.metadata()?.len();
        }
    }
    let each = bytes as f64 / events as f64;
    Ok(vec![
        Figure { name: "size of an event", value: each, unit: "bytes" },
        Figure { name: DISK, value: each / BODY_BYTES as f64, unit: "times" },
    ])
}
