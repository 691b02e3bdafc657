//! History: what the system before the bridge has booked already. It counts for an entity's state, and is never
//! announced as a change.
//!
//! It comes in any order, and after events that are newer than it. So unlike a webhook, it never wins by arriving
//! last.

use std::cmp::Ordering;

use waffo_schemas::{Facts, Kind, Meaning};

use super::Entity;
use super::state::{Micros, State};
use crate::clock::Time;
use crate::digest::Digest;
use crate::entities::identity;

/// Marks an event as history.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct History {
    /// When the old system received it, if that is known.
    pub received_at: Option<Time>,
}

/// What decides between two open statuses from history, where the kind has no update time.
#[derive(Clone, PartialEq, prost::Message)]
pub struct HistoryRank {
    #[prost(int64, optional, tag = "1")]
    received_at: Option<Micros>,
    #[prost(bool, tag = "2")]
    awaits_merchant: bool,
    #[prost(int64, optional, tag = "3")]
    due_at: Option<Micros>,
}

impl HistoryRank {
    pub(super) fn of(history: History, kind: &Kind, facts: &Facts) -> Self {
        Self {
            received_at: history.received_at.map(|time| time.timestamp_micros()),
            awaits_merchant: awaits_merchant(kind, facts.status.as_deref()),
            due_at: facts.due_time.map(|time| time.timestamp_micros()),
        }
    }

    /// Without two times to compare, a deadline wins: a false one costs a look, and a hidden one costs the case.
    fn compare(&self, other: &Self) -> Ordering {
        self.by_time(other)
            .then((self.awaits_merchant, self.due_at).cmp(&(other.awaits_merchant, other.due_at)))
    }

    fn by_time(&self, other: &Self) -> Ordering {
        self.received_at.zip(other.received_at).map_or(Ordering::Equal, |(own, other)| own.cmp(&other))
    }
}

impl Entity {
    /// Whether it has an event that is not history, so that consumers hold it.
    pub fn is_live(&self) -> bool {
        self.revision > 0 && !self.is_only_history
    }

    /// Whether an inquiry's answer tells only of what happened before the account was adopted.
    pub fn takes_answer_for_history(&self, facts: &Facts, adopted_at: Option<Time>) -> bool {
        // A renewal need not move the subscription's own update time.
        let periods = facts.periods.iter().filter_map(|period| period.update_time);
        let last_update = facts.update_time.map(|own| periods.fold(own, Time::max));
        !self.is_live() && last_update.zip(adopted_at).is_some_and(|(updated, adopted)| updated < adopted)
    }

    /// For imported content that the log has already: its new id, if its time shows that an open status came back.
    pub fn recurrence_in_history(&self, facts: &Facts, content: Digest, history: History) -> Option<Digest> {
        let (kind, stated) = (facts.kind?, State::stated_by(facts)?);
        let rank = HistoryRank::of(history, kind, facts);
        let is_later = rank.by_time(self.set_by_history.as_ref()?).is_gt();
        let id = identity::recurrence(content, &rank.received_at?.to_be_bytes());
        (is_later && stated.is_open(kind) && self.goes_by_arrival(kind, &stated)).then_some(id)
    }

    /// Whether a resend of history, if taken for news, would hide that the case waits for the merchant.
    pub fn would_hide_deadline(&self, facts: &Facts) -> bool {
        let awaits = |status| facts.kind.is_some_and(|kind| awaits_merchant(kind, status));
        awaits(self.status()) && !awaits(facts.status.as_deref())
    }

    pub(super) fn gives_way_to_history(&self, kind: &Kind, stated: &State, rank: &HistoryRank) -> bool {
        let Some(held) = &self.state else { return true };
        let by_state = stated.order(kind).cmp(&held.order(kind));
        let has_no_order = !kind.has_update_time
            && held.is_open(kind)
            && stated.is_open(kind)
            && held.round() == stated.round();
        match &self.set_by_history {
            Some(held) if has_no_order => rank.compare(held).then(by_state).is_gt(),
            _ => !has_no_order && !self.set_by_answer && by_state.is_gt(),
        }
    }
}

fn awaits_merchant(kind: &Kind, status: Option<&str>) -> bool {
    status.is_some_and(|status| kind.means(status, Meaning::AwaitsMerchant))
}
