//! Brings a store to this release's format, by steps that the features above hand in.
//!
//! The first commit of a migration records the new format, so an older release refuses the store from then on.
//! Every commit records how far the migration has come, so whoever opens the store next goes on from there.
//! Replicas that start together share the work, a commit at a time, and none serves before it is all done.

use super::log_id::LogId;
use super::sql::{Engine, Sql, params};
use crate::error::{Error, Result};

/// The format that this release reads and writes.
pub const FORMAT: usize = 2;
pub const TABLE: &str = "waffo_bridge_migrations";
/// Has one row while a migration is under way.
const PROGRESS_TABLE: &str = "waffo_bridge_migration_progress";
/// Progress is logged each time that this share of a step's rows is done.
const REPORTS_PER_STEP: u64 = 20;

const OWN_TABLES: Script = Script {
    sqlite: "CREATE TABLE IF NOT EXISTS waffo_bridge_migrations (version INTEGER PRIMARY KEY) STRICT;
        CREATE TABLE IF NOT EXISTS waffo_bridge_migration_progress (
            step INTEGER NOT NULL, bookmark TEXT, done INTEGER NOT NULL, total INTEGER NOT NULL
        ) STRICT;",
    postgres: "CREATE TABLE IF NOT EXISTS waffo_bridge_migrations (version BIGINT PRIMARY KEY);
        CREATE TABLE IF NOT EXISTS waffo_bridge_migration_progress (
            step BIGINT NOT NULL, bookmark BYTEA, done BIGINT NOT NULL, total BIGINT NOT NULL
        );",
};

