//! Finds the entities about which Waffo may know more than the log does.

use std::collections::BTreeMap;

use serde_json::Value;
use waffo_schemas::{IdType, Kind};

use super::append::decode_entity;
use super::error::Result;
use super::sql::{Sql, params};
use super::{StoredEvent, log};
use crate::clock::{self, DAY, Micros};
use crate::rules::identity;
use crate::rules::inquiry::{INQUIRIES, Inquiry};
use crate::rules::lifecycle::Entity;

const ENTITIES_PER_PAGE: usize = 2_000;
const QUESTIONS_PER_PAGE: usize = 1_000;
/// How long after a success it may be reversed with no notification.
const REVERSIBLE_FOR: Micros = 90 * DAY;

pub struct Survey {
    pub account: String,
    pub now: Micros,
    /// How long an entity may stay open, or a renewal be late, before it is asked about.
    pub patience: Micros,
    /// Ask about every open entity, however recent or steady.
    pub all_open: bool,
}

pub struct Question {
    pub kind: &'static str,
    pub id: String,
    pub reason: &'static str,
    /// What else the request needs, by placeholder.
    pub known: BTreeMap<String, String>,
}

impl Survey {
    /// Examines the next entities after the key `after`, and returns the last key if more may follow.
    pub fn page(&self, sql: &mut Sql, after: &str) -> Result<(Vec<Question>, Option<String>)> {
        // `0` is the character after the slash.
        let (first, beyond) = (format!("{}/", self.account), format!("{}0", self.account));
        let rows: Vec<(String, i64, Vec<u8>)> = sql.all(
            "SELECT entity_key, entity, state FROM entities WHERE entity_key > $1 AND entity_key < $2 ORDER BY entity_key LIMIT $3",
            params![after.max(&first), beyond, ENTITIES_PER_PAGE],
        )?;
        let (mut questions, mut last) = (Vec::new(), None);
        for (key, first_seq, state) in rows {
            if questions.len() >= QUESTIONS_PER_PAGE {
                break;
            }
            self.examine(sql, &key, first_seq, &decode_entity(&state)?, &mut questions)?;
            last = Some(key);
        }
        Ok((questions, last))
    }

    fn examine(
        &self,
        sql: &mut Sql,
        key: &str,
        first_seq: i64,
        entity: &Entity,
        questions: &mut Vec<Question>,
    ) -> Result<()> {
        let Some((kind, inquiry)) = askable(key) else { return Ok(()) };
        if entity.ordering_key != key {
            self.ask_if_absent(sql, [entity.ordering_key.clone()], "named by another event", questions)?;
        }
        let is = |statuses: &[String]| {
            entity.status().is_some_and(|status| statuses.iter().any(|listed| listed == status))
        };
        let (open, reversible, has_periods) =
            (entity.is_open(kind), is(&inquiry.reversible), !kind.period_statuses.is_empty());
        if !(open || reversible || has_periods) {
            return Ok(());
        }

        let mut history: Vec<(i64, Micros, i64, bool)> = sql.all(
            "SELECT seq, received_at, size, flags & $2 FROM events WHERE entity = $1",
            params![first_seq, super::event::STALE],
        )?;
        history.sort_unstable();
        let current = history.iter().rfind(|(.., stale)| !stale).map(|(seq, ..)| *seq);
        let Some(current) = log::load_page(sql, current.as_slice())?.pop() else { return Ok(()) };
        if has_periods {
            // Whatever the order of arrival, the longest body lists the most periods.
            let longest = history.iter().max_by_key(|(_, _, size, _)| *size).map(|(seq, ..)| *seq);
            for event in log::load_page(sql, longest.filter(|seq| *seq != current.cursor.seq).as_slice())?
                .iter()
                .chain([&current])
            {
                let ids = waffo_schemas::facts(&event.body).ids;
                let orders = ids.iter().filter(|id| id.id_type == IdType::Waffo && id.of != kind.name);
                self.ask_if_absent(
                    sql,
                    orders.map(|id| identity::linked_key(&self.account, id)),
                    "a period's order is missing",
                    questions,
                )?;
            }
        }

        let body: Value =
            serde_json::from_str(&encoding_rs::UTF_8.decode(&current.body).0).unwrap_or_default();
        let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str);
        let is_past = |time: Micros| time <= self.now - self.patience;
        let next_due = inquiry.next_due.as_deref().and_then(text).and_then(clock::parse_rfc3339);
        let reasons = [
            (reversible && current.received_at > self.now - REVERSIBLE_FOR, "may have been reversed"),
            (open && is(&inquiry.steady) && next_due.is_some_and(is_past), "renewal overdue"),
            (open && (self.all_open || (kind.recurring && !is(&inquiry.steady))), "still open"),
            (open && !is(&inquiry.steady) && is_past(current.received_at), "open too long"),
        ];
        if let Some((_, reason)) = reasons.into_iter().find(|(applies, _)| *applies) {
            let known = inquiry
                .pointers()
                .filter_map(|pointer| Some((pointer.to_owned(), text(pointer)?.to_owned())));
            questions.extend(question(kind, &current, reason, known.collect()));
        }
        Ok(())
    }

    fn ask_if_absent(
        &self,
        sql: &mut Sql,
        keys: impl IntoIterator<Item = String>,
        reason: &'static str,
        questions: &mut Vec<Question>,
    ) -> Result<()> {
        let keys: Vec<String> = keys.into_iter().collect();
        let found = sql.all_for_each::<i64>(
            "SELECT entity FROM entities WHERE entity_key = $1",
            keys.iter().map(|key| params![key]),
        )?;
        let absent = keys.iter().zip(found).filter(|(_, found)| found.is_empty());
        questions.extend(absent.filter_map(|(key, _)| {
            Some(Question {
                kind: askable(key)?.0.name,
                id: identity::id_in_key(key).to_owned(),
                reason,
                known: BTreeMap::new(),
            })
        }));
        Ok(())
    }
}

/// A secret id is digested in its key, and is never given out to be asked about.
fn askable(key: &str) -> Option<(&'static Kind, &'static Inquiry)> {
    let kind = Kind::named(key.split('/').nth(1)?).filter(|_| identity::has_plain_id(key))?;
    Some((kind, INQUIRIES.get(kind.name)?))
}

fn question(
    kind: &'static Kind,
    event: &StoredEvent,
    reason: &'static str,
    mut known: BTreeMap<String, String>,
) -> Option<Question> {
    let facts = waffo_schemas::facts(&event.body);
    known.extend(facts.merchant_ids.into_iter().take(1).map(|merchant| ("merchant".to_owned(), merchant)));
    Some(Question { kind: kind.name, id: facts.entity_id?.value, reason, known })
}
