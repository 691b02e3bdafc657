//! Reads the log in pages of bounded size.

use std::collections::BTreeSet;

use super::cursor::Cursor;
use super::event::{self, StoredEvent};
use super::position::{self, Seq};
use crate::db::{Conditions, LogId, Row, Sql, params};
use crate::entities::EntityNumber;
use crate::error::Result;
use crate::limits;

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
    /// Of the entity once the event is counted, which need not be the status that the event states.
    pub current_statuses: BTreeSet<String>,
}

impl Filter {
    pub fn allows(&self, event: &StoredEvent) -> bool {
        let among = |names: &BTreeSet<String>, name| names.is_empty() || names.contains(name);
        among(&self.accounts, &event.account)
            && among(&self.kinds, &event.kind)
            && among(&self.current_statuses, &event.lifecycle.current_status)
    }

    pub(super) fn conditions(&self) -> Conditions<'_> {
        let mut conditions = Conditions::default();
        conditions.any_of("account", &self.accounts).any_of("kind", &self.kinds);
        conditions.any_of("current_status", &self.current_statuses);
        conditions
    }

    /// The same filter, with "all kinds" spelt out as those that the log has.
    pub fn with_kinds_named(&self, sql: &mut Sql) -> Result<Self> {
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
    let head = position::head(sql)?;
    let (rows, scanned) = scan(sql, "size", after.seq, head, filter, PAGE_EVENTS)?;
    let rows = rows.into_iter().map(|(seq, mut row)| Ok((seq, row.take()?))).collect::<Result<Vec<_>>>()?;
    let seqs = limits::fitting_keys(&rows);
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
    after: Seq,
    head: Seq,
    filter: &Filter,
    limit: usize,
) -> Result<(Vec<(Seq, Row)>, Seq)> {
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

fn read_range(sql: &mut Sql, after: Cursor, last: Seq, filter: &Filter) -> Result<Vec<StoredEvent>> {
    let mut conditions = filter.conditions();
    conditions.compare("seq >", after.seq).compare("seq <=", last);
    let statement = format!("{} WHERE {} ORDER BY seq", event::select_statement(), conditions.clause());
    let rows: Vec<Row> = sql.all(&statement, conditions.params)?;
    rows.into_iter().map(|row| StoredEvent::from_row(after.log, row)).collect()
}

/// Loads as many of the first `seqs` as fit a page, in the order given.
pub fn load_page(sql: &mut Sql, seqs: &[Seq]) -> Result<Vec<StoredEvent>> {
    let by_seq = |seq: &Seq| params![*seq];
    let sizes =
        sql.gather("SELECT seq, size FROM events WHERE seq = $1", seqs.iter().take(PAGE_EVENTS).map(by_seq))?;
    let log = LogId::of(sql)?;
    let statement = event::select_statement() + " WHERE seq = $1";
    let rows: Vec<Row> = sql.gather(&statement, limits::fitting_keys(&sizes).iter().map(by_seq))?;
    rows.into_iter().map(|row| StoredEvent::from_row(log, row)).collect()
}

/// The event that set an entity's state.
pub fn current_event(sql: &mut Sql, entity: EntityNumber) -> Result<Option<StoredEvent>> {
    let history: Vec<(Seq, bool)> =
        sql.all("SELECT seq, flags & $2 FROM events WHERE entity = $1", params![entity, event::STALE])?;
    let seq = history.into_iter().filter(|(_, stale)| !stale).map(|(seq, _)| seq).max();
    Ok(load_page(sql, seq.as_slice())?.pop())
}

/// The next page of events that were stored with no kind. Empty at the end.
pub fn unknown_after(sql: &mut Sql, after: Seq) -> Result<Vec<StoredEvent>> {
    let seqs = sql.all(
        "SELECT seq FROM events WHERE kind = $1 AND seq > $2 ORDER BY kind, seq LIMIT $3",
        params![waffo_schemas::UNKNOWN_KIND, after, PAGE_EVENTS],
    )?;
    load_page(sql, &seqs)
}
