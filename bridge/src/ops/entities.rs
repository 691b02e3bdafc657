//! Asking what is true now: of one entity, or of all that pass some filters.

use std::collections::BTreeSet;

use tokio::time::Instant;
use waffo_proto::bridge::v1::{
    Entity, GetEntityRequest, GetEntityResponse, ListEntitiesRequest, ListEntitiesResponse, TimeRange,
};

use super::call::Call;
use super::{filters, paging, requests, statuses};
use crate::access::Scope;
use crate::clock::{self, ALL_TIME, Span};
use crate::current_state;
use crate::db::Sql;
use crate::entities::{EntityNumber, identity};
use crate::error::{Error, Result};
use crate::index::{self, EntityQuery};
use crate::log::{Cursor, Gaps, Seq, times};
use crate::wording;

const LONGEST_WAIT: Span = Span::minutes(10);
const MOST_STATUSES: usize = 50;
const NO_SUCH_ENTITY: Error = Error::NotFound(wording::NO_SUCH_ENTITY);

/// One entity, as a caller names it.
#[derive(Clone)]
struct Asked {
    account: String,
    kind: String,
    id: String,
}

pub async fn get_entity(call: &Call, request: GetEntityRequest) -> Result<GetEntityResponse> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let kind = requests::text(&request.kind).ok_or_else(|| Error::invalid("a kind is required"))?;
    let id = requests::id(&request.id)?;
    let mut filter =
        call.consumer_filter(Vec::from_iter(requests::text(&request.account)), vec![kind.clone()])?;
    let asked = Asked { account: filter.accounts.pop_first().ok_or(NO_SUCH_ENTITY)?, kind, id };
    let wait = request.wait.map(clock::from_duration).unwrap_or_default();
    let wait = wait.to_std().ok().filter(|_| wait <= LONGEST_WAIT);
    let wait = wait.ok_or_else(|| Error::invalid("wait must be from zero to 10 minutes"))?;

    let deadline = Instant::now() + wait;
    loop {
        let (entity, seen) = look(call, asked.clone()).await?;
        if entity.as_ref().is_some_and(|entity| !entity.open) || Instant::now() >= deadline {
            return Ok(GetEntityResponse { entity: Some(entity.ok_or(NO_SUCH_ENTITY)?) });
        }
        // A later event need not repeat the request id, so once Waffo's id is known, that is waited for.
        let known = entity.as_ref().filter(|entity| identity::has_plain_id(&entity.key));
        let id = known.map_or(&asked.id, |entity| &entity.id);
        let news = call.bridge.waiters.news_of(&asked.account, id, seen)?;
        tokio::select! {
            () = news => {}
            () = tokio::time::sleep_until(deadline) => {}
            () = call.revoked() => {}
            () = call.bridge.shutdown.cancelled() => return Err(Error::ShuttingDown),
        }
        call.require(Scope::Read)?;
    }
}

/// The entity, and the place in the log that it is known to be true at.
async fn look(call: &Call, Asked { account, kind, id }: Asked) -> Result<(Option<Entity>, Seq)> {
    let view = call.view(false);
    let read = move |sql: &mut Sql, seen: Seq| {
        let found = current_state::find(sql, &account, &kind, &id)?;
        let gaps = Gaps::read(sql)?;
        if let Some(row) = &found {
            current_state::doubt(sql, &gaps, row)?.map_or(Ok(()), Err)?;
        }
        Ok((current_state::present(sql, &gaps, Vec::from_iter(found), view)?.0.pop(), seen))
    };
    call.bridge.index.read(read).await
}

pub async fn list_entities(call: &Call, request: ListEntitiesRequest) -> Result<ListEntitiesResponse> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let (id, user) = (requests::text(&request.id), requests::text(&request.user_id));
    if user.is_some() {
        call.require(Scope::UserId)?;
    }
    let received =
        requests::time_range(Some(TimeRange { start_time: request.since, end_time: request.until }))?;
    let (resumed, limit) = (page_token(&request.page_token)?, paging::size(request.page_size)?);
    let wants_count = request.count;
    let (mut query, view) = (query(call, request)?, call.view(false));
    let read = move |sql: &mut Sql, indexed: Seq| {
        // Taken before the first page is read, so that whatever that page lacks comes after it.
        let (cursor, before) = match resumed {
            Some((cursor, before)) => cursor.check(sql).map(|()| (cursor, before))?,
            None => (Cursor::at(sql, indexed)?, Seq::END),
        };
        statuses::check(sql, &query.statuses, &query.filter)?;
        query.among = named(sql, id, user, &query.filter.accounts)?;
        query.last_event =
            (received != ALL_TIME).then(|| times::seqs_received(sql, &received)).transpose()?;
        let (mut listed, gaps) = (query.list(sql, before, limit + 1)?, Gaps::read(sql)?);
        let has_more = listed.len() > limit;
        listed.truncate(limit);
        let end_of_page = listed.last().map(|(place, _)| *place).filter(|_| has_more);
        let (mut places, mut rows) = (Vec::new(), Vec::new());
        for (place, row) in listed {
            if current_state::doubt(sql, &gaps, &row)?.is_none() {
                places.push(place);
                rows.push(row);
            }
        }
        let (entities, shown) = current_state::present(sql, &gaps, rows, view)?;
        let last = places[..shown].last().filter(|_| shown < places.len()).copied();
        Ok(ListEntitiesResponse {
            entities,
            next_page_token: last
                .or(end_of_page)
                .map(|place| format!("{cursor}.{place}"))
                .unwrap_or_default(),
            matches: if wants_count { query.count(sql)? } else { 0 },
            cursor: cursor.to_string(),
            passed_over_events: gaps.count(&query.filter),
        })
    };
    call.bridge.index.read(read).await
}

fn query(call: &Call, request: ListEntitiesRequest) -> Result<EntityQuery> {
    if request.statuses.len() > MOST_STATUSES {
        return Err(Error::invalid(format!("give at most {MOST_STATUSES} statuses")));
    }
    let mut filter = call.consumer_filter(request.accounts, request.kinds)?;
    if filter.kinds.is_empty() {
        filter.kinds = filters::kinds().map(str::to_owned).collect();
    }
    Ok(EntityQuery {
        filter,
        statuses: request.statuses.iter().filter_map(|status| requests::text(status)).collect(),
        only_open: request.open,
        only_in_conflict: request.conflict,
        only_unpaid: request.unpaid,
        by_deadline: request.by_due_time,
        due_before: request.due_before.map(clock::from_timestamp),
        ..EntityQuery::default()
    })
}

/// The entities that both the id and the user lead to. `None` if neither is given.
fn named(
    sql: &mut Sql,
    id: Option<String>,
    user: Option<String>,
    accounts: &BTreeSet<String>,
) -> Result<Option<BTreeSet<EntityNumber>>> {
    let by_id = id.map(|id| index::entities_naming(sql, &id)).transpose()?;
    let by_user = user.map(|user| index::entities_of_user(sql, accounts, &user)).transpose()?;
    Ok(by_id.into_iter().chain(by_user).reduce(|one, other| &one & &other))
}

/// The list's cursor, and the place that the next page comes before.
fn page_token(text: &str) -> Result<Option<(Cursor, Seq)>> {
    let (cursor, before) = text.split_once('.').unwrap_or((text, text));
    let parsed = cursor.parse().ok().zip(before.parse().ok());
    (!text.is_empty()).then(|| parsed.ok_or_else(paging::foreign_token)).transpose()
}
