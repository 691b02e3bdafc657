//! Removes an entity's personal and secret values for good.
//!
//! Rows are overwritten at their own length. A row that shrank would have SQLite move its neighbours
//! between pages, and leave copies of them behind where a later erasure could not reach.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::audit::Actor;
use super::error::Result;
use super::settings::Setting;
use super::sql::{Sql, params};
use super::{Store, StoredEvent, entities, event, log, lookups, refusals, search};
use crate::accounts::{Accounts, Request};
use crate::rules::identity;

#[derive(Clone)]
pub enum Target {
    /// An entity key, or Waffo's id for the entity.
    Entity(String),
    /// The merchant's id for a user.
    User(String),
}

/// What an erasure covers.
#[derive(Clone, Default)]
pub struct Plan {
    /// Entity keys, by the seq of their first event.
    pub entities: BTreeMap<i64, String>,
    pub events: usize,
    pub refusals: Vec<i64>,
}

impl Store {
    pub async fn plan_erasure(
        &self,
        configured: Arc<Accounts>,
        accounts: BTreeSet<String>,
        target: Target,
    ) -> Result<Plan> {
        self.catch_up().await?;
        self.read(move |sql| Plan::new(sql, &configured, &accounts, &target)).await
    }

    /// Works in short transactions, so intake goes on. After a failure, running it again finishes the job.
    pub async fn erase(&self, plan: Plan, actor: Actor) -> Result<()> {
        let entities: BTreeSet<i64> = plan.entities.keys().copied().collect();
        // Marking comes first, so that no event can slip in between reading the list and the end.
        self.write(move |sql| plan.begin(sql, &actor)).await?;
        let listed = entities.clone();
        let mut seqs = self.read(move |sql| search::events_of(sql, &listed)).await?;
        while !seqs.is_empty() {
            seqs = self.write(move |sql| overwrite_some(sql, seqs)).await?;
        }
        // Last, since a second run finds the user's entities through these.
        self.catch_up().await?;
        self.write(move |sql| lookups::forget_users(sql, &entities)).await?;
        self.on_writer(|sql| {
            if sql.transaction(|sql| Setting::NackReasonsDeleted.get(sql))? != 0 {
                sql.purge("nack_reasons")?;
                sql.transaction(|sql| Setting::NackReasonsDeleted.set(sql, 0))?;
            }
            sql.purge("refusals")
        })
        .await
    }
}

impl Plan {
    fn new(
        sql: &mut Sql,
        configured: &Accounts,
        accounts: &BTreeSet<String>,
        target: &Target,
    ) -> Result<Self> {
        let mut keys = BTreeSet::new();
        let entities = match target {
            Target::User(user) => lookups::entities_of_user(sql, accounts, user)?,
            Target::Entity(id) => {
                let kinds = waffo_schemas::KINDS.iter().map(|kind| kind.name);
                keys = identity::possible_keys(accounts, kinds, id).collect();
                keys.extend(
                    accounts.iter().any(|account| id.starts_with(&format!("{account}/"))).then(|| id.clone()),
                );
                entities::find(sql, &keys)?.iter().map(|entity| entity.first_seq).collect()
            }
        };
        let named = sql.gather(
            "SELECT seq, entity_key FROM events WHERE seq = $1",
            entities.iter().map(|seq| params![*seq]),
        )?;
        let mut entities: BTreeMap<i64, String> = named.into_iter().collect();
        keys.extend(entities.values().cloned());

        // An event stored as `unknown` is an entity of its own, whatever it is about.
        let mut after = 0;
        while let page @ [.., last] = &log::unknown_after(sql, after)?[..] {
            for StoredEvent { account, body, entity, entity_key, .. } in page.iter().cloned() {
                let request = Request { account, signature: Vec::new(), body };
                if accounts.contains(&request.account) && concerns(&request, &keys, target) {
                    entities.insert(entity, entity_key);
                }
            }
            after = last.cursor.seq;
        }
        let events = search::events_of(sql, &entities.keys().copied().collect())?.len();

        let (mut refused, mut after) = (Vec::new(), 0);
        while let page @ [.., (last, _)] = &refusals::read_after(sql, after)?[..] {
            let concerned = |request: &Request| {
                accounts.iter().any(|account| {
                    concerns(&request.sent_to(account), &keys, target) && configured.may_own(account, request)
                })
            };
            refused.extend(page.iter().filter(|(_, request)| concerned(request)).map(|(id, _)| *id));
            after = *last;
        }
        Ok(Self { entities, events, refusals: refused })
    }

    fn begin(&self, sql: &mut Sql, actor: &Actor) -> Result<()> {
        let mut marked = entities::find(sql, self.entities.values())?;
        marked.iter_mut().for_each(|entity| entity.state.erased = true);
        entities::save(sql, &marked)?;
        refusals::remove(sql, &self.refusals)?;
        let some_keys = Vec::from_iter(self.entities.values().take(20).map(String::as_str)).join(" ");
        let counts = format!(
            "{} entities, {} events, {} refusals",
            self.entities.len(),
            self.events,
            self.refusals.len()
        );
        actor.record(sql, "erase", &format!("{counts}: {some_keys}"))
    }
}

fn concerns(request: &Request, keys: &BTreeSet<String>, target: &Target) -> bool {
    let facts = waffo_schemas::facts(&request.body);
    // The shape of an unknown body says nothing, so there any mention counts.
    let mentions = |id: &str| {
        facts.kind.is_none()
            && !id.is_empty()
            && encoding_rs::UTF_8.decode(&request.body).0.contains(&format!("\"{id}\""))
    };
    let is_child =
        |parent: &waffo_schemas::Id| keys.contains(&identity::linked_key(&request.account, parent));
    keys.contains(&request.entity_key(&facts))
        || match target {
            Target::Entity(key) if keys.contains(key) => mentions(identity::id_in_key(key)),
            Target::Entity(id) => mentions(id),
            Target::User(id) => {
                mentions(id) || facts.user_ids.contains(id) || facts.parent_id.as_ref().is_some_and(is_child)
            }
        }
}

/// Erases a page of the events, and returns the rest.
fn overwrite_some(sql: &mut Sql, mut seqs: Vec<i64>) -> Result<Vec<i64>> {
    let events = log::load_page(sql, &seqs)?;
    for StoredEvent { cursor, body, signature, .. } in events.iter().filter(|event| !event.erased) {
        let mut plain = waffo_schemas::erase(body).into_bytes();
        plain.resize(plain.len().max(body.len()), b' ');
        sql.execute(
            "UPDATE events SET flags = flags | $2, signature = $3, body = $4 WHERE seq = $1",
            params![cursor.seq, event::ERASED, vec![0; signature.len()], plain],
        )?;
    }
    let reasons: Vec<(i64, Vec<u8>)> = sql.gather(
        "SELECT id, reason FROM nack_reasons WHERE seq = $1",
        events.iter().map(|event| params![event.cursor.seq]),
    )?;
    sql.execute_each(
        "UPDATE nack_reasons SET erased = 1, reason = $2 WHERE id = $1",
        reasons.into_iter().map(|(id, reason)| params![id, vec![0; reason.len()]]),
    )?;
    Ok(seqs.split_off(events.len().max(1)))
}
