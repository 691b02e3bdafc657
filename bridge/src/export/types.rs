//! The types of row. They follow from the schemas: each kind that moves money has one, and may have two more.

use waffo_schemas::{Direction, KINDS, Kind};

/// Money that comes in is this. Money that leaves is called after its kind.
const CHARGE: &str = "charge";

pub struct RowType {
    pub name: String,
    /// The kinds whose events its rows are made from.
    pub sources: Vec<&'static str>,
}

pub fn row_types() -> Vec<RowType> {
    let mut types = Vec::new();
    for kind in KINDS.iter().filter(|kind| kind.direction().is_some()) {
        let listers = KINDS.iter().filter(|other| other.paid_by() == Some(kind)).map(|other| other.name);
        let main = main(kind);
        let extras = [kind.has_fee().then(|| fee(main)), kind.has_reversals().then(|| reversal(main))];
        types.push(RowType { name: main.to_owned(), sources: listers.chain([kind.name]).collect() });
        types.extend(extras.into_iter().flatten().map(|name| RowType { name, sources: vec![kind.name] }));
    }
    types.sort_by(|a, b| a.name.cmp(&b.name));
    types
}

pub(super) fn main(kind: &Kind) -> &'static str {
    if kind.direction() == Some(Direction::In) { CHARGE } else { kind.name }
}

pub(super) fn fee(main: &str) -> String {
    format!("{main}_fee")
}

pub(super) fn reversal(main: &str) -> String {
    format!("{main}_reversal")
}
