//! Benchmarks of the real binary on loopback: `cargo bench -p waffo-tests -- --help`.
//!
//! A scenario is a module with a `run` that measures once. It is listed in [`Scenario`].

mod figure;
mod group;
mod intake;
mod periods;

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use waffo_tests::load::{BODY_BYTES, Corpus};

use crate::figure::Figure;

/// Measures waffo-bridge, and prints the median of several runs.
#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    scenarios: Vec<Scenario>,
    /// Distinct events in each run. They are signed once, and kept in target/tmp
    #[arg(long, default_value = "100000")]
    events: NonZeroUsize,
    /// Keep-alive connections, each with one request in flight
    #[arg(long, default_value = "64")]
    connections: NonZeroUsize,
    /// Runs of each scenario, each on a new store in the system's temporary folder
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scenario {
    /// Durable events a second into an empty store, and the memory that takes
    Intake,
    /// One group's acks a second and memory while it catches up, and then the time of each kind of search
    Group,
    /// The work for a subscription event with 500 periods, and with 5,000
    Periods,
}

impl Scenario {
    async fn run(self, corpus: &Corpus, options: &Options) -> Result<Vec<Figure>> {
        match self {
            Self::Intake => intake::run(corpus, options.connections.get()).await,
            Self::Group => group::run(corpus, options.connections.get()).await,
            Self::Periods => periods::run().await,
        }
    }
}

// One thread, to leave the rest of the machine to the bridge.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let Options { events, connections, runs, .. } = options;
    println!("{events} events of {BODY_BYTES} bytes, {connections} connections, median of {runs}");
    if cfg!(debug_assertions) {
        println!("This is a debug build: its figures say nothing about a release.");
    }
    let corpus = Corpus::load(Path::new(env!("CARGO_TARGET_TMPDIR")), events.get())?;

    let scenarios =
        if options.scenarios.is_empty() { Scenario::value_variants() } else { &options.scenarios };
    for scenario in scenarios {
        println!("\n{scenario:?}");
        let mut results = Vec::new();
        for _ in 0..runs.get() {
            results.push(scenario.run(&corpus, &options).await?);
        }
        figure::print_medians(&results);
    }
    Ok(())
}
