//! The `entities` table: what the lifecycle remembers of each payment, refund or other entity.

use prost::Message;

use super::error::{Error, Result};
use super::sql::{FromRow, Row, Sql, params};
use crate::rules::lifecycle::Entity;

const SELECT: &str = "SELECT entity_key, entity, state FROM entities";

pub struct StoredEntity {
    pub key: String,
    /// The seq of its first event, by which other tables name it.
    pub first_seq: i64,
    pub state: Entity,
}

/// Those of `keys` that the log has, in no order.
pub fn find<'a>(sql: &mut Sql, keys: impl IntoIterator<Item = &'a String>) -> Result<Vec<StoredEntity>> {
    sql.in_bulk(&format!("{SELECT} WHERE entity_key IN (ROWS)"), keys.into_iter().map(|key| params![key]))
}

/// An account's next entities after the key `after`, in order of key.
pub fn of_account(sql: &mut Sql, account: &str, after: &str, limit: usize) -> Result<Vec<StoredEntity>> {
    // `0` is the character after the slash.
    let (first, beyond) = (format!("{account}/"), format!("{account}0"));
    sql.all(
        &format!("{SELECT} WHERE entity_key > $1 AND entity_key < $2 ORDER BY entity_key LIMIT $3"),
        params![after.max(&first), beyond, limit],
    )
}

pub fn save<'a>(sql: &mut Sql, entities: impl IntoIterator<Item = &'a StoredEntity>) -> Result<()> {
    sql.execute_in_bulk(
        "INSERT INTO entities VALUES ROWS ON CONFLICT (entity_key) DO UPDATE SET state = excluded.state",
        entities.into_iter().map(|each| params![&each.key, each.first_seq, each.state.encode_to_vec()]),
    )
}

impl FromRow for StoredEntity {
    fn from_row(mut row: Row) -> Result<Self> {
        let (key, first_seq, state): (_, _, Vec<u8>) = (row.take()?, row.take()?, row.take()?);
        let state = Entity::decode(&*state).map_err(|_| Error::Damaged("an entity's state is unreadable"))?;
        Ok(Self { key, first_seq, state })
    }
}
