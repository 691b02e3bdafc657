//! Removes an entity's personal and secret values for good.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::access::Actor;
use crate::accounts::{Accounts, Request};
use crate::db::{Sql, Store};
use crate::entities::{self, EntityNumber, identity};
use crate::error::Result;
use crate::groups::nack_reasons;
use crate::index::{self, Index};
use crate::log::{self, Seq, StoredEvent};
use crate::refusals::{self, RefusalRow};
use crate::stream;

#[derive(Clone)]
pub enum ErasureTarget {
    /// An entity key, or Waffo's id for the entity.
    Entity(String),
    /// The merchant's id for a user.
    User(String),
}

/// What an erasure covers.
#[derive(Clone, Default)]
pub struct ErasurePlan {
    /// Their keys.
    pub entities: BTreeMap<EntityNumber, String>,
    pub events: usize,
    pub refusals: Vec<RefusalRow>,
}

#[derive(Clone)]
pub struct Eraser {
    store: Store,
    index: Index,
}

impl Eraser {
    pub fn new(store: Store, index: Index) -> Self {
        Self { store, index }
    }

    pub async fn plan(
        &self,
        configured: Arc<Accounts>,
        accounts: BTreeSet<String>,
        target: ErasureTarget,
    ) -> Result<ErasurePlan> {
        self.index.catch_up().await?;
        self.store.read(move |sql| ErasurePlan::new(sql, &configured, &accounts, &target)).await
    }

    /// Works in short transactions, so intake goes on. After a failure, running it again finishes the job.
    pub async fn erase(&self, plan: ErasurePlan, actor: Actor) -> Result<()> {
        let entities: BTreeSet<EntityNumber> = plan.entities.keys().copied().collect();
        // Marking comes first, so that no event can slip in between reading the list and the end.
        self.store.write(move |sql| plan.begin(sql, &actor)).await?;
        let listed = entities.clone();
        let mut seqs = self.store.read(move |sql| log::readable_events_of(sql, &listed)).await?;
        while !seqs.is_empty() {
            seqs = self.store.write(move |sql| overwrite_some(sql, seqs)).await?;
        }
        self.store.write(stream::invalidate_pages).await?;
        self.store.write(blank_passed_over).await?;
        // Last, since a second run finds the user's entities through these.
        self.index.catch_up().await?;
        self.store.write(move |sql| index::forget_users(sql, &entities)).await?;
        self.store.on_writer(|sql| nack_reasons::purge(sql).and_then(|()| refusals::purge(sql))).await
    }
}

impl ErasurePlan {
    fn new(
        sql: &mut Sql,
        configured: &Accounts,
        accounts: &BTreeSet<String>,
        target: &ErasureTarget,
    ) -> Result<Self> {
        let mut keys = BTreeSet::new();
        let mut entities = match target {
            ErasureTarget::User(user) => {
                let numbers = index::entities_of_user(sql, accounts, user)?;
                BTreeMap::from_iter(log::entity_keys(sql, &numbers)?)
            }
            ErasureTarget::Entity(id) => {
                let kinds = waffo_schemas::KINDS.iter().map(|kind| kind.name);
                keys = identity::possible_keys(accounts, kinds, id).collect();
                keys.extend(
                    accounts.iter().any(|account| id.starts_with(&format!("{account}/"))).then(|| id.clone()),
                );
                entities::find(sql, &keys)?.into_iter().map(|entity| (entity.number, entity.key)).collect()
            }
        };
        keys.extend(entities.values().cloned());

        // An event stored as `unknown` is an entity of its own, whatever it is about.
        let mut after = Seq::START;
        while let page @ [.., last] = &log::unknown_after(sql, after)?[..] {
            for StoredEvent { account, body, entity, entity_key, .. } in page.iter().cloned() {
                let request = Request { account, signature: Vec::new(), body };
                if accounts.contains(&request.account) && concerns(&request, &keys, target) {
                    entities.insert(entity, entity_key);
                }
            }
            after = last.cursor.seq;
        }
        let events = log::events_of(sql, &entities.keys().copied().collect())?.len();

        let (mut refused, mut after) = (Vec::new(), RefusalRow::default());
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
        let mut marked = log::find_entities(sql, self.entities.values())?;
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

fn concerns(request: &Request, keys: &BTreeSet<String>, target: &ErasureTarget) -> bool {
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
            ErasureTarget::Entity(key) if keys.contains(key) => mentions(identity::id_in_key(key)),
            ErasureTarget::Entity(id) => mentions(id),
            ErasureTarget::User(id) => {
                mentions(id) || facts.user_ids.contains(id) || facts.parent_id.as_ref().is_some_and(is_child)
            }
        }
}

/// Erases a page of the events, and returns the rest.
fn overwrite_some(sql: &mut Sql, mut seqs: Vec<Seq>) -> Result<Vec<Seq>> {
    let events = log::load_page(sql, &seqs)?;
    log::erase(sql, &events)?;
    nack_reasons::erase(sql, events.iter().map(|event| event.cursor.seq))?;
    Ok(seqs.split_off(events.len().max(1)))
}

/// Nobody can tell whose values a damaged body holds, so every erasure takes all that are passed over.
fn blank_passed_over(sql: &mut Sql) -> Result<()> {
    let seqs = log::damaged::passed_over(sql)?;
    seqs.iter().try_for_each(|seq| log::blank(sql, *seq))?;
    nack_reasons::erase(sql, seqs.into_iter())
}
