//! Figures about the whole store, for metrics and the console. None reads a body.

use super::cursor;
use super::error::Result;
use super::groups::{Group, Standing};
use super::log::{self, Filter};
use super::sql::{Sql, params};
use super::{conflicts, times};
use crate::clock::Micros;

pub struct Statistics {
    pub events: i64,
    pub bytes: i64,
    /// Those that have had an event.
    pub accounts: Vec<String>,
    /// Account, kind, and when the last such event was received.
    pub latest: Vec<(String, String, Micros)>,
    /// Kind, finding, and how often it was found.
    pub findings: Vec<(String, String, i64)>,
    /// Account, kind, and how many of those entities are in conflict.
    pub conflicts: Vec<(String, String, i64)>,
    pub groups: Vec<(Group, Standing)>,
}

pub fn gather(sql: &mut Sql, now: Micros) -> Result<Statistics> {
    let mut latest = Vec::new();
    let kinds = Filter::default().with_kinds_named(sql)?.kinds;
    let accounts = log::accounts(sql)?;
    for account in &accounts {
        for kind in &kinds {
            let last = "SELECT seq FROM events WHERE kind = $1 AND account = $2 ORDER BY seq DESC LIMIT 1";
            if let Some(seq) = sql.first(last, params![kind, account])? {
                latest.push((account.clone(), kind.clone(), times::received_by(sql, seq)?));
            }
        }
    }
    let groups =
        Group::all(sql)?.into_iter().map(|group| group.standing(sql, now).map(|standing| (group, standing)));
    Ok(Statistics {
        groups: groups.collect::<Result<_>>()?,
        events: cursor::head(sql)?,
        bytes: sql.size()?,
        accounts,
        latest,
        conflicts: conflicts::count(sql)?,
        findings: sql.all(
            "SELECT kind, finding, CAST(SUM(events) AS BIGINT) FROM drift GROUP BY kind, finding",
            vec![],
        )?,
    })
}
