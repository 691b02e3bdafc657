//! `AdminService`: what operators call. Each topic has a module; this one only lists the calls.

mod deliveries;
mod events;
mod groups;

use tonic::{Request, Response, Status};
use waffo_proto::bridge::v1::admin_service_server::AdminService;
use waffo_proto::bridge::v1::*;

use super::Api;

macro_rules! calls {
    ($($topic:ident::$call:ident($request:ty) -> $response:ty;)+) => {
        #[tonic::async_trait]
        impl AdminService for Api {$(
            async fn $call(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                $topic::$call(self, request.into_inner()).await.map(Response::new)
            }
        )+}
    };
}

calls! {
    events::list_events(ListEventsRequest) -> ListEventsResponse;
    events::get_event(GetEventRequest) -> GetEventResponse;
    events::list_drift(ListDriftRequest) -> ListDriftResponse;

    groups::list_groups(ListGroupsRequest) -> ListGroupsResponse;
    groups::create_group(CreateGroupRequest) -> CreateGroupResponse;
    groups::update_group(UpdateGroupRequest) -> UpdateGroupResponse;
    groups::rewind_group(RewindGroupRequest) -> RewindGroupResponse;
    groups::delete_group(DeleteGroupRequest) -> DeleteGroupResponse;

    deliveries::list_deliveries(ListDeliveriesRequest) -> ListDeliveriesResponse;
    deliveries::get_delivery(GetDeliveryRequest) -> GetDeliveryResponse;
    deliveries::resend(ResendRequest) -> ResendResponse;
}
