//! The `entities` table: what the lifecycle remembers of each payment, refund or other entity.

use prost::Message;

use super::lifecycle::Entity;
use crate::db::{FromRow, Row, Sql, params, stored_number};
use crate::error::{Error, Result};

const SELECT: &str = "SELECT entity_key, entity, state FROM entities";

stored_number! {
    /// How other tables name an entity. It is the position of its first event in the log.
    EntityNumber
}

pub struct StoredEntity {
    pub key: String,
    pub number: EntityNumber,
    pub state: Entity,
}

/// Those of `keys` that the log has, in no order.
pub fn find<'a>(sql: &mut Sql, keys: impl IntoIterator<Item = &'a String>) -> Result<Vec<StoredEntity>> {
    sql.in_bulk(&format!("{SELECT} WHERE entity_key IN (ROWS)"), keys.into_iter().map(|key| params![key]))
}

/// An account's next entities after the key `after`, in order of key.
pub fn of_account(sql: &mut Sql, account: &str, after: &str, limit: usize) -> Result<Vec<StoredEntity>> {
    // Every key of the account starts with `account/`, and `0` is the character after the slash.
    let (first, beyond) = (format!("{account}/"), format!("{account}0"));
    sql.all(
        &format!("{SELECT} WHERE entity_key > $1 AND entity_key < $2 ORDER BY entity_key LIMIT $3"),
        params![after.max(&first), beyond, limit],
    )
}

/// The next entities of any account after the key `after`, in order of key. Empty at the end.
pub fn after_key(sql: &mut Sql, after: &str) -> Result<Vec<StoredEntity>> {
    sql.all(&format!("{SELECT} WHERE entity_key > $1 ORDER BY entity_key LIMIT 1000"), params![after])
}

pub fn save<'a>(sql: &mut Sql, entities: impl IntoIterator<Item = &'a StoredEntity>) -> Result<()> {
    sql.execute_in_bulk(
        "INSERT INTO entities (entity_key, entity, state) VALUES ROWS
         ON CONFLICT (entity_key) DO UPDATE SET state = excluded.state",
        entities.into_iter().map(|each| params![&each.key, each.number, each.state.encode_to_vec()]),
    )
}

impl FromRow for StoredEntity {
    fn from_row(mut row: Row) -> Result<Self> {
        let (key, number, state): (_, _, Vec<u8>) = (row.take()?, row.take()?, row.take()?);
        let state = Entity::decode(&*state).map_err(|_| Error::Damaged("an entity's state is unreadable"))?;
        Ok(Self { key, number, state })
    }
}
