//! The chores that no member's exchange would do.

use super::exchange::Exchange;
use crate::clock::Micros;
use crate::store::error::Result;
use crate::store::sql::{Sql, params};

const CLEARED_AT_ONCE: i64 = 5_000;

/// For a store that only one process can open: whoever was connected before it started is gone.
pub fn forget_members(sql: &mut Sql) -> Result<()> {
    sql.execute("UPDATE members SET alive_until = 0", vec![])
}

/// Reclaims what lost members held, and clears a little of what deleted groups left.
pub fn run(sql: &mut Sql, now: Micros) -> Result<()> {
    for group in sql.all("SELECT DISTINCT group_id FROM members WHERE alive_until <= $1", params![now])? {
        Exchange { group, ..Exchange::default() }.run(sql, now)?;
    }
    let Some(deleted) = sql.first::<i64>("SELECT id FROM consumer_groups WHERE name IS NULL", vec![])? else {
        return Ok(());
    };
    let boundary = "SELECT seq FROM deliveries WHERE group_id = $1 ORDER BY seq LIMIT 1 OFFSET $2";
    let boundary: Option<i64> = sql.first(boundary, params![deleted, CLEARED_AT_ONCE])?;
    sql.execute(
        "DELETE FROM deliveries WHERE group_id = $1 AND seq < $2",
        params![deleted, boundary.unwrap_or(i64::MAX)],
    )?;
    if boundary.is_none() {
        sql.execute("DELETE FROM consumer_groups WHERE id = $1", params![deleted])?;
    }
    Ok(())
}
