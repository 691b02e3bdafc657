//! What a restore must not undo: the revocations and erasures of the store that it replaces.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Contents, Replaced};
use crate::access::{self, Actor, CarriedTokens, TokenRow};
use crate::db::sqlite::files::{self, Files};
use crate::db::sqlite::offline;
use crate::db::{LogId, Sql, Store, migrations};
use crate::entities::erased_users::{self, Term};
use crate::entities::{self, identity};
use crate::error::Result;
use crate::index::Index;
use crate::privacy::{Eraser, Holdings, Subject};

/// What could be read of the store that is replaced.
#[derive(Default)]
pub struct Predecessor {
    tokens: Vec<TokenRow>,
    /// The format that gives the tokens' scopes their meaning.
    format: i64,
    erased: BTreeSet<String>,
    erased_users: Vec<(Term, Term)>,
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
            self.tokens = access::token_rows(sql)?;
        }
        if self.format > 1 {
            self.erased_users = erased_users::all(sql)?;
        }
        let mut damaged = None;
        entities::visit_all(sql, |entity| match entity {
            Ok(entity) => self.erased.extend(entity.state.erased.then_some(entity.key)),
            Err(entity) => damaged = Some(entity),
        })?;
        damaged.map_or(Ok(()), Err)?;
        Contents::of(sql)
    }

    pub async fn carry_into(self, store: &Store, actor: Actor) -> Result<Carried> {
        let Self { tokens, format, mut erased, erased_users } = self;
        store.write(|sql| erased_users::add(sql, erased_users)).await?;
        let CarriedTokens { revocations, new_tokens } =
            store.write(move |sql| access::carry_over(sql, tokens, format)).await?;
        let mut carried = Carried { revocations, new_tokens, ..Carried::default() };
        let eraser = Eraser::new(store.clone(), Index::new(store.clone()));

        let keys = erased.clone();
        let mut plan = Holdings::default();
        for entity in store.read(move |sql| entities::find(sql, &keys)).await? {
            erased.remove(&entity.key);
            if !entity.state.erased {
                let account = [identity::account_in_key(&entity.key).to_owned()].into();
                let part = eraser.find(Arc::default(), account, Subject::Entity(entity.key.clone())).await?;
                plan.entities.extend(part.entities);
                plan.events += part.events;
                plan.refusals.extend(part.refusals);
                carried.erasures += 1;
            }
            // Even one that is marked, since the backup may have been taken half-way through its erasure.
            plan.entities.insert(entity.number);
        }
        if !plan.entities.is_empty() {
            eraser.erase(plan, None, actor).await?;
        }
        Ok(Carried { erased_and_lost: erased.into_iter().collect(), ..carried })
    }
}
