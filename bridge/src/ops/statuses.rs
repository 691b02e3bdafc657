//! Which statuses a filter may name.
//!
//! A mistyped status would match nothing for ever, and look like a quiet day. So it is refused. But Waffo may
//! send a status that the schemas lack, and once it has, that one can be named too.

use std::collections::BTreeSet;

use crate::clock::ALL_TIME;
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::log::{Filter, Search, WantedHistory};
use crate::names;

/// Like [`check_known`], for a filter that may be stored, and so can hold only plain names.
pub fn check(sql: &mut Sql, statuses: &BTreeSet<String>, filter: &Filter) -> Result<()> {
    statuses.iter().try_for_each(|status| names::check("a status", status)).map_err(Error::invalid)?;
    check_known(sql, statuses, filter)
}

/// Checks `statuses` against the kinds and accounts that `filter` reads.
pub fn check_known(sql: &mut Sql, statuses: &BTreeSet<String>, filter: &Filter) -> Result<()> {
    let listed = listed(&filter.kinds);
    for status in statuses.iter().filter(|status| !listed.contains(status.as_str())) {
        if !has_occurred(sql, status, filter)? {
            let status = names::abridged(status);
            let likeness = |known: &&str| strsim::jaro_winkler(known, &status.to_uppercase());
            let nearest = listed.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            let guess = nearest.map(|nearest| format!(" The nearest is {nearest}.")).unwrap_or_default();
            let listed =
                if listed.is_empty() { "none".to_owned() } else { Vec::from_iter(listed).join(", ") };
            return Err(Error::invalid(format!(
                "the chosen kinds have no status {status:?}, and no event of theirs has had it.{guess} They have {listed}"
            )));
        }
    }
    Ok(())
}

/// No kinds means all. A sub-status takes the place of its entity's status.
pub fn listed(kinds: &BTreeSet<String>) -> BTreeSet<&'static str> {
    let chosen = waffo_schemas::KINDS.iter().filter(|kind| kinds.is_empty() || kinds.contains(kind.name));
    chosen.flat_map(|kind| kind.statuses.iter().chain(kind.sub_statuses)).map(|(status, _)| *status).collect()
}

fn has_occurred(sql: &mut Sql, status: &str, filter: &Filter) -> Result<bool> {
    let filter = Filter { current_statuses: BTreeSet::new(), history: WantedHistory::All, ..filter.clone() };
    let search = Search { filter, status: Some(status.to_owned()), among: None, received: ALL_TIME };
    Ok(!search.run(sql, None, 1)?.events.is_empty())
}
