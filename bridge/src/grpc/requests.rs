//! Turns the parts that requests share into checked values.

use std::collections::BTreeSet;
use std::ops::Range;

use tonic::Status;
use waffo_proto::bridge::v1::{self, start::At};

use super::Call;
use super::status::{denied, invalid};
use crate::clock::{self, DAY, Micros};
use crate::rules::access;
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

impl Call {
    /// The filter of a search, in which naming no account or kind means all that the token allows.
    pub(super) fn search_filter(&self, accounts: Vec<String>, kinds: Vec<String>) -> Result<Filter, Status> {
        let known_kinds =
            waffo_schemas::KINDS.iter().map(|kind| kind.name).chain([waffo_schemas::UNKNOWN_KIND]);
        Ok(Filter {
            accounts: among("account", accounts, self.accounts.names(), &self.grant.accounts)?,
            kinds: among("kind", kinds, known_kinds.map(str::to_owned).collect(), &self.grant.kinds)?,
        })
    }

    /// The filter of a consumer, who must choose: a test payment must not ship goods.
    pub(super) fn consumer_filter(
        &self,
        accounts: Vec<String>,
        kinds: Vec<String>,
    ) -> Result<Filter, Status> {
        let named = !accounts.is_empty();
        let mut filter = self.search_filter(accounts, kinds)?;
        if filter.accounts.is_empty() {
            filter.accounts = self.accounts.names();
        }
        if !named && filter.accounts.len() > 1 {
            return Err(invalid(format!(
                "this bridge has several accounts; name those to read: {}",
                list(filter.accounts)
            )));
        }
        Ok(filter)
    }

    /// Reading the log directly would get round a limit to groups.
    pub(super) fn outside_groups(&self) -> Result<(), Status> {
        if self.grant.groups.is_empty() {
            Ok(())
        } else {
            Err(denied("the token reads only through its groups"))
        }
    }
}

fn among(
    what: &str,
    names: Vec<String>,
    known: BTreeSet<String>,
    limit: &BTreeSet<String>,
) -> Result<BTreeSet<String>, Status> {
    let beyond = || denied(format!("the token is limited to these {what}s: {}", list(limit.clone())));
    let names = access::narrow(names.into_iter().collect(), limit).ok_or_else(beyond)?;
    match names.difference(&known).next() {
        Some(name) => {
            let name: String = name.chars().take(64).collect();
            Err(invalid(format!("there is no {what} {name:?}; the {what}s are {}", list(known))))
        }
        None => Ok(names),
    }
}

fn list(names: BTreeSet<String>) -> String {
    Vec::from_iter(names).join(", ")
}
