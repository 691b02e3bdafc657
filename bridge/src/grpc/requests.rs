//! Turns the parts that requests share into checked values.

use std::collections::BTreeSet;
use std::ops::Range;

use tonic::Status;
use waffo_proto::bridge::v1::{self, start::At};

use super::Api;
use super::status::invalid;
use crate::clock::{self, DAY, Micros};
use crate::store::cursor::Start;
use crate::store::log::Filter;

pub fn start(start: Option<v1::Start>) -> Result<Start, Status> {
    match start.and_then(|start| start.at) {
        Some(At::Earliest(true)) => Ok(Start::Earliest),
        Some(At::Latest(true)) => Ok(Start::Latest),
        Some(At::AfterCursor(cursor)) => Ok(Start::After(cursor.trim().parse()?)),
        Some(At::Time(time)) => Ok(Start::Time(clock::from_timestamp(time))),
        _ => {
            Err(invalid("a start is required: set earliest or latest to true, or give after_cursor or time"))
        }
    }
}

/// Trimmed, as pasted ids often need; `None` if that leaves nothing.
pub fn text(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn time_range(range: Option<v1::TimeRange>) -> Result<Range<Micros>, Status> {
    let range = range.unwrap_or_default();
    let start = range.start_time.map_or(Micros::MIN, clock::from_timestamp);
    let end = range.end_time.map_or(Micros::MAX, clock::from_timestamp);
    if start <= end { Ok(start..end) } else { Err(invalid("the time range ends before it starts")) }
}

pub fn wait(what: &str, wait: prost_types::Duration) -> Result<Micros, Status> {
    let wait = clock::from_duration(wait);
    if (0..=30 * DAY).contains(&wait) {
        Ok(wait)
    } else {
        Err(invalid(format!("{what} must be from zero to 30 days")))
    }
}

impl Api {
    /// The filter of a search, in which naming no account means all of them.
    pub(super) fn search_filter(&self, accounts: Vec<String>, kinds: Vec<String>) -> Result<Filter, Status> {
        let known_kinds =
            waffo_schemas::KINDS.iter().map(|kind| kind.name).chain([waffo_schemas::UNKNOWN_KIND]);
        Ok(Filter {
            accounts: among("account", accounts, self.accounts.iter().map(String::as_str).collect())?,
            kinds: among("kind", kinds, known_kinds.collect())?,
        })
    }

    /// The filter of a consumer, who must choose: a test payment must not ship goods.
    pub(super) fn consumer_filter(
        &self,
        accounts: Vec<String>,
        kinds: Vec<String>,
    ) -> Result<Filter, Status> {
        let mut filter = self.search_filter(accounts, kinds)?;
        if filter.accounts.is_empty() {
            if self.accounts.len() > 1 {
                let names = Vec::from_iter(self.accounts.iter().map(String::as_str)).join(", ");
                return Err(invalid(format!(
                    "this bridge has several accounts; name those to read: {names}"
                )));
            }
            filter.accounts.clone_from(&self.accounts);
        }
        Ok(filter)
    }
}

fn among(what: &str, names: Vec<String>, known: Vec<&str>) -> Result<BTreeSet<String>, Status> {
    match names.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => {
            let name: String = name.chars().take(64).collect();
            Err(invalid(format!("there is no {what} {name:?}; the {what}s are {}", known.join(", "))))
        }
        None => Ok(names.into_iter().collect()),
    }
}
