//! Benchmarks of the real binary on loopback: `cargo bench -p waffo-tests -- --help`.
//!
//! A scenario is a module with a `run` that measures once. It is listed in [`Scenario`]. Only `large`
//! decides for itself what to repeat.

mod asking;
mod beside_groups;
mod ceiling;
mod codec;
mod console;
mod export;
mod figure;
mod group;
mod import;
mod intake;
mod interfaces;
mod large;
mod latency;
mod look_ups;
mod periods;
mod postgres;
mod privacy;
mod push;
mod report;
mod rivals;
mod sides;
mod subscribers;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum};
use waffo_tests::load::{BODY_BYTES, Corpus};
use waffo_tests::{Postgres, Setup};

use crate::figure::Figure;
use crate::report::{Report, Section};

// As in the bridge, so that the ceiling and the codec are measured alike.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A lifetime in the benchmark is seconds, so PostgreSQL must look for room to reuse that often too.
const OFTEN_VACUUMED: &str = "autovacuum_naptime = 1";

/// Measures waffo-bridge, and prints the median of several runs and then the ratios between them.
#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    scenarios: Vec<Scenario>,
    /// Distinct events in each run
    #[arg(long, default_value = "30000")]
    events: NonZeroUsize,
    /// Events that `large`, `asking` and `look-ups` fill their stores with. Each takes up to 2 KB of memory here, and 5 KB of disk in all
    #[arg(long, default_value = "1000000")]
    stored: NonZeroUsize,
    /// Events that `postgres` fills the store with, by sending the same ones to several accounts [default: --events]
    #[arg(long)]
    stored_in_postgres: Option<NonZeroUsize>,
    /// Where the signed bodies are kept, so that each is signed only once
    #[arg(long, value_name = "DIR", default_value = env!("CARGO_TARGET_TMPDIR"))]
    cache: PathBuf,
    /// Keep-alive connections, each with one request in flight
    #[arg(long, default_value = "64")]
    connections: NonZeroUsize,
    /// Runs of each scenario, each on a new store in the system's temporary folder
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// Send the simulator's stories in place of plain payments. It suits `rivals` and `rivals-at-four`
    #[arg(long)]
    stories: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
    /// How `ceiling` starts its server
    #[arg(long, hide = true)]
    serve_ceiling: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
enum Scenario {
    /// Durable events a second into an empty store, the memory that takes, and replay to one subscriber
    Intake,
    /// The bridge on each store, beside Go with Valkey and Go with PostgreSQL. Needs go and valkey-server
    Rivals,
    /// The same at 4 connections
    RivalsAtFour,
    /// Intake at 4 connections beside busy groups and a stuck member, the cost of idle groups, and a large resend
    Groups,
    /// The same on PostgreSQL
    GroupsPostgres,
    /// The official Python SDK behind two uvicorn workers, with and without a synced insert. Needs python3
    Python,
    /// Go's standard library behind net/http, with and without a synced insert. Needs go and a C compiler
    Go,
    /// axum that only verifies
    Ceiling,
    /// Intake with ten live subscribers
    Subscribers,
    /// One store of --stored events: memory, intake, start-up, disk, a group, searches, replay, the console and `interfaces`
    Large,
    /// The cost of decode, facts and canonical, for a payment and for 50, 500 and 5,000 periods
    Codec,
    /// The work for a subscription event with 500 periods, and with 5,000
    Periods,
    /// Time from Waffo to a reader, at 1,000 events a second on SQLite
    Latency,
    /// Durable events a second into PostgreSQL, empty and then filled
    Postgres,
    /// Time from Waffo to a reader on another replica, at 500 events a second on PostgreSQL
    Replicas,
    /// GetEntity, ListEntities and the export on SQLite, with a tenth of --stored events and then with all
    Asking,
    /// The same on PostgreSQL
    AskingPostgres,
    /// Look-ups by the merchant's ids, with a tenth of --stored events and then with all
    LookUps,
    /// JSON, the commands and each client. Needs the runners that each client's `check` builds
    Interfaces,
    /// Events a second through a push, and the time from Waffo to its endpoint at 500 a second
    Push,
    /// Rows a second through `import`, and the memory that takes
    Import,
    /// Intake's latency and the store's size at 1,000 events a second, over ten lifetimes of a retention policy
    Retention,
    /// The same at 500 a second on PostgreSQL
    RetentionPostgres,
    /// The time and memory to erase a user who has --events payments, and one who has a tenth of that
    Erasure,
}

