//! Takes tokens and revocations from a store into the backup that replaces it.

use super::tokens::{COLUMNS, unrevoked_digest};
use crate::clock::Time;
use crate::db::{FromRow, Row, Sql, migrations, params};
use crate::digest::Digest;
use crate::error::Result;

/// A token exactly as it is stored.
pub struct TokenRow {
    digest: Digest,
    name: String,
    /// Scopes, accounts, kinds and groups, as they are stored.
    lists: [String; 4],
    created_at: Time,
    revoked_at: Option<Time>,
}

#[derive(Default)]
pub struct CarriedTokens {
    pub revocations: usize,
    pub new_tokens: usize,
}

pub fn token_rows(sql: &mut Sql) -> Result<Vec<TokenRow>> {
    sql.all(&format!("SELECT {COLUMNS} FROM tokens"), vec![])
}

/// Applies the revocations among `tokens` to a backup. They were read from the store that it replaces, whose
/// format was `format`.
///
/// Tokens made since the backup are copied too. Otherwise somebody whose token was rotated would be left with
/// none.
pub fn carry_over(sql: &mut Sql, mut tokens: Vec<TokenRow>, format: i64) -> Result<CarriedTokens> {
    let mut carried = CarriedTokens::default();
    let scopes_mean_the_same = format == migrations::applied(sql)?;
    // Revocations go first, since a newer token may have taken the name of a revoked one.
    tokens.sort_by_key(|token| token.revoked_at.is_none());
    for TokenRow { digest, name, lists: [scopes, accounts, kinds, groups], created_at, revoked_at } in tokens
    {
        if let Some(at) = revoked_at {
            let revoke =
                "UPDATE tokens SET revoked_at = $2 WHERE digest = $1 AND revoked_at IS NULL RETURNING name";
            carried.revocations += sql.all::<String>(revoke, params![&digest, at])?.len();
        } else if !scopes_mean_the_same || unrevoked_digest(sql, &name)?.is_some() {
            continue;
        }
        let added = sql.all::<String>(
            &format!(
                "INSERT INTO tokens ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                 ON CONFLICT (digest) DO NOTHING RETURNING name"
            ),
            params![&digest, name, scopes, accounts, kinds, groups, created_at, revoked_at],
        )?;
        carried.new_tokens += if revoked_at.is_none() { added.len() } else { 0 };
    }
    Ok(carried)
}

impl FromRow for TokenRow {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            digest: row.take()?,
            name: row.take()?,
            lists: [row.take()?, row.take()?, row.take()?, row.take()?],
            created_at: row.take()?,
            revoked_at: row.take()?,
        })
    }
}
