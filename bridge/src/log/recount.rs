//! Replaces an entity's damaged state by counting its events again.

use waffo_schemas::Facts;

use super::position::events_of;
use super::{checked, damaged};
use crate::db::{Sql, params};
use crate::entities::{self, Entity, EntityNumber, IncomingEvent, StoredEntity};
use crate::error::Result;

/// Like [`entities::find`], but it mends what is damaged, and so must run inside a transaction.
pub fn find_entities<'a>(
    sql: &mut Sql,
    keys: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<StoredEntity>> {
    let mut found = Vec::new();
    for entity in entities::check(sql, keys)? {
        match entity {
            Ok(whole) => found.push(whole),
            Err(damaged) => found.extend(mend(sql, &damaged.key)?),
        }
    }
    Ok(found)
}

/// `None` if no whole row has the key.
fn mend(sql: &mut Sql, key: &str) -> Result<Option<StoredEntity>> {
    let stated = entities::stated_number(sql, key)?;
    let mut entity = stated.map(|number| recount(sql, number)).transpose()?.flatten();
    if entity.as_ref().is_none_or(|entity| entity.key != key) {
        // The number or the key is what is damaged. This reads the whole table, as only such damage needs.
        let numbers = "SELECT MIN(entity) FROM events WHERE entity_key = $1";
        match sql.one::<Option<EntityNumber>>(numbers, params![key])? {
            Some(number) => entity = recount(sql, number)?,
            None => entities::remove(sql, key)?,
        }
    }
    // Under its true key, the entity may have had events since.
    if let Some(found) = &entity
        && (found.key == key || entities::stated_number(sql, &found.key)?.is_none())
    {
        entities::save(sql, [found])?;
    }
    tracing::warn!(entity = key, "an entity's state was damaged, and its events were counted again");
    Ok(entity.filter(|entity| entity.key == key))
}

/// If an event is damaged too, the entity is left in conflict, so that Waffo is asked about it.
fn recount(sql: &mut Sql, number: EntityNumber) -> Result<Option<StoredEntity>> {
    let mut seqs = events_of(sql, &[number].into())?;
    seqs.sort();
    let (mut key, mut state, mut counted) = (None, Entity::default(), 0);
    for &seq in &seqs {
        let event = match checked::events(sql, &[seq])?.pop() {
            Some(Ok(event)) => {
                counted += 1;
                Some(event)
            }
            _ => damaged::remains(sql, seq)?,
        };
        let Some(event) = event else { continue };
        // An event that was stored as `unknown` counted for nothing, whatever the schemas know now.
        let facts = Some(waffo_schemas::facts(&event.body)).filter(|facts| facts.kind_name() == event.kind);
        let facts: Facts = facts.unwrap_or_default();
        let (is_answer, history) = (event.by_inquiry, event.lifecycle.history);
        let webhook = IncomingEvent::new(event.id, &facts, event.received_at);
        state.count(IncomingEvent { is_answer, history, ..webhook }, None);
        state.stand_by(&event.lifecycle);
        state.erased |= event.erased;
        key = Some(event.entity_key);
    }
    if counted < seqs.len().max(state.revision as usize) {
        state.put_in_doubt();
    }
    Ok(key.map(|key| StoredEntity { key, number, state }))
}
