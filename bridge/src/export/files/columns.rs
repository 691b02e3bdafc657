//! The columns that every format shares, and what each holds.

use std::borrow::Cow;

use chrono::{NaiveDate, SecondsFormat};
use waffo_proto::bridge::v1::Movement;

use crate::clock;
use crate::zone::Zone;

/// Each column's name, and its width in a spreadsheet.
pub const COLUMNS: [(&str, u8); 15] = [
    ("time", 30),
    ("account", 14),
    ("type", 16),
    ("id", 28),
    ("amount", 18),
    ("currency", 11),
    ("date", 12),
    ("dated_by", 12),
    ("request_id", 28),
    ("reference", 28),
    ("payment_id", 28),
    ("subscription_id", 28),
    ("period", 9),
    ("conflict", 10),
    ("note", 50),
];

/// A value with the type that a spreadsheet should give it.
pub enum Cell<'a> {
    Empty,
    Text(Cow<'a, str>),
    /// Decimal text.
    Amount(&'a str),
    Integer(i64),
    Date(NaiveDate),
}

pub fn cells<'a>(movement: &'a Movement, zone: &Zone) -> [Cell<'a>; COLUMNS.len()] {
    let time = zone.local(clock::from_timestamp(movement.time.unwrap_or_default()));
    [
        Cell::text(time.to_rfc3339_opts(SecondsFormat::Millis, false)),
        Cell::text(&movement.account),
        Cell::text(&movement.r#type),
        Cell::text(&movement.id),
        Cell::amount(movement.amount.as_deref()),
        Cell::text(movement.currency()),
        Cell::Date(time.date_naive()),
        Cell::text(movement.dated_by().as_str_name().trim_start_matches("DATED_BY_").to_lowercase()),
        Cell::text(&movement.request_id),
        Cell::text(&movement.reference),
        Cell::text(&movement.payment_id),
        Cell::text(&movement.subscription_id),
        movement.period.map_or(Cell::Empty, |period| Cell::Integer(period.into())),
        Cell::text(if movement.conflict { "yes" } else { "" }),
        Cell::text(&movement.note),
    ]
}

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Some(text.into()).filter(|text| !text.is_empty()).map_or(Self::Empty, Self::Text)
    }

    pub fn amount(amount: Option<&'a str>) -> Self {
        amount.map_or(Self::Empty, Self::Amount)
    }

    pub fn count(count: u64) -> Self {
        Self::Integer(count.cast_signed())
    }

    pub fn spelling(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Amount(amount) => (*amount).into(),
            Self::Integer(integer) => integer.to_string().into(),
            Self::Date(date) => date.to_string().into(),
        }
    }
}
