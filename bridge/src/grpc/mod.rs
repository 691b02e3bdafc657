//! The gRPC services: they check requests, call the store or delivery, and shape the answers.

mod access;
mod admin;
mod consume;
mod event_service;
mod filters;
mod paging;
mod requests;
mod status;

use std::sync::Arc;

use axum::{Router, middleware};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::pb::health_server::{Health, HealthServer};
use waffo_proto::bridge::v1::admin_service_server::AdminServiceServer;
use waffo_proto::serving::event_service_server::EventServiceServer;

pub use self::access::Call;
pub use self::admin::MOST_RESENT;
pub use self::filters::{event_types, kinds};
pub use self::paging::LARGEST_PAGE;
use crate::accounts::Accounts;
use crate::delivery::dispatcher::Dispatcher;
use crate::delivery::pages::Pages;
use crate::intake::LARGEST_BODY;
use crate::store::Store;
use crate::store::tokens::Revocations;

/// Each open stream can hold a few MiB.
const MOST_STREAMS: usize = 512;
/// Health and reflection need no token, and are asked only for names.
const LARGEST_ANONYMOUS_MESSAGE: usize = 1 << 10;
/// An answer to an inquiry can be as large as a webhook.
const LARGEST_ADMIN_REQUEST: usize = LARGEST_BODY + (1 << 20);

/// The services. All that they do goes through a [`Call`].
pub struct Api {
    pub dispatcher: Dispatcher,
    store: Store,
    pages: Pages,
    accounts: watch::Receiver<Arc<Accounts>>,
    shutdown: CancellationToken,
    /// Only if the store had no tokens at start-up, and so the listeners are on loopback.
    open_to_anybody: bool,
    revocations: watch::Sender<Revocations>,
    streams: Arc<Semaphore>,
}

impl Api {
    pub fn new(
        store: Store,
        accounts: watch::Receiver<Arc<Accounts>>,
        shutdown: CancellationToken,
        open_to_anybody: bool,
    ) -> Self {
        Self {
            dispatcher: Dispatcher::new(store.clone(), shutdown.clone()),
            pages: Pages::new(store.clone()),
            store,
            accounts,
            shutdown,
            open_to_anybody,
            revocations: watch::Sender::default(),
            streams: Semaphore::new(MOST_STREAMS).into(),
        }
    }
}

/// The bridge's services, with health and both versions of reflection.
pub fn routes(api: &Arc<Api>, health: HealthServer<impl Health>) -> anyhow::Result<Router> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(waffo_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let ours = Routes::new(EventServiceServer::from_arc(api.clone()))
        .add_service(
            AdminServiceServer::from_arc(api.clone()).max_decoding_message_size(LARGEST_ADMIN_REQUEST),
        )
        .into_axum_router()
        .route_layer(middleware::from_fn_with_state(api.clone(), access::turn_away_strangers));
    Ok(Routes::from(ours)
        .add_service(health.max_decoding_message_size(LARGEST_ANONYMOUS_MESSAGE))
        .add_service(reflection().build_v1()?.max_decoding_message_size(LARGEST_ANONYMOUS_MESSAGE))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(LARGEST_ANONYMOUS_MESSAGE))
        .prepare()
        .into_axum_router())
}
