//! Which refused requests may enter the log, and as whose.
//!
//! Waffo may sign for other merchants with the same key, and some bodies name no merchant. Only the secret
//! path keeps those out, so a request that did not come to an account's path needs other proof.

use std::collections::HashSet;

use super::table::RefusalRow;
use crate::accounts::{Accounts, Request, Signed, Verified};
use crate::db::Sql;
use crate::digest::Digest;
use crate::entities::{self, identity};
use crate::error::Result;

/// What the operator asked for.
pub struct Readmission {
    /// The one account to admit to, from any path. Without it, each account gets only what came to its own.
    pub into: Option<String>,
    /// The requests that the operator vouches for. If there are any, no other is admitted.
    pub ids: HashSet<Digest>,
}

#[derive(Default)]
pub struct Decisions {
    /// With their ids in the refusal log.
    pub passed: Vec<(Digest, Verified)>,
    /// Left out, although an account would have taken them at its own path.
    pub misaddressed: Vec<(RefusalRow, Request)>,
}

impl Readmission {
    pub fn decide(
        &self,
        sql: &mut Sql,
        accounts: &Accounts,
        page: Vec<(RefusalRow, Request)>,
    ) -> Result<Decisions> {
        let mut decisions = Decisions::default();
        for (row, request) in page {
            let (id, accepted) = (request.id(), accounts.accepting(&request));
            let is_misaddressed = accepted.iter().any(|verified| verified.parts().account != request.account);
            let account = self.into.as_ref().unwrap_or(&request.account);
            let is_chosen = if !self.ids.is_empty() {
                self.ids.contains(&id)
            } else {
                !is_misaddressed || proven_owners(sql, &accepted)? == [account]
            };
            match accepted.into_iter().find(|verified| is_chosen && verified.parts().account == *account) {
                Some(verified) => decisions.passed.push((id, verified)),
                None if is_misaddressed => decisions.misaddressed.push((row, request)),
                None => {}
            }
        }
        Ok(decisions)
    }
}

/// The accounts whose merchant id the body names, or whose log has its entity or the one that it acts on.
fn proven_owners<'a>(sql: &mut Sql, accepted: &'a [Verified]) -> Result<Vec<&'a String>> {
    let mut owners = Vec::new();
    for Signed { account, facts, content, .. } in accepted.iter().map(Verified::parts) {
        let own = identity::entity_key(account, facts, *content);
        let parent = facts.parent_id.as_ref().map(|id| identity::linked_key(account, id));
        if !facts.merchant_ids.is_empty() || !entities::find(sql, parent.iter().chain([&own]))?.is_empty() {
            owners.push(account);
        }
    }
    Ok(owners)
}
