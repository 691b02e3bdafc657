//! The gRPC services: they check requests, call the store or delivery, and shape the answers.

mod admin;
mod consume;
mod event_service;
mod paging;
mod requests;
mod status;

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use waffo_proto::bridge::v1::admin_service_server::AdminServiceServer;
use waffo_proto::bridge::v1::event_service_server::EventServiceServer;

use crate::delivery::dispatcher::Dispatcher;
use crate::store::Store;

/// What every call can reach.
#[derive(Clone)]
pub struct Api {
    pub dispatcher: Dispatcher,
    pub store: Store,
    pub accounts: BTreeSet<String>,
    pub shutdown: CancellationToken,
}

/// The bridge's services, with both versions of reflection.
pub fn routes(api: &Arc<Api>) -> anyhow::Result<Routes> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(waffo_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(Routes::new(EventServiceServer::from_arc(api.clone()))
        .add_service(AdminServiceServer::from_arc(api.clone()))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?))
}
