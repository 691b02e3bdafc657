//! Answering a person who has pasted an id: what it names now, and then how that came about.

use std::collections::BTreeSet;

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use waffo_proto::bridge::v1::{Entity, GetEventResponse};

use super::call::Call;
use super::{events, filters, paging, requests};
use crate::access::Scope;
use crate::clock::ALL_TIME;
use crate::current_state::{self, Details};
use crate::db::Sql;
use crate::entities::{self, EntityNumber, identity};
use crate::error::Result;
use crate::groups::Group;
use crate::index::{self, SummaryRow, summaries};
use crate::limits::SHORT_EVENT_ID;
use crate::log::{self, Filter, Gaps, Search, Seq};
use crate::stream::View;

const MOST_LEADING: usize = 3;
const MOST_OTHERS: usize = 20;
/// Of the entities that an id leads to, only this many of the newest are ranked.
const MOST_RANKED: usize = 200;

#[derive(Default)]
pub struct Answer {
    /// The id, as it was searched for.
    pub id: String,
    /// The entities that it names most directly.
    pub leading: Vec<(Entity, Details)>,
    /// The newest of the rest, which are linked to those.
    pub others: Vec<Entity>,
    pub has_more_entities: bool,
    /// Some entity is left out, since its state may rest on a damaged event.
    pub is_in_doubt: bool,
    /// It is Waffo's id for an entity whose events have all expired.
    pub has_expired: bool,
    /// Newest first.
    pub events: Vec<GetEventResponse>,
    pub next_page_token: String,
}

struct Question {
    /// Its accounts and kinds are spelt out.
    filter: Filter,
    groups: Vec<Group>,
    view: View,
    before: Option<Seq>,
    events: usize,
}

/// Takes any id that finds events, an event's short id, or a user's id. It gives up to `events` events.
pub async fn look_up(call: &Call, pasted: &str, page_token: &str, events: usize) -> Result<Answer> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let typed = requests::id(pasted)?;
    let invisible = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    let visible = typed.replace(|c: char| c.is_control() || invisible.contains(c), "").trim().to_owned();
    let question = Question {
        filter: call.search_filter(filters::accounts(call), filters::allowed_kinds(call))?,
        groups: call.groups().await?,
        view: call.view(false),
        before: paging::token(page_token)?,
        events,
    };
    let read = move |sql: &mut Sql, _| {
        // An id may truly hold such a character.
        let as_typed = (typed != visible).then(|| question.named(sql, &typed)).transpose()?;
        match as_typed.filter(|named| !named.is_empty()) {
            Some(named) => question.answer(sql, typed, named),
            None => question.named(sql, &visible).and_then(|named| question.answer(sql, visible, named)),
        }
    };
    call.bridge.index.read(read).await
}

impl Question {
    fn named(&self, sql: &mut Sql, id: &str) -> Result<BTreeSet<EntityNumber>> {
        let mut named = index::entities_naming(sql, id)?;
        if id.len() == SHORT_EVENT_ID {
            named.extend(index::entities_with_event(sql, &id.to_lowercase())?);
        }
        if self.view.clearance.user_id {
            named.extend(index::entities_of_user(sql, &self.filter.accounts, id)?);
        }
        Ok(named)
    }

    fn answer(&self, sql: &mut Sql, id: String, named: BTreeSet<EntityNumber>) -> Result<Answer> {
        let kinds = self.filter.kinds.iter().map(String::as_str);
        let own_keys = Vec::from_iter(identity::possible_keys(&self.filter.accounts, kinds, &id));
        let own =
            BTreeSet::from_iter(entities::find(sql, &own_keys)?.into_iter().map(|entity| entity.number));
        let linked = index::with_linked(sql, named.clone())?;
        let newest = [&named, &linked].into_iter().flat_map(|set| set.iter().rev().take(MOST_RANKED));
        let candidates = Vec::from_iter(BTreeSet::from_iter(newest.chain(&own).copied()));

        let (mut answer, gaps) = (Answer { id, ..Answer::default() }, Gaps::read(sql)?);
        let mut rows = Vec::new();
        for row in summaries::summaries(sql, &candidates)? {
            if self.filter.accounts.contains(&row.name.account) && self.filter.kinds.contains(&row.name.kind)
            {
                let is_in_doubt = current_state::doubt(sql, &gaps, &row)?.is_some();
                answer.is_in_doubt |= is_in_doubt;
                rows.extend((!is_in_doubt).then_some(row));
            }
        }
        // A refund names its payment's ids too, and so yields to it.
        let distance = |row: &SummaryRow| {
            let number = &row.name.number;
            (!own.contains(number), !named.contains(number), row.summary.parent_key.is_some())
        };
        rows.sort_by_key(|row| (distance(row), std::cmp::Reverse(row.name.number)));
        let nearest = rows.first().map(distance);
        let leading = rows.iter().take(MOST_LEADING).take_while(|row| Some(distance(row)) == nearest).count();
        let mut others = rows.split_off(leading);
        others.sort_by_key(|row| std::cmp::Reverse(row.name.number));
        for row in rows {
            for entity in current_state::present(sql, &gaps, vec![row.clone()], self.view)?.0 {
                let mut details = Details::of(sql, &row, &entity.key, self.view.clearance)?;
                details.disputes.retain(|dispute| self.filter.kinds.contains(&dispute.kind));
                answer.leading.push((entity, details));
            }
        }
        if self.events == 0 {
            return Ok(answer);
        }
        let count = others.len();
        others.truncate(MOST_OTHERS);
        answer.others = current_state::present(sql, &gaps, others, self.view)?.0;
        answer.has_more_entities = answer.others.len() < count;

        let seqs = Vec::from_iter(log::events_by_entity(sql, linked)?.into_values().flatten());
        answer.has_expired = !own.is_empty() && log::events_of(sql, &own)?.is_empty();
        let search =
            Search { filter: self.filter.clone(), status: None, among: Some(seqs), received: ALL_TIME };
        let found = search.run(sql, self.before, self.events)?;
        let last = found.events.last().filter(|_| found.has_more);
        answer.next_page_token = last.map(|event| event.cursor.seq.to_string()).unwrap_or_default();
        let in_full = |event| events::in_full(sql, event, &self.groups, self.view);
        answer.events = found.events.into_iter().map(in_full).collect::<Result<_>>()?;
        Ok(answer)
    }
}
