//! The configured accounts, and the only way to a [`Verified`] body.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use waffo_schemas::Facts;

use crate::config::{AccountConfig, Config, DEFAULT_PATH};
use crate::keys::{KeySource, PrivateKey, PublicKey};
use crate::reply::ReplySignatures;
use crate::rules::identity::{self, Digest};
use crate::rules::names;

pub struct Account {
    pub name: String,
    pub path: String,
    pub waffo_keys: Vec<PublicKey>,
    pub merchant_ids: Vec<String>,
    pub replies: ReplySignatures,
}

/// Why a request was turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoSignature,
    BadSignature,
    OtherAccountKey,
    ForeignMerchant,
    Pancake,
}

impl Refusal {
    pub const ALL: [Self; 5] =
        [Self::NoSignature, Self::BadSignature, Self::OtherAccountKey, Self::ForeignMerchant, Self::Pancake];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|refusal| refusal.name() == name)
    }

    /// A stored format.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoSignature => "no_signature",
            Self::BadSignature => "bad_signature",
            Self::OtherAccountKey => "other_account_key",
            Self::ForeignMerchant => "foreign_merchant",
            Self::Pancake => "pancake",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoSignature => {
                "it has no X-SIGNATURE header: it is not from Waffo, or a proxy dropped the header"
            }
            Self::BadSignature => {
                "no configured key verifies it: a wrong key, a body altered on the way, or a forgery"
            }
            Self::OtherAccountKey => {
                "another account's key verifies it: the notify URL is probably that account's"
            }
            Self::ForeignMerchant => {
                "it is authentic, but names a merchant id that this account does not list"
            }
            Self::Pancake => {
                "it has Waffo Pancake's X-Waffo-Signature header, and Pancake is another protocol"
            }
        }
    }
}

/// A body that Waffo signed for one of our accounts. The log takes nothing else.
pub struct Verified(Signed);

/// The parts of a [`Verified`] body.
pub struct Signed {
    pub account: String,
    pub body: Bytes,
    pub signature: Vec<u8>,
    pub facts: Facts,
    pub content: Digest,
}

impl Verified {
    pub fn into_parts(self) -> Signed {
        self.0
    }
}

impl Account {
    fn load(name: &str, config: &AccountConfig, folder: &Path) -> anyhow::Result<Self> {
        let path = config.path.as_deref().unwrap_or(DEFAULT_PATH);
        let in_path = |c: char| c.is_ascii_graphic() && !"?#".contains(c);
        ensure!(
            path.starts_with('/') && path.chars().all(in_path) && !["/healthz", "/readyz"].contains(&path),
            "`path` must start with a slash, hold no space or query, and not be a health check's"
        );
        let merchant_ids: Vec<String> =
            config.merchant_ids.iter().map(|id| id.trim().to_owned()).filter(|id| !id.is_empty()).collect();
        ensure!(
            !config.waffo_public_keys.is_empty(),
            "no Waffo public key: set `waffo_public_keys` or --waffo-public-key"
        );
        let load = |key: &String| KeySource::new(key, folder).load("Waffo public key", PublicKey::parse);
        let waffo_keys = config.waffo_public_keys.iter().map(load).collect::<Result<_, _>>()?;
        let replies = reply_signatures(config, folder)?;
        ensure!(!merchant_ids.is_empty(), "no merchant id: set `merchant_ids` or --merchant-id");
        Ok(Self { name: name.to_owned(), path: path.to_owned(), waffo_keys, merchant_ids, replies })
    }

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
    ) -> Result<Vec<Verified>, Refusal> {
        self.key_for(answer, &STANDARD.decode(signature).unwrap_or_default()).ok_or(Refusal::BadSignature)?;
        let verified = |body: String| self.accept(body.into(), Vec::new());
        entities(&encoding_rs::UTF_8.decode(answer).0).into_iter().map(verified).collect()
    }

    /// The last step for a body whose signature was checked.
    fn accept(&self, body: Bytes, signature: Vec<u8>) -> Result<Verified, Refusal> {
        let (facts, content) = identity::read(&self.name, &body);
        if !self.owns(&facts) {
            return Err(Refusal::ForeignMerchant);
        }
        Ok(Verified(Signed { account: self.name.clone(), body, signature, facts, content }))
    }

    fn key_for(&self, body: &[u8], signature: &[u8]) -> Option<&PublicKey> {
        self.waffo_keys.iter().find(|key| key.verifies(body, signature))
    }
}

fn reply_signatures(config: &AccountConfig, folder: &Path) -> anyhow::Result<ReplySignatures> {
    match (&config.merchant_private_key, &config.reply_signatures, &config.merchant_public_key) {
        (Some(key), None, _) => ReplySignatures::sign(
            &KeySource::new(key, folder).load("merchant private key", PrivateKey::parse)?,
        ),
        (None, Some(file), Some(key)) => ReplySignatures::load(
            &folder.join(file),
            &KeySource::new(key, folder).load("merchant public key", PublicKey::parse)?,
        ),
        (None, Some(_), None) => {
            bail!("reply signatures need `merchant_public_key` or --merchant-public-key, to be checked")
        }
        (Some(_), Some(_), _) => {
            bail!("reply signatures take the place of the merchant private key; give only one of them")
        }
        (None, None, _) => {
            bail!(
                "nothing signs the replies: set `reply_signatures` or `merchant_private_key` (--reply-signatures, --merchant-private-key)"
            )
        }
    }
}

pub struct Accounts {
    pub active: Vec<Arc<Account>>,
    pub retired: Vec<String>,
}

impl Accounts {
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        ensure!(!config.accounts.is_empty(), "the config has no account: add an `[accounts.NAME]` table");
        let mut active: Vec<Arc<Account>> = Vec::new();
        for (name, account) in &config.accounts {
            names::check("an account", name)?;
            ensure!(
                !config.retired_accounts.contains(name),
                "account `{name}` is both configured and retired"
            );
            let account =
                Account::load(name, account, &config.folder).with_context(|| format!("account `{name}`"))?;
            if let Some(other) = active.iter().find(|other| other.path == account.path) {
                bail!("accounts `{}` and `{name}` have the same path; give each its own `path`", other.name);
            }
            active.push(Arc::new(account));
        }
        Ok(Self { active, retired: config.retired_accounts.clone() })
    }

    pub fn at_path(&self, path: &str) -> Option<&Arc<Account>> {
        self.active.iter().find(|account| account.path == path)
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
    ) -> Result<(Verified, &'a PublicKey), Refusal> {
        if signature.is_empty() {
            return Err(Refusal::NoSignature);
        }
        let signature = STANDARD.decode(signature).map_err(|_| Refusal::BadSignature)?;
        let Some(key) = account.key_for(body, &signature) else {
            let mut others = self.active.iter().filter(|other| other.name != account.name);
            let misrouted = others.any(|other| other.key_for(body, &signature).is_some());
            return Err(if misrouted { Refusal::OtherAccountKey } else { Refusal::BadSignature });
        };
        Ok((account.accept(body.clone(), signature)?, key))
    }
}
