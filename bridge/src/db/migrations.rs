//! Brings a store to this release's format. A released migration is never edited; a change is a new one.

use super::log_id::LogId;
use super::sql::{Sql, params};
use crate::error::{Error, Result};

pub const TABLE: &str = "waffo_bridge_migrations";

struct Migration {
    shared: &'static str,
    /// Runs last, as it is written.
    postgres_only: &'static str,
}

const MIGRATIONS: &[Migration] = &[
    Migration { shared: include_str!("../../migrations/0001_initial.sql"), postgres_only: "" },
    Migration {
        shared: include_str!("../../migrations/0002_format_2.sql"),
        postgres_only: include_str!("../../migrations/0002_no_statistics.postgres.sql"),
    },
];

/// Runs in one transaction, so replicas that start together take turns.
pub fn migrate(sql: &mut Sql) -> Result<()> {
    sql.run_migration(&format!("CREATE TABLE IF NOT EXISTS {TABLE} (version INTEGER PRIMARY KEY) STRICT;"))?;
    let applied = applied(sql)?;
    for (version, migration) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > applied) {
        sql.run_migration(migration.shared)?;
        sql.run_if_postgres(migration.postgres_only)?;
        sql.execute(&format!("INSERT INTO {TABLE} (version) VALUES ($1)"), params![version])?;
    }
    if applied == 0 {
        LogId::create(sql)?;
    }
    Ok(())
}

/// The store's format, unless it is newer than this release knows.
pub fn applied(sql: &mut Sql) -> Result<i64> {
    let found = sql.one::<Option<i64>>(&format!("SELECT MAX(version) FROM {TABLE}"), vec![])?.unwrap_or(0);
    let known = MIGRATIONS.len() as i64;
    if found > known { Err(Error::NewerFormat { found, known }) } else { Ok(found) }
}
