//! Says which of a subscription's periods an event has changed. Every event lists them all.
//!
//! A period only moves up: open, closed, paid. So does each of its top-ups and repayments.

use std::collections::BTreeMap;

use waffo_schemas::{Facts, Kind, Period, Tier};

use super::Entity;
use crate::clock::Time;
use crate::digest::Digest;

impl Entity {
    /// Returns the numbers of the periods that are new or have moved, or whose top-ups or repayments have. It
    /// leaves out those that consumers have not heard of, and that were settled before `adopted_at`.
    pub(super) fn advance_periods(
        &mut self,
        kind: &Kind,
        facts: &Facts,
        adopted_at: Option<Time>,
        was_live: bool,
    ) -> Vec<i32> {
        let mut changed = Vec::new();
        for (number, period) in leading_periods(facts) {
            let (held, tier) = (self.period_tiers.get(&number).copied(), period_tier(kind, period));
            // History may have shown it before it was settled. A repayment does not move its period's time.
            let is_first_sight = held.is_none_or(|held| !was_live && own_tier(kind, period) as u32 > held);
            let times = period.update_time.or(facts.update_time).zip(adopted_at);
            let is_booked = is_first_sight
                && tier > Tier::Open
                && times.is_some_and(|(settled, adopted)| settled < adopted);
            let mut has_moved = rises(&mut self.period_tiers, number, tier);
            for (index, order) in period.orders.iter().enumerate() {
                let id = order.id.clone().unwrap_or_else(|| format!("{}#{index}", order.is_repayment));
                let key = Digest::of(&[&number.to_be_bytes(), id.as_bytes()]).short();
                has_moved |= rises(&mut self.period_order_tiers, key, order.tier);
            }
            changed.extend((has_moved && !is_booked).then_some(number));
        }
        changed
    }
}

/// For each period number, the entry that counts. If several have that number, it is the last of the highest
/// tier.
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

/// A repayment that succeeded pays the period. One that failed does not close it.
pub fn period_tier(kind: &Kind, period: &Period) -> Tier {
    if period.orders.iter().any(|order| order.is_repayment && order.tier == Tier::Overriding) {
        return Tier::Overriding;
    }
    own_tier(kind, period)
}

fn own_tier(kind: &Kind, period: &Period) -> Tier {
    period.status.as_ref().map_or(Tier::Open, |status| kind.rank_period(status).tier)
}

/// Records `tier` and returns true, if it is the first or the highest for `key`.
fn rises<K: Ord>(announced: &mut BTreeMap<K, u32>, key: K, tier: Tier) -> bool {
    let rises = announced.get(&key).is_none_or(|announced| tier as u32 > *announced);
    if rises {
        announced.insert(key, tier as u32);
    }
    rises
}
