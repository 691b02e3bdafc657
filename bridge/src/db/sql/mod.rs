//! The little that the store asks of a database, so that its logic is written once for any of them.
//!
//! Statements use `$1`-style parameters and three types: integers, text and bytes.

mod conditions;
mod value;

pub use self::conditions::Conditions;
pub use self::value::{FromRow, FromValue, List, Params, Row, Value};
pub(crate) use self::value::{stored_enum, stored_number};
use crate::clock::{self, Time};
use crate::error::{Error, Result};

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::db::Value::from($value)),*] };
}
pub(crate) use params;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

/// One connection. Statements come in batches, so that a remote database can pipeline them.
pub trait Driver: Send {
    /// Runs `statement` once for each list of parameters, and returns the rows of each run.
    fn run_each(&mut self, statement: &str, runs: &[Params]) -> Result<Vec<Vec<Row>>>;
    /// The same for a statement whose rows are not wanted. In a transaction it may be put off until the next that is
    /// needed, or the commit, which then fails in its place.
    fn run_each_soon(&mut self, statement: &str, runs: &[Params]) -> Result<()>;
    /// How many rows or keys one statement may take: largest first, and ending in 1.
    fn bulk_sizes(&self) -> &'static [usize];
    fn engine(&self) -> Engine;
    fn has_table(&mut self, name: &str) -> Result<bool>;
    /// Runs statements that were written for this engine, with no time limit.
    fn run_script(&mut self, script: &str) -> Result<()>;
    /// While it is set, transactions may be large, and wait for their turn however long it takes.
    fn set_migrating(&mut self, is_migrating: bool) -> Result<()>;
    /// Outside a transaction: gives back the room that a migration has freed, unless the database does so itself.
    fn compact(&mut self) -> Result<()> {
        Ok(())
    }
    /// The time by the one clock that every user of this database shares.
    fn now(&self) -> Time {
        clock::now()
    }
    /// Starts a transaction that excludes every other in any process, except for side writes.
    fn begin(&mut self) -> Result<()>;
    /// Starts a transaction for a [side write](super::Store::side_write).
    fn begin_side_write(&mut self) -> Result<()> {
        self.begin()
    }
    /// Within a transaction: waits for a side write that is under way, and keeps others out until the commit.
    fn exclude_side_writes(&mut self) -> Result<()> {
        Ok(())
    }
    /// Has the commit tell other replicas that the log has grown.
    fn announce_growth(&mut self) {}
    /// Returns once the transaction is durable, unless it is a side write.
    fn commit(&mut self) -> Result<()>;
    fn roll_back(&mut self);
    /// The bytes that the tables and indexes take.
    fn size(&mut self) -> Result<i64>;
    /// If the database's files were lost under this writer, saves what it can still reach of them.
    fn rescue(&mut self) {}
    /// Whether it has made a new connection since it was last asked. That may lead to another database.
    fn has_reconnected(&mut self) -> bool {
        false
    }
    /// Ends a run of reads. Until then they all go to one server, even if another takes its place.
    fn end_reads(&mut self) {}
    /// Outside a transaction: clears the files of what was deleted from `table` or overwritten anywhere.
    fn purge(&mut self, table: &str) -> Result<()>;
    /// Outside a transaction: clears the files of what was overwritten, and returns true. It gives up at once if a
    /// reader is in the way.
    fn drop_old_pages(&mut self) -> Result<bool> {
        Ok(true)
    }
    /// Gives a little free room back to the file system, and returns whether there was any to spare.
    fn shrink(&mut self) -> Result<bool> {
        Ok(false)
    }
}

pub type Sql = dyn Driver;

impl Sql {
    pub fn execute(&mut self, statement: &str, params: Params) -> Result<()> {
        self.execute_each(statement, [params])
    }

