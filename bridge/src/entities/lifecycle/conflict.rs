//! When an entity's events cannot all be true, so that its status is a guess until Waffo is asked.
//!
//! | Conflict | Ends |
//! |---|---|
//! | Two outcomes in one round | With an answer that confirms the status |
//! | An open or unknown status dated after an outcome | The same |
//! | An unknown status that reaches a closed entity, where there are no two times to compare | The same |
//! | An outcome of no stated round, while a later round is open | The same, or when that round closes |
//!
//! All but the third depend only on which events came, and not on their order.

use waffo_schemas::{Facts, Kind, Tier};

use super::Entity;
use super::state::{FIRST_ROUND, Micros, State};

/// What the events of one round have said.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RoundSummary {
    /// The first status above open.
    #[prost(string, optional, tag = "1")]
    outcome: Option<String>,
    #[prost(int64, optional, tag = "2")]
    first_closed_at: Option<Micros>,
    #[prost(int64, optional, tag = "3")]
    last_open_at: Option<Micros>,
}

impl RoundSummary {
    /// Returns whether the round now contradicts itself.
    fn add(&mut self, kind: &Kind, facts: &Facts, stated: &State) -> bool {
        if stated.is_open(kind) {
            self.last_open_at = self.last_open_at.max(stated.update_time);
        } else {
            self.first_closed_at = self.first_closed_at.into_iter().chain(stated.update_time).min();
        }
        // A reversal is a sub-status of success, so only the main status is an outcome.
        let outcome = facts.status.as_ref().filter(|status| kind.rank(status).tier > Tier::Open);
        outcome.is_some_and(|status| self.outcome.get_or_insert_with(|| status.clone()) != status)
            || self.first_closed_at.zip(self.last_open_at).is_some_and(|(closed, open)| open > closed)
    }
}

impl Entity {
    pub fn is_in_conflict(&self, kind: &Kind) -> bool {
        self.contradicted
            || (self.has_outcome_of_no_round && self.round() > FIRST_ROUND && self.is_open(kind))
    }

    /// Call this before `stated` becomes the entity's state, since it compares the two.
    pub(super) fn note_contradictions(&mut self, kind: &Kind, facts: &Facts, stated: &State) {
        let closed = self.state.as_ref().filter(|held| !held.is_open(kind));
        if let Some(outcome) = self.format_1_outcome.take() {
            let first_closed_at = closed.and_then(|held| held.update_time);
            self.rounds.insert(
                FIRST_ROUND,
                RoundSummary { outcome: Some(outcome), first_closed_at, last_open_at: None },
            );
        }
        let is_unknown = stated.is_open(kind) && stated.rank(kind).position.is_none();
        let cannot_follow = |held: &State| {
            held.round() >= stated.round() && held.update_time.and(stated.update_time).is_none()
        };
        self.contradicted |= is_unknown && closed.is_some_and(cannot_follow);
        self.contradicted |= self.rounds.entry(stated.round()).or_default().add(kind, facts, stated);
        self.has_outcome_of_no_round |= facts.round.is_none() && !stated.is_open(kind);
    }

    /// Waffo has confirmed the entity's status. What was said against it no longer counts.
    pub(super) fn settle_conflict(&mut self, kind: &Kind, answer: &Facts) {
        (self.contradicted, self.has_outcome_of_no_round) = (false, false);
        self.rounds.clear();
        if let Some(held) = &self.state {
            self.rounds.entry(held.round()).or_default().add(kind, answer, held);
        }
    }
}
