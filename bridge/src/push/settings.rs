//! Makes each push from the config, and says what is wrong with it. No error quotes the URL.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Certificate, Url};
use waffo_schemas::Clearance;

use super::endpoint::Endpoint;
use super::format::Format;
use super::secret::Secret;
use crate::accounts::Accounts;
use crate::clock::{self, HOUR, MINUTE, SECOND, Span};
use crate::config::{Config, PushConfig, PushFormat, PushScope};
use crate::groups::RetryPolicy;
use crate::keys::{KeySource, PrivateKey};
use crate::log::{Filter, Start};
use crate::{access, http_client, names, place, tls};

const DEFAULT_TIMEOUT: Span = Span::seconds(30);
const DEFAULT_CONCURRENCY: u32 = 32;
const MOST_CONCURRENT: u32 = 1_000;

pub struct Push {
    pub name: String,
    pub start: Start,
    /// Its statuses are yet to be checked, which takes the store.
    pub filter: Filter,
    pub policy: RetryPolicy,
    pub(super) concurrency: usize,
    pub(super) format: Format,
    pub(super) endpoint: Endpoint,
}

impl Push {
    pub fn load_all(config: &Config, accounts: &Accounts) -> anyhow::Result<Vec<Self>> {
        let load = |(name, push): (&String, _)| {
            names::check("a push", name)?;
            Self::load(name, push, &config.folder, accounts).with_context(|| format!("push `{name}`"))
        };
        config.push.iter().map(load).collect()
    }

    fn load(name: &str, config: &PushConfig, folder: &Path, accounts: &Accounts) -> anyhow::Result<Self> {
        let timeout = config.timeout.as_deref().map_or(Ok(DEFAULT_TIMEOUT), span).context("`timeout`")?;
        ensure!((SECOND / 10..=HOUR).contains(&timeout), "`timeout` must be from 100ms to 1h");
        let concurrency = config.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        ensure!(
            (1..=MOST_CONCURRENT).contains(&concurrency),
            "`concurrency` must be from 1 to {MOST_CONCURRENT}"
        );
        let format = format(config, folder)?;
        Ok(Self {
            name: name.to_owned(),
            start: place::parse(config.start.trim(), clock::parse_rfc3339).context(
                "`start` must be earliest, latest, a cursor, or a time such as 2026-03-15T00:00:00Z",
            )?,
            filter: Filter { history: format.history(), ..filter(config, accounts)? },
            // The push keeps its own time, and a probe may be six requests.
            policy: RetryPolicy {
                waits: waits(config).context("`retries`")?,
                ack_deadline: timeout * 6 + MINUTE,
            },
            concurrency: concurrency as usize,
            format,
            endpoint: endpoint(config, folder, timeout.to_std()?)?,
        })
    }
}

fn endpoint(config: &PushConfig, folder: &Path, timeout: Duration) -> anyhow::Result<Endpoint> {
    let url: Url =
        config.url.trim().parse().context("`url` must be a whole URL, such as https://shop.example/hooks")?;
    match url.scheme() {
        "https" => {}
        "http" => ensure!(
            config.allow_plain_http || url.host_str().is_some_and(http_client::is_loopback),
            "events would cross the network in the clear; use https, or set `allow_plain_http = true`"
        ),
        _ => bail!("`url` must start with https:// or http://"),
    }
    let roots = |file| -> anyhow::Result<Vec<Certificate>> {
        tls::certificates(&folder.join(file))?.iter().map(|root| Ok(Certificate::from_der(root)?)).collect()
    };
    Endpoint::new(url, timeout, config.tls_roots.as_ref().map(roots).transpose()?)
}

fn format(config: &PushConfig, folder: &Path) -> anyhow::Result<Format> {
    match config.format {
        PushFormat::StandardWebhooks => {
            ensure!(config.signing_key.is_none(), "`signing_key` is for the format `waffo`");
            ensure!(!config.secrets.is_empty(), "set `secrets`; `waffo-bridge new-secret FILE` makes one");
            let has = |scope| config.scopes.contains(&scope);
            Ok(Format::StandardWebhooks {
                secrets: config
                    .secrets
                    .iter()
                    .map(|file| Secret::load(file, folder))
                    .collect::<Result<_, _>>()?,
                clearance: Clearance::new(
                    has(PushScope::Personal),
                    has(PushScope::Secrets),
                    has(PushScope::UserId),
                ),
            })
        }
        PushFormat::Waffo => {
            ensure!(
                config.secrets.is_empty() && config.scopes.is_empty(),
                "`secrets` and `scopes` are for the format `standard-webhooks`; `waffo` sends each body whole"
            );
            let load = |key: &String| KeySource::new(key, folder).load("signing key", PrivateKey::parse);
            Ok(Format::Waffo { signing_key: config.signing_key.as_ref().map(load).transpose()? })
        }
    }
}

fn filter(config: &PushConfig, accounts: &Accounts) -> anyhow::Result<Filter> {
    let [named, kinds] =
        [&config.accounts, &config.kinds].map(|list| BTreeSet::from_iter(list.iter().cloned()));
    let all = accounts.names();
    names::check_known("account", &named, all.clone())?;
    let accounts = access::chosen_accounts(named, &all).context(
        "this bridge has several accounts, so set `accounts`, or a sandbox payment could ship goods",
    )?;
    names::check_known("kind", &kinds, waffo_schemas::kind_names().map(str::to_owned).collect())?;
    Ok(Filter {
        accounts,
        kinds,
        current_statuses: config.statuses.iter().cloned().collect(),
        ..Filter::default()
    })
}

fn waits(config: &PushConfig) -> anyhow::Result<Vec<Span>> {
    let Some(waits) = &config.retries else { return Ok(RetryPolicy::default().waits) };
    let waits = waits.iter().map(|wait| span(wait)).collect::<anyhow::Result<Vec<_>>>()?;
    ensure!(
        waits.len() <= RetryPolicy::MOST_WAITS && waits.iter().all(|wait| *wait <= RetryPolicy::LONGEST_WAIT),
        "give at most {} waits, of up to 30 days each",
        RetryPolicy::MOST_WAITS
    );
    Ok(waits)
}

fn span(text: &str) -> anyhow::Result<Span> {
    Ok(Span::from_std(humantime::parse_duration(text.trim())?)?)
}
