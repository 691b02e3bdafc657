//! `backup`: copies a SQLite store to a file or to PostgreSQL.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use super::arguments;
use super::output::say;
use crate::store::{Location, backup};

#[derive(clap::Args)]
pub struct Backup {
    /// A new file, while the bridge runs or not; or an empty PostgreSQL database, once it is stopped
    #[arg(value_name = "FILE|postgres://...")]
    to: String,
    /// The SQLite store to copy [default: the config's, else waffo-bridge.db]
    #[arg(long, env = "WAFFO_BRIDGE_STORE", hide_env_values = true, value_name = "FILE")]
    store: Option<String>,
    /// The config that names the store
    #[arg(long, env = "WAFFO_BRIDGE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Backup {
    pub async fn run(self) -> anyhow::Result<()> {
        let source = arguments::store_of(self.store.as_deref(), self.config.as_deref())?;
        let Location::Sqlite(source) = source else {
            anyhow::bail!(
                "this copies SQLite stores; back PostgreSQL up with pg_dump or its own replication"
            );
        };
        let target = arguments::location(&self.to, Path::new(""))?;
        let name = target.to_string();
        let events = tokio::task::spawn_blocking(move || {
            let (spinner, mut copied) = (ProgressBar::new_spinner(), 0);
            backup::copy(&source, &target, |table, rows| {
                copied += rows;
                spinner.set_message(format!("{copied} rows, now in {table}"));
            })
        });
        Ok(say!("Copied the store, with {} events, to {name}.", events.await??)?)
    }
}
