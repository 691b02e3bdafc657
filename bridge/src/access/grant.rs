//! What a token allows.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;
use waffo_schemas::Clearance;

/// No scope implies another, except that `admin` may reconcile and `personal` includes `user-id`. The names are a stored format.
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
    /// Your own id for a user, and searching by it, but no other personal value
    UserId,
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
        self.scopes.contains(&scope)
            || (scope == Scope::Reconcile && self.has(Scope::Admin))
            || (scope == Scope::UserId && self.has(Scope::Personal))
    }

    pub fn covers_kind(&self, kind: &str) -> bool {
        self.kinds.is_empty() || self.kinds.contains(kind)
    }

    pub fn clearance(&self) -> Clearance {
        Clearance::new(self.has(Scope::Personal), self.has(Scope::Secrets), self.has(Scope::UserId))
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

/// The accounts that a consumer reads: those that it names, or else the only one `available`. `None` if it names
/// none of several, since a sandbox payment could then ship goods.
pub fn chosen_accounts(named: BTreeSet<String>, available: &BTreeSet<String>) -> Option<BTreeSet<String>> {
    if named.is_empty() { (available.len() <= 1).then(|| available.clone()) } else { Some(named) }
}

/// An empty set is all, on either side.
pub fn within(wanted: &BTreeSet<String>, limit: &BTreeSet<String>) -> bool {
    limit.is_empty() || (!wanted.is_empty() && wanted.is_subset(limit))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(names: &str) -> BTreeSet<String> {
        names.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn only_admin_and_personal_imply_another_scope() {
        for held in Scope::iter() {
            let grant = Grant { scopes: [held].into(), ..Grant::default() };
            let implied = Vec::from_iter(Scope::iter().filter(|scope| *scope != held && grant.has(*scope)));
            let expected = [(Scope::Admin, Scope::Reconcile), (Scope::Personal, Scope::UserId)];
            assert_eq!(
                implied,
                Vec::from_iter(expected.iter().filter(|pair| pair.0 == held).map(|pair| pair.1))
            );
            let Clearance { personal, secret, .. } = grant.clearance();
            assert!(grant.has(held));
            assert_eq!((personal, secret), (held == Scope::Personal, held == Scope::Secrets));
        }
    }

    #[test]
    fn scopes_are_stored_under_the_manuals_names() {
        for name in ["read", "consume", "user-id", "personal", "secrets", "resend", "reconcile", "admin"] {
            assert_eq!(name.parse::<Scope>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn a_limited_token_sees_only_the_groups_that_read_nothing_else() {
        let grant = Grant {
            accounts: set("live"),
            kinds: set("payment refund"),
            groups: set("shop"),
            ..Grant::default()
        };
        for (group, accounts, kinds, is_covered) in [
            ("shop", "live", "payment refund", true),
            ("shop", "live", "refund", true),
            ("ledger", "live", "refund", false),
            ("shop", "live sandbox", "refund", false),
            ("shop", "live", "refund payout", false),
            // A group that names no kind reads them all.
            ("shop", "live", "", false),
        ] {
            let (accounts, kinds) = (set(accounts), set(kinds));
            assert_eq!(
                grant.covers_group(group, &accounts, &kinds),
                is_covered,
                "{group} {accounts:?} {kinds:?}"
            );
            assert!(Grant::default().covers_group(group, &accounts, &kinds));
        }
        assert!(grant.covers_kind("refund") && !grant.covers_kind("payout"));
    }

    #[test]
    fn any_one_limit_makes_a_token_limited() {
        let all = || Grant::everything("admin");
        assert!(!all().is_limited());
        assert!(Grant { accounts: set("live"), ..all() }.is_limited());
        assert!(Grant { kinds: set("refund"), ..all() }.is_limited());
        assert!(Grant { groups: set("shop"), ..all() }.is_limited());
    }

    #[test]
    fn asking_for_nothing_gives_the_limit_and_asking_beyond_it_is_refused() {
        assert_eq!(narrow(set(""), &set("a b")), Some(set("a b")));
        assert_eq!(narrow(set("a"), &set("a b")), Some(set("a")));
        assert_eq!(narrow(set("a c"), &set("a b")), None);
        assert_eq!(narrow(set("c"), &set("")), Some(set("c")));
    }
}
