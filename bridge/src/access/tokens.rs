//! Bearer tokens, kept as digests. A row is never deleted, so a store that once had a token always requires
//! one.

use std::collections::HashSet;

use super::audit::Actor;
use super::grant::Grant;
use crate::clock::Time;
use crate::db::{FromRow, List, Row, Sql, params};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::random;

/// Lets secret scanners, and people, recognise one.
const PREFIX: &str = "wbt_";
pub(super) const COLUMNS: &str = "digest, name, scopes, accounts, kinds, group_names, created_at, revoked_at";
const SELECT: &str = "SELECT name, scopes, accounts, kinds, group_names, created_at, revoked_at FROM tokens";

pub struct StoredToken {
    pub grant: Grant,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

/// What is needed to tell whether the caller of an open stream is still allowed.
#[derive(Default, PartialEq)]
pub struct Revocations {
    pub any_token: bool,
    pub revoked: HashSet<Digest>,
}

/// A token is random and long, so a plain digest is as good as a slow one.
pub fn digest(secret: &str) -> Digest {
    Digest::of(&[b"token", secret.as_bytes()])
}

/// Returns the secret, which is not kept.
pub fn create(sql: &mut Sql, grant: &Grant, actor: &Actor) -> Result<String> {
    if unrevoked_digest(sql, &grant.name)?.is_some() {
        return Err(Error::Exists(format!("a token named {:?}", grant.name)));
    }
    let secret = format!("{PREFIX}{}{}", random::secret(), random::secret());
    let scopes = List(&grant.scopes).to_string();
    let [accounts, kinds, groups] =
        [&grant.accounts, &grant.kinds, &grant.groups].map(|limit| List(limit).to_string());
    let detail = format!(
        "{}: scopes [{scopes}], accounts [{accounts}], kinds [{kinds}], groups [{groups}]",
        grant.name
    );
    sql.execute(
        &format!("INSERT INTO tokens ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, NULL)"),
        params![&digest(&secret), &grant.name, scopes, accounts, kinds, groups, actor.at],
    )?;
    actor.record(sql, "create token", &detail)?;
    Ok(secret)
}

pub fn revoke(sql: &mut Sql, name: &str, actor: &Actor) -> Result<()> {
    let digest = unrevoked_digest(sql, name)?.ok_or(Error::NoSuchToken)?;
    sql.execute("UPDATE tokens SET revoked_at = $2 WHERE digest = $1", params![&digest, actor.at])?;
    actor.record(sql, "revoke token", name)
}

pub(super) fn unrevoked_digest(sql: &mut Sql, name: &str) -> Result<Option<Digest>> {
    sql.first("SELECT digest FROM tokens WHERE name = $1 AND revoked_at IS NULL", params![name])
}

pub fn find(sql: &mut Sql, digest: Digest) -> Result<Option<StoredToken>> {
    sql.first(&format!("{SELECT} WHERE digest = $1"), params![&digest])
}

/// Oldest first.
pub fn list(sql: &mut Sql, offset: u32, limit: usize) -> Result<Vec<StoredToken>> {
    sql.all(&format!("{SELECT} ORDER BY created_at, digest LIMIT $1 OFFSET $2"), params![limit, offset])
}

pub fn any(sql: &mut Sql) -> Result<bool> {
    Ok(sql.first::<Digest>("SELECT digest FROM tokens LIMIT 1", vec![])?.is_some())
}

pub fn revocations(sql: &mut Sql) -> Result<Revocations> {
    let revoked = sql.all("SELECT digest FROM tokens WHERE revoked_at IS NOT NULL", vec![])?;
    Ok(Revocations { any_token: any(sql)?, revoked: revoked.into_iter().collect() })
}

impl FromRow for StoredToken {
    fn from_row(mut row: Row) -> Result<Self> {
        let name = row.take()?;
        let scopes =
            row.take_list::<String, Vec<_>>()?.iter().filter_map(|scope| scope.parse().ok()).collect();
        let grant = Grant {
            name,
            scopes,
            accounts: row.take_list()?,
            kinds: row.take_list()?,
            groups: row.take_list()?,
        };
        Ok(Self { grant, created_at: row.take()?, revoked_at: row.take()? })
    }
}
