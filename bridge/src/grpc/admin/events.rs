//! Looking at stored events.

use tonic::Status;
use waffo_proto::bridge::v1::*;

use super::deliveries::describe;
use crate::clock::to_timestamp;
use crate::delivery::present::{self, View};
use crate::grpc::status::not_found;
use crate::grpc::{Api, paging, requests};
use crate::store::groups::delivery_log::{self, Place};
use crate::store::search::{self, Search};
use crate::store::{drift, groups, log};

pub async fn list_events(api: &Api, request: ListEventsRequest) -> Result<ListEventsResponse, Status> {
    let search = Search {
        filter: api.search_filter(request.accounts, request.kinds)?,
        status: requests::text(&request.status),
        id: requests::text(&request.id),
        received: requests::time_range(request.received)?,
    };
    let (before, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    if search.id.is_some() {
        api.store.catch_up().await?;
    }
    let read =
        api.store.read(move |sql| Ok(paging::events(search.run(sql, before, limit)?, View::default())));
    let (events, next_page_token) = read.await?;
    Ok(ListEventsResponse { events, next_page_token })
}

pub async fn get_event(api: &Api, request: GetEventRequest) -> Result<GetEventResponse, Status> {
    api.store.catch_up().await?;
    let read = api.store.read(move |sql| {
        let seq = search::event_with_id(sql, request.id.trim())?;
        let Some(event) = log::load_page(sql, seq.as_slice())?.pop() else { return Ok(None) };
        let places: Vec<Place> = groups::Group::all(sql)?
            .iter()
            .map(|group| Place { seq: event.cursor.seq, group: group.id })
            .collect();
        Ok(Some(GetEventResponse {
            receipt_times: search::receipts(sql, &event)?.into_iter().map(to_timestamp).collect(),
            deliveries: delivery_log::records(sql, &places)?.into_iter().map(describe).collect(),
            event: Some(present::stored(event, View { include_raw: request.include_raw })),
        }))
    });
    read.await?.ok_or_else(|| not_found("no event has that id"))
}

pub async fn list_drift(api: &Api, request: ListDriftRequest) -> Result<ListDriftResponse, Status> {
    let (offset, limit) =
        (paging::token::<u32>(&request.page_token)?.unwrap_or(0), paging::size(request.page_size)?);
    api.store.catch_up().await?;
    let mut rows = api.store.read(move |sql| drift::list(sql, offset.into(), limit + 1)).await?;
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
