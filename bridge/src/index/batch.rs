//! What the next events of the log add to the index, from reading them to the transaction that writes it.

use super::derived::Derived;
use super::drift::{Report, Tally};
use super::progress::{INDEXED_THROUGH, REVISIONS, indexed_through, note_these_schemas, up_to_date_through};
use super::{guides, lookups};
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::log::{self, Cursor, Filter, Seq};

/// Bounds the memory of one batch, and how long it keeps SQLite's writer from intake.
const MOST_LOOKUPS: usize = 5_000;
const MOST_PAGES: usize = 16;

pub struct Batch {
    revisions: i64,
    after: Seq,
    through: Cursor,
    derived: Derived,
    drift: Tally,
}

/// The index as it will be once a batch is written, so that the next can be derived meanwhile.
pub struct Basis(Batch);

impl Batch {
    /// Goes on from `basis`, or else from the index as it is. `None` if that covers `target`.
    pub fn derive(sql: &mut Sql, target: Seq, basis: Option<Basis>) -> Result<Option<Self>> {
        let after = basis.as_ref().map_or_else(|| indexed_through(sql), |basis| Ok(basis.0.after))?;
        // After a failover the log may be shorter than the target.
        if after >= target || after >= log::head(sql)? {
            return Ok(None);
        }
        let mut batch = match basis {
            Some(Basis(empty)) => empty,
            None => Self {
                revisions: REVISIONS.get(sql)?,
                after,
                through: Cursor::at(sql, after)?,
                derived: Derived::default(),
                drift: Tally::start(sql, Report::Current)?,
            },
        };
        for _ in 0..MOST_PAGES {
            let page = match log::read_remaining(sql, batch.through, &Filter::default()) {
                // What came before it is kept, and the next batch fails.
                Err(Error::DamagedEvent(_)) if batch.through.seq > after => break,
                page => page?,
            };
            batch.through = page.through;
            for (event, findings) in batch.derived.add(sql, &Vec::from_iter(&page.events))? {
                batch.drift.count(event, &findings);
            }
            if page.reached_head || batch.derived.lookups.len() >= MOST_LOOKUPS {
                break;
            }
        }
        Ok(Some(batch))
    }

    /// `None` if this one reaches `target`. The next counts only if this one is written.
    pub fn basis_of_next(&self, target: Seq) -> Option<Basis> {
        (self.through.seq < target).then(|| {
            Basis(Self {
                after: self.through.seq,
                derived: self.derived.next(),
                drift: self.drift.next(),
                ..*self
            })
        })
    }

    /// Returns false, and writes nothing, if another replica got there first or is rebuilding.
    pub fn record(self, sql: &mut Sql) -> Result<bool> {
        if indexed_through(sql)? != self.after || REVISIONS.get(sql)? != self.revisions {
            return Ok(false);
        }
        self.through.check_not_lost(sql)?;
        lookups::forget_those_beginning(sql, self.after, self.through.seq)?;
        self.derived.record(sql, self.after)?;
        self.drift.record(sql)?;
        note_these_schemas(sql)?;
        INDEXED_THROUGH.set(sql, self.through.seq.0)?;
        let indexed = up_to_date_through(sql)?;
        guides::keep_pace(sql, indexed, self.through.seq.events_since(self.after)).map(|()| true)
    }
}
