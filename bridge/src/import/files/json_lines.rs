//! A row as one JSON object: with the three columns as members, or as a bare notification.

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::value::RawValue;

use super::columns::Column;
use super::values;

/// The body, the signature and the time.
pub fn cells(line: &[u8]) -> anyhow::Result<[Vec<u8>; 3]> {
    let line = line.trim_ascii();
    let copied = values::json_from_copy(line);
    let line = copied.as_deref().unwrap_or(line);
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_slice(line).ok().context("it is not one whole JSON object in UTF-8")?;
    let cell = |column| {
        let (_, value) = members.iter().find(|(name, _)| Column::headed(name.as_bytes()) == Some(column))?;
        // A `json` column comes as an object, with the bytes that it was given.
        Some(serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned()).into_bytes())
    };
    Ok(match Column::ALL.map(cell) {
        [None, ..] => [line.to_vec(), Vec::new(), Vec::new()],
        cells => cells.map(Option::unwrap_or_default),
    })
}
