//! The refusal log: requests that were turned away, kept so that a wrong config loses nothing.

use bytes::Bytes;
use waffo_schemas::Facts;

use super::error::{Error, Result};
use super::sql::{FromRow, Row, Sql, params};
use super::{entities, log};
use crate::accounts::Refusal;
use crate::clock::Micros;
use crate::rules::identity::{self, Digest};

/// A longer body is not parsed to learn whose it is, since nothing vouches for it.
const LARGEST_PARSED: usize = 256 << 10;
const SUMMARY: &str = "id, account, cause, peer, size, times, first_seen, last_seen";

/// Each class has its own quota, so that what is cheap to send cannot push out what Waffo signed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// No change of config could admit it.
    Noise = 0,
    /// It has what could be a signature.
    Unverified = 1,
    Verified = 2,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Noise, Self::Unverified, Self::Verified];

    /// Requests, and bytes of body.
    fn quota(self) -> (i64, i64) {
        if self == Self::Noise { (1_000, 8 << 20) } else { (20_000, 64 << 20) }
    }
}

/// A request as it came.
pub struct Request {
    pub account: String,
    pub signature: Vec<u8>,
    pub body: Bytes,
}

/// A request on its way into the refusal log.
pub struct Refused {
    pub request: Request,
    pub cause: Refusal,
    peer: String,
    digest: Digest,
    entity_key: Option<String>,
}

pub struct Summary {
    pub id: i64,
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
}

impl Refused {
    pub fn new(request: Request, cause: Refusal, peer: String) -> Self {
        let digest = Digest::of(&[request.account.as_bytes(), &request.signature, &request.body]);
        let facts = (request.body.len() <= LARGEST_PARSED).then(|| waffo_schemas::facts(&request.body));
        let entity_key = facts.map(|facts| request.entity_key(&facts));
        Self { request, cause, peer, digest, entity_key }
    }

    pub fn class(&self) -> Class {
        // The Base64 of a signature by the shortest key allowed.
        const SHORTEST_SIGNATURE: usize = 344;
        match self.cause {
            Refusal::ForeignMerchant | Refusal::OtherAccountKey => Class::Verified,
            Refusal::BadSignature if self.request.signature.len() >= SHORTEST_SIGNATURE => Class::Unverified,
            Refusal::BadSignature | Refusal::NoSignature | Refusal::Pancake => Class::Noise,
        }
    }

    fn is_about_erased(&self, sql: &mut Sql) -> Result<bool> {
        Ok(entities::find(sql, &self.entity_key)?.iter().any(|entity| entity.state.erased))
    }
}

/// A retry of a kept request only raises its count. Past a quota, the class's oldest go.
pub fn keep(sql: &mut Sql, batch: &[Refused], now: Micros) -> Result<()> {
    let last = sql.one::<Option<i64>>("SELECT MAX(id) FROM refusals", vec![])?.unwrap_or(0);
    let mut rows = Vec::new();
    for (id, refused) in (last + 1..).zip(batch) {
        if !refused.is_about_erased(sql)? {
            let Refused { request: Request { account, signature, body }, cause, peer, digest, .. } = refused;
            let class = refused.class() as i64;
            rows.push(params![
                id,
                digest,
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
        "INSERT INTO refusals VALUES ($1, $2, $3, $4, $5, $6, $7, 1, $8, $8, $9, $10)
         ON CONFLICT (digest) DO UPDATE SET class = $3, cause = $5, times = refusals.times + 1, last_seen = $8",
        rows,
    )?;
    let touched = |class: &Class| batch.iter().any(|refused| refused.class() == *class);
    Class::ALL.into_iter().filter(touched).try_for_each(|class| trim(sql, class))
}

fn trim(sql: &mut Sql, class: Class) -> Result<()> {
    let (most_rows, most_bytes) = class.quota();
    let totals = "SELECT COUNT(*), CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM refusals WHERE class = $1";
    let (mut rows, mut bytes): (i64, i64) = sql.one(totals, params![class as i64])?;
    while rows > most_rows || bytes > most_bytes {
        let oldest = "DELETE FROM refusals
            WHERE id = (SELECT id FROM refusals WHERE class = $1 ORDER BY id LIMIT 1) RETURNING size";
        (rows, bytes) = (rows - 1, bytes - sql.one::<i64>(oldest, params![class as i64])?);
    }
    Ok(())
}

/// Newest first.
pub fn list(sql: &mut Sql, before: Option<i64>, limit: usize) -> Result<Vec<Summary>> {
    let statement = format!("SELECT {SUMMARY} FROM refusals WHERE id < $1 ORDER BY id DESC LIMIT $2");
    sql.all(&statement, params![before.unwrap_or(i64::MAX), limit])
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

impl FromRow for Summary {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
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
