//! The `entities` table: what the lifecycle remembers of each payment, refund or other entity.

use prost::Message;

use super::lifecycle::Entity;
use crate::db::migrations::{Batch, Batches};
use crate::db::{Params, Row, Sql, params, stored_number};
use crate::error::{DamagedEntity, Result};

pub const ADD_CHECKSUMS: Batches = Batches { what: "entities", count, run_next: add_checksums };

const SELECT: &str = "SELECT entity_key, entity, state, checksum FROM entities";
const SAVE: &str = "INSERT INTO entities (entity_key, entity, state, checksum) VALUES ROWS
    ON CONFLICT (entity_key) DO UPDATE
    SET entity = excluded.entity, state = excluded.state, checksum = excluded.checksum";
const ENTITIES_PER_PAGE: usize = 1_000;

stored_number! {
    /// How other tables name an entity. It is the position of its first event in the log.
    EntityNumber
}

pub struct StoredEntity {
    pub key: String,
    pub number: EntityNumber,
    pub state: Entity,
}

pub type Checked = Result<StoredEntity, DamagedEntity>;

/// Those of `keys` that the log has, in no order. A damaged one fails them all.
pub fn find<'a>(sql: &mut Sql, keys: impl IntoIterator<Item = &'a String>) -> Result<Vec<StoredEntity>> {
    Ok(check(sql, keys)?.into_iter().collect::<Result<_, _>>()?)
}

/// One outcome for each of `keys` that the log has, in no order.
pub fn check<'a>(sql: &mut Sql, keys: impl IntoIterator<Item = &'a String>) -> Result<Vec<Checked>> {
    let rows = sql.select_among(&format!("{SELECT} WHERE entity_key IN (KEYS)"), keys)?;
    Ok(rows.into_iter().map(checked).collect())
}

/// The number in an entity's row, unchecked.
pub fn stated_number(sql: &mut Sql, key: &str) -> Result<Option<EntityNumber>> {
    sql.first("SELECT entity FROM entities WHERE entity_key = $1", params![key])
}

/// An account's next entities after the key `after`, in order of key.
pub fn of_account(sql: &mut Sql, account: &str, after: &str, limit: usize) -> Result<Vec<StoredEntity>> {
    // Every key of the account starts with `account/`, and `0` is the character after the slash.
    let (first, beyond) = (format!("{account}/"), format!("{account}0"));
    let rows = sql.all(
        &format!("{SELECT} WHERE entity_key > $1 AND entity_key < $2 ORDER BY entity_key LIMIT $3"),
        params![after.max(&first), beyond, limit],
    )?;
    Ok(rows.into_iter().map(checked).collect::<Result<_, _>>()?)
}

/// Passes every entity to `visit`, a page at a time. It also reads format 1, which has no checksums.
pub fn visit_all(sql: &mut Sql, mut visit: impl FnMut(Checked)) -> Result<()> {
    let mut after = String::new();
    loop {
        let page = "SELECT * FROM entities WHERE entity_key > $1 ORDER BY entity_key LIMIT $2";
        let mut last = None;
        for row in sql.all::<Row>(page, params![&after, ENTITIES_PER_PAGE])? {
            let entity = checked(row);
            let key = entity.as_ref().map_or_else(|damaged| &damaged.key, |whole| &whole.key);
            // A key that is no longer UTF-8 sorts after its own name, and so comes again.
            if *key != after {
                last = Some(key.clone());
                visit(entity);
            }
        }
        let Some(last) = last else { return Ok(()) };
        after = last;
    }
}

pub fn save<'a>(sql: &mut Sql, entities: impl IntoIterator<Item = &'a StoredEntity>) -> Result<()> {
    let rows = entities.into_iter().map(|each| values(&each.key, each.number, each.state.encode_to_vec()));
    sql.execute_in_bulk(SAVE, rows)
}

pub fn remove(sql: &mut Sql, key: &str) -> Result<()> {
    sql.execute("DELETE FROM entities WHERE entity_key = $1", params![key])
}

fn values(key: &str, number: EntityNumber, state: Vec<u8>) -> Params<'_> {
    let checksum = checksum(key.as_bytes(), number, &state);
    params![key, number, state, checksum]
}

/// A CRC-32, and a stored format.
fn checksum(key: &[u8], number: EntityNumber, state: &[u8]) -> u32 {
    crc32fast::hash(&[&(key.len() as u64).to_be_bytes(), key, &number.0.to_be_bytes(), state].concat())
}

fn checked(mut row: Row) -> Checked {
    let stored_key: Vec<u8> = row.take().unwrap_or_default();
    let key = String::from_utf8_lossy(&stored_key).into_owned();
    let mut rest = || {
        let (number, state): (_, Vec<u8>) = (row.take().ok()?, row.take().ok()?);
        let is_format_1 = row.0.len() == 0;
        let passes = is_format_1 || row.take() == Ok(checksum(&stored_key, number, &state));
        Some((number, Entity::decode(&*state).ok().filter(|_| passes)?))
    };
    match rest() {
        Some((number, state)) => Ok(StoredEntity { key, number, state }),
        None => Err(DamagedEntity { key }),
    }
}

fn count(sql: &mut Sql) -> Result<u64> {
    sql.one("SELECT COUNT(*) FROM entities", vec![])
}

/// Format 1 had no checksums, so these vouch for what was found.
fn add_checksums(sql: &mut Sql, bookmark: Option<&str>) -> Result<Option<Batch>> {
    let page = format!("{SELECT} WHERE entity_key > $1 ORDER BY entity_key LIMIT $2");
    let after = bookmark.unwrap_or_default();
    let mut rows: Vec<(Vec<u8>, EntityNumber, Vec<u8>)> =
        sql.all(&page, params![after, ENTITIES_PER_PAGE])?;
    let text = |key: &[u8]| String::from_utf8_lossy(key).into_owned();
    rows.retain(|(key, ..)| text(key) != after);
    let batch = rows.last().map(|(key, ..)| Batch { rows: rows.len() as u64, bookmark: text(key) });
    // A key that is not UTF-8 is damaged already, and gets no checksum.
    let whole = rows.iter().filter_map(|(key, number, state)| {
        Some(values(std::str::from_utf8(key).ok()?, *number, state.clone()))
    });
    sql.execute_in_bulk(SAVE, whole).map(|()| batch)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::Value;

    #[test]
    fn a_change_to_any_column_is_noticed() {
        let state = |revision| {
            let mut entity = Entity::default();
            entity.revision = revision;
            entity.encode_to_vec()
        };
        let stored = values("live/payment/A1", EntityNumber(7), state(2));
        assert!(checked(Row(stored.clone().into_iter())).is_ok());
        let changes: [(usize, Value); 5] = [
            (0, "live/payment/A2".into()),
            (1, 6_i64.into()),
            (2, state(3).into()),
            (3, 0_i64.into()),
            (3, Value::Null),
        ];
        for (column, value) in changes {
            let mut row = stored.clone();
            row[column] = value;
            assert!(checked(Row(row.into_iter())).is_err(), "column {column}");
        }
    }
}
