//! Exporting the movements of money.

use std::collections::BTreeSet;

use futures_util::stream::{self, BoxStream, StreamExt};
use waffo_proto::bridge::v1::{ExportRequest, ExportResponse, TimeRange};

use super::call::Call;
use super::{filters, requests};
use crate::access::Scope;
use crate::error::{Error, Result};
use crate::export::{RowType, Selection, row_types};

pub fn export(call: &Call, request: ExportRequest) -> Result<BoxStream<'static, Result<ExportResponse>>> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let known = row_types().into_iter().map(|row_type| row_type.name).collect();
    let types = filters::among("type", request.types, known, &BTreeSet::new())?;
    let filter = call.consumer_filter(request.accounts, source_kinds(call, &types)?)?;
    let range = requests::time_range(Some(TimeRange { start_time: request.since, end_time: request.until }))?;
    let responses = call.bridge.exporter.start(Selection { filter, types, range })?.boxed();
    call.guard(stream::try_unfold(
        (responses, call.bridge.shutdown.clone()),
        |(mut responses, shutdown)| async {
            let response = shutdown.run_until_cancelled(responses.next()).await.ok_or(Error::ShuttingDown)?;
            Ok(response.transpose()?.map(|response| (response, (responses, shutdown))))
        },
    ))
}

/// The kinds that `types` are made from. To read only those that the token allows would give short totals
/// that look whole, so a token that lacks one is refused.
fn source_kinds(call: &Call, types: &BTreeSet<String>) -> Result<Vec<String>> {
    let limit = &call.grant.kinds;
    let sources = |row_type: &RowType| Vec::from_iter(row_type.sources.iter().map(ToString::to_string));
    let all = row_types();
    let wanted = all.iter().filter(|row_type| types.is_empty() || types.contains(&row_type.name));
    let needed = BTreeSet::from_iter(wanted.flat_map(sources));
    if limit.is_empty() || needed.is_subset(limit) {
        return Ok(needed.into_iter().collect());
    }
    let lacking = Vec::from_iter(needed.difference(limit).cloned()).join(", ");
    let whole = all.iter().filter(|row_type| sources(row_type).iter().all(|kind| limit.contains(kind)));
    let advice = match Vec::from_iter(whole.map(|row_type| row_type.name.as_str())).join(",") {
        names if names.is_empty() => "it can export no type whole".to_owned(),
        names => format!("choose, in the request or with --type, among {names}"),
    };
    Err(Error::denied(format!("the totals would be short, since the token may not read {lacking}; {advice}")))
}
