//! Finds one entity by an id that is its own.

use waffo_schemas::Kind;

use super::doubt;
use super::kinds::has_succeeded;
use crate::db::Sql;
use crate::entities::{self, EntityNumber, identity};
use crate::error::{Error, Result};
use crate::index::{self, SummaryRow, summaries};
use crate::log;

/// By Waffo's id, or failing that by the merchant's request id.
pub fn find(sql: &mut Sql, account: &str, kind: &str, id: &str) -> Result<Option<SummaryRow>> {
    let keys = Vec::from_iter(identity::possible_keys(&[account.to_owned()].into(), [kind].into_iter(), id));
    let stored = entities::find(sql, &keys)?;
    if let Some(row) = of_kind(sql, account, kind, stored.iter().map(|entity| entity.number))?.pop() {
        return Ok(Some(row));
    }
    stored.iter().try_for_each(|entity| doubt::check_unindexed(sql, entity))?;
    if !stored.is_empty()
        && log::events_of(sql, &stored.iter().map(|entity| entity.number).collect())?.is_empty()
    {
        return Err(Error::ExpiredEntity);
    }
    let Some(of) = Kind::named(kind).and_then(Kind::identified_as) else { return Ok(None) };
    let naming = index::entities_naming_request(sql, account, of, id)?;
    let requested =
        of_kind(sql, account, kind, naming)?.into_iter().filter(|row| row.summary.has_request_id(id));
    // A request id should name one entity. Where it names several, one that was paid matters most.
    Ok(requested.max_by_key(|row| (has_succeeded(row), row.name.number)))
}

/// Those of `numbers` that are of this account and kind.
pub(super) fn of_kind(
    sql: &mut Sql,
    account: &str,
    kind: &str,
    numbers: impl IntoIterator<Item = EntityNumber>,
) -> Result<Vec<SummaryRow>> {
    let mut rows = summaries::summaries(sql, &Vec::from_iter(numbers))?;
    rows.retain(|row| row.name.account == account && row.name.kind == kind);
    Ok(rows)
}
