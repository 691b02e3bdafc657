//! The little that the store asks of a database, so that its logic is written once for any of them.
//!
//! Statements use `$1`-style parameters and three types: integers, text and bytes.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::error::{Error, Result};
use crate::rules::identity::Digest;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

pub type Params<'a> = Vec<Value<'a>>;

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::sql::Value::from($value)),*] };
}
pub(super) use params;

/// One connection. Statements come in batches, so that a remote database can pipeline them.
pub trait Driver: Send {
    /// Runs `statement` once for each list of parameters, and returns the rows of each run.
    fn run_each(&mut self, statement: &str, runs: &[Params]) -> Result<Vec<Vec<Row>>>;
    /// How many rows one statement of [`in_bulk`](Self::in_bulk) may take: largest first, and ending in 1.
    fn bulk_sizes(&self) -> &'static [usize];
    /// Runs a migration, which is written for SQLite.
    fn run_migration(&mut self, script: &str) -> Result<()>;
    /// Starts a transaction that excludes every other writer, in any process.
    fn begin(&mut self) -> Result<()>;
    /// Has the commit tell other replicas that the log has grown.
    fn announce_growth(&mut self) {}
    /// Returns once the transaction is durable.
    fn commit(&mut self) -> Result<()>;
    fn roll_back(&mut self);
    /// The bytes that the tables and indexes take.
    fn size(&mut self) -> Result<i64>;
    /// Ends a run of reads. Until then they all go to one server, even if another takes its place.
    fn end_reads(&mut self) {}
    /// Outside a transaction: clears the files of what was deleted from `table` or overwritten anywhere.
    fn purge(&mut self, table: &str) -> Result<()>;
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
        self.all_for_each::<Row>(statement, runs).map(drop)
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
    pub fn in_bulk<'a, T: FromRow>(
        &mut self,
        statement: &str,
        rows: impl IntoIterator<Item = Params<'a>>,
    ) -> Result<Vec<T>> {
        let mut rows = rows.into_iter().collect::<Vec<_>>().into_iter();
        let width = rows.as_slice().first().map_or(0, Vec::len);
        let mut results = Vec::new();
        for &size in self.bulk_sizes() {
            let runs: Vec<Params> =
                (0..rows.len() / size).map(|_| rows.by_ref().take(size).flatten().collect()).collect();
            if !runs.is_empty() {
                let row = |index: usize| {
                    format!("({})", List((1..=width).map(|column| format!("${}", index * width + column))))
                };
                results.extend(
                    self.gather(&statement.replace("ROWS", &List((0..size).map(row)).to_string()), runs)?,
                );
            }
        }
        Ok(results)
    }

    pub fn execute_in_bulk<'a>(
        &mut self,
        statement: &str,
        rows: impl IntoIterator<Item = Params<'a>>,
    ) -> Result<()> {
        self.in_bulk::<Row>(statement, rows).map(drop)
    }

    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Sql) -> Result<T>) -> Result<T> {
        let outcome = self.begin().and_then(|()| work(self)).and_then(|value| self.commit().map(|()| value));
        if outcome.is_err() {
            self.roll_back();
        }
        outcome
    }
}

/// A `WHERE` clause built from the filters that a request happens to have.
#[derive(Clone, Default)]
pub struct Conditions<'a> {
    clauses: Vec<String>,
    pub params: Params<'a>,
}

impl<'a> Conditions<'a> {
    /// Adds `test` followed by the value, as in `compare("seq >", 7)`.
    pub fn compare(&mut self, test: &str, value: impl Into<Value<'a>>) -> &mut Self {
        let placeholder = self.bind(value);
        self.require(format!("{test} {placeholder}"))
    }

