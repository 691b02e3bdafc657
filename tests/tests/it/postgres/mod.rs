//! What only PostgreSQL has. The tests that suit any store run on it with `WAFFO_TEST_STORE=postgres`.

mod connecting;
mod outages;
mod replicas;

use waffo_tests::{Database, Setup};

/// Sent with the commit of new events, and with no other.
pub const COMMIT_OF_EVENTS: &[u8] = b"NOTIFY ";
/// A server that, left to its defaults, would lose the last ten seconds in a crash.
pub const LAZY_COMMITS: &str = "synchronous_commit = off\nwal_writer_delay = 10s";

pub fn on(database: &Database) -> Setup {
    Setup::one_account().postgres(database)
}
