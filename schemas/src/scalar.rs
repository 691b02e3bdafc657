//! The formats of amounts, integers and times. Validation and typing share these parsers.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Datelike, Utc};
use serde::{Deserialize, Serialize};

/// Money in major units, as the decimal text that Waffo sent.
///
/// Equality is of the text: `1.5` is not `1.50`. Parse it with a decimal library to compare or add.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Amount(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an amount is digits with an optional fraction, and has no sign or exponent")]
pub struct NotAnAmount;

impl Amount {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Amount {
    type Error = NotAnAmount;

    fn try_from(text: String) -> Result<Self, NotAnAmount> {
        if is_decimal(&text) { Ok(Self(text)) } else { Err(NotAnAmount) }
    }
}

impl FromStr for Amount {
    type Err = NotAnAmount;

    fn from_str(text: &str) -> Result<Self, NotAnAmount> {
        text.to_owned().try_into()
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.0
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Not `pad`, under which `{:.2}` would cut the text to two characters.
        f.write_str(&self.0)
    }
}

pub(crate) fn is_decimal(text: &str) -> bool {
    text.splitn(2, '.').all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(crate) fn integer(text: &str) -> Option<i32> {
    text.parse().ok()
}

/// Reads a time that Waffo wrote: RFC 3339, whose offset may lack its colon, as in Java's `+0800`.
///
/// `None` without an offset, and outside the years that a protobuf `Timestamp` can hold.
pub fn time(text: &str) -> Option<DateTime<Utc>> {
    // chrono would also take `26-06-01`, as a day of the year 26.
    let has_whole_year = text.find('-') == Some(4);
    text.parse::<DateTime<Utc>>().ok().filter(|time| has_whole_year && (1..=9999).contains(&time.year()))
}

/// `None` for one that is too long to be money, and would be costly to add up.
pub(crate) fn amount(text: &str) -> Option<Amount> {
    const LONGEST: usize = 100;
    (text.len() <= LONGEST).then(|| text.parse().ok())?
}
