//! What a person wants to know of an entity beyond its state: how it was paid, its disputes and its periods.

use std::collections::{BTreeMap, BTreeSet};

use waffo_schemas::{Charge, Clearance, Highlight, Tier};

use super::kinds::is_dispute;
use crate::clock::{self, Time};
use crate::db::Sql;
use crate::entities::lifecycle;
use crate::error::Result;
use crate::index::{SummaryRow, summaries};
use crate::log;

#[derive(Default)]
pub struct Details {
    pub highlights: Vec<Highlight>,
    pub disputes: Vec<Dispute>,
    pub periods: BTreeMap<i32, PeriodState>,
    /// It came back after its events had expired, and with them all that acted on it.
    pub lacks_past: bool,
}

pub struct Dispute {
    pub kind: String,
    pub status: String,
    pub due: Option<Time>,
}

#[derive(Default)]
pub struct PeriodState {
    pub is_paid: bool,
    /// It closed unpaid, and was not repaid.
    pub is_unpaid: bool,
    pub charge: Charge,
    pub update_time: Option<Time>,
}

impl Details {
    pub fn of(sql: &mut Sql, row: &SummaryRow, key: &String, clearance: Clearance) -> Result<Self> {
        let mut details = Self { lacks_past: row.summary.lacks_past, ..Self::default() };
        let current = row.summary.current_event();
        for (number, tier) in row.summary.period_tiers() {
            let (is_paid, is_unpaid) = (tier == Tier::Overriding as u32, tier == Tier::Final as u32);
            details.periods.insert(number, PeriodState { is_paid, is_unpaid, ..PeriodState::default() });
        }
        // Whatever the order of arrival, the longest body lists the most periods.
        let longest =
            if details.periods.is_empty() { None } else { log::longest_event(sql, row.name.number)? };
        for seq in BTreeSet::from_iter(longest.into_iter().chain([current])) {
            let Some(event) = log::load_unless_passed_over(sql, seq)? else { continue };
            if seq == current {
                details.highlights = waffo_schemas::highlights(&event.body, clearance);
            }
            for (number, period) in lifecycle::leading_periods(&waffo_schemas::facts(&event.body)) {
                let held = details.periods.entry(number).or_default();
                if period.update_time >= held.update_time {
                    (held.charge, held.update_time) = (period.charge.clone(), period.update_time);
                }
            }
        }
        for SummaryRow { name, summary } in summaries::children(sql, [key].into_iter())? {
            if is_dispute(&name.kind) {
                let due = summary.due.map(clock::from_timestamp);
                details.disputes.push(Dispute { kind: name.kind, status: summary.status, due });
            }
        }
        Ok(details)
    }
}
