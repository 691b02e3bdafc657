//! The gRPC front: each method reads its request, calls one operation, and returns the answer.
//!
//! [`connect`] lets plain HTTP clients call the same methods.

mod admin_service;
mod connect;
mod credentials;
mod event_service;
mod status;

use std::sync::Arc;

use axum::{Router, middleware};
use tonic::service::Routes;
use tonic_health::pb::health_server::{Health, HealthServer};
use waffo_proto::bridge::v1::admin_service_server::{self, AdminServiceServer};
use waffo_proto::serving::event_service_server::EventServiceServer;

use self::admin_service::AdminFront;
use self::connect::Adapter;
use self::event_service::EventFront;
use crate::limits::LARGEST_BODY;
use crate::ops::Bridge;
use crate::web_origin::OwnNames;

/// Health and reflection need no token, and are asked only for names.
const LARGEST_ANONYMOUS_MESSAGE: usize = 1 << 10;
const LARGEST_EVENT_REQUEST: usize = 4 << 20;
/// An answer to an inquiry can be as large as a webhook.
const LARGEST_ADMIN_REQUEST: usize = LARGEST_BODY + (1 << 20);

/// The bridge's services, with health and both versions of reflection.
pub fn routes(
    bridge: &Arc<Bridge>,
    names: OwnNames,
    health: HealthServer<impl Health>,
) -> anyhow::Result<Router> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(waffo_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let ours =
        Routes::new(EventServiceServer::new(EventFront).max_decoding_message_size(LARGEST_EVENT_REQUEST))
            .add_service(AdminServiceServer::new(AdminFront).max_decoding_message_size(LARGEST_ADMIN_REQUEST))
            .into_axum_router()
            .route_layer(middleware::from_fn_with_state(bridge.clone(), credentials::authenticate));
    Ok(Routes::from(ours)
        .add_service(health.max_decoding_message_size(LARGEST_ANONYMOUS_MESSAGE))
        .add_service(reflection().build_v1()?.max_decoding_message_size(LARGEST_ANONYMOUS_MESSAGE))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(LARGEST_ANONYMOUS_MESSAGE))
        .prepare()
        .into_axum_router()
        .layer(middleware::from_fn_with_state(Arc::new(Adapter::new(bridge.clone(), names)), connect::adapt)))
}

fn largest_request(service: &str) -> usize {
    if service == admin_service_server::SERVICE_NAME { LARGEST_ADMIN_REQUEST } else { LARGEST_EVENT_REQUEST }
}
