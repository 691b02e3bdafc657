//! `token`: who may call the bridge.

use waffo_proto::bridge::v1::*;

use super::arguments::{Filters, StoreFlags};
use super::client::Connection;
use super::output::{self, say};
use super::paging;
use crate::access::{Grant, Scope};
use crate::maintenance::{self, Bootstrapped};
use crate::names;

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
        /// What the audit log will call it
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
        /// What the audit log will call it
        name: String,
        #[command(flatten)]
        store: StoreFlags,
    },
    /// List tokens, without their secrets
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token, and end its streams on every replica
    Revoke {
        /// As `token list` shows it
        name: String,
    },
}

impl Tokens {
    pub async fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Create { name, scopes, filters: Filters { accounts, kinds }, groups } => {
                let scopes = scopes.iter().map(Scope::to_string).collect();
                let token = Some(Token { name, scopes, accounts, kinds, groups, ..Default::default() });
                let mut admin = self.connection.admin().await?;
                let created = admin.create_token(CreateTokenRequest { token }).await?.into_inner();
                say!("{}", created.secret)?;
            }
            Command::Bootstrap { name, store } => {
                names::check("a token", &name)?;
                let store = store.address()?;
                let Bootstrapped { secrets: [secret], log_id, is_new } =
                    maintenance::bootstrap(store.clone(), [Grant::everything(&name)]).await?;
                if is_new {
                    let line = log_id.config_line();
                    eprintln!(
                        "Created a new store, {}. Add this at the top of its config: {line}",
                        store.location
                    );
                }
                say!("{secret}")?;
            }
            Command::List { json } => list(&self.connection, json).await?,
            Command::Revoke { name } => {
                let mut admin = self.connection.admin().await?;
                admin.revoke_token(RevokeTokenRequest { name: name.clone() }).await?;
                say!("Revoked {name}.")?;
            }
        }
        Ok(())
    }
}

async fn list(connection: &Connection, json: bool) -> anyhow::Result<()> {
    let mut admin = connection.admin().await?;
    let tokens = paging::collect_all(async |page_size, page_token| {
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
