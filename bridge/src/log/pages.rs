//! Reads the log in pages of bounded size.

use std::collections::BTreeSet;

use super::checked;
use super::cursor::Cursor;
use super::damaged::{self, NOT_PASSED_OVER};
use super::event::StoredEvent;
use super::position::{self, Seq};
use super::row::{EventRow, HISTORY, QUIET_HISTORY};
use crate::db::{Conditions, Sql, params, stored_enum};
use crate::entities::EntityNumber;
use crate::error::{Damage, Error, Result};

const PAGE_EVENTS: usize = 256;
/// One read looks no further than this, so that a filter that matches nothing still returns promptly.
const SCAN_EVENTS: i64 = 4_096;

/// Which events a reader wants. An empty set allows all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub accounts: BTreeSet<String>,
    pub kinds: BTreeSet<String>,
    /// Of the entity once the event is counted, which need not be the status that the event states.
    pub current_statuses: BTreeSet<String>,
    pub history: WantedHistory,
}

/// The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, strum::FromRepr)]
pub enum WantedHistory {
    /// Only what moves an entity that has live events, since a consumer holds that entity.
    OfLiveEntities = 0,
    #[default]
    All = 1,
    Nothing = 2,
}
stored_enum!(WantedHistory);

impl Filter {
    pub fn allows(&self, event: &StoredEvent) -> bool {
        let among = |names: &BTreeSet<String>, name| names.is_empty() || names.contains(name);
        let wants_history = match self.history {
            WantedHistory::OfLiveEntities => event.lifecycle.moves_live_entity,
            WantedHistory::All => true,
            WantedHistory::Nothing => false,
        };
        (event.lifecycle.history.is_none() || wants_history)
            && among(&self.accounts, &event.account)
            && among(&self.kinds, &event.kind)
            && among(&self.current_statuses, &event.lifecycle.current_status)
    }

