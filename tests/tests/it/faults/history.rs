//! What everybody saw during a run, and the checker that holds it to the promises.
//!
//! Events are known by their order ids.

use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug, Default)]
pub struct History {
    pub sent: HashSet<String>,
    /// Those for which Waffo heard `success`.
    pub acknowledged: HashSet<String>,
    /// Webhooks that failed while nothing was wrong but the readers.
    pub refused_for_readers: Vec<String>,
    /// What each reader got, through all its reconnections.
    pub readers: Vec<Vec<Entry>>,
    /// Cursors that the bridge gave out and later refused.
    pub refused_cursors: Vec<String>,
    /// What the group's members did, in order of time.
    pub steps: Vec<Step>,
    /// The same for the push's endpoint.
    pub push_steps: Vec<Step>,
    /// The log, read afresh at the end.
    pub log: Vec<Entry>,
    /// The finished deliveries, by the bridge's own account at the end.
    pub endings: HashMap<String, Ending>,
    /// The same for the push, if there is one.
    pub push_endings: Option<HashMap<String, Ending>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub order: String,
    pub id: String,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Received(String),
    Acked(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Succeeded,
    Exhausted { attempts: u32 },
}

/// How many attempts the group allows.
pub const ATTEMPTS: u32 = 4;

#[derive(Debug, PartialEq)]
pub enum Violation {
    Lost(String),
    Invented(String),
    Duplicated(String),
    /// The reader departs from the log at this position.
    Gap {
        reader: usize,
        position: usize,
    },
    CursorRefused(String),
    ReadersHurtIntake(String),
    Unsettled(String),
    SucceededWithNoAck(String),
    ExhaustedEarly(String),
    /// A member got this event before an earlier one of its key was acknowledged.
    Overtook(String),
}

impl History {
    pub fn violations(&self) -> Vec<Violation> {
        let mut found = self.of_intake();
        found.extend(self.of_readers());
        found.extend(self.of_a_group(&self.steps, &self.endings));
        found.extend(self.push_endings.iter().flat_map(|endings| self.of_a_group(&self.push_steps, endings)));
        found
    }

    /// Success means stored, and the same content is one event.
    fn of_intake(&self) -> Vec<Violation> {
        let (mut found, mut orders, mut ids) = (Vec::new(), HashSet::new(), HashSet::new());
        for Entry { order, id, .. } in &self.log {
            if !(orders.insert(order) && ids.insert(id)) {
                found.push(Violation::Duplicated(order.clone()));
            }
            if !self.sent.contains(order) {
                found.push(Violation::Invented(order.clone()));
            }
        }
        found.extend(
            self.acknowledged.iter().filter(|order| !orders.contains(order)).cloned().map(Violation::Lost),
        );
        found
    }

    /// No gaps, and readers cannot hurt intake.
    fn of_readers(&self) -> Vec<Violation> {
        let gaps = self.readers.iter().enumerate().filter_map(|(reader, read)| {
            let position =
                (0..read.len().max(self.log.len())).find(|at| read.get(*at) != self.log.get(*at))?;
            Some(Violation::Gap { reader, position })
        });
        gaps.chain(self.refused_cursors.iter().cloned().map(Violation::CursorRefused))
            .chain(self.refused_for_readers.iter().cloned().map(Violation::ReadersHurtIntake))
            .collect()
    }

    /// Every event is acknowledged or exhausted, in the order of its key.
    ///
    /// Only first times count, since a stalled member may get a delivery that has long gone to another.
    fn of_a_group(&self, steps: &[Step], endings: &HashMap<String, Ending>) -> Vec<Violation> {
        let (mut received, mut acked) = (HashMap::new(), HashMap::new());
        for (time, step) in steps.iter().enumerate() {
            match step {
                Step::Received(order) => received.entry(order).or_insert(time),
                Step::Acked(order) => acked.entry(order).or_insert(time),
            };
        }
        let (mut found, mut key_free_at) = (Vec::new(), HashMap::new());
        for Entry { order, key, .. } in &self.log {
            if received.get(order).is_some_and(|time| Some(time) < key_free_at.get(key)) {
                found.push(Violation::Overtook(order.clone()));
            }
            match (endings.get(order), acked.get(order)) {
                (Some(Ending::Succeeded), Some(time)) => _ = key_free_at.insert(key, *time),
                (Some(Ending::Succeeded), None) => found.push(Violation::SucceededWithNoAck(order.clone())),
                (Some(Ending::Exhausted { attempts: ATTEMPTS }), _) => {}
                (Some(Ending::Exhausted { .. }), _) => found.push(Violation::ExhaustedEarly(order.clone())),
                (None, _) => found.push(Violation::Unsettled(order.clone())),
            }
        }
        found
    }
}
