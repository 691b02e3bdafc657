//! Following the log with no group.

use futures_util::stream::{self, BoxStream};
use waffo_proto::bridge::v1::SubscribeRequest;
use waffo_proto::serving::EncodedSubscribeResponse;

use super::call::Call;
use super::requests;
use crate::access::Scope;
use crate::error::{Error, Result};
use crate::stream::Subscription;

pub async fn subscribe(
    call: &Call,
    request: SubscribeRequest,
) -> Result<BoxStream<'static, Result<EncodedSubscribeResponse>>> {
    call.require(Scope::Read)?;
    call.outside_groups()?;
    let start = requests::start(request.start)?;
    let filter = call.consumer_filter(request.accounts, request.kinds)?;
    let (pages, view) = (call.bridge.pages.clone(), call.view(request.include_raw));
    let subscription = Subscription::open(call.store(), pages, start, filter, view).await?;
    call.guard(stream::try_unfold(
        (subscription, call.bridge.shutdown.clone()),
        |(mut subscription, shutdown)| async {
            let response =
                shutdown.run_until_cancelled(subscription.next()).await.ok_or(Error::ShuttingDown)??;
            Ok(Some((response, (subscription, shutdown))))
        },
    ))
}
