//! Keeps refused requests within their quotas, and reads them back.

use std::collections::BTreeSet;
use std::str::FromStr;

use strum::IntoEnumIterator;
use waffo_schemas::Facts;

use crate::accounts::{RefusalCause, Request};
use crate::clock::Time;
use crate::db::{FromRow, Leftovers, Row, Setting, Sql, params, stored_number};
use crate::digest::Digest;
use crate::entities::erased_users::{Candidate, ErasedUsers};
use crate::entities::{self, identity};
use crate::error::{Error, Result};
use crate::{limits, log};

const SUMMARY: &str = "id, digest, account, cause, peer, size, times, first_seen, last_seen";
const SELECT_REQUEST: &str = "SELECT id, account, signature, body FROM refusals";
pub const LEFTOVERS: Leftovers = Leftovers { table: "refusals", flag: Setting("refusals_deleted") };
const EXPIRED_AT_ONCE: usize = 64;

stored_number! {
    /// A request's place in the refusal log. A later request may take it, so callers name a request by its id.
    RefusalRow
}

/// Each class has its own quota, so that what is cheap to send cannot push out what Waffo signed.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumCount, strum::EnumIter)]
pub enum RefusalClass {
    /// No change of config could admit it.
    Noise = 0,
    /// No configured key verifies it, but its header is long enough to be a signature.
    Unverified = 1,
    /// Waffo signed it, but the account at its path does not take it.
    Verified = 2,
    /// Waffo signed it, and no account has its path. Anybody who has a copy of a webhook can send this.
    UnknownPath = 3,
}

impl RefusalClass {
    pub fn is_readmissible(self) -> bool {
        self != Self::Noise
    }

    /// The most requests that are kept, and the most bytes of their bodies.
    fn quota(self) -> (i64, i64) {
        if self == Self::Noise { (1_000, 8 << 20) } else { (20_000, 64 << 20) }
    }
}

/// A request on its way into the refusal log.
pub struct RefusedRequest {
    pub request: Request,
    pub cause: RefusalCause,
    pub peer: String,
    /// The accounts that have a key which verifies it.
    pub signed_for: Vec<String>,
}

/// A refused request with the costly work done, so that the store's one writer is spared it.
pub struct PreparedRefusal {
    refused: RefusedRequest,
    id: Digest,
    facts: Facts,
    /// The key and the content that it would have in each account that it may belong to.
    identities: Vec<(String, Digest)>,
}

pub struct RefusalSummary {
    pub row: RefusalRow,
    pub id: Digest,
    pub account: String,
    pub cause: RefusalCause,
    pub peer: String,
    pub size: u64,
    pub times: u64,
    pub first_seen: Time,
    pub last_seen: Time,
}

/// A place in the list, as a page token holds it.
#[derive(Clone, Copy, derive_more::Display)]
#[display("{_0}.{_1}")]
pub struct ListPlace(i64, RefusalRow);

impl FromStr for ListPlace {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (micros, row) = text.split_once('.').unwrap_or_default();
        Ok(Self(micros.parse()?, row.parse()?))
    }
}

impl RefusalSummary {
    pub fn place(&self) -> ListPlace {
        ListPlace(self.last_seen.timestamp_micros(), self.row)
    }
}

impl Request {
    /// The key that it would have in the log.
    pub fn entity_key(&self, facts: &Facts) -> String {
        // Only a body with no id is keyed by its content, which is costly to digest.
        let content = facts.entity_id.is_none().then(|| identity::read(&self.account, &self.body).1);
        identity::entity_key(&self.account, facts, content.unwrap_or(Digest([0; 16])))
    }

    /// As if it had come to this account's path.
    pub fn sent_to(&self, account: &str) -> Self {
        Self { account: account.to_owned(), ..self.clone() }
    }
}

