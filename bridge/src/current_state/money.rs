//! The amounts and currencies that take more than one entity to know.

use std::collections::{BTreeSet, HashMap};

use bigdecimal::BigDecimal;
use waffo_schemas::{KINDS, Kind};

use super::find::of_kind;
use super::kinds::{has_succeeded, is_dispute, is_refund};
use crate::db::Sql;
use crate::entities::{self, StoredEntity, identity};
use crate::error::Result;
use crate::index::{self, SummaryRow, summaries};
use crate::log;

/// The key of the payment that the entity takes its currency from. A refund states none of its own.
pub fn currency_source(row: &SummaryRow) -> Option<&String> {
    let inherits = Kind::named(&row.name.kind).is_some_and(|kind| kind.in_parent_currency);
    row.summary.parent_key.as_ref().filter(|_| inherits && row.summary.currency.is_none())
}

/// The currency of each payment with one of these keys, where it is known.
pub fn payment_currencies(sql: &mut Sql, keys: BTreeSet<&String>) -> Result<HashMap<String, String>> {
    let payments = entities::find(sql, keys.iter().copied())?;
    let numbers = Vec::from_iter(payments.iter().map(|payment| payment.number));
    let rows = summaries::summaries(sql, &numbers)?.into_iter();
    let mut stated: HashMap<_, _> = rows.map(|row| (row.name.number, row.summary.currency)).collect();
    // One whose events have expired has no summary.
    let known = |each: StoredEntity| {
        Some((each.key, stated.remove(&each.number).unwrap_or_else(|| each.state.known_currency().cloned())?))
    };
    let mut currencies: HashMap<String, String> = payments.into_iter().filter_map(known).collect();
    for key in keys {
        if !currencies.contains_key(key) {
            let found = currency_in_a_period(sql, identity::account_in_key(key), identity::id_in_key(key))?;
            currencies.extend(found.map(|currency| (key.clone(), currency)));
        }
    }
    Ok(currencies)
}

/// For a charge that Waffo told of only inside a subscription.
fn currency_in_a_period(sql: &mut Sql, account: &str, order_id: &str) -> Result<Option<String>> {
    let (naming, mut subscriptions) = (index::entities_naming(sql, order_id)?, Vec::new());
    for kind in KINDS.iter().filter(|kind| kind.has_periods()) {
        subscriptions.extend(of_kind(sql, account, kind.name, naming.iter().copied())?);
    }
    let mut seqs = log::readable_events_of(sql, &subscriptions.iter().map(|row| row.name.number).collect())?;
    seqs.sort();
    // The newest body nearly always lists every period.
    for seq in seqs.into_iter().rev() {
        let bodies = log::load_page(sql, &[seq])?;
        let periods = bodies.iter().flat_map(|event| waffo_schemas::facts(&event.body).periods);
        let charges = periods
            .flat_map(|period| period.orders.into_iter().map(|order| order.charge).chain([period.charge]));
        let stated = charges
            .filter(|charge| charge.order_id.as_deref() == Some(order_id))
            .find_map(|charge| charge.currency);
        if stated.is_some() {
            return Ok(stated);
        }
    }
    Ok(None)
}

/// The exact sum of the successful refunds among `children`. `None` if `kind` is not one that is refunded,
/// or if one of those refunds has no amount.
pub fn refunded(kind: &str, children: &[SummaryRow]) -> Option<String> {
    KINDS.iter().find(|refund| refund.refunds() == Some(kind))?;
    let succeeded = children.iter().filter(|child| is_refund(&child.name.kind) && has_succeeded(child));
    let amounts = succeeded.map(|refund| refund.summary.amount.as_ref()?.parse::<BigDecimal>().ok());
    // Not `to_string`, which gives very small amounts an exponent.
    amounts.sum::<Option<BigDecimal>>().map(|sum| sum.to_plain_string())
}

pub fn is_disputed(children: &[SummaryRow]) -> bool {
    children.iter().any(|child| is_dispute(&child.name.kind))
}
