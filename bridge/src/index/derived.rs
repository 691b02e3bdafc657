//! What a run of events adds to the index, before it is written.

use std::collections::BTreeSet;

use rayon::prelude::*;
use waffo_schemas::{Facts, Finding};

use super::event_types;
use super::lookups::{self, Lookup};
use super::summaries::Changes;
use crate::db::Sql;
use crate::error::Result;
use crate::log::{EVENTS_PER_THREAD, Seq, StoredEvent};

/// Each event, with those of its findings that count as drift.
pub type Findings<'a> = Vec<(&'a StoredEvent, Vec<Finding>)>;

#[derive(Default)]
pub struct Derived {
    pub lookups: BTreeSet<Lookup>,
    event_types: Vec<(Seq, &'static str)>,
    summaries: Changes,
}

/// The costly part of indexing one event.
struct Inspected {
    facts: Facts,
    lookups: Vec<Lookup>,
    findings: Vec<Finding>,
}

impl Derived {
    /// Takes the next events, in log order.
    pub fn add<'a>(&mut self, sql: &mut Sql, events: &[&'a StoredEvent]) -> Result<Findings<'a>> {
        let inspected = inspect_all(events);
        self.summaries.note(
            sql,
            &Vec::from_iter(events.iter().copied().zip(inspected.iter().map(|each| &each.facts))),
        )?;
        let take = |(event, Inspected { facts, lookups, findings }): (&'a StoredEvent, Inspected)| {
            let listed =
                facts.kind.and_then(|kind| kind.event_types.iter().find(|name| **name == facts.event_type));
            self.lookups.extend(lookups);
            self.event_types.extend(listed.map(|name| (event.cursor.seq, *name)));
            (event, findings)
        };
        Ok(events.iter().copied().zip(inspected).map(take).collect())
    }

    /// For the events that follow these, which may be added while this is being written.
    pub fn next(&self) -> Self {
        Self { summaries: self.summaries.next(), ..Self::default() }
    }

    pub fn findings<'a>(events: &[&'a StoredEvent]) -> Findings<'a> {
        events.iter().copied().zip(inspect_all(events).into_iter().map(|each| each.findings)).collect()
    }

    /// The entities that begin after `fresh_after` must have no look-ups yet.
    pub fn record(self, sql: &mut Sql, fresh_after: Seq) -> Result<()> {
        lookups::record(sql, self.lookups, fresh_after)?;
        event_types::record(sql, &self.event_types)?;
        self.summaries.record(sql)
    }
}

fn inspect_all(events: &[&StoredEvent]) -> Vec<Inspected> {
    events.par_iter().with_min_len(EVENTS_PER_THREAD).map(|event| inspect(event)).collect()
}

fn inspect(event: &StoredEvent) -> Inspected {
    let (facts, findings) = waffo_schemas::inspect(&event.body);
    // An `unknown` event that was appended again is counted there. An erased one lacks fields by our doing.
    let counts = facts.kind_name() == event.kind && !event.erased;
    Inspected {
        lookups: lookups::derive(event, &facts).collect(),
        facts,
        findings: if counts { findings } else { Vec::new() },
    }
}
