//! Says which of a subscription's periods an event has changed. Every event lists them all.
//!
//! A period only moves up: open, closed, paid. So does each of its top-ups and repayments.

use std::collections::BTreeMap;

use waffo_schemas::{Facts, Kind, Period, Tier};

use super::Entity;
use crate::digest::Digest;

impl Entity {
    /// Returns the numbers of the periods that are new or have moved, or whose top-ups or repayments have.
    pub(super) fn advance_periods(&mut self, kind: &Kind, facts: &Facts) -> Vec<i32> {
        let mut changed = Vec::new();
        for (number, period) in leading_periods(facts) {
            let mut has_moved = rises(&mut self.period_tiers, number, period_tier(kind, period));
            for (index, order) in period.orders.iter().enumerate() {
                let id = order.id.clone().unwrap_or_else(|| format!("{}#{index}", order.is_repayment));
                let key = Digest::of(&[&number.to_be_bytes(), id.as_bytes()]).short();
                has_moved |= rises(&mut self.period_order_tiers, key, order.tier);
            }
            changed.extend(has_moved.then_some(number));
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