impl RefusedRequest {
    pub fn class(&self) -> RefusalClass {
        // The Base64 of a signature by the shortest key allowed.
        const SHORTEST_SIGNATURE: usize = 344;
        match self.cause {
            RefusalCause::UnknownPath => RefusalClass::UnknownPath,
            RefusalCause::ForeignMerchant | RefusalCause::OtherAccountKey => RefusalClass::Verified,
            RefusalCause::BadSignature if self.request.signature.len() >= SHORTEST_SIGNATURE => {
                RefusalClass::Unverified
            }
            RefusalCause::BadSignature
            | RefusalCause::NoSignature
            | RefusalCause::Pancake
            | RefusalCause::Compressed => RefusalClass::Noise,
        }
    }
}

impl PreparedRefusal {
    /// Parses the body, whatever its size.
    pub fn new(refused: RefusedRequest) -> Self {
        let RefusedRequest { request, signed_for, .. } = &refused;
        let (mut facts, mut identities) = (Facts::default(), Vec::new());
        for account in BTreeSet::from_iter(signed_for.iter().chain([&request.account])) {
            let content;
            (facts, content) = identity::read(account, &request.body);
            identities.push((identity::entity_key(account, &facts, content), content));
        }
        Self { id: request.id(), facts, identities, refused }
    }

