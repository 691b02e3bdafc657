//! The sets of schemas that have used this log. There are several in a rolling upgrade.

use super::position::Seq;
use crate::db::{Sql, params};
use crate::digest::Digest;
use crate::error::Result;

/// Stands for this build's schemas.
pub fn fingerprint() -> i64 {
    Digest::of(&[waffo_schemas::FINGERPRINT.as_bytes()]).short()
}

/// Adds this build's schemas, unless the store has met them before.
pub fn register(sql: &mut Sql) -> Result<()> {
    sql.execute(
        "INSERT INTO schema_sets (id, fingerprint, promoted_through)
         VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM schema_sets), $1, 0) ON CONFLICT DO NOTHING",
        params![fingerprint()],
    )
}

/// Whether the store has met other schemas for the first time since it met this build's.
pub fn is_outdated(sql: &mut Sql) -> Result<bool> {
    let newest: Option<i64> =
        sql.first("SELECT fingerprint FROM schema_sets ORDER BY id DESC LIMIT 1", vec![])?;
    Ok(newest != Some(fingerprint()))
}

/// The last `unknown` event that this build's schemas have looked at.
pub fn promoted_through(sql: &mut Sql) -> Result<Seq> {
    let statement = "SELECT promoted_through FROM schema_sets WHERE fingerprint = $1";
    Ok(sql.first(statement, params![fingerprint()])?.unwrap_or(Seq::START))
}

pub fn set_promoted_through(sql: &mut Sql, seq: Seq) -> Result<()> {
    sql.execute(
        "UPDATE schema_sets SET promoted_through = $2 WHERE fingerprint = $1",
        params![fingerprint(), seq],
    )
}
