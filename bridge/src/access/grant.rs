//! What a token allows.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;
use waffo_schemas::Clearance;

/// No scope implies another, except that `admin` may reconcile. The names are a stored format.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    clap::ValueEnum,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Scope {
    /// Events, timelines, groups and the delivery log, without personal or secret values
    Read,
    /// Joining groups, and creating them by joining
    Consume,
    /// Personal values too
    Personal,
    /// Secret values too
    Secrets,
    /// Resending deliveries
    Resend,
    /// Listing what is in doubt, and handing in Waffo's answers
    Reconcile,
    /// Groups, tokens, refusals, inquiries, erasure and the audit log
    Admin,
}

/// What one token allows. `accounts`, `kinds` and `groups` are its limits, and an empty one allows all.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    pub name: String,
    pub scopes: BTreeSet<Scope>,
    pub accounts: BTreeSet<String>,
    pub kinds: BTreeSet<String>,
    pub groups: BTreeSet<String>,
}

impl Grant {
    pub fn everything(name: &str) -> Self {
        Self { name: name.to_owned(), scopes: Scope::iter().collect(), ..Self::default() }
    }

    pub fn has(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || (scope == Scope::Reconcile && self.has(Scope::Admin))
    }

    pub fn covers_kind(&self, kind: &str) -> bool {
        self.kinds.is_empty() || self.kinds.contains(kind)
    }

    pub fn clearance(&self) -> Clearance {
        Clearance { personal: self.has(Scope::Personal), secret: self.has(Scope::Secrets) }
    }

    pub fn is_limited(&self) -> bool {
        !(self.accounts.is_empty() && self.kinds.is_empty() && self.groups.is_empty())
    }

    /// Whether it may use a group. Its limits must allow the name, and every account and kind that the group
    /// reads.
    pub fn covers_group(&self, name: &str, accounts: &BTreeSet<String>, kinds: &BTreeSet<String>) -> bool {
        (self.groups.is_empty() || self.groups.contains(name))
            && within(accounts, &self.accounts)
            && within(kinds, &self.kinds)
    }
}

/// What to read when `wanted` is asked for under `limit`, or `None` if that goes beyond it.
pub fn narrow(wanted: BTreeSet<String>, limit: &BTreeSet<String>) -> Option<BTreeSet<String>> {
    if wanted.is_empty() { Some(limit.clone()) } else { within(&wanted, limit).then_some(wanted) }
}

fn within(wanted: &BTreeSet<String>, limit: &BTreeSet<String>) -> bool {
    limit.is_empty() || (!wanted.is_empty() && wanted.is_subset(limit))
}
