//! Tells where an event that was passed over would make an answer wrong.

use waffo_proto::bridge::v1::Event;
use waffo_schemas::Kind;

use super::kinds::{is_dispute, is_refund};
use crate::db::Sql;
use crate::entities::{self, StoredEntity};
use crate::error::{Damage, Result};
use crate::index::SummaryRow;
use crate::log::{Gaps, StoredEvent, damaged};

/// The event that was passed over, if the entity's present state may rest on one.
pub fn doubt(sql: &mut Sql, gaps: &Gaps, row: &SummaryRow) -> Result<Option<Damage>> {
    if gaps.0.is_empty() {
        return Ok(None);
    }
    let current = row.summary.current_event();
    if let Some(gap) = gaps.0.iter().find(|gap| gap.damage.position == current.0) {
        return Ok(Some(gap.damage));
    }
    // An earlier event is superseded, except in what it said of periods.
    let matters = |event: &StoredEvent| {
        let is_later = event.cursor.seq > current;
        let moved = !event.lifecycle.stale || event.lifecycle.conflict != row.summary.is_in_conflict;
        (is_later && moved) || !event.lifecycle.changed_periods.is_empty()
    };
    if let Some((damage, _)) = gaps.of(row.name.number).find(|(_, event)| matters(event)) {
        return Ok(Some(damage));
    }
    let Some(current) = damaged::remains(sql, current)? else { return Ok(None) };
    let Some(entity) = entities::find(sql, [&current.entity_key])?.pop() else { return Ok(None) };
    let has_periods = Kind::named(&row.name.kind).is_some_and(Kind::has_periods);
    let matters = |revision: &u32| has_periods || *revision > current.lifecycle.revision;
    Ok(gaps
        .lost_revisions(sql, &entity)?
        .filter(|(_, lost)| lost.iter().any(matters))
        .map(|(damage, _)| damage))
}

/// Fails if the index lacks the entity because its events were passed over.
pub(super) fn check_unindexed(sql: &mut Sql, entity: &StoredEntity) -> Result<()> {
    let gaps = Gaps::read(sql)?;
    let lost = gaps.lost_revisions(sql, entity)?.map(|(damage, _)| damage);
    let damage = gaps.of(entity.number).map(|(damage, _)| damage).last().or(lost);
    damage.map_or(Ok(()), |damage| Err(damage.into()))
}

/// Whether a refund of the payment may have been passed over. A refund shares its payment's ordering key, or
/// has the payment's own key if it came first. A damaged row could be any payment's, unless it names another kind.
pub(super) fn may_lack_refund(gaps: &Gaps, payment: &Event) -> bool {
    let keys = [&payment.entity_key, &payment.ordering_key];
    gaps.0.iter().any(|gap| match &gap.remains {
        Some(event) => is_refund(&event.kind) && keys.contains(&&event.lifecycle.ordering_key),
        None => gap.stated_kind.as_deref().is_none_or(|kind| is_refund(kind) || Kind::named(kind).is_none()),
    })
}

/// Whether a chargeback of the payment with this key was passed over.
pub(super) fn lacks_dispute(gaps: &Gaps, key: &str) -> bool {
    gaps.0
        .iter()
        .filter_map(|gap| gap.remains.as_ref())
        .any(|event| is_dispute(&event.kind) && event.lifecycle.ordering_key == key)
}
