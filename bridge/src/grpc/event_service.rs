//! `EventService`: what consumers call.

use std::net::SocketAddr;

use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use tonic::{Request, Response, Status, Streaming};
use waffo_proto::bridge::v1::*;
use waffo_proto::serving::EncodedSubscribeResponse;
use waffo_proto::serving::event_service_server::EventService;

use super::credentials;
use crate::error::Result;
use crate::ops;

pub struct EventFront;

#[tonic::async_trait]
impl EventService for EventFront {
    type SubscribeStream = BoxStream<'static, Result<EncodedSubscribeResponse, Status>>;
    type ExportStream = BoxStream<'static, Result<ExportResponse, Status>>;
    type ConsumeStream = BoxStream<'static, Result<ConsumeResponse, Status>>;

    async fn subscribe(
        &self,
        request: Request<SubscribeRequest>,
    ) -> Result<Response<Self::SubscribeStream>, Status> {
        let (call, message) = credentials::split(request)?;
        Ok(Response::new(ops::subscribe(&call, message).await?.err_into().boxed()))
    }

    async fn export(&self, request: Request<ExportRequest>) -> Result<Response<Self::ExportStream>, Status> {
        let (call, message) = credentials::split(request)?;
        Ok(Response::new(ops::export(&call, message)?.err_into().boxed()))
    }

    async fn consume(
        &self,
        request: Request<Streaming<ConsumeRequest>>,
    ) -> Result<Response<Self::ConsumeStream>, Status> {
        let peer = request.extensions().get::<SocketAddr>().map(SocketAddr::to_string).unwrap_or_default();
        let (call, messages) = credentials::split(request)?;
        Ok(Response::new(ops::consume(&call, peer, messages.boxed())?))
    }

    async fn get_timeline(
        &self,
        request: Request<GetTimelineRequest>,
    ) -> Result<Response<GetTimelineResponse>, Status> {
        let (call, message) = credentials::split(request)?;
        Ok(Response::new(ops::get_timeline(&call, message).await?))
    }

    async fn get_entity(
        &self,
        request: Request<GetEntityRequest>,
    ) -> Result<Response<GetEntityResponse>, Status> {
        let (call, message) = credentials::split(request)?;
        Ok(Response::new(ops::get_entity(&call, message).await?))
    }

    async fn list_entities(
        &self,
        request: Request<ListEntitiesRequest>,
    ) -> Result<Response<ListEntitiesResponse>, Status> {
        let (call, message) = credentials::split(request)?;
        Ok(Response::new(ops::list_entities(&call, message).await?))
    }
}
