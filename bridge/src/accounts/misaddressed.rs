//! Finds the account that a refused request belongs to, when it came to an unknown path or to another
//! account's.
//!
//! The present config decides, and not the cause that was recorded, since that config may have been wrong.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Account, Accounts, Request, Verified};

impl Accounts {
    /// The accounts that have a key which verifies the request. A key that they share is tried once.
    pub fn signed_for(&self, request: &Request) -> Vec<&Account> {
        let Ok(signature) = STANDARD.decode(&request.signature) else { return Vec::new() };
        let mut tried = BTreeMap::new();
        let accounts = self.active.iter().map(AsRef::as_ref).filter(|account: &&Account| {
            account.waffo_keys.iter().any(|key| {
                *tried
                    .entry(key.fingerprint().to_owned())
                    .or_insert_with(|| key.verifies(&request.body, &signature))
            })
        });
        accounts.collect()
    }

    /// The request as each account would take it, by key and merchant id. If the account that it was sent
    /// to takes it, no other does.
    pub fn accepting(&self, request: &Request) -> Vec<Verified> {
        let signature = STANDARD.decode(&request.signature).unwrap_or_default();
        let accept = |account: &Account| account.accept(request.body.clone(), signature.clone()).ok();
        let accepted = self.signed_for(request).into_iter().filter_map(accept).collect();
        prefer(accepted, |verified| verified.parts().account == request.account)
    }

    /// Whether an erasure in this account should reach the request: it could be readmitted there, now or
    /// once the config is right.
    pub fn may_own(&self, account: &str, request: &Request) -> bool {
        let mut owners: Vec<String> =
            self.accepting(request).into_iter().map(|verified| verified.into_parts().account).collect();
        if owners.is_empty() {
            let signed_for = self.signed_for(request).into_iter().map(|account| account.name.clone());
            owners = prefer(signed_for.collect(), |name| *name == request.account);
        }
        // With no owner to be found, every account may own it. That is so when its key has left the config,
        // and in a restore, which has no config.
        let is_anybodys = owners.is_empty() && (request.account.is_empty() || self.active.is_empty());
        is_anybodys || request.account == account || owners.iter().any(|owner| owner == account)
    }
}

/// Only the preferred items, if there are any.
fn prefer<T>(mut items: Vec<T>, is_preferred: impl Fn(&T) -> bool) -> Vec<T> {
    if items.iter().any(&is_preferred) {
        items.retain(is_preferred);
    }
    items
}
