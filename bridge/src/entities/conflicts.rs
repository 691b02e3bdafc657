//! The `conflicts` table: the entities whose latest event has `conflict` set, so that they can be counted.

use super::table::EntityNumber;
use crate::db::{Sql, params};
use crate::error::Result;

/// Follows an event that began or ended its entity's conflict.
pub fn record(
    sql: &mut Sql,
    entity: EntityNumber,
    account: &str,
    kind: &str,
    is_in_conflict: bool,
) -> Result<()> {
    if is_in_conflict {
        sql.execute(
            "INSERT INTO conflicts (entity, account, kind) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            params![entity, account, kind],
        )
    } else {
        sql.execute("DELETE FROM conflicts WHERE entity = $1", params![entity])
    }
}

/// Each account and kind that has any, and how many.
pub fn count(sql: &mut Sql) -> Result<Vec<(String, String, i64)>> {
    sql.all("SELECT account, kind, COUNT(*) FROM conflicts GROUP BY account, kind", vec![])
}
