//! Erasing personal and secret values.

use waffo_proto::bridge::v1::{EraseRequest, EraseResponse, erase_request};

use super::call::Call;
use super::requests;
use crate::access::Scope;
use crate::error::{Error, Result};
use crate::privacy::ErasureTarget;

const MOST_KEYS_LISTED: usize = 1_000;

pub async fn erase(call: &Call, request: EraseRequest) -> Result<EraseResponse> {
    call.require(Scope::Admin)?;
    let target = request.target.and_then(|target| match target {
        erase_request::Target::Entity(id) => requests::text(&id).map(ErasureTarget::Entity),
        erase_request::Target::UserId(id) => requests::text(&id).map(ErasureTarget::User),
    });
    let target = target.ok_or_else(|| Error::invalid("give an entity or a user id"))?;
    // A user id may mean different people in different accounts, so there the caller must choose.
    let accounts = match &target {
        ErasureTarget::Entity(_) if request.accounts.is_empty() => call.accounts.names(),
        _ => call.consumer_filter(request.accounts, Vec::new())?.accounts,
    };
    let plan = call.bridge.eraser.plan(call.accounts.clone(), accounts, target).await?;
    let response = EraseResponse {
        entity_keys: plan.entities.values().take(MOST_KEYS_LISTED).cloned().collect(),
        entities: plan.entities.len() as u64,
        events: plan.events as u64,
        refusals: plan.refusals.len() as u64,
    };
    if !request.dry_run {
        // A caller that hangs up must not leave it half done.
        let (eraser, actor) = (call.bridge.eraser.clone(), call.actor());
        tokio::spawn(async move { eraser.erase(plan, actor).await }).await.map_err(Error::internal)??;
    }
    Ok(response)
}
