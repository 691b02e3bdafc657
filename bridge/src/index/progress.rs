//! How far the index has come, and which schemas it was derived with.

use super::drift::Report;
use super::guides;
use crate::db::{Setting, Sql};
use crate::error::Result;
use crate::log::{self, Seq, schema_sets};

pub(super) const INDEXED_THROUGH: Setting = Setting("indexed_through");
/// The fingerprint of the schemas that it was derived with, or one of the two below.
const INDEXED_WITH: Setting = Setting("indexed_with");
const NEVER_BUILT: i64 = 0;
/// Replicas used different schemas.
const MIXED: i64 = 1;
/// Counts the times that it was changed other than at its end. A batch that was derived before one is dropped.
pub(super) const REVISIONS: Setting = Setting("index_revisions");
/// The fingerprint of the schemas that a rebuild is for, or 0 if none is under way.
pub(super) const REBUILDING_WITH: Setting = Setting("index_rebuilding_with");
pub(super) const REBUILT_THROUGH: Setting = Setting("index_rebuilt_through");

/// The last event that the index covers.
pub fn indexed_through(sql: &mut Sql) -> Result<Seq> {
    INDEXED_THROUGH.get(sql).map(Seq)
}

/// The log's last event, and the last that the index covers.
pub(super) fn beside_head(sql: &mut Sql) -> Result<(Seq, Seq)> {
    sql.one(&format!("SELECT {}, {}", log::head_expression(), INDEXED_THROUGH.expression()), vec![])
}

/// The last event that it covers, and that no rebuild has yet to read.
pub fn up_to_date_through(sql: &mut Sql) -> Result<Seq> {
    if REBUILDING_WITH.get(sql)? == 0 { indexed_through(sql) } else { REBUILT_THROUGH.get(sql).map(Seq) }
}

/// How far a rebuild for other schemas than this build's has come, if there is one.
pub(super) fn place_of_anothers_rebuild(sql: &mut Sql) -> Result<Option<i64>> {
    let is_anothers = ![0, schema_sets::fingerprint()].contains(&REBUILDING_WITH.get(sql)?);
    is_anothers.then(|| REBUILT_THROUGH.get(sql)).transpose()
}

pub fn has_these_schemas(sql: &mut Sql) -> Result<bool> {
    Ok(INDEXED_WITH.get(sql)? == schema_sets::fingerprint())
}

/// Call it when adding to the index. In a rolling upgrade, this has the next replica that starts rebuild it all.
pub(super) fn note_these_schemas(sql: &mut Sql) -> Result<()> {
    let is_of_others = ![NEVER_BUILT, schema_sets::fingerprint()].contains(&INDEXED_WITH.get(sql)?);
    if is_of_others { INDEXED_WITH.set(sql, MIXED) } else { Ok(()) }
}

/// Has the index rebuilt with this build's schemas. It goes on answering meanwhile.
pub fn start_rebuild(sql: &mut Sql) -> Result<()> {
    sql.exclude_side_writes()?;
    if INDEXED_WITH.get(sql)? == NEVER_BUILT {
        return start_afresh(sql);
    }
    Report::Next.clear(sql)?;
    REBUILT_THROUGH.set(sql, Seq::START.0)?;
    restart(sql, schema_sets::fingerprint())
}

/// Has the whole log indexed again, and look-ups wait for that. It is for an index that is wrong or missing.
pub fn start_afresh(sql: &mut Sql) -> Result<()> {
    sql.exclude_side_writes()?;
    Report::Current.clear(sql)?;
    INDEXED_THROUGH.set(sql, Seq::START.0)?;
    restart(sql, 0)
}

fn restart(sql: &mut Sql, rebuilding_with: i64) -> Result<()> {
    guides::start_over(sql)?;
    REVISIONS.add(sql, 1)?;
    REBUILDING_WITH.set(sql, rebuilding_with)?;
    INDEXED_WITH.set(sql, schema_sets::fingerprint())
}
