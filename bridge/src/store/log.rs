//! Reads the log in pages of bounded size.

use std::collections::BTreeSet;

use super::cursor::{self, Cursor};
use super::error::Result;
use super::event::{self, StoredEvent};
use super::settings::Setting;
use super::sql::{Conditions, Row, Sql, params};
use crate::rules::batch;

const PAGE_EVENTS: usize = 256;
/// A page is decoded on several threads, but fewer events than this are not worth one.
pub const EVENTS_PER_THREAD: usize = 32;
/// One read looks no further than this, so that a filter that matches nothing still returns promptly.
const SCAN_EVENTS: i64 = 20_000;

/// Which events a reader wants. An empty set allows all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub accounts: BTreeSet<String>,
    pub kinds: BTreeSet<String>,
}

impl Filter {
    pub fn allows(&self, event: &StoredEvent) -> bool {
        let among = |names: &BTreeSet<String>, name| names.is_empty() || names.contains(name);
        among(&self.accounts, &event.account) && among(&self.kinds, &event.kind)
    }

    pub(super) fn conditions(&self) -> Conditions<'_> {
        let mut conditions = Conditions::default();
        conditions.any_of("account", &self.accounts).any_of("kind", &self.kinds);
        conditions
    }

    /// The same filter, with "all kinds" spelt out as those that the log has.
    pub(super) fn with_kinds_named(&self, sql: &mut Sql) -> Result<Self> {
        let mut filter = self.clone();
        if self.kinds.is_empty() {
            let mut last = String::new();
            while let Some(kind) = sql.first::<String>(
                "SELECT kind FROM events WHERE kind > $1 ORDER BY kind LIMIT 1",
                params![&last],
            )? {
                filter.kinds.insert(kind.clone());
                last = kind;
            }
        }
        Ok(filter)
    }
}

pub struct Page {
    pub events: Vec<StoredEvent>,
    /// Every matching event up to here is in `events`.
    pub through: Cursor,
    pub reached_head: bool,
}

/// Checks `after` each time, so that a reader who lives through a failover cannot skip silently.
pub fn read_after(sql: &mut Sql, after: Cursor, filter: &Filter) -> Result<Page> {
    after.check(sql)?;
    let head = cursor::head(sql)?;
    let (rows, scanned) = scan(sql, "size", after.seq, head, filter, PAGE_EVENTS)?;
    let rows = rows.into_iter().map(|(seq, mut row)| Ok((seq, row.take()?))).collect::<Result<Vec<_>>>()?;
    let seqs = fitting_a_page(&rows);
    let through = seqs.last().copied().filter(|_| seqs.len() < rows.len()).unwrap_or(scanned);
    let events = match seqs.last() {
        Some(last) => read_range(sql, after, *last, filter)?,
        None => Vec::new(),
    };
    Ok(Page { events, through: Cursor::at(sql, through)?, reached_head: through >= head })
}

/// The seq and `columns` of the next matching events, and the seq up to which that list is complete.
pub(super) fn scan(
    sql: &mut Sql,
    columns: &str,
    after: i64,
    head: i64,
    filter: &Filter,
    limit: usize,
) -> Result<(Vec<(i64, Row)>, i64)> {
    let horizon = head.min(after + SCAN_EVENTS);
    let mut conditions = filter.conditions();
    conditions.compare("seq >", after).compare("seq <=", horizon);
    let statement =
        format!("SELECT seq, {columns} FROM events WHERE {} ORDER BY seq LIMIT {limit}", conditions.clause());
    let rows: Vec<Row> = sql.all(&statement, conditions.params)?;
    let rows = rows.into_iter().map(|mut row| Ok((row.take()?, row))).collect::<Result<Vec<_>>>()?;
    let scanned = rows.get(limit - 1).map_or(horizon, |(seq, _)| *seq);
    Ok((rows, scanned))
}

fn read_range(sql: &mut Sql, after: Cursor, last: i64, filter: &Filter) -> Result<Vec<StoredEvent>> {
    let mut conditions = filter.conditions();
    conditions.compare("seq >", after.seq).compare("seq <=", last);
    let statement = format!("{} WHERE {} ORDER BY seq", event::select_statement(), conditions.clause());
    let rows: Vec<Row> = sql.all(&statement, conditions.params)?;
    rows.into_iter().map(|row| StoredEvent::from_row(after.log, row)).collect()
}

/// Loads as many of the first `seqs` as fit a page, in the order given.
pub fn load_page(sql: &mut Sql, seqs: &[i64]) -> Result<Vec<StoredEvent>> {
    let by_seq = |seq: &i64| params![*seq];
    let sizes =
        sql.gather("SELECT seq, size FROM events WHERE seq = $1", seqs.iter().take(PAGE_EVENTS).map(by_seq))?;
    let log = Setting::LogId.get(sql)?;
    let statement = event::select_statement() + " WHERE seq = $1";
    let rows: Vec<Row> = sql.gather(&statement, fitting_a_page(&sizes).iter().map(by_seq))?;
    rows.into_iter().map(|row| StoredEvent::from_row(log, row)).collect()
}

/// The event that set an entity's state.
pub(super) fn current_event(sql: &mut Sql, entity: i64) -> Result<Option<StoredEvent>> {
    let history: Vec<(i64, bool)> =
        sql.all("SELECT seq, flags & $2 FROM events WHERE entity = $1", params![entity, event::STALE])?;
    let seq = history.into_iter().filter(|(_, stale)| !stale).map(|(seq, _)| seq).max();
    Ok(load_page(sql, seq.as_slice())?.pop())
}

/// The next page of events that were stored with no kind. Empty at the end.
pub(super) fn unknown_after(sql: &mut Sql, after: i64) -> Result<Vec<StoredEvent>> {
    let seqs = sql.all(
        "SELECT seq FROM events WHERE kind = $1 AND seq > $2 ORDER BY kind, seq LIMIT $3",
        params![waffo_schemas::UNKNOWN_KIND, after, PAGE_EVENTS],
    )?;
    load_page(sql, &seqs)
}

/// Takes rows' numbers and sizes, and gives the numbers of the first that fit.
pub(super) fn fitting_a_page(sizes: &[(i64, u32)]) -> Vec<i64> {
    let count = batch::fitting(sizes, |(_, size)| *size as usize);
    sizes[..count].iter().map(|(number, _)| *number).collect()
}

/// The accounts that have events.
pub fn accounts(sql: &mut Sql) -> Result<Vec<String>> {
    sql.all("SELECT name FROM accounts ORDER BY name", vec![])
}
