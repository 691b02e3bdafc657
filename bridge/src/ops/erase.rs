//! Erasing personal and secret values, and lifting a user's erasure.

use waffo_proto::bridge::v1::{
    EraseRequest, EraseResponse, LiftErasureRequest, LiftErasureResponse, erase_request,
};

use super::call::Call;
use super::requests;
use crate::access::Scope;
use crate::db::Sql;
use crate::entities::erased_users::{self, Term};
use crate::error::{Error, Result};
use crate::privacy::Subject;

const MOST_KEYS_LISTED: usize = 1_000;

pub async fn erase(call: &Call, request: EraseRequest) -> Result<EraseResponse> {
    call.require(Scope::Admin)?;
    // A caller that hangs up must not leave it half done.
    tokio::spawn(carry_out(call.clone(), request)).await.map_err(Error::internal)?
}

async fn carry_out(call: Call, request: EraseRequest) -> Result<EraseResponse> {
    let subject = request.target.and_then(|target| match target {
        erase_request::Target::Entity(id) => requests::text(&id).map(Subject::Entity),
        erase_request::Target::UserId(id) => requests::text(&id).map(Subject::User),
    });
    let subject = subject.ok_or_else(|| Error::invalid("give an entity or a user id"))?;
    // A user id may mean different people in different accounts, so there the caller must choose.
    let accounts = match &subject {
        Subject::Entity(_) if request.accounts.is_empty() => call.accounts.names(),
        _ => call.chosen_accounts(request.accounts)?,
    };
    let eraser = &call.bridge.eraser;
    let find = || eraser.find(call.accounts.clone(), accounts.clone(), subject.clone());
    let (mut held, mut erased_user) = (find().await?, None);
    // A mistyped id must not blank a future customer.
    if let Subject::User(user) = &subject
        && !(request.dry_run || held.is_empty())
    {
        eraser.stick(&accounts, user).await?;
        // Again, for what came in the meantime.
        (held, erased_user) = (find().await?, Some(user.clone()));
    }
    let list = move |sql: &mut Sql| Ok((held.first_keys(sql, MOST_KEYS_LISTED)?, held));
    let (entity_keys, held) = call.store().read(list).await?;
    let response = EraseResponse {
        entity_keys,
        entities: held.entities.len() as u64,
        events: held.events as u64,
        refusals: held.refusals.len() as u64,
    };
    if !request.dry_run {
        eraser.erase(held, erased_user, call.actor()).await?;
    }
    Ok(response)
}

pub async fn lift_erasure(call: &Call, request: LiftErasureRequest) -> Result<LiftErasureResponse> {
    call.require(Scope::Admin)?;
    let user = requests::user_id(&request.user_id)?;
    let (accounts, actor) = (call.chosen_accounts(request.accounts)?, call.actor());
    let lift = move |sql: &mut Sql| {
        let mut lifted = Vec::new();
        for account in accounts {
            lifted.extend(erased_users::lift(sql, Term::of_user(&account, &user))?.then_some(account));
        }
        if lifted.is_empty() {
            return Err(Error::NotFound("no erased user has that id"));
        }
        actor.record(sql, "lift erasure", &format!("one user, in {}", lifted.join(", ")))
    };
    call.store().write(lift).await.map(|()| LiftErasureResponse {})
}
