//! Tracks an entity through events that arrive in any order, and says what each one changed.
//!
//! States have one total order (tier, update time, position in the schema's list, spelling), and the
//! entity keeps the greatest that it has seen. That is why every order of arrival ends the same.

use std::collections::BTreeMap;

use waffo_schemas::{Facts, Kind, Period, Rank, Tier};

use super::identity::{self, Digest};
use super::version;
use crate::clock::Micros;

/// What the bridge remembers of a payment, refund or other entity. Its encoding is a stored format.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Entity {
    #[prost(string, tag = "1")]
    pub ordering_key: String,
    #[prost(uint32, tag = "2")]
    pub revision: u32,
    #[prost(message, optional, tag = "3")]
    state: Option<State>,
    /// The first status above open. Any other is a conflict.
    #[prost(string, optional, tag = "4")]
    outcome: Option<String>,
    #[prost(bool, tag = "5")]
    conflict: bool,
    /// The id of its latest event, for kinds whose statuses recur.
    #[prost(bytes = "vec", tag = "6")]
    latest_event: Vec<u8>,
    #[prost(string, optional, tag = "7")]
    currency: Option<String>,
    /// The tier at which each period was last announced.
    #[prost(btree_map = "sint32, uint32", tag = "8")]
    period_tiers: BTreeMap<i32, u32>,
    /// Its later events are erased before they are stored.
    #[prost(bool, tag = "9")]
    pub erased: bool,
    /// That of its latest event.
    #[prost(string, tag = "10")]
    version: String,
    /// When its state was last set, for kinds with no update time. It rises even if the clock does not.
    #[prost(int64, tag = "11")]
    changed_at: Micros,
}

/// Ranks are looked up afresh each time, so a status that the schemas learn later takes its true place.
#[derive(Clone, PartialEq, prost::Message)]
struct State {
    #[prost(string, tag = "1")]
    status: String,
    #[prost(bool, tag = "2")]
    is_sub_status: bool,
    #[prost(int64, optional, tag = "3")]
    update_time: Option<Micros>,
}

/// The lifecycle fields of one event. They never change once it is stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Annotations {
    pub ordering_key: String,
    pub revision: u32,
    pub version: String,
    pub status: String,
    pub current_status: String,
    pub status_changed: bool,
    pub stale: bool,
    pub conflict: bool,
    pub maybe_repeat: bool,
    pub changed_periods: Vec<i32>,
    pub order_currency: Option<String>,
}

impl State {
    fn stated_by(facts: &Facts) -> Option<Self> {
        Some(Self {
            status: facts.sub_status.clone().or_else(|| facts.status.clone())?,
            is_sub_status: facts.sub_status.is_some(),
            update_time: facts.update_time.map(|time| time.timestamp_micros()),
        })
    }

    fn rank(&self, kind: &Kind) -> Rank {
        if self.is_sub_status { kind.rank_sub_status(&self.status) } else { kind.rank(&self.status) }
    }

    fn order(&self, kind: &Kind) -> (Tier, Option<Micros>, Option<usize>, &str) {
        let rank = self.rank(kind);
        (rank.tier, self.update_time, rank.position, &self.status)
    }
}

impl Entity {
    /// An entity about to count its first event, which fixes its ordering key.
    pub fn new(account: &str, key: &str, facts: &Facts, parent: Option<&Self>) -> Self {
        let linked = |id| identity::linked_key(account, id);
        let ordering_key = (facts.ordering_id.as_ref().map(linked))
            .or_else(|| parent.map(|parent| parent.ordering_key.clone()))
            // A payment that is yet to arrive will have this key, unless it names a subscription.
            .or_else(|| facts.parent_id.as_ref().map(linked))
            .unwrap_or_else(|| key.to_owned());
        Self { ordering_key, ..Self::default() }
    }

    /// For content last stored as the event `earlier`: the id under which it may be news, or `None` if
    /// it is a plain repeat.
    pub fn recurrence(&self, facts: &Facts, content: Digest, earlier: Digest) -> Option<Digest> {
        let recurs = facts.kind.is_some_and(|kind| kind.recurring && self.is_open(kind));
        (recurs && self.latest_event != earlier.0).then(|| identity::recurrence(content, &self.latest_event))
    }

