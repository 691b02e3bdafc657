//! The audit log: what was changed, and with which token.

use waffo_proto::bridge::v1::{AuditRecord, ListAuditRequest, ListAuditResponse};

use super::call::Call;
use super::paging;
use crate::access::{AuditEntry, Scope, audit};
use crate::clock;
use crate::error::Result;

pub async fn list_audit(call: &Call, request: ListAuditRequest) -> Result<ListAuditResponse> {
    call.require(Scope::Admin)?;
    let (before, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    let mut records = call.store().read(move |sql| audit::list(sql, before, limit + 1)).await?;
    let next_page_token = paging::finish(&mut records, limit, |last| last.id.to_string());
    let describe = |AuditEntry { actor, action, detail, .. }| AuditRecord {
        time: Some(clock::to_timestamp(actor.at)),
        actor: actor.name,
        action,
        detail,
    };
    Ok(ListAuditResponse { records: records.into_iter().map(describe).collect(), next_page_token })
}
