//! What the events that were passed over leave unknown.

use super::event::StoredEvent;
use super::pages::Filter;
use super::position::{Seq, events_of};
use super::{checked, damaged};
use crate::db::{Sql, params};
use crate::entities::{EntityNumber, StoredEntity};
use crate::error::{Damage, Result};

/// An event that was passed over.
pub struct Gap {
    pub damage: Damage,
    /// The event without its body, if its row is whole.
    pub remains: Option<StoredEvent>,
    /// Unchecked, so it is only good for ruling out: damage does not turn one kind's name into another's.
    pub stated_kind: Option<String>,
}

/// Every event that was passed over. Nearly always there is none.
pub struct Gaps(pub Vec<Gap>);

impl Gaps {
    pub fn read(sql: &mut Sql) -> Result<Self> {
        let seqs = damaged::passed_over(sql)?;
        let gap = |seq: Seq| {
            let remains = damaged::remains(sql, seq)?;
            let damage = Damage { position: seq.0, id: remains.as_ref().map(|event| event.id) };
            let stated_kind = match sql.first("SELECT kind FROM events WHERE seq = $1", params![seq]) {
                Err(error) if error.is_damage() => None,
                kind => kind?,
            };
            Ok(Gap { damage, remains, stated_kind })
        };
        seqs.into_iter().map(gap).collect::<Result<_>>().map(Self)
    }

    /// How many a reader of `filter` may lack. One whose row is damaged could be of any account and kind.
    pub fn count(&self, filter: &Filter) -> u64 {
        self.0.iter().filter(|gap| gap.remains.as_ref().is_none_or(|event| filter.allows(event))).count()
            as u64
    }

    /// The gaps among the entity's events whose rows are whole.
    pub fn of(&self, entity: EntityNumber) -> impl Iterator<Item = (Damage, &StoredEvent)> {
        let known = self.0.iter().filter_map(|gap| Some((gap.damage, gap.remains.as_ref()?)));
        known.filter(move |(_, event)| event.entity == entity)
    }

    /// The revisions of the entity that no whole row has, and a damaged row that may be one of them.
    pub fn lost_revisions(&self, sql: &mut Sql, entity: &StoredEntity) -> Result<Option<(Damage, Vec<u32>)>> {
        let nameless = || self.0.iter().filter(|gap| gap.remains.is_none()).map(|gap| gap.damage);
        let Some(any) = nameless().find(|damage| damage.position >= entity.number.0) else { return Ok(None) };
        let seqs = events_of(sql, &[entity.number].into())?;
        let whole = Vec::from_iter(checked::rows(sql, &seqs)?.into_iter().flatten());
        let is_lost = |revision: &u32| whole.iter().all(|row| row.event.lifecycle.revision != *revision);
        let lost = Vec::from_iter((1..=entity.state.revision).filter(is_lost));
        let likeliest = nameless().find(|damage| seqs.contains(&Seq(damage.position))).unwrap_or(any);
        Ok((!lost.is_empty()).then_some((likeliest, lost)))
    }
}
