//! Gives a refund, whose body states no currency, that of its payment.

use waffo_proto::bridge::v1::Movement;
use waffo_schemas::{Id, IdType, KINDS};

use super::{mentions, types};
use crate::current_state;
use crate::db::Sql;
use crate::entities::identity;
use crate::error::Result;

/// The key of the payment whose currency the row is still to take.
pub fn awaited(row: &Movement) -> Option<String> {
    let kind = KINDS.iter().find(|kind| kind.in_parent_currency && types::main(kind) == row.r#type)?;
    let payment =
        Id { of: kind.refunds()?, id_type: IdType::Waffo, value: row.payment_id.clone(), secret: false };
    (row.currency.is_none() && !payment.value.is_empty())
        .then(|| identity::linked_key(&row.account, &payment))
}

/// Reads the index.
pub fn fill(sql: &mut Sql, mut rows: Vec<Movement>) -> Result<Vec<Movement>> {
    let keys = Vec::from_iter(rows.iter().map(awaited));
    let currencies = current_state::payment_currencies(sql, keys.iter().flatten().collect())?;
    for (row, key) in rows.iter_mut().zip(&keys) {
        if let Some(key) = key {
            row.currency = mentions::currency(&currencies.get(key).cloned());
        }
    }
    Ok(rows)
}
