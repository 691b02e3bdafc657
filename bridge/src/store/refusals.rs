//! The refusal log: requests that were turned away, kept so that a wrong config loses nothing.

use std::collections::BTreeSet;

use waffo_schemas::Facts;

use super::error::{Error, Result};
use super::sql::{FromRow, Row, Sql, params};
use super::{entities, log};
use crate::accounts::{Refusal, Request};
use crate::clock::Micros;
use crate::rules::identity::{self, Digest};

const SUMMARY: &str = "id, digest, account, cause, peer, size, times, first_seen, last_seen";

/// Each class has its own quota, so that what is cheap to send cannot push out what Waffo signed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// No change of config could admit it.
    Noise = 0,
    /// It has what could be a signature.
    Unverified = 1,
    Verified = 2,
    /// Signed too, but sending it takes no knowledge of a secret path.
    UnknownPath = 3,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::Noise, Self::Unverified, Self::Verified, Self::UnknownPath];

    pub fn is_readmissible(self) -> bool {
        self != Self::Noise
    }

    /// Requests, and bytes of body.
    fn quota(self) -> (i64, i64) {
        if self == Self::Noise { (1_000, 8 << 20) } else { (20_000, 64 << 20) }
    }
}

/// A request on its way into the refusal log.
pub struct Refused {
    pub request: Request,
    pub cause: Refusal,
    pub peer: String,
    /// The accounts that have a key which verifies it.
    pub signed_for: Vec<String>,
}

/// A refused request with the costly work done, so that the store's one writer is spared it.
pub struct Entry {
    refused: Refused,
    id: Digest,
    /// The key that it would have in each account that it may belong to.
    entity_keys: Vec<String>,
}

pub struct Summary {
    /// Its place in the log. A later request may take it, so callers name a request by `id`.
    pub row: i64,
    pub id: Digest,
    pub account: String,
    pub cause: Refusal,
    pub peer: String,
    pub size: u64,
    pub times: u64,
    pub first_seen: Micros,
    pub last_seen: Micros,
}

impl Request {
    /// The key that it would have in the log.
    pub(super) fn entity_key(&self, facts: &Facts) -> String {
        // Only a body with no id is keyed by its content, which is costly to digest.
        let content = facts.entity_id.is_none().then(|| identity::read(&self.account, &self.body).1);
        identity::entity_key(&self.account, facts, content.unwrap_or(Digest([0; 16])))
    }

    /// As if it had come to this account's path.
    pub(super) fn sent_to(&self, account: &str) -> Self {
        Self { account: account.to_owned(), ..self.clone() }
    }
}

impl Refused {
    pub fn class(&self) -> Class {
        // The Base64 of a signature by the shortest key allowed.
        const SHORTEST_SIGNATURE: usize = 344;
        match self.cause {
            Refusal::UnknownPath => Class::UnknownPath,
            Refusal::ForeignMerchant | Refusal::OtherAccountKey => Class::Verified,
            Refusal::BadSignature if self.request.signature.len() >= SHORTEST_SIGNATURE => Class::Unverified,
            Refusal::BadSignature | Refusal::NoSignature | Refusal::Pancake => Class::Noise,
        }
    }
}

impl Entry {
    /// Parses the body, whatever its size.
    pub fn new(refused: Refused) -> Self {
        let Refused { request, signed_for, .. } = &refused;
        let facts = waffo_schemas::facts(&request.body);
        let accounts = BTreeSet::from_iter(signed_for.iter().chain([&request.account]));
        let entity_keys = accounts.into_iter().map(|name| request.sent_to(name).entity_key(&facts)).collect();
        Self { id: request.id(), entity_keys, refused }
    }

    fn is_about_erased(&self, sql: &mut Sql) -> Result<bool> {
        Ok(entities::find(sql, &self.entity_keys)?.iter().any(|entity| entity.state.erased))
    }
}