    /// Whether keeping it would bring back values that were erased or have expired.
    fn holds_removed_values(&self, sql: &mut Sql) -> Result<bool> {
        for (key, content) in &self.identities {
            let account = identity::account_in_key(key);
            let body = Candidate { account, facts: &self.facts, body: &self.refused.request.body };
            if ErasedUsers::concerning(sql, [body].into_iter())?.owner(body).is_some() {
                return Ok(true);
            }
            if let Some(entity) = entities::find(sql, [key])?.pop()
                && (entity.state.erased || log::has_removed(sql, entity.number, *content)?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A retry of a kept request only raises its count. Past a quota, the class's oldest go. Returns how many
/// of those were readmissible.
pub fn keep(sql: &mut Sql, batch: &[PreparedRefusal], now: Time) -> Result<u64> {
    let last = sql.one::<Option<i64>>("SELECT MAX(id) FROM refusals", vec![])?.unwrap_or(0);
    let mut rows = Vec::new();
    for (row, entry) in (last + 1..).zip(batch) {
        if !entry.holds_removed_values(sql)? {
            let RefusedRequest { request: Request { account, signature, body }, cause, peer, .. } =
                &entry.refused;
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
    let touched = |class: &RefusalClass| batch.iter().any(|entry| entry.refused.class() == *class);
    let mut lost = 0;
    for class in RefusalClass::iter().filter(touched) {
        let removed = trim(sql, class)?;
        if class.is_readmissible() {
            lost += removed;
        }
    }
    Ok(lost)
}

/// Returns how many it removed.
fn trim(sql: &mut Sql, class: RefusalClass) -> Result<u64> {
    let (most_rows, most_bytes) = class.quota();
    let totals = "SELECT COUNT(*), CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM refusals WHERE class = $1";
    let (mut rows, mut bytes): (i64, i64) = sql.one(totals, params![class as i64])?;
    let before = rows;
    while rows > most_rows || bytes > most_bytes {
        let oldest = "DELETE FROM refusals
            WHERE id = (SELECT id FROM refusals WHERE class = $1 ORDER BY id LIMIT 1) RETURNING size";
        (rows, bytes) = (rows - 1, bytes - sql.one::<i64>(oldest, params![class as i64])?);
    }
    if rows < before {
        LEFTOVERS.note(sql)?;
    }
    Ok(before.abs_diff(rows))
}

/// The last seen first. `before` is the [place](RefusalSummary::place) of the last on the page before.
pub fn list(sql: &mut Sql, before: Option<ListPlace>, limit: usize) -> Result<Vec<RefusalSummary>> {
    let ListPlace(micros, row) = before.unwrap_or(ListPlace(i64::MAX, RefusalRow::default()));
    let statement = format!(
        "SELECT {SUMMARY} FROM refusals WHERE (last_seen, id) < ($1, $2) ORDER BY last_seen DESC, id DESC LIMIT $3"
    );
    sql.all(&statement, params![micros, row, limit])
}

pub fn count_readmissible(sql: &mut Sql) -> Result<u64> {
    sql.one("SELECT COUNT(*) FROM refusals WHERE class > $1", params![RefusalClass::Noise as i64])
}

pub fn read(sql: &mut Sql, id: Digest) -> Result<Option<Request>> {
    let row = sql.first(&format!("{SELECT_REQUEST} WHERE digest = $1"), params![&id])?;
    Ok(row.map(|row| request(row).1))
}

/// The next requests after `after`, oldest first, in a page of about 1 MiB. Empty at the end.
pub fn read_after(sql: &mut Sql, after: RefusalRow) -> Result<Vec<(RefusalRow, Request)>> {
    let sizes: Vec<(RefusalRow, u32)> =
        sql.all("SELECT id, size FROM refusals WHERE id > $1 ORDER BY id LIMIT 256", params![after])?;
    let rows = limits::fitting_keys(&sizes).into_iter().map(|row| params![row]);
    Ok(sql.gather(&format!("{SELECT_REQUEST} WHERE id = $1"), rows)?.into_iter().map(request).collect())
}

fn request((row, account, signature, body): (RefusalRow, String, Vec<u8>, Vec<u8>)) -> (RefusalRow, Request) {
    (row, Request { account, signature, body: body.into() })
}

pub fn remove_by_id(sql: &mut Sql, ids: &[Digest]) -> Result<()> {
    sql.execute_each("DELETE FROM refusals WHERE digest = $1", ids.iter().map(|id| params![id]))?;
    LEFTOVERS.note(sql)
}

/// Up to `limit` of those that last came before `time`.
pub fn last_seen_before(sql: &mut Sql, time: Time, limit: usize) -> Result<Vec<RefusalRow>> {
    let old = "SELECT id FROM refusals WHERE last_seen < $1 ORDER BY last_seen LIMIT $2";
    sql.all(old, params![time, limit])
}

/// Removes a few of those that last came before `time`.
pub fn expire(sql: &mut Sql, time: Time) -> Result<()> {
    let old = last_seen_before(sql, time, EXPIRED_AT_ONCE)?;
    sql.execute_each("DELETE FROM refusals WHERE id = $1", old.into_iter().map(|id| params![id]))?;
    LEFTOVERS.note(sql)
}

impl FromRow for RefusalSummary {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            row: row.take()?,
            id: row.take()?,
            account: row.take()?,
            cause: row
                .take::<String>()?
                .parse()
                .map_err(|_| Error::Damaged("a refusal's cause is unknown"))?,
            peer: row.take()?,
            size: row.take()?,
            times: row.take()?,
            first_seen: row.take()?,
            last_seen: row.take()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: i64 = 1024 * 1024;

    fn class_of(cause: &str, signature_length: usize) -> RefusalClass {
        let request =
            Request { account: "shop".into(), signature: vec![b'A'; signature_length], body: "{}".into() };
        RefusedRequest { request, cause: cause.parse().unwrap(), peer: String::new(), signed_for: Vec::new() }
            .class()
    }

    /// A signature by a key of 2,048 bits is 256 bytes, which is 344 characters of Base64.
    #[test]
    fn each_cause_has_the_class_and_quota_of_the_manual() {
        let (large, small) = ((20_000, 64 * MIB), (1_000, 8 * MIB));
        for (cause, signature_length, class, quota) in [
            ("foreign_merchant", 344, RefusalClass::Verified, large),
            ("other_account_key", 344, RefusalClass::Verified, large),
            ("unknown_path", 344, RefusalClass::UnknownPath, large),
            ("bad_signature", 344, RefusalClass::Unverified, large),
            ("bad_signature", 343, RefusalClass::Noise, small),
            ("no_signature", 0, RefusalClass::Noise, small),
            ("pancake", 344, RefusalClass::Noise, small),
        ] {
            assert_eq!(class_of(cause, signature_length), class, "{cause}");
            assert_eq!((class.quota(), class.is_readmissible()), (quota, quota == large), "{cause}");
        }
    }
}
