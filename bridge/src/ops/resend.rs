//! Resending deliveries, chosen by id or by a filter, and estimating that first.

use prost_types::Timestamp;
use waffo_proto::bridge::v1::{DeliveryFilter, ResendRequest, ResendResponse, ResendResult};

use super::call::Call;
use super::deliveries::{self, NO_SUCH_DELIVERY};
use super::paging;
use crate::access::{Actor, Scope};
use crate::clock::{self, Time};
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::groups::{DeliveryKey, DeliveryQuery, Direction, Selection, delivery_log};
use crate::limits::MOST_RESENT;

/// What one request covers.
#[derive(Default)]
struct ResendBatch {
    targets: Vec<ResendTarget>,
    next_page_token: String,
    /// How many failures match over all pages, if that was asked for.
    total: Option<u64>,
}

struct ResendTarget {
    id: String,
    /// `None` if the id names nothing in a group that the caller may use.
    key: Option<DeliveryKey>,
}

pub async fn resend(call: &Call, request: ResendRequest) -> Result<ResendResponse> {
    call.require(Scope::Resend)?;
    let (estimate_time, unchanged_since) =
        (now(call).await?, request.unchanged_since.map(clock::from_timestamp));
    let ResendBatch { targets, next_page_token, total } = match (request.ids.len(), request.failures) {
        (1..=MOST_RESENT, None) => by_id(call, request.ids).await?,
        (0, Some(filter)) => {
            let limit = paging::size(request.page_size)?;
            failures(call, filter, &request.page_token, limit, request.estimate_only).await?
        }
        (0, None) | (_, Some(_)) => return Err(Error::invalid("give either ids or failures")),
        (_, None) => {
            return Err(Error::invalid(format!("one request resends at most {MOST_RESENT} deliveries")));
        }
    };
    if request.estimate_only {
        let results = call.store().read(move |sql| dry_run(sql, targets)).await?;
        let estimate = total.unwrap_or(accepted(&results).len() as u64);
        return Ok(ResendResponse { results, estimate, next_page_token, estimate_time });
    }
    let actor = call.actor();
    let results = call.store().write(move |sql| carry_out(sql, targets, unchanged_since, &actor)).await?;
    Ok(ResendResponse { results, next_page_token, ..ResendResponse::default() })
}

/// An estimate that lists up to `limit` of the failures, so that exactly those can be confirmed.
pub async fn list_resendable(call: &Call, filter: DeliveryFilter, limit: usize) -> Result<ResendResponse> {
    call.require(Scope::Resend)?;
    let estimate_time = now(call).await?;
    let ResendBatch { targets, total, .. } = failures(call, filter, "", limit, true).await?;
    let results =
        targets.into_iter().map(|ResendTarget { id, .. }| ResendResult { id, refusal: String::new() });
    Ok(ResendResponse {
        results: results.collect(),
        estimate: total.unwrap_or(0),
        estimate_time,
        ..Default::default()
    })
}

async fn now(call: &Call) -> Result<Option<Timestamp>> {
    call.store().read(|sql| Ok(Some(clock::to_timestamp(sql.now())))).await
}

async fn by_id(call: &Call, ids: Vec<String>) -> Result<ResendBatch> {
    let groups = call.groups().await?;
    let targets = ids.into_iter().map(|id| ResendTarget { key: deliveries::locate(&groups, &id), id });
    Ok(ResendBatch { targets: targets.collect(), ..ResendBatch::default() })
}

async fn failures(
    call: &Call,
    filter: DeliveryFilter,
    page_token: &str,
    limit: usize,
    count_all: bool,
) -> Result<ResendBatch> {
    let query = DeliveryQuery { selection: Selection::Resendable, ..deliveries::query(call, filter).await? };
    let after = paging::token(page_token)?;
    let read = call.store().read(move |sql| {
        let mut records = query.list(sql, Direction::OldestFirst, after, limit + 1)?;
        let next_page_token = paging::finish(&mut records, limit, |last| last.key.to_string());
        let targets = records.iter().map(|record| ResendTarget { id: record.id(), key: Some(record.key) });
        let total = count_all.then(|| query.count(sql)).transpose()?;
        Ok(ResendBatch { targets: targets.collect(), next_page_token, total })
    });
    read.await
}

fn dry_run(sql: &mut Sql, targets: Vec<ResendTarget>) -> Result<Vec<ResendResult>> {
    let mut results = Vec::new();
    for ResendTarget { id, key } in targets {
        let record = delivery_log::records(sql, key.as_slice())?.pop();
        results.push(result(id, record.map(|record| record.progress.can_resend())));
    }
    Ok(results)
}

fn carry_out(
    sql: &mut Sql,
    targets: Vec<ResendTarget>,
    unchanged_since: Option<Time>,
    actor: &Actor,
) -> Result<Vec<ResendResult>> {
    let (keys, now) = (Vec::from_iter(targets.iter().filter_map(|target| target.key)), sql.now());
    let mut outcomes = delivery_log::resend(sql, &keys, unchanged_since, now)?.into_iter();
    let outcome = |ResendTarget { id, key }| result(id, key.and_then(|_| outcomes.next()?));
    let results = Vec::from_iter(targets.into_iter().map(outcome));
    for resent in accepted(&results).chunks(MOST_RESENT) {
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
