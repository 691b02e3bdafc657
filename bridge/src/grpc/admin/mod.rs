//! `AdminService`: what operators call. Each topic has a module; this one lists the calls and their scopes.

mod audit;
mod deliveries;
mod erase;
mod events;
mod groups;
mod inquiries;
mod refusals;
mod reports;
mod resend;
mod tokens;

use tonic::{Request, Response, Status};
use waffo_proto::bridge::v1::admin_service_server::AdminService;
use waffo_proto::bridge::v1::*;

pub use self::resend::MOST_RESENT;
use super::Api;
use super::access::authorize;
use crate::rules::access::Scope;

macro_rules! calls {
    ($($scope:ident $topic:ident::$call:ident($request:ty) -> $response:ty;)+) => {
        #[tonic::async_trait]
        impl AdminService for Api {$(
            async fn $call(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                let call = authorize(&request, Scope::$scope)?;
                $topic::$call(&call, request.into_inner()).await.map(Response::new)
            }
        )+}
    };
}

calls! {
    Read events::list_events(ListEventsRequest) -> ListEventsResponse;
    Read events::get_event(GetEventRequest) -> GetEventResponse;
    Read reports::list_drift(ListDriftRequest) -> ListDriftResponse;
    Read reports::get_traffic(GetTrafficRequest) -> GetTrafficResponse;

    Read groups::list_groups(ListGroupsRequest) -> ListGroupsResponse;
    Admin groups::create_group(CreateGroupRequest) -> CreateGroupResponse;
    Admin groups::update_group(UpdateGroupRequest) -> UpdateGroupResponse;
    Admin groups::rewind_group(RewindGroupRequest) -> RewindGroupResponse;
    Admin groups::delete_group(DeleteGroupRequest) -> DeleteGroupResponse;

    Read deliveries::list_deliveries(ListDeliveriesRequest) -> ListDeliveriesResponse;
    Read deliveries::get_delivery(GetDeliveryRequest) -> GetDeliveryResponse;
    Resend resend::resend(ResendRequest) -> ResendResponse;

    Admin refusals::list_refusals(ListRefusalsRequest) -> ListRefusalsResponse;
    Admin refusals::readmit(ReadmitRequest) -> ReadmitResponse;
    Admin erase::erase(EraseRequest) -> EraseResponse;

    Reconcile inquiries::list_questions(ListQuestionsRequest) -> ListQuestionsResponse;
    Reconcile inquiries::admit_answer(AdmitAnswerRequest) -> AdmitAnswerResponse;

    Admin tokens::create_token(CreateTokenRequest) -> CreateTokenResponse;
    Admin tokens::list_tokens(ListTokensRequest) -> ListTokensResponse;
    Admin tokens::revoke_token(RevokeTokenRequest) -> RevokeTokenResponse;
    Admin audit::list_audit(ListAuditRequest) -> ListAuditResponse;
}