impl Scenario {
    async fn run(self, corpus: &Corpus, options: &Options) -> Result<Vec<Figure>> {
        let connections = options.connections.get();
        match self {
            Self::Intake => intake::run(corpus, connections).await,
            Self::Rivals => rivals::run(corpus, connections).await,
            Self::RivalsAtFour => rivals::run(corpus, 4).await,
            Self::Groups => beside_groups::run(corpus, false).await,
            Self::GroupsPostgres => beside_groups::run(corpus, true).await,
            Self::Python => sides::python(corpus, connections).await,
            Self::Go => sides::go(corpus, connections).await,
            Self::Ceiling => sides::ceiling(corpus, connections).await,
            Self::Subscribers => subscribers::run(corpus, connections).await,
            Self::Large => bail!("it repeats its parts itself"),
            Self::Codec => codec::run(),
            Self::Periods => periods::run(corpus.count()).await,
            Self::Latency => latency::on_one_bridge(corpus, connections).await,
            Self::Postgres => {
                let stored = options.stored_in_postgres.unwrap_or(options.events);
                postgres::run(corpus, connections, stored.get()).await
            }
            Self::Asking => {
                asking::run(corpus, corpus.setup().sqlite(), connections, options.stored.get()).await
            }
            Self::AskingPostgres => {
                let setup = corpus.setup().postgres(&Postgres::start("").database());
                asking::run(corpus, setup, connections, options.stored.get()).await
            }
            Self::LookUps => look_ups::run(options.stored.get()).await,
            Self::Interfaces => {
                interfaces::run(&corpus.setup().start().await, corpus, 0..corpus.count(), connections).await
            }
            Self::Push => push::run(corpus, connections).await,
            Self::Import => import::run(corpus).await,
            Self::Retention => {
                privacy::retention(corpus, || Setup::bare().sqlite(), connections, 1_000).await
            }
            Self::RetentionPostgres => {
                let store = || Setup::bare().postgres(&Postgres::start(OFTEN_VACUUMED).database());
                privacy::retention(corpus, store, connections, 500).await
            }
            Self::Erasure => privacy::erasure(options.events.get()).await,
            Self::Replicas => latency::across_replicas(corpus, connections).await,
        }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    options.serve_ceiling.map_or_else(|| measure(&options), ceiling::serve)
}

// One thread, to leave the rest of the machine to the bridge.
#[tokio::main(flavor = "current_thread")]
async fn measure(options: &Options) -> Result<()> {
    let Options { events, connections, runs, .. } = options;
    println!("{events} events of {BODY_BYTES} bytes, {connections} connections, median of {runs}");
    if cfg!(debug_assertions) {
        println!("This is a debug build: its figures say nothing about a release.");
    }
    let corpus = if options.stories {
        rivals::stories(events.get()).await?
    } else {
        Corpus::load(&options.cache, events.get())?
    };

    let scenarios =
        if options.scenarios.is_empty() { Scenario::value_variants() } else { &options.scenarios };
    let (large, small): (Vec<Scenario>, _) = scenarios.iter().partition(|each| **each == Scenario::Large);
    // One scenario's error, such as a missing tool, does not cost the others their figures.
    let mut results: Vec<Result<Vec<_>>> = small.iter().map(|_| Ok(Vec::new())).collect();
    // The scenarios take turns, so that a slow minute on the machine does not fall on one of them.
    for round in 1..=runs.get() {
        eprintln!("round {round} of {runs}");
        for (scenario, result) in small.iter().zip(&mut results) {
            let Ok(runs) = result else { continue };
            match scenario.run(&corpus, options).await {
                Ok(figures) => runs.push(figures),
                Err(error) => *result = Err(error),
            }
        }
    }

    let (mut report, mut errors) = (Report::default(), Vec::new());
    for (scenario, result) in small.into_iter().zip(results) {
        match result {
            Ok(runs) => report.add(Section::Of(scenario), &runs),
            Err(error) => errors.push(format!("{scenario:?}: {error:#}")),
        }
    }
    if !large.is_empty() {
        errors.extend(large::run(options, &mut report).await.err().map(|error| format!("Large: {error:#}")));
    }
    report.print_ratios();
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}
