//! The refusal log, and admitting from it once the config is right.

use futures_util::future::try_join_all;
use tonic::Status;
use waffo_proto::bridge::v1::*;

use crate::clock::to_timestamp;
use crate::grpc::{Call, paging};
use crate::store::{Arrival, refusals};

pub async fn list_refusals(
    call: &Call,
    request: ListRefusalsRequest,
) -> Result<ListRefusalsResponse, Status> {
    let (before, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    let mut found = call.store.read(move |sql| refusals::list(sql, before, limit + 1)).await?;
    let next_page_token = paging::finish(&mut found, limit, |last| last.id.to_string());
    let describe = |refusal: refusals::Summary| Refusal {
        account: refusal.account,
        cause: refusal.cause.name().to_owned(),
        explanation: refusal.cause.explanation().to_owned(),
        peer: refusal.peer,
        body_size: refusal.size,
        count: refusal.times,
        first_seen_time: Some(to_timestamp(refusal.first_seen)),
        last_seen_time: Some(to_timestamp(refusal.last_seen)),
    };
    Ok(ListRefusalsResponse { refusals: found.into_iter().map(describe).collect(), next_page_token })
}

pub async fn readmit(call: &Call, request: ReadmitRequest) -> Result<ReadmitResponse, Status> {
    let (after, accounts) = (paging::token(&request.page_token)?.unwrap_or(0), call.accounts.clone());
    let read = call.store.read(move |sql| {
        let page = refusals::read_after(sql, after)?;
        let verify = |(id, request): &(i64, refusals::Request)| {
            let account = accounts.named(&request.account)?;
            let (verified, _) = accounts.verify(account, &request.body, &request.signature).ok()?;
            Some((*id, Arrival::readmitted(verified)))
        };
        let passed: Vec<_> = page.iter().filter_map(verify).collect();
        let still_refused = (page.len() - passed.len()) as u64;
        Ok((passed, still_refused, page.last().map(|(id, _)| id.to_string()).unwrap_or_default()))
    });
    let (passed, still_refused, next_page_token) = read.await?;
    let (ids, arrivals): (Vec<i64>, Vec<Arrival>) = passed.into_iter().unzip();

    // Stored first and removed second, so that a crash between the two loses nothing.
    let admissions = try_join_all(arrivals.into_iter().map(|arrival| call.store.append(arrival))).await?;
    let admitted = admissions.iter().filter(|admission| admission.is_new).count() as u64;
    let repeats = ids.len() as u64 - admitted;
    if !ids.is_empty() {
        let (actor, detail) = (call.actor(), format!("{admitted} new events, {repeats} repeats"));
        call.store
            .write(move |sql| {
                refusals::remove(sql, &ids).and_then(|()| actor.record(sql, "readmit", &detail))
            })
            .await?;
    }
    Ok(ReadmitResponse { admitted, repeats, still_refused, next_page_token })
}
