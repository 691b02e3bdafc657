//! Finds the entities about which Waffo may know more than the log does.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use waffo_schemas::{Facts, IdType, Kind};

use crate::clock::{Span, Time};
use crate::db::Sql;
use crate::entities::{self, Entity, StoredEntity, identity};
use crate::error::Result;
use crate::inquiry::{INQUIRIES, Inquiry};
use crate::log::{self, StoredEvent, times};

const ENTITIES_PER_PAGE: usize = 2_000;
const QUESTIONS_PER_PAGE: usize = 1_000;
/// How long after a success it may be reversed with no notification.
const REVERSIBLE_FOR: Span = Span::days(90);

pub struct Survey {
    pub account: String,
    pub now: Time,
    /// How long an entity may stay open, or a renewal be late, before it is asked about.
    pub patience: Span,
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
        let (mut questions, mut last) = (Vec::new(), None);
        for entity in entities::of_account(sql, &self.account, after, ENTITIES_PER_PAGE)? {
            if questions.len() >= QUESTIONS_PER_PAGE {
                break;
            }
            questions.extend(self.examine(sql, &entity)?);
            last = Some(entity.key);
        }
        Ok((questions, last))
    }

    fn examine(&self, sql: &mut Sql, entity: &StoredEntity) -> Result<Vec<Question>> {
        let Some((kind, inquiry)) = askable(&entity.key) else { return Ok(Vec::new()) };
        let state = &entity.state;
        let named = (state.ordering_key != entity.key).then(|| state.ordering_key.clone());
        let mut questions = about_absent(sql, named.into_iter().collect(), "named by another event")?;

        let has_periods = kind.has_periods();
        if !(state.is_open(kind)
            || state.is_in_conflict(kind)
            || has_status(state, inquiry.reversible)
            || has_periods)
        {
            return Ok(questions);
        }
        let Some(current) = log::current_event(sql, entity.number)? else { return Ok(questions) };
        let facts = waffo_schemas::facts(&current.body);
        if has_periods {
            let mut orders = self.orders_named(kind, &facts);
            // Whatever the order of arrival, the longest body lists the most periods.
            if let Some(longest) =
                log::longest_event(sql, entity.number)?.filter(|seq| *seq != current.cursor.seq)
            {
                for event in log::load_page(sql, &[longest])? {
                    orders.extend(self.orders_named(kind, &waffo_schemas::facts(&event.body)));
                }
            }
            questions.extend(about_absent(sql, orders, "a period's order is missing")?);
        }
        questions.extend(self.about_itself(kind, inquiry, state, &current, facts));
        Ok(questions)
    }

    /// The keys of the entities of other kinds that a body names by Waffo's id.
    fn orders_named(&self, kind: &Kind, facts: &Facts) -> BTreeSet<String> {
        let orders = facts.ids.iter().filter(|id| id.id_type == IdType::Waffo && id.of != kind.name);
        orders.map(|id| identity::linked_key(&self.account, id)).collect()
    }

    fn about_itself(
        &self,
        kind: &'static Kind,
        inquiry: &Inquiry,
        state: &Entity,
        current: &StoredEvent,
        facts: Facts,
    ) -> Option<Question> {
        let body: Value =
            serde_json::from_str(&encoding_rs::UTF_8.decode(&current.body).0).unwrap_or_default();
        let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str);
        let is_past = |time: Time| time <= self.now - self.patience;
        let (open, steady) = (state.is_open(kind), has_status(state, inquiry.steady));
        let reversible = has_status(state, inquiry.reversible);
        let received_at = current.first_received_at();
        let is_misdated = received_at > self.now + times::JITTER;
        let reasons = [
            (state.is_in_conflict(kind), "in conflict"),
            (reversible && received_at > self.now - REVERSIBLE_FOR, "may have been reversed"),
            (open && steady && facts.next_payment_time.is_some_and(is_past), "renewal overdue"),
            (open && steady && state.has_unpaid_period(), "may have been repaid"),
            (open && (self.all_open || (kind.recurring && !steady)), "still open"),
            (open && !steady && (is_past(received_at) || is_misdated), "open too long"),
        ];
        let (_, reason) = reasons.into_iter().find(|(applies, _)| *applies)?;

        let pointed = inquiry.pointers().filter_map(|pointer| Some((pointer, text(pointer)?)));
        let merchant = facts.merchant_ids.first().map(|id| ("merchant", id.as_str()));
        let known =
            pointed.chain(merchant).map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Some(Question { kind: kind.name, id: facts.entity_id?.value, reason, known })
    }
}

fn has_status(state: &Entity, among: &[&str]) -> bool {
    state.status().is_some_and(|status| among.contains(&status))
}

/// A question about each of `keys` that the log lacks.
fn about_absent(sql: &mut Sql, mut keys: BTreeSet<String>, reason: &'static str) -> Result<Vec<Question>> {
    for entity in entities::find(sql, &keys)? {
        keys.remove(&entity.key);
    }
    let question = |key: &String| {
        let id = identity::id_in_key(key).to_owned();
        Some(Question { kind: askable(key)?.0.name, id, reason, known: BTreeMap::new() })
    };
    Ok(keys.iter().filter_map(question).collect())
}

/// A secret id is digested in its key, and is never given out to be asked about.
fn askable(key: &str) -> Option<(&'static Kind, &'static Inquiry)> {
    let kind = Kind::named(identity::kind_in_key(key)).filter(|_| identity::has_plain_id(key))?;
    Some((kind, INQUIRIES.get(kind.name)?))
}
