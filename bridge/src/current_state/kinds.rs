//! What the schemas say of a stored kind and status. Of a kind that they lack, the answer is always no.

use waffo_schemas::{Kind, Meaning};

use crate::index::SummaryRow;

pub fn is_refund(kind: &str) -> bool {
    Kind::named(kind).and_then(Kind::refunds).is_some()
}

pub fn is_dispute(kind: &str) -> bool {
    Kind::named(kind).and_then(Kind::disputes).is_some()
}

pub fn has_succeeded(row: &SummaryRow) -> bool {
    Kind::named(&row.name.kind).is_some_and(|kind| kind.means(&row.summary.status, Meaning::Succeeded))
}
