//! `EventService`: what consumers call.

use futures_util::stream::{self, BoxStream};
use tonic::{Request, Response, Status, Streaming};
use waffo_proto::bridge::v1::*;
use waffo_proto::serving::EncodedSubscribeResponse;
use waffo_proto::serving::event_service_server::EventService;

use super::access::authorize;
use super::status::invalid;
use super::{Api, consume, paging, requests};
use crate::delivery::subscription::Subscription;
use crate::rules::access::Scope;
use crate::store::{Error, search};

#[tonic::async_trait]
impl EventService for Api {
    type SubscribeStream = BoxStream<'static, Result<EncodedSubscribeResponse, Status>>;
    type ConsumeStream = consume::Responses;

    async fn subscribe(
        &self,
        request: Request<SubscribeRequest>,
    ) -> Result<Response<Self::SubscribeStream>, Status> {
        let call = authorize(&request, Scope::Read)?;
        call.outside_groups()?;
        let request = request.into_inner();
        let start = requests::start(request.start)?;
        let filter = call.consumer_filter(request.accounts, request.kinds)?;
        let view = call.view(request.include_raw);
        let subscription = Subscription::open(&call.store, self.pages.clone(), start, filter, view).await?;
        let responses =
            stream::try_unfold((subscription, self.shutdown.clone()), |(mut subscription, shutdown)| async {
                let response =
                    shutdown.run_until_cancelled(subscription.next()).await.ok_or(Error::ShuttingDown)??;
                Ok(Some((response, (subscription, shutdown))))
            });
        Ok(Response::new(self.guard(&call, responses)?))
    }

    async fn consume(
        &self,
        request: Request<Streaming<ConsumeRequest>>,
    ) -> Result<Response<Self::ConsumeStream>, Status> {
        let call = authorize(&request, Scope::Read).and(authorize(&request, Scope::Consume))?;
        Ok(Response::new(self.guard(&call, call.clone().converse(request))?))
    }

    async fn get_timeline(
        &self,
        request: Request<GetTimelineRequest>,
    ) -> Result<Response<GetTimelineResponse>, Status> {
        let call = authorize(&request, Scope::Read)?;
        call.outside_groups()?;
        let request = request.into_inner();
        let id = requests::text(&request.id).ok_or_else(|| invalid("an id is required"))?;
        let filter = match (request.all_accounts, request.accounts.is_empty()) {
            (false, _) => call.consumer_filter(request.accounts, Vec::new())?,
            (true, true) => call.search_filter(Vec::new(), Vec::new())?,
            (true, false) => return Err(invalid("give either accounts or all_accounts")),
        };
        let after = paging::token(&request.page_token)?;
        let limit = if request.page_size == 0 { usize::MAX } else { paging::size(request.page_size)? };
        let view = call.view(false);
        call.store.catch_up().await?;
        let read = call
            .store
            .read(move |sql| Ok(paging::events(search::timeline(sql, &id, &filter, after, limit)?, view)));
        let (events, next_page_token) = read.await?;
        Ok(Response::new(GetTimelineResponse { events, next_page_token }))
    }
}