    pub(super) fn conditions(&self) -> Conditions<'_> {
        let mut conditions = Conditions::default();
        conditions.any_of("account", &self.accounts).any_of("kind", &self.kinds);
        conditions.any_of("current_status", &self.current_statuses);
        match self.history {
            WantedHistory::OfLiveEntities => _ = conditions.require(format!("flags & {QUIET_HISTORY} = 0")),
            WantedHistory::All => {}
            WantedHistory::Nothing => _ = conditions.require(format!("flags & {HISTORY} = 0")),
        }
        conditions
    }

    /// The same filter, with "all kinds" spelt out as those that the log has.
    pub fn with_kinds_named(&self, sql: &mut Sql) -> Result<Self> {
        let mut filter = self.clone();
        if self.kinds.is_empty() {
            let mut last = String::new();
            let next = "SELECT kind FROM events WHERE kind > $1 ORDER BY kind LIMIT 1";
            while let Some(kind) = sql.first::<Vec<u8>>(next, params![&last])? {
                // A damaged kind may not be UTF-8. The greatest character then takes the search beyond it.
                let kind = String::from_utf8_lossy(&kind).replace(char::REPLACEMENT_CHARACTER, "\u{10ffff}");
                if kind <= last {
                    break;
                }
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

/// An event with its position, or `None` if it is passed over.
pub type Loaded = (Seq, Option<StoredEvent>);

/// What a check of one page found.
pub struct CheckedPage {
    pub damaged: Vec<Damage>,
    /// The next page follows this.
    pub through: Seq,
}

/// Checks `after` each time, so that a reader who lives through a failover cannot skip silently. The page ends
/// before a damaged event, and the next read fails, unless that event is passed over.
pub fn read_after(sql: &mut Sql, after: Cursor, filter: &Filter) -> Result<Page> {
    let page = read_unchecked(sql, after, filter);
    // Last, so that no event can expire between the check and the read.
    after.check(sql).and(page)
}

/// Like [`read_after`], but it begins with the events that expiry spared, and goes on across its gaps.
pub fn read_remaining(sql: &mut Sql, after: Cursor, filter: &Filter) -> Result<Page> {
    let horizon = position::horizon(sql)?;
    if after.seq >= horizon {
        return match read_after(sql, after, filter) {
            Err(Error::ExpiredCursor) => read_remaining(sql, after, filter),
            page => page,
        };
    }
    let seqs = remaining(sql, after.seq, horizon)?;
    let (events, read) = load_despite_gaps(sql, &seqs)?;
    let events = events.into_iter().filter_map(|(_, event)| event).filter(|event| filter.allows(event));
    let through = Cursor::at(sql, seqs[..read].last().copied().unwrap_or(horizon))?;
    Ok(Page { events: events.collect(), through, reached_head: false })
}

/// A page of the positions after `after` and up to `through` that have an event, or should have.
pub fn remaining(sql: &mut Sql, after: Seq, through: Seq) -> Result<Vec<Seq>> {
    let horizon = position::horizon(sql)?.min(through);
    let spared = "SELECT seq FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3";
    let mut seqs: Vec<Seq> = sql.all(spared, params![after, horizon, PAGE_EVENTS])?;
    let after = after.max(horizon);
    seqs.extend(through.min(after + (PAGE_EVENTS - seqs.len()) as i64).positions_since(after));
    Ok(seqs)
}

/// Loads as many of the first `seqs` as fit a page, and says how many those are. One that has expired is left out,
/// and one that is passed over is `None`. The page ends before any other that is damaged, as in [`load_page`].
pub fn load_despite_gaps(sql: &mut Sql, seqs: &[Seq]) -> Result<(Vec<Loaded>, usize)> {
    let asked = &seqs[..seqs.len().min(PAGE_EVENTS)];
    let (fitting, mut outcomes) = (checked::fitting_a_page(sql, asked)?, Vec::new());
    for outcome in checked::events(sql, &fitting)? {
        outcomes.push(match outcome {
            Ok(event) => Ok((event.cursor.seq, Some(event))),
            Err(damage) if damaged::is_passed_over(sql, damage)? => Ok((Seq(damage.position), None)),
            Err(damage) => Err(damage),
        });
    }
    let events = checked::before_damage(outcomes)?;
    let last = events.last().map(|(seq, _)| seq).or(fitting.last());
    let read =
        last.and_then(|last| asked.iter().position(|seq| seq == last)).map_or(asked.len(), |at| at + 1);
    Ok((events, read))
}

fn read_unchecked(sql: &mut Sql, after: Cursor, filter: &Filter) -> Result<Page> {
    let head = position::head(sql)?;
    let (matching, scanned) = if *filter == Filter::default() {
        let end = head.min(after.seq + PAGE_EVENTS as i64);
        (end.positions_since(after.seq), end)
    } else {
        let (rows, scanned) = scan(sql, after.seq, head, filter, PAGE_EVENTS)?;
        (rows.iter().map(|row| row.event.cursor.seq).collect(), scanned)
    };
    let events = match load_page(sql, &matching) {
        Err(Error::DamagedEvent(damage)) => {
            damaged::unless_passed_over(sql, damage)?;
            let through = Cursor::at(sql, Seq(damage.position))?;
            return Ok(Page { events: Vec::new(), through, reached_head: through.seq >= head });
        }
        events => events?,
    };
    let through = match events.last() {
        Some(last) if events.len() < matching.len() => last.cursor,
        _ => Cursor::at(sql, scanned)?,
    };
    Ok(Page { events, through, reached_head: through.seq >= head })
}

/// The rows of the next matching events, and the seq up to which that list is complete.
///
/// The filter is applied to checked rows. The database would pass over one whose kind or account is damaged.
pub(super) fn scan(
    sql: &mut Sql,
    after: Seq,
    head: Seq,
    filter: &Filter,
    limit: usize,
) -> Result<(Vec<EventRow>, Seq)> {
    let horizon = head.min(after + SCAN_EVENTS);
    let (mut matching, mut scanned) = (Vec::new(), after);
    while scanned < horizon {
        let end = horizon.min(scanned + limit as i64);
        for row in checked::rows(sql, &end.positions_since(scanned))? {
            let row = match row {
                Err(damage) => match damaged::unless_passed_over(sql, damage) {
                    Ok(()) => {
                        scanned = Seq(damage.position);
                        continue;
                    }
                    Err(error) if scanned == after => return Err(error),
                    Err(_) => return Ok((matching, scanned)),
                },
                Ok(row) => row,
            };
            scanned = row.event.cursor.seq;
            matching.extend(Some(row).filter(|row| filter.allows(&row.event)));
            if matching.len() == limit {
                return Ok((matching, scanned));
            }
        }
        if scanned < end {
            break;
        }
    }
    Ok((matching, scanned))
}

/// Loads as many of the first `seqs` as fit a page, in the order given. The page ends before a damaged event,
/// which is an error if it comes first, even if it is passed over.
pub fn load_page(sql: &mut Sql, seqs: &[Seq]) -> Result<Vec<StoredEvent>> {
    let seqs = checked::fitting_a_page(sql, &seqs[..seqs.len().min(PAGE_EVENTS)])?;
    checked::before_damage(checked::events(sql, &seqs)?)
}

pub fn load_unless_passed_over(sql: &mut Sql, seq: Seq) -> Result<Option<StoredEvent>> {
    match load_page(sql, &[seq]) {
        Err(Error::DamagedEvent(damage)) => damaged::unless_passed_over(sql, damage).map(|()| None),
        events => Ok(events?.pop()),
    }
}

/// Reads the next page of events whole, and lists those that are damaged. `None` at the end of the log.
pub fn check_page(sql: &mut Sql, after: Seq) -> Result<Option<CheckedPage>> {
    let head = position::head(sql)?;
    let seqs = remaining(sql, after, head)?;
    let seqs = checked::fitting_a_page(sql, &seqs)?;
    let damaged = checked::events(sql, &seqs)?.into_iter().filter_map(Result::err).collect();
    Ok(seqs.last().map(|&through| CheckedPage { damaged, through }))
}

/// The event that set an entity's state. `None` if that may be one that is passed over.
pub fn current_event(sql: &mut Sql, entity: EntityNumber) -> Result<Option<StoredEvent>> {
    let mut seqs = position::events_of(sql, &[entity].into())?;
    seqs.sort_by(|a, b| b.cmp(a));
    for seqs in seqs.chunks(PAGE_EVENTS) {
        for (seq, event) in damaged::rows_or_gaps(sql, seqs)? {
            if event.is_none_or(|event| !event.lifecycle.stale) {
                return load_unless_passed_over(sql, seq);
            }
        }
    }
    Ok(None)
}

/// The next page of events that were stored with no kind. Empty at the end.
pub fn unknown_after(sql: &mut Sql, after: Seq) -> Result<Vec<StoredEvent>> {
    let seqs = sql.all(
        &format!("SELECT seq FROM events WHERE kind = $1 AND seq > $2 AND {NOT_PASSED_OVER} ORDER BY kind, seq LIMIT $3"),
        params![waffo_schemas::UNKNOWN_KIND, after, PAGE_EVENTS],
    )?;
    load_page(sql, &seqs)
}
