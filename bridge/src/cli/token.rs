//! `token` and `audit`: who may call the bridge, and what they changed.

use std::path::PathBuf;

use waffo_proto::bridge::v1::*;

use super::arguments::{self, Filters, Listing};
use super::client::Connection;
use super::output::{self, say};
use crate::config::Config;
use crate::rules::access::{Grant, Scope};
use crate::rules::names;
use crate::store::audit::Actor;
use crate::store::{Location, Store, tokens};

#[derive(clap::Args)]
pub struct Tokens {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a token and print it, once
    Create {
        name: String,
        /// What it allows (repeatable)
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',', required = true)]
        scopes: Vec<Scope>,
        #[command(flatten)]
        filters: Filters,
        /// Only this group, and nothing outside groups (repeatable)
        #[arg(long = "group", value_name = "NAME", value_delimiter = ',')]
        groups: Vec<String>,
    },
    /// Make a token with every scope, straight in the store: the first one, or after losing the last.
    /// A bridge on SQLite must be stopped
    Bootstrap {
        name: String,
        /// The store [default: the config's, else waffo-bridge.db]
        #[arg(long, env = "WAFFO_BRIDGE_STORE", hide_env_values = true, value_name = "FILE|URL")]
        store: Option<String>,
        /// The config that names the store
        #[arg(long, env = "WAFFO_BRIDGE_CONFIG", value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// List tokens, without their secrets
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token, and end its streams on every replica
    Revoke { name: String },
}

impl Tokens {
    pub async fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Create { name, scopes, filters: Filters { accounts, kinds }, groups } => {
                let scopes = scopes.iter().map(|scope| scope.name().to_owned()).collect();
                let token = Some(Token { name, scopes, accounts, kinds, groups, ..Default::default() });
                say!(
                    "{}",
                    self.connection
                        .admin()
                        .await?
                        .create_token(CreateTokenRequest { token })
                        .await?
                        .get_ref()
                        .secret
                )?;
            }
            Command::Bootstrap { name, store, config } => {
                names::check("a token", &name)?;
                let config = config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
                let [secret] =
                    bootstrap(&arguments::store(store.as_deref(), &config)?, [Grant::everything(&name)])
                        .await?;
                say!("{secret}")?;
            }
            Command::List { json } => list(&self.connection, json).await?,
            Command::Revoke { name } => {
                self.connection
                    .admin()
                    .await?
                    .revoke_token(RevokeTokenRequest { name: name.clone() })
                    .await?;
                say!("Revoked {name}.")?;
            }
        }
        Ok(())
    }
}

/// Whoever can write the store has every power already.
pub async fn bootstrap<const N: usize>(
    location: &Location,
    grants: [Grant; N],
) -> anyhow::Result<[String; N]> {
    let (store, closed) = Store::open(location).await?;
    let secrets = store.write(move |sql| {
        let mut secrets = [const { String::new() }; N];
        for (secret, grant) in secrets.iter_mut().zip(&grants) {
            *secret = tokens::create(sql, grant, &Actor::now("(store owner)"))?;
        }
        Ok(secrets)
    });
    let secrets = secrets.await?;
    drop(store);
    let _ = closed.await;
    Ok(secrets)
}

async fn list(connection: &Connection, json: bool) -> anyhow::Result<()> {
    let mut admin = connection.admin().await?;
    let tokens = output::collect_pages(usize::MAX, async |page_size, page_token| {
        let page = admin.list_tokens(ListTokensRequest { page_size, page_token }).await?.into_inner();
        Ok((page.tokens, page.next_page_token))
    });
    let tokens = tokens.await?;
    if json {
        return output::print_json(&ListTokensResponse { tokens, ..Default::default() });
    }
    let cells = |token: Token| {
        let [scopes, accounts, kinds, groups] =
            [token.scopes, token.accounts, token.kinds, token.groups].map(|list| output::list_or_all(&list));
        [
            token.name,
            scopes,
            accounts,
            kinds,
            groups,
            output::time(token.create_time),
            output::time(token.revoke_time),
        ]
    };
    let header = ["TOKEN", "SCOPES", "ACCOUNTS", "KINDS", "GROUPS", "CREATED", "REVOKED"];
    output::print_table(
        header,
        tokens.into_iter().map(cells),
        "No tokens, so anybody on loopback may do anything.",
    )
}

#[derive(clap::Args)]
pub struct Audit {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        let records = output::collect_pages(self.listing.limit, async |page_size, page_token| {
            let page = admin.list_audit(ListAuditRequest { page_size, page_token }).await?.into_inner();
            Ok((page.records, page.next_page_token))
        });
        let records = records.await?;
        if self.listing.json {
            return output::print_json(&ListAuditResponse { records, ..Default::default() });
        }
        let cells =
            |record: AuditRecord| [output::time(record.time), record.actor, record.action, record.detail];
        output::print_table(
            ["TIME", "TOKEN", "ACTION", "DETAIL"],
            records.into_iter().map(cells),
            "Nothing has been changed yet.",
        )
    }
}
