//! Which accounts and kinds a call reads: those that it names, within its token's limits.

use std::collections::BTreeSet;
use std::sync::Arc;

pub use waffo_schemas::kind_names as kinds;

use super::call::Call;
use super::requests;
use crate::access;
use crate::accounts::Account;
use crate::error::{Error, Result};
use crate::log::{Filter, WantedHistory};

/// Every name of Waffo's that a filter can give.
pub fn event_types() -> impl Iterator<Item = &'static str> {
    waffo_schemas::KINDS.iter().flat_map(|kind| kind.event_types).copied()
}

/// The accounts that the caller may read.
pub fn accounts(call: &Call) -> Vec<String> {
    let limit = &call.grant.accounts;
    call.accounts.names().into_iter().filter(|name| limit.is_empty() || limit.contains(name)).collect()
}

pub fn allowed_kinds(call: &Call) -> Vec<String> {
    kinds().filter(|kind| call.grant.covers_kind(kind)).map(str::to_owned).collect()
}

pub(super) fn listed_event_types(names: Vec<String>) -> Result<BTreeSet<String>> {
    among("event type", names, event_types().map(str::to_owned).collect(), &BTreeSet::new())
}

impl Call {
    /// The filter of a search, in which naming no account or kind means all that the token allows.
    pub(super) fn search_filter(&self, accounts: Vec<String>, kinds: Vec<String>) -> Result<Filter> {
        let known_kinds = self::kinds().map(str::to_owned).collect();
        Ok(Filter {
            accounts: among("account", accounts, self.accounts.names(), &self.grant.accounts)?,
            kinds: among("kind", kinds, known_kinds, &self.grant.kinds)?,
            ..Filter::default()
        })
    }

    /// The filter of a consumer. Where the token allows several accounts, it must name some.
    pub(super) fn consumer_filter(&self, accounts: Vec<String>, kinds: Vec<String>) -> Result<Filter> {
        let named = BTreeSet::from_iter(accounts.iter().cloned());
        let filter = self.search_filter(accounts, kinds)?;
        let available = BTreeSet::from_iter(self::accounts(self));
        let Some(accounts) = access::chosen_accounts(named, &available) else {
            return Err(Error::invalid(format!(
                "this bridge has several accounts, so choose in the request or with --account: {}",
                list(available)
            )));
        };
        Ok(Filter { accounts, ..filter })
    }

    /// Like [`Self::consumer_filter`], for a call that has no kinds to choose.
    pub(super) fn chosen_accounts(&self, accounts: Vec<String>) -> Result<BTreeSet<String>> {
        Ok(self.consumer_filter(accounts, Vec::new())?.accounts)
    }

    /// The filter of a stream or a group. Its statuses are yet to be checked, which takes the store.
    pub(super) fn stream_filter(
        &self,
        accounts: Vec<String>,
        kinds: Vec<String>,
        statuses: Vec<String>,
        include_history: bool,
    ) -> Result<Filter> {
        Ok(Filter {
            history: if include_history { WantedHistory::All } else { WantedHistory::OfLiveEntities },
            current_statuses: statuses.into_iter().collect(),
            ..self.consumer_filter(accounts, kinds)?
        })
    }

    /// The one account that a call hands bodies to.
    pub(super) fn active_account(&self, name: &str) -> Result<Arc<Account>> {
        self.require_direct_reading()?;
        let named = self.chosen_accounts(Vec::from_iter(requests::text(name)))?;
        let account = named.first().and_then(|name| self.accounts.named(name));
        account.cloned().ok_or_else(|| Error::invalid("a retired account has no key to verify with"))
    }

    /// Refuses a token that is limited to groups, since reading the log directly would get round that limit.
    pub(super) fn require_direct_reading(&self) -> Result<()> {
        if self.grant.groups.is_empty() {
            Ok(())
        } else {
            Err(Error::denied("the token reads only through its groups"))
        }
    }
}

/// Checks that `names` are `known` and within `limit`. Naming none means the whole limit.
pub(super) fn among(
    what: &str,
    names: Vec<String>,
    known: BTreeSet<String>,
    limit: &BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let beyond = || Error::denied(format!("the token is limited to these {what}s: {}", list(limit.clone())));
    let names = access::narrow(names.into_iter().collect(), limit).ok_or_else(beyond)?;
    crate::names::check_known(what, &names, known).map_err(Error::invalid)?;
    Ok(names)
}

fn list(names: BTreeSet<String>) -> String {
    Vec::from_iter(names).join(", ")
}
