//! `EventService`: what consumers call.

use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use waffo_proto::bridge::v1::event_service_server::EventService;
use waffo_proto::bridge::v1::*;

use super::{Api, requests, status};
use crate::delivery::present::View;
use crate::delivery::subscription::Subscription;

#[tonic::async_trait]
impl EventService for Api {
    type SubscribeStream = BoxStream<'static, Result<SubscribeResponse, Status>>;
    type ConsumeStream = BoxStream<'static, Result<ConsumeResponse, Status>>;

    async fn subscribe(
        &self,
        request: Request<SubscribeRequest>,
    ) -> Result<Response<Self::SubscribeStream>, Status> {
        let request = request.into_inner();
        let start = requests::start(request.start)?;
        let filter = self.consumer_filter(request.accounts, request.kinds)?;
        let view = View { include_raw: request.include_raw };
        let subscription = Subscription::open(self.store.clone(), start, filter, view).await?;
        let responses =
            stream::try_unfold((subscription, self.shutdown.clone()), |(mut subscription, shutdown)| async {
                let response = shutdown
                    .run_until_cancelled(subscription.next())
                    .await
                    .ok_or_else(status::shutting_down)??;
                Ok(Some((response, (subscription, shutdown))))
            });
        Ok(Response::new(responses.boxed()))
    }

    async fn consume(
        &self,
        _: Request<Streaming<ConsumeRequest>>,
    ) -> Result<Response<Self::ConsumeStream>, Status> {
        Err(Status::unimplemented("this bridge has no groups"))
    }

    async fn get_timeline(
        &self,
        _: Request<GetTimelineRequest>,
    ) -> Result<Response<GetTimelineResponse>, Status> {
        Err(Status::unimplemented("this bridge has no timelines"))
    }
}