    /// An empty list allows anything.
    pub fn any_of<T: Into<Value<'a>>>(
        &mut self,
        column: &str,
        values: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        let placeholders: Vec<String> = values.into_iter().map(|value| self.bind(value)).collect();
        if placeholders.is_empty() {
            self
        } else {
            self.require(format!("{column} IN ({})", placeholders.join(", ")))
        }
    }

    /// An empty list allows nothing. Integers are safe to write out, and there may be more of them than a
    /// statement can have parameters.
    pub fn among(&mut self, column: &str, values: impl IntoIterator<Item = i64>) -> &mut Self {
        let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
        self.require(if values.is_empty() {
            "1 = 0".to_owned()
        } else {
            format!("{column} IN ({})", values.join(","))
        })
    }

    pub fn require(&mut self, clause: impl Into<String>) -> &mut Self {
        self.clauses.push(clause.into());
        self
    }

    pub fn clause(&self) -> String {
        self.clauses.join(" AND ")
    }

    fn bind(&mut self, value: impl Into<Value<'a>>) -> String {
        self.params.push(value.into());
        format!("${}", self.params.len())
    }
}

/// A row, read from left to right.
pub struct Row(pub std::vec::IntoIter<Value<'static>>);

impl Row {
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_value).ok_or(Error::Damaged("a column has the wrong type"))
    }

    /// Reads what [`List`] wrote.
    pub fn take_list<T: FromStr, C: FromIterator<T>>(&mut self) -> Result<C> {
        let items =
            self.take::<String>()?.split_terminator(',').map(|item| item.parse().ok()).collect::<Option<C>>();
        items.ok_or(Error::Damaged("a list is unreadable"))
    }
}

/// Names or numbers in one column, joined with commas.
pub struct List<I>(pub I);

impl<I: IntoIterator<Item: ToString> + Clone> fmt::Display for List<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.clone().into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(","))
    }
}

pub trait FromRow: Sized {
    fn from_row(row: Row) -> Result<Self>;
}

impl FromRow for Row {
    fn from_row(row: Row) -> Result<Self> {
        Ok(row)
    }
}

impl<T: FromValue> FromRow for T {
    fn from_row(mut row: Row) -> Result<Self> {
        row.take()
    }
}

macro_rules! tuples_from_rows {
    ($(($($column:ident)+))+) => {$(
        impl<$($column: FromValue),+> FromRow for ($($column,)+) {
            fn from_row(mut row: Row) -> Result<Self> {
                Ok(($(row.take::<$column>()?,)+))
            }
        }
    )+};
}
tuples_from_rows!((A B) (A B C) (A B C D));

pub trait FromValue: Sized {
    fn from_value(value: Value<'static>) -> Option<Self>;
}

impl FromValue for i64 {
    fn from_value(value: Value<'static>) -> Option<Self> {
        if let Value::Integer(integer) = value { Some(integer) } else { None }
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        match value {
            Value::Bytes(bytes) => Some(bytes.into_owned()),
            Value::Text(text) => Some(text.into_owned().into_bytes()),
            Value::Null | Value::Integer(_) => None,
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

macro_rules! read_through {
    ($($stored:ty => $target:ty: $convert:expr;)+) => {$(
        impl FromValue for $target {
            fn from_value(value: Value<'static>) -> Option<Self> {
                <$stored>::from_value(value).and_then($convert)
            }
        }
    )+};
}
read_through! {
    i64 => u32: |integer| integer.try_into().ok();
    i64 => u64: |integer| integer.try_into().ok();
    i64 => bool: |integer| Some(integer != 0);
    Vec<u8> => String: |bytes| String::from_utf8(bytes).ok();
    Vec<u8> => Digest: |bytes| bytes.try_into().ok().map(Digest);
}

macro_rules! write_as {
    ($($source:ty: $convert:expr;)+) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(source: $source) -> Self {
                let convert: fn($source) -> Self = $convert;
                convert(source)
            }
        }
    )+};
}
write_as! {
    i64: Value::Integer;
    u32: |integer| Value::Integer(integer.into());
    usize: |count| Value::Integer(count.try_into().unwrap_or(i64::MAX));
    bool: |flag| Value::Integer(flag.into());
    &'a str: |text| Value::Text(text.into());
    &'a String: |text| Value::Text(text.into());
    String: |text| Value::Text(text.into());
    &'a [u8]: |bytes| Value::Bytes(bytes.into());
    Vec<u8>: |bytes| Value::Bytes(bytes.into());
    &'a Digest: |digest| Value::Bytes(digest.0[..].into());
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}
