//! Listing damaged events, and passing over one.

use waffo_proto::bridge::v1::{
    DamagedEvent, ListDamageRequest, ListDamageResponse, PassOverRequest, PassOverResponse,
};

use super::call::Call;
use super::paging;
use crate::access::Scope;
use crate::clock;
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::groups::{self, Group};
use crate::log::damaged::{self, DamageRecord};
use crate::log::{self, Seq};

pub async fn list_damage(call: &Call, request: ListDamageRequest) -> Result<ListDamageResponse> {
    call.require(Scope::Admin)?;
    let (after, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    let read = move |sql: &mut Sql| {
        let mut records = damaged::list(sql, after.unwrap_or(Seq::START), limit + 1)?;
        let next_page_token = paging::finish(&mut records, limit, |last| last.damage.position.to_string());
        let events = records.into_iter().map(|record| describe(sql, record)).collect::<Result<_>>()?;
        Ok(ListDamageResponse { events, next_page_token })
    };
    call.store().read(read).await
}

pub async fn pass_over(call: &Call, request: PassOverRequest) -> Result<PassOverResponse> {
    call.require(Scope::Admin)?;
    let seq = Seq(request.position.try_into().unwrap_or(i64::MAX));
    // Outside the transaction, which SQLite would not commit after meeting a malformed page.
    let examine = move |sql: &mut Sql| {
        if seq == Seq::START || seq > log::head(sql)? {
            return Err(Error::NotFound("the log has no event at that position"));
        }
        let damage = damaged::examine(sql, seq)?.ok_or(Error::NotDamaged)?;
        let unrecorded = DamageRecord { damage, found_at: sql.now(), passed_over: false };
        let record = damaged::find(sql, seq)?.unwrap_or(unrecorded);
        Ok((damage, describe(sql, record)?))
    };
    let (damage, mut event) = call.store().read(examine).await?;
    if !request.dry_run && !event.passed_over {
        let actor = call.actor();
        let write = move |sql: &mut Sql| {
            damaged::pass_over(sql, damage)?;
            let now = sql.now();
            for group in Group::all(sql)? {
                groups::pass_over(sql, group.id, &[seq].into(), now)?;
            }
            actor.record(sql, "pass over", &damage.to_string())
        };
        call.store().write(write).await?;
        tracing::warn!(%damage, position = seq.0, "readers now pass over a damaged event");
        event.passed_over = true;
    }
    Ok(PassOverResponse { event: Some(event) })
}

fn describe(
    sql: &mut Sql,
    DamageRecord { damage, found_at, passed_over }: DamageRecord,
) -> Result<DamagedEvent> {
    let remains = damaged::remains(sql, Seq(damage.position))?;
    Ok(DamagedEvent {
        position: damage.position.unsigned_abs(),
        event_id: remains.as_ref().map(|event| event.id.to_string()).unwrap_or_default(),
        receive_time: remains.as_ref().map(|event| clock::to_timestamp(event.received_at)),
        entity_key: remains.map(|event| event.entity_key).unwrap_or_default(),
        find_time: Some(clock::to_timestamp(found_at)),
        passed_over,
    })
}
