//! Resending deliveries, chosen by id or by a filter, and estimating that first.

use tonic::Status;
use waffo_proto::bridge::v1::{DeliveryFilter, ResendRequest, ResendResponse, ResendResult};

use super::deliveries::{self, NO_SUCH_DELIVERY};
use crate::grpc::status::invalid;
use crate::grpc::{Call, paging};
use crate::store::audit::Actor;
use crate::store::groups::delivery_log::{self, Order, Place, Query, Selection};
use crate::store::{self, Sql};

/// In one request, as in Waffo's portal.
pub const MOST_RESENT: usize = 50;

/// What one request covers.
#[derive(Default)]
struct Batch {
    targets: Vec<Target>,
    next_page_token: String,
    /// How many failures match over all pages, if that was asked for.
    total: Option<u64>,
}

struct Target {
    id: String,
    /// `None` if the id names nothing in a group that the caller may use.
    place: Option<Place>,
}

pub async fn resend(call: &Call, request: ResendRequest) -> Result<ResendResponse, Status> {
    let Batch { targets, next_page_token, total } = match (request.ids.len(), request.failures) {
        (1..=MOST_RESENT, None) => by_id(call, request.ids).await?,
        (0, Some(filter)) => failures(call, filter, &request.page_token, request.estimate_only).await?,
        (0, None) | (_, Some(_)) => return Err(invalid("give either ids or failures")),
        (_, None) => return Err(invalid(format!("one request resends at most {MOST_RESENT} deliveries"))),
    };
    if request.estimate_only {
        let results = call.store.read(move |sql| foresee(sql, targets)).await?;
        let estimate = total.unwrap_or(accepted(&results).len() as u64);
        return Ok(ResendResponse { results, estimate, next_page_token });
    }
    let actor = call.actor();
    let results = call.store.write(move |sql| carry_out(sql, targets, &actor)).await?;
    Ok(ResendResponse { results, estimate: 0, next_page_token })
}

async fn by_id(call: &Call, ids: Vec<String>) -> Result<Batch, Status> {
    let groups = call.groups().await?;
    let targets = ids.into_iter().map(|id| Target { place: deliveries::locate(&groups, &id), id });
    Ok(Batch { targets: targets.collect(), ..Batch::default() })
}

async fn failures(
    call: &Call,
    filter: DeliveryFilter,
    page_token: &str,
    count_all: bool,
) -> Result<Batch, Status> {
    let query = Query { selection: Selection::Resendable, ..deliveries::query(call, filter).await? };
    let after = paging::token(page_token)?;
    let read = call.store.read(move |sql| {
        let mut records = query.list(sql, Order::OldestFirst, after, MOST_RESENT + 1)?;
        let next_page_token = paging::finish(&mut records, MOST_RESENT, |last| last.place.to_string());
        let targets = records.iter().map(|record| Target { id: record.id(), place: Some(record.place) });
        let total = count_all.then(|| query.count(sql)).transpose()?;
        Ok(Batch { targets: targets.collect(), next_page_token, total })
    });
    Ok(read.await?)
}

fn foresee(sql: &mut Sql, targets: Vec<Target>) -> store::Result<Vec<ResendResult>> {
    let mut results = Vec::new();
    for Target { id, place } in targets {
        let record = delivery_log::records(sql, place.as_slice())?.pop();
        results.push(result(id, record.map(|record| record.progress.can_resend())));
    }
    Ok(results)
}

fn carry_out(sql: &mut Sql, targets: Vec<Target>, actor: &Actor) -> store::Result<Vec<ResendResult>> {
    let (mut results, now) = (Vec::new(), sql.now());
    for Target { id, place } in targets {
        let outcome = place.map_or(Ok(None), |place| delivery_log::resend(sql, place, now))?;
        results.push(result(id, outcome));
    }
    let resent = accepted(&results);
    if !resent.is_empty() {
        actor.record(sql, "resend", &resent.join(" "))?;
    }
    Ok(results)
}

fn result(id: String, outcome: Option<Result<(), impl ToString>>) -> ResendResult {
    let refusal = match outcome {
        Some(Ok(())) => String::new(),
        Some(Err(why)) => why.to_string(),
        None => NO_SUCH_DELIVERY.to_owned(),
    };
    ResendResult { id, refusal }
}

fn accepted(results: &[ResendResult]) -> Vec<&str> {
    results.iter().filter(|result| result.refusal.is_empty()).map(|result| result.id.trim()).collect()
}
