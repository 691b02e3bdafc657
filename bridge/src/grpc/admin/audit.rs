//! The audit log: what was changed, and with which token.

use tonic::Status;
use waffo_proto::bridge::v1::{AuditRecord, ListAuditRequest, ListAuditResponse};

use crate::clock::to_timestamp;
use crate::grpc::{Call, paging};
use crate::store::audit;

pub async fn list_audit(call: &Call, request: ListAuditRequest) -> Result<ListAuditResponse, Status> {
    let (before, limit) = (paging::token(&request.page_token)?, paging::size(request.page_size)?);
    let mut records = call.store.read(move |sql| audit::list(sql, before, limit + 1)).await?;
    let next_page_token = paging::finish(&mut records, limit, |last| last.id.to_string());
    let describe = |audit::Record { actor, action, detail, .. }| AuditRecord {
        time: Some(to_timestamp(actor.at)),
        actor: actor.name,
        action,
        detail,
    };
    Ok(ListAuditResponse { records: records.into_iter().map(describe).collect(), next_page_token })
}