/// The steps that make each format from the one before.
pub type Migrations = [&'static [Step]; FORMAT];

pub enum Step {
    Script(Script),
    Batches(Batches),
}

pub struct Script {
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

/// Work on a table of any size, in one short transaction after another.
pub struct Batches {
    /// What the rows are, for the log.
    pub what: &'static str,
    /// How many there are. Asked once, before the first batch.
    pub count: fn(&mut Sql) -> Result<u64>,
    /// Does the rows that follow the last batch's bookmark, or the first ones. `None` if none are left.
    pub run_next: fn(&mut Sql, Option<&str>) -> Result<Option<Batch>>,
}

pub struct Batch {
    pub rows: u64,
    pub bookmark: String,
}

#[derive(Default)]
struct Progress {
    step: u32,
    bookmark: Option<String>,
    done: u64,
    total: u64,
}

/// What follows a commit.
enum Next {
    Batch,
    /// Of the store at this format, which cannot be done in a transaction.
    Compaction(i64),
    Nothing,
}

/// Returns the store's log, and whether it is new. Changes nothing unless that is the log `expected`.
pub(super) fn migrate(
    sql: &mut Sql,
    migrations: &Migrations,
    expected: Option<LogId>,
) -> Result<(LogId, bool)> {
    let is_made = sql.has_table(TABLE)?;
    let is_upgrade = is_made && (applied(sql)? < FORMAT as i64 || is_under_way(sql)?);
    // An ordinary start needs neither the writers' lock, nor room on the disk, nor the right to make tables.
    if is_made
        && !is_upgrade
        && let Some(log_id) = LogId::find(sql)?
    {
        return LogId::check(expected, Some(log_id)).map(|()| (log_id, false));
    }
    sql.set_migrating(is_upgrade)?;
    let (mut next, log_id, is_new) = sql.transaction(|sql| {
        let found = LogId::find(sql)?;
        LogId::check(expected, found)?;
        if is_upgrade {
            tracing::info!(format = FORMAT, "upgrading the store; this is safe to interrupt");
        }
        OWN_TABLES.run(sql)?;
        let mut next = advance(sql, migrations, None)?;
        if found.is_none() {
            // A new store is made in one commit.
            while let Next::Compaction(format) = next {
                next = advance(sql, migrations, Some(format))?;
            }
            LogId::create(sql)?;
        }
        Ok((next, LogId::of(sql)?, found.is_none()))
    })?;
    loop {
        let compacted = match next {
            Next::Batch => None,
            Next::Compaction(format) => sql.compact().map(|()| Some(format))?,
            Next::Nothing => break,
        };
        next = sql.transaction(|sql| log_id.guard(sql, |sql| advance(sql, migrations, compacted)))?;
    }
    sql.set_migrating(false)?;
    if is_upgrade {
        tracing::info!(format = FORMAT, "upgraded the store");
    }
    Ok((log_id, is_new))
}

/// Runs steps until one has done a batch. Another replica may have had a turn since the last call.
fn advance(sql: &mut Sql, migrations: &Migrations, compacted: Option<i64>) -> Result<Next> {
    loop {
        let format = applied(sql)?;
        let Some(mut progress) = Progress::read(sql)? else {
            if format == FORMAT as i64 {
                return Ok(Next::Nothing);
            }
            sql.execute(&format!("INSERT INTO {TABLE} (version) VALUES ($1)"), params![format + 1])?;
            Progress::save(sql, Some(Progress::default()))?;
            continue;
        };
        let steps = (1..).zip(migrations).find(|(version, _)| *version == format).map(|(_, steps)| *steps);
        match steps.unwrap_or_default().get(progress.step as usize) {
            Some(Step::Script(script)) => script.run(sql)?,
            Some(Step::Batches(batches)) => {
                if batches.advance(sql, &mut progress)? {
                    return Progress::save(sql, Some(progress)).map(|()| Next::Batch);
                }
            }
            None if compacted == Some(format) => {
                Progress::save(sql, None)?;
                continue;
            }
            None => return Ok(Next::Compaction(format)),
        }
        Progress::save(sql, Some(Progress { step: progress.step + 1, ..Progress::default() }))?;
    }
}

/// The store's format, unless it is newer than this release knows.
pub fn applied(sql: &mut Sql) -> Result<i64> {
    let found = sql.one::<Option<i64>>(&format!("SELECT MAX(version) FROM {TABLE}"), vec![])?.unwrap_or(0);
    let known = FORMAT as i64;
    if found > known { Err(Error::NewerFormat { found, known }) } else { Ok(found) }
}

/// Whether a migration has begun and not ended, so that the tables are of no format.
pub fn is_under_way(sql: &mut Sql) -> Result<bool> {
    Ok(sql.has_table(PROGRESS_TABLE)? && Progress::read(sql)?.is_some())
}

impl Script {
    fn run(&self, sql: &mut Sql) -> Result<()> {
        sql.run_script(match sql.engine() {
            Engine::Sqlite => self.sqlite,
            Engine::Postgres => self.postgres,
        })
    }
}

impl Batches {
    /// Returns whether there was a batch to do.
    fn advance(&self, sql: &mut Sql, progress: &mut Progress) -> Result<bool> {
        if progress.bookmark.is_none() {
            progress.total = (self.count)(sql)?;
        }
        let Some(batch) = (self.run_next)(sql, progress.bookmark.as_deref())? else { return Ok(false) };
        let (done, total) = (progress.done + batch.rows, progress.total);
        let reports_due = |done: u64| done * REPORTS_PER_STEP / total.max(1);
        if reports_due(done) > reports_due(progress.done) {
            tracing::info!(done, total, "upgrading {}", self.what);
        }
        (progress.done, progress.bookmark) = (done, Some(batch.bookmark));
        Ok(true)
    }
}

impl Progress {
    fn read(sql: &mut Sql) -> Result<Option<Self>> {
        let row = sql.first(&format!("SELECT step, bookmark, done, total FROM {PROGRESS_TABLE}"), vec![])?;
        Ok(row.map(|(step, bookmark, done, total)| Self { step, bookmark, done, total }))
    }

    fn save(sql: &mut Sql, progress: Option<Self>) -> Result<()> {
        sql.execute(&format!("DELETE FROM {PROGRESS_TABLE}"), vec![])?;
        sql.execute_each(
            &format!("INSERT INTO {PROGRESS_TABLE} (step, bookmark, done, total) VALUES ($1, $2, $3, $4)"),
            progress.map(|Self { step, bookmark, done, total }| {
                params![step, bookmark, done as i64, total as i64]
            }),
        )
    }
}
