//! What a restore must not undo: the revocations and erasures of the store that it replaces.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Contents, Replaced};
use crate::clock::Micros;
use crate::rules::identity::Digest;
use crate::store::audit::Actor;
use crate::store::entities::{self, StoredEntity};
use crate::store::erase::{Plan, Target};
use crate::store::log_id::LogId;
use crate::store::sql::{FromRow, Row, Sql, params};
use crate::store::sqlite::files::{self, Files};
use crate::store::sqlite::offline;
use crate::store::{Result, Store, migrations};

const TOKEN_COLUMNS: &str = "digest, name, scopes, accounts, kinds, group_names, created_at, revoked_at";

/// What could be read of the store that is replaced.
#[derive(Default)]
pub struct Predecessor {
    tokens: Vec<TokenRow>,
    /// The format that gives the tokens' scopes their meaning.
    format: i64,
    erased: BTreeSet<String>,
}

/// What the backup lacked.
#[derive(Default)]
pub struct Carried {
    pub revocations: usize,
    pub new_tokens: usize,
    pub erasures: usize,
    /// Erased entities that the backup does not have. If their events are resent, their values are back.
    pub erased_and_lost: Vec<String>,
}

struct TokenRow {
    digest: Digest,
    name: String,
    /// Scopes, accounts, kinds and groups, as they are stored.
    lists: [String; 4],
    created_at: Micros,
    revoked_at: Option<Micros>,
}

impl Predecessor {
    pub fn read(files: &Files, log_id: LogId) -> std::io::Result<(Replaced, Self)> {
        let mut found = Self::default();
        if files::size(&files.main)? + files::size(&files.wal())? == 0 {
            return Ok((Replaced::Nothing, found));
        }
        let whole = offline::inspect(files, None).ok().flatten();
        let is_whole = whole.is_some() && !files.notice().exists();
        let store = whole.or_else(|| offline::open_without_wal(files).ok());
        let contents = store.and_then(|mut store| found.fill(&mut store, log_id).ok());
        Ok((contents.filter(|_| is_whole).map_or(Replaced::Damaged, Replaced::Store), found))
    }

    /// Keeps what it has read, if it fails part of the way.
    fn fill(&mut self, sql: &mut Sql, log_id: LogId) -> Result<Contents> {
        self.format = migrations::applied(sql)?;
        // Another log's tokens give no right to this one.
        if LogId::of(sql)? == log_id {
            self.tokens = sql.all(&format!("SELECT {TOKEN_COLUMNS} FROM tokens"), vec![])?;
        }
        let next = "SELECT entity_key, entity, state FROM entities WHERE entity_key > $1 ORDER BY entity_key LIMIT 1000";
        let mut after = String::new();
        while let page @ [.., last] = &sql.all::<StoredEntity>(next, params![&after])?[..] {
            self.erased
                .extend(page.iter().filter(|entity| entity.state.erased).map(|entity| entity.key.clone()));
            after = last.key.clone();
        }
        Contents::of(sql)
    }

    pub async fn carry_into(self, store: &Store, actor: Actor) -> Result<Carried> {
        let Self { tokens, format, mut erased } = self;
        let mut carried = store.write(move |sql| carry_tokens(sql, tokens, format)).await?;

        let keys = erased.clone();
        let mut plan = Plan::default();
        for entity in store.read(move |sql| entities::find(sql, &keys)).await? {
            erased.remove(&entity.key);
            if !entity.state.erased {
                let account = entity.key.split('/').take(1).map(str::to_owned).collect();
                let part =
                    store.plan_erasure(Arc::default(), account, Target::Entity(entity.key.clone())).await?;
                plan.entities.extend(part.entities);
                plan.events += part.events;
                plan.refusals.extend(part.refusals);
                carried.erasures += 1;
            }
            // Even one that is marked, since the backup may have been taken half-way through its erasure.
            plan.entities.insert(entity.first_seq, entity.key);
        }
        if !plan.entities.is_empty() {
            store.erase(plan, actor).await?;
        }
        Ok(Carried { erased_and_lost: erased.into_iter().collect(), ..carried })
    }
}

/// Newer tokens come too, or one that was rotated since the backup would leave its holder with none.
fn carry_tokens(sql: &mut Sql, mut tokens: Vec<TokenRow>, format: i64) -> Result<Carried> {
    let mut carried = Carried::default();
    let scopes_mean_the_same = format == migrations::applied(sql)?;
    // A revocation frees its name for the token that followed.
    tokens.sort_by_key(|token| token.revoked_at.is_none());
    for TokenRow { digest, name, lists: [scopes, accounts, kinds, groups], created_at, revoked_at } in tokens
    {
        if let Some(at) = revoked_at {
            let revoke =
                "UPDATE tokens SET revoked_at = $2 WHERE digest = $1 AND revoked_at IS NULL RETURNING name";
            carried.revocations += sql.all::<String>(revoke, params![&digest, at])?.len();
        } else {
            let namesake = "SELECT name FROM tokens WHERE name = $1 AND revoked_at IS NULL";
            if !scopes_mean_the_same || sql.first::<String>(namesake, params![&name])?.is_some() {
                continue;
            }
        }
        let added = sql.all::<String>(
            &format!(
                "INSERT INTO tokens ({TOKEN_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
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
