//! Erasing personal and secret values.

use tonic::Status;
use waffo_proto::bridge::v1::{EraseRequest, EraseResponse, erase_request};

use crate::delivery::pages;
use crate::grpc::status::{internal, invalid};
use crate::grpc::{Call, requests};
use crate::store::erase::Target;

const MOST_KEYS_LISTED: usize = 1_000;

pub async fn erase(call: &Call, request: EraseRequest) -> Result<EraseResponse, Status> {
    let target = request.target.and_then(|target| match target {
        erase_request::Target::Entity(id) => requests::text(&id).map(Target::Entity),
        erase_request::Target::UserId(id) => requests::text(&id).map(Target::User),
    });
    let target = target.ok_or_else(|| invalid("give an entity or a user id"))?;
    // A user id may mean different people in different accounts, so there the caller must choose.
    let accounts = match &target {
        Target::Entity(_) if request.accounts.is_empty() => call.accounts.names(),
        _ => call.consumer_filter(request.accounts, Vec::new())?.accounts,
    };
    let plan = call.store.plan_erasure(call.accounts.clone(), accounts, target).await?;
    let response = EraseResponse {
        entity_keys: plan.entities.values().take(MOST_KEYS_LISTED).cloned().collect(),
        entities: plan.entities.len() as u64,
        events: plan.events as u64,
        refusals: plan.refusals.len() as u64,
    };
    if !request.dry_run {
        // A caller that hangs up must not leave it half done.
        let (store, actor) = (call.store.clone(), call.actor());
        tokio::spawn(async move { store.erase(plan, actor).await }).await.map_err(internal)??;
        // Subscribers share pages for a moment, and one made before the erasure still holds the values.
        tokio::time::sleep(pages::LIFETIME).await;
    }
    Ok(response)
}
