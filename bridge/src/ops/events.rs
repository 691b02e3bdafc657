//! Looking at stored events.

use waffo_proto::bridge::v1::*;

use super::call::Call;
use super::{deliveries, paging, requests, statuses};
use crate::access::Scope;
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::groups::{DeliveryKey, Group, delivery_log};
use crate::log::{self, Search, StoredEvent};
use crate::stream::{View, present};
use crate::{clock, index};

pub async fn list_events(call: &Call, request: ListEventsRequest) -> Result<ListEventsResponse> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let view = call.view(false);
    let mut search = Search {
        filter: call.search_filter(request.accounts, request.kinds)?,
        status: requests::text(&request.status),
        among: None,
        received: requests::time_range(request.received)?,
    };
    let (before, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    if let Some(id) = requests::text(&request.id) {
        search.among = Some(call.bridge.index.read(move |sql, _| index::events_naming(sql, &id)).await?);
    }
    let read = move |sql: &mut Sql| {
        statuses::check_known(sql, &search.status.iter().cloned().collect(), &search.filter)?;
        let (events, next_page_token) = paging::events(search.run(sql, before, limit)?, view);
        Ok(ListEventsResponse {
            events,
            next_page_token,
            matches: if request.count { search.count(sql)? } else { 0 },
        })
    };
    call.store().read(read).await
}

pub async fn get_event(call: &Call, request: GetEventRequest) -> Result<GetEventResponse> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let (allowed, view) = (call.search_filter(Vec::new(), Vec::new())?, call.view(request.include_raw));
    let groups = call.groups().await?;
    let read = call.bridge.index.read(move |sql, _| {
        let seq = index::event_with_id(sql, request.id.trim())?;
        let event = log::load_page(sql, seq.as_slice())?.pop().filter(|event| allowed.allows(event));
        event.map(|event| in_full(sql, event, &groups, view)).transpose()
    });
    read.await?.ok_or(Error::NotFound("no event has that id"))
}

/// The event with its receipts, and what each of `groups` did with it.
pub(super) fn in_full(
    sql: &mut Sql,
    event: StoredEvent,
    groups: &[Group],
    view: View,
) -> Result<GetEventResponse> {
    let keys =
        Vec::from_iter(groups.iter().map(|group| DeliveryKey { seq: event.cursor.seq, group: group.id }));
    let records = delivery_log::records(sql, &keys)?;
    let is_ahead = |group: &&Group| {
        let has_delivery = records.iter().any(|record| record.key.group == group.id);
        event.cursor.seq > group.queued_through && group.filter.allows(&event) && !has_delivery
    };
    Ok(GetEventResponse {
        waiting_groups: groups.iter().filter(is_ahead).map(|group| group.name.clone()).collect(),
        receipt_times: log::receipts(sql, &event)?.into_iter().map(clock::to_timestamp).collect(),
        deliveries: records.into_iter().map(|record| deliveries::describe(record, view)).collect(),
        event: Some(present::stored(event, view)),
    })
}

pub async fn get_timeline(call: &Call, request: GetTimelineRequest) -> Result<GetTimelineResponse> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let id = requests::id(&request.id)?;
    let filter = match (request.all_accounts, request.accounts.is_empty()) {
        (false, _) => call.consumer_filter(request.accounts, Vec::new())?,
        (true, true) => call.search_filter(Vec::new(), Vec::new())?,
        (true, false) => return Err(Error::invalid("give either accounts or all_accounts")),
    };
    let after = paging::token(&request.page_token)?;
    let limit = if request.page_size == 0 { usize::MAX } else { paging::size(request.page_size)? };
    let view = call.view(false);
    let read = call
        .bridge
        .index
        .read(move |sql, _| Ok(paging::events(index::timeline(sql, &id, &filter, after, limit)?, view)));
    let (events, next_page_token) = read.await?;
    Ok(GetTimelineResponse { events, next_page_token })
}