    /// Counts one more event. `parent` is the payment that it refers to, if the log has it.
    pub fn count(&mut self, id: Digest, facts: &Facts, parent: Option<&Self>, now: Micros) -> Annotations {
        self.revision = self.revision.saturating_add(1);
        let mut event = Annotations {
            ordering_key: self.ordering_key.clone(),
            revision: self.revision,
            version: version::STATELESS.to_owned(),
            order_currency: parent
                .filter(|_| facts.in_parent_currency)
                .and_then(|parent| parent.currency.clone()),
            ..Annotations::default()
        };
        let Some(kind) = facts.kind else { return event };

        if let Some(stated) = State::stated_by(facts) {
            event.status.clone_from(&stated.status);
            event.stale = self.is_ahead_of(&stated, kind);
            if !event.stale {
                event.status_changed = self.state.as_ref().is_none_or(|held| held.status != stated.status);
                self.state = Some(stated);
                if !kind.has_update_time {
                    self.changed_at = now.max(self.changed_at + 1);
                }
            }
        }
        // A reversal is a sub-status of success, so only the main status can conflict.
        if let Some(status) = facts.status.as_ref().filter(|status| kind.rank(status).tier > Tier::Open) {
            self.conflict |= self.outcome.get_or_insert_with(|| status.clone()) != status;
        }
        if facts.currency.is_some() && (self.currency.is_none() || !event.stale) {
            self.currency.clone_from(&facts.currency);
        }
        if kind.recurring {
            self.latest_event = id.0.to_vec();
        }
        event.current_status = self.state.as_ref().map(|held| held.status.clone()).unwrap_or_default();
        event.version = self.advance_version(kind, event.status_changed);
        event.conflict = self.conflict;
        event.changed_periods = self.advance_periods(kind, facts);
        event
    }

    /// Whether counting these facts would move the status or a period.
    pub fn is_moved_by(&self, facts: &Facts) -> bool {
        let trial = self.clone().count(Digest([0; 16]), facts, None, 0);
        trial.status_changed || !trial.changed_periods.is_empty()
    }

    pub fn status(&self) -> Option<&str> {
        self.state.as_ref().map(|held| held.status.as_str())
    }

    pub fn is_open(&self, kind: &Kind) -> bool {
        self.state.as_ref().is_none_or(|held| held.rank(kind).tier == Tier::Open)
    }

    fn is_ahead_of(&self, stated: &State, kind: &Kind) -> bool {
        // Where statuses recur, arrival order stands in for time between the open ones.
        let by_arrival = kind.recurring && self.is_open(kind);
        !by_arrival && self.state.as_ref().is_some_and(|held| held.order(kind) > stated.order(kind))
    }

    fn advance_version(&mut self, kind: &Kind, status_changed: bool) -> String {
        let fresh = match &self.state {
            None => version::STATELESS.to_owned(),
            Some(held) if kind.has_update_time => {
                version::of_state(held.rank(kind), held.update_time, &held.status)
            }
            Some(_) => version::of_change(self.changed_at),
        };
        if status_changed || fresh > self.version {
            self.version = version::above(&self.version, fresh);
        }
        self.version.clone()
    }

    fn advance_periods(&mut self, kind: &Kind, facts: &Facts) -> Vec<i32> {
        let mut changed = Vec::new();
        for (number, period) in leading_periods(facts) {
            let tier = period_tier(kind, period) as u32;
            if self.period_tiers.get(&number).is_none_or(|announced| tier > *announced) {
                self.period_tiers.insert(number, tier);
                changed.push(number);
            }
        }
        changed
    }
}

/// The entry that speaks for each period number: of those that share it, the last of the highest tier.
pub fn leading_periods(facts: &Facts) -> BTreeMap<i32, &Period> {
    let mut leaders = BTreeMap::new();
    let Some(kind) = facts.kind else { return leaders };
    for period in &facts.periods {
        let leader = leaders.entry(period.number).or_insert(period);
        if period_tier(kind, period) >= period_tier(kind, leader) {
            *leader = period;
        }
    }
    leaders
}

fn period_tier(kind: &Kind, period: &Period) -> Tier {
    period.status.as_ref().map_or(Tier::Open, |status| kind.rank_period(status).tier)
}
