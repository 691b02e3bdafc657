//! The configured accounts, and the only way to a [`Verified`] body.

mod load;
mod misaddressed;
mod refusal;

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use waffo_schemas::Facts;

pub use self::refusal::RefusalCause;
use crate::clock::Time;
use crate::digest::Digest;
use crate::entities::identity;
use crate::keys::PublicKey;
use crate::reply::ReplySignatures;

pub struct Account {
    pub name: String,
    pub paths: Vec<String>,
    pub adopted_at: Option<Time>,
    pub waffo_keys: Vec<PublicKey>,
    pub merchant_ids: Vec<String>,
    pub replies: ReplySignatures,
}

/// A request as it came. Nothing vouches for it yet.
#[derive(Clone)]
pub struct Request {
    /// The account whose path it came to. Empty if no account has that path.
    pub account: String,
    /// In Base64, as in the header.
    pub signature: Vec<u8>,
    pub body: Bytes,
}

impl Request {
    /// Its id in the refusal log, which is the same for each retry. A stored format.
    pub fn id(&self) -> Digest {
        Digest::of(&[self.account.as_bytes(), &self.signature, &self.body])
    }
}

/// A body that Waffo signed for one of our accounts, or that an admin vouches for. The log takes nothing else.
pub struct Verified(Signed);

/// The parts of a [`Verified`] body.
pub struct Signed {
    pub account: String,
    pub body: Bytes,
    pub signature: Vec<u8>,
    pub facts: Facts,
    pub content: Digest,
    /// The account's.
    pub adopted_at: Option<Time>,
}

impl Verified {
    pub fn parts(&self) -> &Signed {
        &self.0
    }

    pub fn into_parts(self) -> Signed {
        self.0
    }
}

impl Account {
    /// False if the body names somebody else's merchant id. Naming none is fine.
    pub fn owns(&self, facts: &Facts) -> bool {
        facts.merchant_ids.iter().all(|id| self.merchant_ids.contains(id))
    }

    /// Checks Waffo's signature over its answer to an inquiry, and only then has `entities` take it apart.
    /// The parts have no signatures of their own.
    pub fn verify_answer(
        &self,
        answer: &[u8],
        signature: &str,
        entities: impl FnOnce(&str) -> Vec<String>,
    ) -> Result<Vec<Verified>, RefusalCause> {
        self.key_for(answer, &STANDARD.decode(signature).unwrap_or_default())
            .ok_or(RefusalCause::BadSignature)?;
        let verified = |body: String| self.accept(body.into(), Vec::new());
        entities(&encoding_rs::UTF_8.decode(answer).0).into_iter().map(verified).collect()
    }

    /// Takes a body on an admin's word. Its merchant id is checked all the same.
    pub fn accept_unsigned(&self, body: Bytes) -> Result<Verified, RefusalCause> {
        self.accept(body, Vec::new())
    }

    fn has_path(&self, path: &str) -> bool {
        self.paths.iter().any(|own| same_path(own, path))
    }

    /// Reads a body whose signature was checked, and checks its merchant id.
    fn accept(&self, body: Bytes, signature: Vec<u8>) -> Result<Verified, RefusalCause> {
        let (facts, content) = identity::read(&self.name, &body);
        if !self.owns(&facts) {
            return Err(RefusalCause::ForeignMerchant);
        }
        let (account, adopted_at) = (self.name.clone(), self.adopted_at);
        Ok(Verified(Signed { account, body, signature, facts, content, adopted_at }))
    }

    fn key_for(&self, body: &[u8], signature: &[u8]) -> Option<&PublicKey> {
        self.waffo_keys.iter().find(|key| key.verifies(body, signature))
    }
}

/// Slashes at the end make no difference: people add and drop them when they copy a URL.
fn same_path(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

#[derive(Default)]
pub struct Accounts {
    pub active: Vec<Arc<Account>>,
    pub retired: Vec<String>,
}

impl Accounts {
    pub fn at_path(&self, path: &str) -> Option<&Arc<Account>> {
        self.active.iter().find(|account| account.has_path(path))
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Account>> {
        self.active.iter().find(|account| account.name == name)
    }

    /// Every account that can be read, retired ones included.
    pub fn names(&self) -> BTreeSet<String> {
        self.active.iter().map(|account| &account.name).chain(&self.retired).cloned().collect()
    }

    /// Checks the signature over the bytes as received, and only then looks inside them. Also returns
    /// the key that verified it.
    pub fn verify<'a>(
        &self,
        account: &'a Account,
        body: &Bytes,
        signature: &[u8],
    ) -> Result<(Verified, &'a PublicKey), RefusalCause> {
        if signature.is_empty() {
            return Err(RefusalCause::NoSignature);
        }
        let signature = STANDARD.decode(signature).map_err(|_| RefusalCause::BadSignature)?;
        let Some(key) = account.key_for(body, &signature) else {
            let mut others = self.active.iter().filter(|other| other.name != account.name);
            let misrouted = others.any(|other| other.key_for(body, &signature).is_some());
            return Err(if misrouted { RefusalCause::OtherAccountKey } else { RefusalCause::BadSignature });
        };
        Ok((account.accept(body.clone(), signature)?, key))
    }
}
