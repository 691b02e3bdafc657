//! Makes the accounts from the config, and says what is wrong with it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::{Account, Accounts, same_path};
use crate::clock::{self, DAY, Time};
use crate::config::{AccountConfig, Config, DEFAULT_PATH};
use crate::keys::{KeySource, PrivateKey, PublicKey};
use crate::names;
use crate::reply::ReplySignatures;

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
            if let Some(other) =
                active.iter().find(|other| account.paths.iter().any(|path| other.has_path(path)))
            {
                bail!(
                    "accounts `{}` and `{name}` have the same path (a trailing slash does not count); give each its own `path`",
                    other.name
                );
            }
            active.push(Arc::new(account));
        }
        Ok(Self { active, retired: config.retired_accounts.clone() })
    }
}

impl Account {
    fn load(name: &str, config: &AccountConfig, folder: &Path) -> anyhow::Result<Self> {
        let paths = config.path.clone().map_or_else(|| vec![DEFAULT_PATH.to_owned()], Vec::from);
        ensure!(!paths.is_empty(), "`path` is an empty list");
        paths.iter().try_for_each(|path| check_path(path))?;
        let adopted_at = config.adopted_at.as_deref().map(adoption_time).transpose()?;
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
        Ok(Self { name: name.to_owned(), paths, adopted_at, waffo_keys, merchant_ids, replies })
    }
}

fn check_path(path: &str) -> anyhow::Result<()> {
    let in_path = |c: char| c.is_ascii_graphic() && !"?#".contains(c);
    let is_health_check = ["/healthz", "/readyz"].iter().any(|taken| same_path(taken, path));
    ensure!(
        path.starts_with('/') && path.chars().all(in_path) && !is_health_check,
        "`path` must start with a slash, hold no space or query, and not be a health check's"
    );
    Ok(())
}

fn adoption_time(text: &str) -> anyhow::Result<Time> {
    let time = clock::parse_rfc3339(text.trim())
        .context("`adopted_at` must be a time with its offset, such as 2026-03-15T00:00:00Z")?;
    // A mistyped year would keep every renewal from its consumers, in silence.
    ensure!(time <= clock::now() + DAY, "`adopted_at` is more than a day in the future");
    Ok(time)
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
