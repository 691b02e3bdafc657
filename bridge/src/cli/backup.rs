//! `backup`: copies a SQLite store to a file or to PostgreSQL.

use std::path::Path;

use indicatif::ProgressBar;

use super::arguments::{self, StoreFlags};
use super::output::say;
use crate::db::{Address, Location};
use crate::maintenance::backup;
use crate::wording;

#[derive(clap::Args)]
pub struct Backup {
    /// A new file, while the bridge runs or not; or an empty PostgreSQL database, once it is stopped
    #[arg(value_name = "FILE|postgres://...")]
    to: String,
    #[command(flatten)]
    store: StoreFlags,
}

impl Backup {
    pub async fn run(self) -> anyhow::Result<()> {
        let Address { location, log_id } = self.store.address()?;
        let Location::Sqlite(source) = location else {
            anyhow::bail!(
                "this copies SQLite stores; back PostgreSQL up with pg_dump or its own replication"
            );
        };
        let target = arguments::location(&self.to, Path::new(""))?;
        let name = target.to_string();
        let events = tokio::task::spawn_blocking(move || {
            let (spinner, mut copied) = (ProgressBar::new_spinner(), 0);
            backup::copy(&source, log_id, &target, |table, rows| {
                copied += rows;
                spinner.set_message(format!("{copied} rows, now in {table}"));
            })
        });
        Ok(say!("Copied the store, with {}, to {name}.", wording::events(events.await??))?)
    }
}