    pub fn execute_each<'a>(
        &mut self,
        statement: &str,
        runs: impl IntoIterator<Item = Params<'a>>,
    ) -> Result<()> {
        let runs = Vec::from_iter(runs);
        if runs.is_empty() { Ok(()) } else { self.run_each_soon(statement, &runs) }
    }

    pub fn all<T: FromRow>(&mut self, statement: &str, params: Params) -> Result<Vec<T>> {
        Ok(self.all_for_each(statement, [params])?.pop().unwrap_or_default())
    }

    pub fn first<T: FromRow>(&mut self, statement: &str, params: Params) -> Result<Option<T>> {
        Ok(self.all(statement, params)?.into_iter().next())
    }

    pub fn one<T: FromRow>(&mut self, statement: &str, params: Params) -> Result<T> {
        self.first(statement, params)?.ok_or(Error::Damaged("a row is missing"))
    }

    pub fn all_for_each<'a, T: FromRow>(
        &mut self,
        statement: &str,
        runs: impl IntoIterator<Item = Params<'a>>,
    ) -> Result<Vec<Vec<T>>> {
        let runs: Vec<Params> = runs.into_iter().collect();
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.run_each(statement, &runs)?;
        rows.into_iter().map(|rows| rows.into_iter().map(T::from_row).collect()).collect()
    }

    /// The rows of all the runs together.
    pub fn gather<'a, T: FromRow>(
        &mut self,
        statement: &str,
        runs: impl IntoIterator<Item = Params<'a>>,
    ) -> Result<Vec<T>> {
        Ok(self.all_for_each(statement, runs)?.into_iter().flatten().collect())
    }

    /// Runs `statement` with `rows` in place of the word `ROWS`, as many at a time as suits the database.
    pub fn execute_in_bulk<'a>(
        &mut self,
        statement: &str,
        rows: impl IntoIterator<Item = Params<'a>>,
    ) -> Result<()> {
        let mut rows = rows.into_iter().collect::<Vec<_>>().into_iter();
        let width = rows.as_slice().first().map_or(0, Vec::len);
        for &size in self.bulk_sizes() {
            let runs: Vec<Params> = match size {
                1 => rows.by_ref().collect(),
                _ => (0..rows.len() / size).map(|_| rows.by_ref().take(size).flatten().collect()).collect(),
            };
            if !runs.is_empty() {
                let row = |index: usize| {
                    format!("({})", List((1..=width).map(|column| format!("${}", index * width + column))))
                };
                self.execute_each(&statement.replace("ROWS", &List((0..size).map(row)).to_string()), runs)?;
            }
        }
        Ok(())
    }

    /// Runs a `SELECT` with `keys` in place of the word `KEYS`, in one round trip. The rows are in no order.
    pub fn select_among<'a, T: FromRow>(
        &mut self,
        statement: &str,
        keys: impl IntoIterator<Item: Into<Value<'a>>>,
    ) -> Result<Vec<T>> {
        let (keys, sizes): (Params, _) = (keys.into_iter().map(Into::into).collect(), self.bulk_sizes());
        let size = sizes.iter().rfind(|size| **size >= keys.len()).or(sizes.first()).map_or(1, |size| *size);
        let placeholders = List((1..=size).map(|key| format!("${key}")));
        // A short run repeats its keys, so that one statement serves every run.
        let runs = keys.chunks(size).map(|keys| keys.iter().cycle().take(size).cloned().collect());
        self.gather(&statement.replace("KEYS", &placeholders.to_string()), runs)
    }

    /// Like [`Self::select_among`], for a statement that gives no rows.
    pub fn execute_among<'a>(
        &mut self,
        statement: &str,
        keys: impl IntoIterator<Item: Into<Value<'a>>>,
    ) -> Result<()> {
        self.select_among::<Row>(statement, keys).map(drop)
    }

    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Sql) -> Result<T>) -> Result<T> {
        let begun = self.begin();
        self.finish_transaction(begun, work)
    }

    pub(super) fn side_transaction<T>(&mut self, work: impl FnOnce(&mut Sql) -> Result<T>) -> Result<T> {
        let begun = self.begin_side_write();
        self.finish_transaction(begun, work)
    }

    fn finish_transaction<T>(
        &mut self,
        begun: Result<()>,
        work: impl FnOnce(&mut Sql) -> Result<T>,
    ) -> Result<T> {
        let outcome = begun.and_then(|()| work(self)).and_then(|value| self.commit().map(|()| value));
        if outcome.is_err() {
            self.roll_back();
        }
        outcome
    }
}
