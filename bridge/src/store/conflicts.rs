//! The `conflicts` table: the entities whose latest event has `conflict` set, so that they can be counted.

use super::StoredEvent;
use super::error::Result;
use super::sql::{Sql, params};

/// Follows an event that began or ended its entity's conflict.
pub(super) fn record(sql: &mut Sql, event: &StoredEvent) -> Result<()> {
    if event.lifecycle.conflict {
        sql.execute(
            "INSERT INTO conflicts (entity, account, kind) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            params![event.entity, &event.account, &event.kind],
        )
    } else {
        sql.execute("DELETE FROM conflicts WHERE entity = $1", params![event.entity])
    }
}

/// Each account and kind that has any, and how many.
pub(super) fn count(sql: &mut Sql) -> Result<Vec<(String, String, i64)>> {
    sql.all("SELECT account, kind, COUNT(*) FROM conflicts GROUP BY account, kind", vec![])
}
