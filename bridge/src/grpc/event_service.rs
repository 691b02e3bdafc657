//! `EventService`: what consumers call.

use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use waffo_proto::bridge::v1::event_service_server::EventService;
use waffo_proto::bridge::v1::*;

use super::status::invalid;
use super::{Api, consume, paging, requests};
use crate::delivery::present::View;
use crate::delivery::subscription::Subscription;
use crate::store::{Error, search};

#[tonic::async_trait]
impl EventService for Api {
    type SubscribeStream = BoxStream<'static, Result<SubscribeResponse, Status>>;
    type ConsumeStream = consume::Responses;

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
                let response =
                    shutdown.run_until_cancelled(subscription.next()).await.ok_or(Error::ShuttingDown)??;
                Ok(Some((response, (subscription, shutdown))))
            });
        Ok(Response::new(responses.boxed()))
    }

    async fn consume(
        &self,
        request: Request<Streaming<ConsumeRequest>>,
    ) -> Result<Response<Self::ConsumeStream>, Status> {
        Ok(Response::new(self.converse(request)))
    }

    async fn get_timeline(
        &self,
        request: Request<GetTimelineRequest>,
    ) -> Result<Response<GetTimelineResponse>, Status> {
        let request = request.into_inner();
        let id = requests::text(&request.id).ok_or_else(|| invalid("an id is required"))?;
        let (filter, after) =
            (self.search_filter(request.accounts, Vec::new())?, paging::token(&request.page_token)?);
        self.store.catch_up().await?;
        let read = self.store.read(move |sql| {
            Ok(paging::events(search::timeline(sql, &id, &filter, after)?, View::default()))
        });
        let (events, next_page_token) = read.await?;
        Ok(Response::new(GetTimelineResponse { events, next_page_token }))
    }
}