/// A retry of a kept request only raises its count. Past a quota, the class's oldest go. Returns how many
/// of those were readmissible.
pub fn keep(sql: &mut Sql, batch: &[Entry], now: Micros) -> Result<u64> {
    let last = sql.one::<Option<i64>>("SELECT MAX(id) FROM refusals", vec![])?.unwrap_or(0);
    let mut rows = Vec::new();
    for (row, entry) in (last + 1..).zip(batch) {
        if !entry.is_about_erased(sql)? {
            let Refused { request: Request { account, signature, body }, cause, peer, .. } = &entry.refused;
            let class = entry.refused.class() as i64;
            rows.push(params![
                row,
                &entry.id,
                class,
                account,
                cause.name(),
                peer,
                body.len(),
                now,
                &signature[..],
                &body[..]
            ]);
        }
    }
    sql.execute_each(
        "INSERT INTO refusals
            (id, digest, class, account, cause, peer, size, times, first_seen, last_seen, signature, body)
         VALUES ($1, $2, $3, $4, $5, $6, $7, 1, $8, $8, $9, $10)
         ON CONFLICT (digest) DO UPDATE SET class = $3, cause = $5, times = refusals.times + 1, last_seen = $8",
        rows,
    )?;
    let touched = |class: &Class| batch.iter().any(|entry| entry.refused.class() == *class);
    let mut lost = 0;
    for class in Class::ALL.into_iter().filter(touched) {
        let removed = trim(sql, class)?;
        if class.is_readmissible() {
            lost += removed;
        }
    }
    Ok(lost)
}

/// Returns how many it removed.
fn trim(sql: &mut Sql, class: Class) -> Result<u64> {
    let (most_rows, most_bytes) = class.quota();
    let totals = "SELECT COUNT(*), CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM refusals WHERE class = $1";
    let (mut rows, mut bytes): (i64, i64) = sql.one(totals, params![class as i64])?;
    let before = rows;
    while rows > most_rows || bytes > most_bytes {
        let oldest = "DELETE FROM refusals
            WHERE id = (SELECT id FROM refusals WHERE class = $1 ORDER BY id LIMIT 1) RETURNING size";
        (rows, bytes) = (rows - 1, bytes - sql.one::<i64>(oldest, params![class as i64])?);
    }
    Ok(before.abs_diff(rows))
}

/// Newest first.
pub fn list(sql: &mut Sql, before: Option<i64>, limit: usize) -> Result<Vec<Summary>> {
    let statement = format!("SELECT {SUMMARY} FROM refusals WHERE id < $1 ORDER BY id DESC LIMIT $2");
    sql.all(&statement, params![before.unwrap_or(i64::MAX), limit])
}

pub fn read(sql: &mut Sql, id: Digest) -> Result<Option<Request>> {
    let row: Option<(String, Vec<u8>, Vec<u8>)> =
        sql.first("SELECT account, signature, body FROM refusals WHERE digest = $1", params![&id])?;
    Ok(row.map(|(account, signature, body)| Request { account, signature, body: body.into() }))
}

/// The next requests after `after`, oldest first, in a page of about 1 MiB. Empty at the end.
pub fn read_after(sql: &mut Sql, after: i64) -> Result<Vec<(i64, Request)>> {
    let sizes =
        sql.all("SELECT id, size FROM refusals WHERE id > $1 ORDER BY id LIMIT 256", params![after])?;
    let ids = log::fitting_a_page(&sizes);
    let rows: Vec<(i64, String, Vec<u8>, Vec<u8>)> = sql.gather(
        "SELECT id, account, signature, body FROM refusals WHERE id = $1",
        ids.into_iter().map(|id| params![id]),
    )?;
    Ok(rows
        .into_iter()
        .map(|(id, account, signature, body)| (id, Request { account, signature, body: body.into() }))
        .collect())
}

pub fn remove(sql: &mut Sql, ids: &[i64]) -> Result<()> {
    sql.execute_each("DELETE FROM refusals WHERE id = $1", ids.iter().map(|id| params![*id]))
}

pub fn remove_by_id(sql: &mut Sql, ids: &[Digest]) -> Result<()> {
    sql.execute_each("DELETE FROM refusals WHERE digest = $1", ids.iter().map(|id| params![id]))
}

impl FromRow for Summary {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            row: row.take()?,
            id: row.take()?,
            account: row.take()?,
            cause: Refusal::named(&row.take::<String>()?)
                .ok_or(Error::Damaged("a refusal's cause is unknown"))?,
            peer: row.take()?,
            size: row.take()?,
            times: row.take()?,
            first_seen: row.take()?,
            last_seen: row.take()?,
        })
    }
}
