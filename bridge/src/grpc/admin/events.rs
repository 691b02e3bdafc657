//! Looking at stored events.

use tonic::Status;
use waffo_proto::bridge::v1::*;

use super::deliveries::describe;
use crate::clock::{self, HOUR, to_timestamp};
use crate::delivery::present;
use crate::grpc::status::{denied, not_found};
use crate::grpc::{Call, paging, requests};
use crate::store::groups::delivery_log::{self, Place};
use crate::store::search::{self, Search};
use crate::store::{cursor, drift, log, statistics};

pub async fn list_events(call: &Call, request: ListEventsRequest) -> Result<ListEventsResponse, Status> {
    call.outside_groups()?;
    let view = call.view(false);
    let search = Search {
        filter: call.search_filter(request.accounts, request.kinds)?,
        status: requests::text(&request.status),
        id: requests::text(&request.id),
        received: requests::time_range(request.received)?,
    };
    let (before, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    if search.id.is_some() {
        call.store.catch_up().await?;
    }
    let read = call.store.read(move |sql| Ok(paging::events(search.run(sql, before, limit)?, view)));
    let (events, next_page_token) = read.await?;
    Ok(ListEventsResponse { events, next_page_token })
}

pub async fn get_event(call: &Call, request: GetEventRequest) -> Result<GetEventResponse, Status> {
    call.outside_groups()?;
    let (allowed, view) = (call.search_filter(Vec::new(), Vec::new())?, call.view(request.include_raw));
    let groups = call.groups().await?;
    call.store.catch_up().await?;
    let read = call.store.read(move |sql| {
        let seq = search::event_with_id(sql, request.id.trim())?;
        let Some(event) = log::load_page(sql, seq.as_slice())?.pop().filter(|event| allowed.allows(event))
        else {
            return Ok(None);
        };
        let places: Vec<Place> =
            groups.iter().map(|group| Place { seq: event.cursor.seq, group: group.id }).collect();
        Ok(Some(GetEventResponse {
            receipt_times: search::receipts(sql, &event)?.into_iter().map(to_timestamp).collect(),
            deliveries: delivery_log::records(sql, &places)?
                .into_iter()
                .map(|record| describe(record, view))
                .collect(),
            event: Some(present::stored(event, view)),
        }))
    });
    read.await?.ok_or_else(|| not_found("no event has that id"))
}

pub async fn list_drift(call: &Call, request: ListDriftRequest) -> Result<ListDriftResponse, Status> {
    if call.grant.is_limited() {
        return Err(denied("the drift report covers the whole log, and the token is limited"));
    }
    let (offset, limit) =
        (paging::token::<u32>(&request.page_token)?.unwrap_or(0), paging::size(request.page_size)?);
    call.store.catch_up().await?;
    let mut rows = call.store.read(move |sql| drift::list(sql, offset.into(), limit + 1)).await?;
    let next_page_token = paging::finish(&mut rows, limit, |_| (offset as usize + limit).to_string());
    let describe = |drift::Drift(key, seen)| Drift {
        finding: FindingKind::from_str_name(&format!("FINDING_KIND_{}", key.finding))
            .unwrap_or_default()
            .into(),
        kind: key.kind,
        pointer: key.pointer,
        value: key.value,
        json_type: key.json_type,
        count: seen.events.unsigned_abs(),
        first_seen_time: Some(to_timestamp(seen.first_seen)),
        last_seen_time: Some(to_timestamp(seen.last_seen)),
        example_event_id: seen.example.to_string(),
    };
    Ok(ListDriftResponse { drift: rows.into_iter().map(describe).collect(), next_page_token })
}

pub async fn get_traffic(call: &Call, _: GetTrafficRequest) -> Result<GetTrafficResponse, Status> {
    if call.grant.is_limited() {
        return Err(denied("traffic covers the whole log, and the token is limited"));
    }
    let this_hour = clock::now() / HOUR;
    let times: Vec<_> = (this_hour - 23..=this_hour + 1).map(|hour| hour * HOUR).collect();
    let read = call.store.read(move |sql| {
        let counts = statistics::traffic(sql, &times)?;
        let hours = times
            .iter()
            .zip(counts)
            .map(|(start, events)| TrafficHour { start_time: Some(to_timestamp(*start)), events });
        Ok(GetTrafficResponse { hours: hours.collect(), total_events: cursor::head(sql)?.unsigned_abs() })
    });
    Ok(read.await?)
}
