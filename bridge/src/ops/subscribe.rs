//! Following the log with no group.

use futures_util::stream::{self, BoxStream};
use waffo_proto::bridge::v1::SubscribeRequest;
use waffo_proto::serving::EncodedSubscribeResponse;

use super::call::Call;
use super::{requests, statuses};
use crate::access::Scope;
use crate::error::{Error, Result};
use crate::log::Start;
use crate::stream::Subscription;

pub async fn subscribe(
    call: &Call,
    request: SubscribeRequest,
) -> Result<BoxStream<'static, Result<EncodedSubscribeResponse>>> {
    call.require(Scope::Read)?;
    call.require_direct_reading()?;
    let start = requests::start(request.start)?;
    let filter =
        call.stream_filter(request.accounts, request.kinds, request.statuses, request.include_history)?;
    let (pages, view) = (call.bridge.pages.clone(), call.view(request.include_raw));
    let growth = call.store().growth();
    let open = call.store().read(move |sql| {
        statuses::check(sql, &filter.current_statuses, &filter)?;
        let after = start.resolve(sql)?;
        let end = request.until_caught_up.then(|| Start::Latest.resolve(sql)).transpose()?;
        Ok(Subscription::new(pages, growth, after, end, filter, view))
    });
    let subscription = open.await?;
    call.guard(stream::try_unfold(
        (subscription, call.bridge.shutdown.clone()),
        |(mut subscription, shutdown)| async {
            let response =
                shutdown.run_until_cancelled(subscription.next()).await.ok_or(Error::ShuttingDown)??;
            Ok(response.map(|response| (response, (subscription, shutdown))))
        },
    ))
}
