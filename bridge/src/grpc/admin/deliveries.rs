//! The delivery log: what each group did with each event.

use tonic::Status;
use waffo_proto::bridge::v1::*;

use crate::clock::to_timestamp;
use crate::delivery::present::{self, View};
use crate::grpc::status::{invalid, not_found};
use crate::grpc::{Call, filters, paging, requests};
use crate::rules::attempts::{Failure, Outcome, State};
use crate::rules::batch;
use crate::rules::identity;
use crate::store::groups::Group;
use crate::store::groups::delivery_log::{self, Order, Place, Query, Record, Selection};
use crate::store::{Error, log};

pub const NO_SUCH_DELIVERY: &str = "there is no such delivery";

pub async fn list_deliveries(
    call: &Call,
    request: ListDeliveriesRequest,
) -> Result<ListDeliveriesResponse, Status> {
    let query = query(call, request.filter.unwrap_or_default()).await?;
    let (after, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    let mut records =
        call.store.read(move |sql| query.list(sql, Order::NewestFirst, after, limit + 1)).await?;
    // A thousand rows with long reasons would pass a client's stock receive limit.
    let size = |record: &Record| 512 + record.reason.as_ref().map_or(0, String::len);
    let limit = limit.min(batch::fitting(&records, size));
    let next_page_token = paging::finish(&mut records, limit, |last| last.place.to_string());
    Ok(ListDeliveriesResponse {
        deliveries: records.into_iter().map(|record| describe(record, call.view(false))).collect(),
        next_page_token,
    })
}

pub async fn get_delivery(call: &Call, request: GetDeliveryRequest) -> Result<GetDeliveryResponse, Status> {
    let groups = call.groups().await?;
    let (place, view) = (locate(&groups, &request.id), call.view(true));
    let read = call.store.read(move |sql| {
        let Some(record) = delivery_log::records(sql, place.as_slice())?.pop() else { return Ok(None) };
        let event = log::load_page(sql, &[record.place.seq])?.pop();
        let event = event.map(|event| present::stored(event, view));
        Ok(Some(GetDeliveryResponse { delivery: Some(describe(record, view)), event }))
    });
    read.await?.ok_or_else(|| not_found(NO_SUCH_DELIVERY))
}

pub async fn query(call: &Call, filter: DeliveryFilter) -> Result<Query, Status> {
    let selection = match DeliveryStatus::try_from(filter.status).map_err(invalid)? {
        DeliveryStatus::Unspecified if filter.include_pending => Selection::All,
        DeliveryStatus::Unspecified => Selection::Finished,
        DeliveryStatus::Pending => Selection::Only(Outcome::Pending),
        DeliveryStatus::Success => Selection::Only(Outcome::Success),
        DeliveryStatus::Failed => Selection::Only(Outcome::Failed),
    };
    let mut groups = call.groups().await?;
    if let Some(name) = requests::text(&filter.group) {
        groups.retain(|group| group.name == name);
        if groups.is_empty() {
            return Err(Error::NoSuchGroup(name.chars().take(64).collect()).into());
        }
    }
    let event_types = filters::listed_event_types(filter.event_types)?;
    if !event_types.is_empty() {
        call.store.catch_up().await?;
    }
    Ok(Query {
        event_types,
        groups,
        kinds: call.search_filter(Vec::new(), filter.kinds)?.kinds,
        selection,
        order_id: requests::text(&filter.order_id),
        created: requests::time_range(filter.created)?,
    })
}

pub fn locate(groups: &[Group], record_id: &str) -> Option<Place> {
    let (name, seq) = record_id.trim().split_once(':')?;
    Some(Place { seq: seq.parse().ok()?, group: groups.iter().find(|group| group.name == name)?.id })
}

pub fn describe(record: Record, view: View) -> DeliveryRecord {
    let (id, progress) = (record.id(), record.progress);
    let status = match progress.outcome {
        Outcome::Pending => DeliveryStatus::Pending,
        Outcome::Success => DeliveryStatus::Success,
        Outcome::Failed => DeliveryStatus::Failed,
    };
    let (failure_reason, redacted) = match progress.failure {
        Failure::Never => (String::new(), false),
        Failure::Nacked if view.clearance.personal => (record.reason.unwrap_or_default(), false),
        Failure::Nacked => (String::new(), record.reason.is_some()),
        Failure::MissedDeadline => ("the deadline passed".to_owned(), false),
        Failure::LostMember => ("its member was lost again".to_owned(), false),
    };
    DeliveryRecord {
        id,
        group: record.group,
        event_id: record.event_id.to_string(),
        kind: record.kind,
        order_id: identity::id_in_key(&record.entity_key).to_owned(),
        status: status.into(),
        exhausted: progress.is_exhausted(),
        in_flight: progress.state == State::InFlight,
        member: record.member.unwrap_or_default(),
        create_time: Some(to_timestamp(record.created_at)),
        update_time: Some(to_timestamp(progress.updated_at)),
        attempts: progress.attempts,
        next_retry_time: progress.next_retry().map(to_timestamp),
        failure_reason,
        redacted,
        resend_refusal: progress.can_resend().err().map(|why| why.to_string()).unwrap_or_default(),
    }
}
