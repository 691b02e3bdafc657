//! The chores that no member's exchange would do.

use std::collections::BTreeSet;

use super::exchange::{Exchange, LEASE};
use crate::clock::Micros;
use crate::store::error::Result;
use crate::store::settings::Setting;
use crate::store::sql::{Sql, params};

const CLEARED_AT_ONCE: i64 = 5_000;

/// For a store that only one process can open: whoever was connected before it started is gone.
pub fn forget_members(sql: &mut Sql) -> Result<()> {
    sql.execute("UPDATE members SET alive_until = 0", vec![])
}

/// Reclaims what lost members held, and clears a little of what deleted groups left.
///
/// The groups that are `attended` have members on this replica, whose leases may only be waiting for the
/// disk. Their own exchanges know who is alive.
pub fn run(sql: &mut Sql, attended: &BTreeSet<i64>, now: Micros) -> Result<()> {
    for group in sql.all("SELECT DISTINCT group_id FROM members WHERE alive_until <= $1", params![now])? {
        if !attended.contains(&group) {
            Exchange { group, ..Exchange::default() }.run(sql, now)?;
        }
    }
    let deleted = sql.first("SELECT id FROM consumer_groups WHERE name IS NULL", vec![])?;
    deleted.map_or(Ok(()), |group| clear_some(sql, group))
}

/// After the clock was set back, brings the retries and leases that it had dated back with it.
pub fn follow_clock_back(sql: &mut Sql, now: Micros) -> Result<()> {
    sql.execute(
        "UPDATE deliveries SET due_at = $1 + (due_at - updated_at), updated_at = $1
         WHERE state < 3 AND due_at > $1 AND updated_at > $1",
        params![now],
    )?;
    sql.execute("UPDATE members SET alive_until = $1 WHERE alive_until > $1", params![now + LEASE])
}

fn clear_some(sql: &mut Sql, group: i64) -> Result<()> {
    let seq_at = "SELECT seq FROM deliveries WHERE group_id = $1 ORDER BY seq LIMIT 1 OFFSET $2";
    let first: Option<i64> = sql.first(seq_at, params![group, 0_i64])?;
    let first_spared: Option<i64> = sql.first(seq_at, params![group, CLEARED_AT_ONCE])?;
    let these = "WHERE group_id = $1 AND seq >= $2 AND seq < $3";
    let bounds = params![group, first.unwrap_or(i64::MAX), first_spared.unwrap_or(i64::MAX)];
    if !sql.all::<i64>(&format!("DELETE FROM nack_reasons {these} RETURNING id"), bounds.clone())?.is_empty()
    {
        Setting::NackReasonsDeleted.set(sql, 1)?;
    }
    sql.execute(&format!("DELETE FROM deliveries {these}"), bounds)?;
    if first_spared.is_none() {
        sql.execute("DELETE FROM consumer_groups WHERE id = $1", params![group])?;
    }
    Ok(())
}
