//! One page of a sweep: planned in a read, and carried out in short transactions.

use std::collections::{BTreeSet, VecDeque};

use super::fate::{Fate, Standing};
use super::policy::Stage;
use crate::db::{Setting, Sql};
use crate::entities::EntityNumber;
use crate::error::Result;
use crate::export::ExpiringMoney;
use crate::groups::{nack_reasons, settled};
use crate::index::{self, summaries};
use crate::log::{self, ErasedBody, Seq, damaged};
use crate::stream;

/// Intake waits for each transaction.
const EVENTS_PER_TRANSACTION: usize = 32;
/// The earliest event that a half-done page has yet to drop, or 0. It may lie in an earlier page, and the event
/// that led to it may be gone, so after an interruption the sweep goes back to it.
const UNFINISHED_FROM: Setting = Setting("events_unfinished_from");

impl Stage {
    /// The last event that this stage has looked at.
    fn progress(self) -> Setting {
        match self {
            Self::Events => Setting("events_swept_through"),
            Self::Personal => Setting("personal_swept_through"),
        }
    }

    pub fn swept_through(self, sql: &mut Sql) -> Result<Seq> {
        self.progress().get(sql).map(Seq)
    }
}

pub struct Page {
    stage: Stage,
    through: Seq,
    /// An entity's events lie together, with the one that states its status last.
    doomed: VecDeque<Doomed>,
}

struct Doomed {
    seq: Seq,
    fate: Fate,
    /// Set if the entity has ended, and so goes whole.
    entity: Option<EntityNumber>,
}

/// The work of one transaction.
#[derive(Default)]
pub struct Step {
    through: Seq,
    /// Set in a page's last step.
    finishes: Option<Stage>,
    unfinished_from: Option<i64>,
    erased: Vec<Seq>,
    erased_bodies: Vec<ErasedBody>,
    passed_over: Vec<Seq>,
    dropped: Vec<Seq>,
    money: ExpiringMoney,
    ended: BTreeSet<EntityNumber>,
    erased_entities: Vec<EntityNumber>,
    dropped_entities: Vec<EntityNumber>,
}

impl Page {
    /// The stage's next page, which goes no further than `end`. `None` if it has reached that.
    pub fn plan(sql: &mut Sql, stage: Stage, end: Seq) -> Result<Option<Self>> {
        let mut after = stage.swept_through(sql)?;
        if stage == Stage::Events
            && let from @ 1.. = UNFINISHED_FROM.get(sql)?
        {
            after = after.min(Seq(from - 1));
        }
        if after >= end {
            return Ok(None);
        }
        let seqs = log::remaining(sql, after, end)?;
        let through = seqs.last().copied().unwrap_or(end);
        let (mut doomed, mut numbers, mut keys) = (VecDeque::new(), BTreeSet::new(), BTreeSet::new());
        for (seq, event) in damaged::rows_or_gaps(sql, &seqs)? {
            match event {
                Some(event) => _ = (numbers.insert(event.entity), keys.insert(event.entity_key)),
                // Nobody can tell whose it is.
                None if stage == Stage::Events => {
                    doomed.push_back(Doomed { seq, fate: Fate::Drop, entity: None })
                }
                None => doomed.push_back(Doomed { seq, fate: Fate::Erase, entity: None }),
            }
        }
        if stage == Stage::Events {
            // An earlier page may have kept a refund for its payment's sake.
            numbers.extend(summaries::children(sql, keys.iter())?.into_iter().map(|child| child.name.number));
        }
        let mut standings = Vec::from_iter(Standing::of_each(sql, &numbers)?);
        standings.sort_by_key(|(_, standing)| standing.parent_end.is_some());
        for (number, standing) in standings {
            let mut events = Vec::from_iter(standing.events.iter().copied());
            events.sort_by_key(|seq| *seq == standing.current);
            let entity = Some(number).filter(|_| !standing.is_live);
            let judged = events.into_iter().map(|seq| Doomed {
                seq,
                fate: standing.fate(stage, seq, through),
                entity,
            });
            doomed.extend(judged.filter(|event| event.fate != Fate::Keep));
        }
        Ok(Some(Self { stage, through, doomed }))
    }

    /// Does the costly part of the next step. Also returns the page, unless that step is its last.
    pub fn next_step(mut self, sql: &mut Sql) -> Result<(Step, Option<Self>)> {
        let seqs = Vec::from_iter(self.doomed.iter().take(EVENTS_PER_TRANSACTION).map(|event| event.seq));
        let (loaded, count) = log::load_despite_gaps(sql, &seqs)?;
        let mut step = Step { through: self.through, ..Step::default() };
        for _ in 0..count {
            let Some(Doomed { seq, fate, entity }) = self.doomed.pop_front() else { break };
            let found = loaded.iter().find(|(loaded, _)| *loaded == seq).map(|(_, event)| event.as_ref());
            let finished = entity.filter(|_| self.doomed.front().is_none_or(|next| next.entity != entity));
            step.ended.extend(entity);
            if fate == Fate::Drop {
                step.dropped.push(seq);
                step.dropped_entities.extend(finished);
                found.flatten().map_or(Ok(()), |event| step.money.add(event))?;
            } else {
                step.erased.push(seq);
                step.erased_entities.extend(finished);
                step.erased_bodies.extend(found.flatten().and_then(ErasedBody::of));
                step.passed_over.extend(matches!(found, Some(None)).then_some(seq));
            }
        }
        step.finishes = self.doomed.is_empty().then_some(self.stage);
        let earliest_left = self.doomed.iter().map(|event| event.seq.0).min();
        step.unfinished_from = (self.stage == Stage::Events).then_some(earliest_left.unwrap_or(0));
        let rest = step.finishes.is_none().then_some(self);
        Ok((step, rest))
    }
}

impl Step {
    /// Runs in a transaction. Returns false, and removes nothing, if what it was planned on has changed.
    pub fn carry_out(self, sql: &mut Sql) -> Result<bool> {
        sql.exclude_side_writes()?;
        let touched = [&self.erased[..], &self.dropped].concat();
        let mut events = log::events_by_entity(sql, self.ended.iter().copied())?.into_values();
        if events.any(|events| events.last() > Some(&self.through))
            || index::up_to_date_through(sql)? < self.through
            || !settled::confirm(sql, &touched, self.through)?
        {
            return Ok(false);
        }
        log::erase(sql, self.erased_bodies)?;
        log::blank(sql, &self.passed_over)?;
        nack_reasons::erase(sql, self.erased.into_iter())?;
        index::forget_users(sql, &self.erased_entities)?;

        self.money.record(sql)?;
        settled::forget(sql, &self.dropped)?;
        index::forget(sql, &self.dropped, &self.dropped_entities)?;
        log::drop_events(sql, &self.dropped)?;

        stream::invalidate_pages(sql)?;
        self.unfinished_from.map_or(Ok(()), |seq| UNFINISHED_FROM.set(sql, seq))?;
        self.finishes.map_or(Ok(()), |stage| stage.progress().set(sql, self.through.0)).map(|()| true)
    }
}
