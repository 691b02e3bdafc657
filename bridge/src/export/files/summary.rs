//! An export's totals and warnings, in the words that a terminal and a sheet share.

use chrono::SecondsFormat;
use waffo_proto::bridge::v1::{ExportRequest, ExportSummary, ExportTotal};

use super::columns::Cell;
use crate::clock::{self, Time};
use crate::zone::Zone;

pub const TOTALS_HEADER: [&str; 5] = ["currency", "type", "amount", "rows", "unvalued"];

/// The times that were asked for, and the zone that they are shown in.
#[derive(Clone)]
pub struct ExportRange {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub zone: Zone,
}

impl ExportRange {
    pub fn request(&self, accounts: Vec<String>, types: Vec<String>) -> ExportRequest {
        let [since, until] = [self.since, self.until].map(|time| time.map(clock::to_timestamp));
        ExportRequest { accounts, types, since, until }
    }

    /// Says what the totals cover, so that they cannot be taken for more.
    pub fn describe(&self, summary: &ExportSummary) -> String {
        let bound = |words: &str, time: Option<Time>| {
            Some(format!("{words} {}", self.zone.local(time?).to_rfc3339_opts(SecondsFormat::AutoSi, false)))
        };
        let parts = [
            Some(format!("Accounts: {}", summary.accounts.join(", "))),
            (!summary.types.is_empty()).then(|| format!("Only these types: {}", summary.types.join(", "))),
            bound("From", self.since),
            bound("Before", self.until),
            Some(format!("Rows: {}", summary.movements)),
            Some(format!("Unvalued: {}.", summary.unvalued)),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(". ")
    }
}

pub(super) fn total_cells(total: &ExportTotal) -> [Cell<'_>; TOTALS_HEADER.len()] {
    [
        Cell::text(if total.currency.is_empty() { "(unknown)" } else { &total.currency }),
        Cell::text(if total.r#type.is_empty() { "net" } else { &total.r#type }),
        Cell::amount(total.amount.as_deref()),
        Cell::count(total.movements),
        Cell::count(total.unvalued),
    ]
}

pub fn total_texts(total: &ExportTotal) -> [String; TOTALS_HEADER.len()] {
    total_cells(total).map(|cell| cell.spelling().into_owned())
}

/// Each reason why the totals may be off.
pub fn warnings(summary: &ExportSummary) -> impl Iterator<Item = String> {
    let counts = [
        (summary.unvalued, "Rows that lack an amount or a currency, and are in no total"),
        (summary.conflicts, "Entities in conflict, whose money may be wrong or missing (see `reconcile`)"),
        (summary.unknown_statuses, "Entities in an unknown status, whose money may be missing (see `drift`)"),
        (
            summary.passed_over_events,
            "Damaged events that were passed over, whose money may be missing (see `damage`)",
        ),
    ];
    counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}."))
}
