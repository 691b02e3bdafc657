//! Derives the index again after a change of schemas, while it goes on answering.
//!
//! It walks the log, and replaces each entity's part whole on meeting that entity's first event. So every answer
//! covers all of an entity's events, by the old schemas or by the new. The drift report is swapped at the end.

use std::collections::BTreeSet;

use super::derived::Derived;
use super::drift::{Report, Tally};
use super::progress::{REBUILDING_WITH, REBUILT_THROUGH, REVISIONS, indexed_through};
use super::{guides, lookups};
use crate::db::Sql;
use crate::entities::EntityNumber;
use crate::error::Result;
use crate::log::{self, Seq, StoredEvent, schema_sets};

pub struct RebuildStep {
    revisions: i64,
    through: Seq,
    /// How far the index had come, and so how far its entities were read.
    indexed: Seq,
    entities: Vec<EntityNumber>,
    derived: Derived,
    drift: Tally,
}

impl RebuildStep {
    /// `None` unless a rebuild for this build's schemas is under way.
    pub fn derive(sql: &mut Sql) -> Result<Option<Self>> {
        // First, so that it covers all that is read after it.
        let revisions = REVISIONS.get(sql)?;
        if REBUILDING_WITH.get(sql)? != schema_sets::fingerprint() {
            return Ok(None);
        }
        let (after, indexed) = (Seq(REBUILT_THROUGH.get(sql)?), indexed_through(sql)?);
        let mut step = Self {
            revisions,
            through: indexed,
            indexed,
            entities: Vec::new(),
            derived: Derived::default(),
            drift: Tally::start(sql, Report::Next)?,
        };
        let seqs = log::remaining(sql, after, indexed)?;
        let (mut page, count) = load(sql, &seqs)?;
        step.through = seqs[..count].last().copied().unwrap_or(indexed);

        let mut entities =
            log::events_by_entity(sql, BTreeSet::from_iter(page.iter().map(|event| event.entity)))?;
        entities.retain(|_, events| events.first() > Some(&after));
        let (of_earlier, of_these): (Vec<_>, Vec<_>) =
            page.iter().partition(|event| !entities.contains_key(&event.entity));
        let mut findings = step.derived.add(sql, &of_these)?;
        findings.extend(Derived::findings(&of_earlier));
        findings.sort_by_key(|(event, _)| event.cursor.seq);
        findings.iter().for_each(|(event, findings)| step.drift.count(event, findings));

        let is_later = |seq: &Seq| *seq > step.through && *seq <= indexed;
        let mut later =
            Vec::from_iter(BTreeSet::from_iter(entities.values().flatten().copied().filter(is_later)));
        while !later.is_empty() {
            let count;
            (page, count) = load(sql, &later)?;
            step.derived.add(sql, &Vec::from_iter(&page))?;
            later.drain(..count);
        }
        step.entities = entities.into_keys().collect();
        Ok(Some(step))
    }

    /// Does nothing if another replica, or a crash, has changed what it rests on. Erasure counts on a rebuild that has
    /// ended, so this is no side write.
    pub fn record(self, sql: &mut Sql) -> Result<()> {
        sql.exclude_side_writes()?;
        let indexed = indexed_through(sql)?;
        let has_newer = |sql: &mut Sql| -> Result<bool> {
            let events = log::events_by_entity(sql, self.entities.iter().copied())?;
            Ok(events.into_values().flatten().any(|seq| seq > self.indexed && seq <= indexed))
        };
        if REVISIONS.get(sql)? != self.revisions
            || indexed < self.indexed
            || (indexed > self.indexed && has_newer(sql)?)
        {
            return Ok(());
        }
        lookups::forget(sql, &self.entities)?;
        self.derived.record(sql, Seq::START)?;
        self.drift.record(sql)?;
        REVISIONS.add(sql, 1)?;
        REBUILT_THROUGH.set(sql, self.through.0)?;
        guides::keep_pace(sql, self.through, self.entities.len() as u64)?;
        if self.through == indexed {
            Report::take_next(sql)?;
            REBUILDING_WITH.set(sql, 0)?;
            tracing::info!("rebuilt the index");
        }
        Ok(())
    }
}

/// The events of as many of the first `seqs` as fit a page, and how many those are.
fn load(sql: &mut Sql, seqs: &[Seq]) -> Result<(Vec<StoredEvent>, usize)> {
    let (loaded, count) = log::load_despite_gaps(sql, seqs)?;
    Ok((loaded.into_iter().filter_map(|(_, event)| event).collect(), count))
}
