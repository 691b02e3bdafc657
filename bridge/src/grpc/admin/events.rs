//! Looking at stored events.

use tonic::Status;
use waffo_proto::bridge::v1::*;

use super::deliveries::describe;
use crate::clock::to_timestamp;
use crate::delivery::present;
use crate::grpc::status::not_found;
use crate::grpc::{Call, paging, requests};
use crate::store::groups::delivery_log::{self, Place};
use crate::store::log;
use crate::store::search::{self, Search};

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
