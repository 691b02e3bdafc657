//! Finds events for a person, a page at a time.

use std::ops::Range;

use super::damaged::NOT_PASSED_OVER;
use super::event::StoredEvent;
use super::pages::{self, Filter};
use super::position::Seq;
use super::{row, times};
use crate::clock::Time;
use crate::db::Sql;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Search {
    pub filter: Filter,
    pub status: Option<String>,
    /// If set, no other event is found.
    pub among: Option<Vec<Seq>>,
    pub received: Range<Time>,
}

/// Events, and whether more follow the last of them.
pub struct Found {
    pub events: Vec<StoredEvent>,
    pub has_more: bool,
}

impl Search {
    /// Newest first.
    pub fn run(&self, sql: &mut Sql, before: Option<Seq>, limit: usize) -> Result<Found> {
        let mut seqs = times::seqs_received(sql, &self.received)?;
        seqs.retain_mut(|seqs| {
            seqs.end = seqs.end.min(before.unwrap_or(Seq::END));
            !seqs.is_empty()
        });
        // One statement for each kind follows that kind's index in order.
        let mut found: Vec<Seq> = Vec::new();
        for kind in &self.filter.with_kinds_named(sql)?.kinds {
            let one_kind = Filter { kinds: [kind.clone()].into(), ..self.filter.clone() };
            let mut conditions = one_kind.conditions();
            conditions.within("seq", &seqs).require(NOT_PASSED_OVER);
            conditions.any_of("status_term", self.status.as_deref().map(row::status_term));
            if let Some(among) = &self.among {
                conditions.among("seq", among.iter().copied());
            }
            let statement = format!(
                "SELECT seq FROM events WHERE {} ORDER BY seq DESC LIMIT {}",
                conditions.clause(),
                limit + 1
            );
            found.extend(sql.all::<Seq>(&statement, conditions.params)?);
        }
        found.sort_by(|a, b| b.cmp(a));
        page(sql, &found, limit)
    }
}

/// Those of `seqs` that pass the filter, in log order.
pub fn in_order(
    sql: &mut Sql,
    seqs: impl Iterator<Item = Seq>,
    filter: &Filter,
    limit: usize,
) -> Result<Found> {
    let mut conditions = filter.conditions();
    conditions.among("seq", seqs).require(NOT_PASSED_OVER);
    let seqs = sql.all(
        &format!("SELECT seq FROM events WHERE {} ORDER BY seq", conditions.clause()),
        conditions.params,
    )?;
    page(sql, &seqs, limit)
}

fn page(sql: &mut Sql, seqs: &[Seq], limit: usize) -> Result<Found> {
    let events = pages::load_page(sql, &seqs[..limit.min(seqs.len())])?;
    Ok(Found { has_more: events.len() < seqs.len(), events })
}
