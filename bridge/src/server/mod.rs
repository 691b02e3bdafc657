//! Puts the parts together: opens the store, binds the three listeners, and stops them in order.

mod health;
mod http;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use axum::Router;
use axum::routing::{any, get};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;

use crate::accounts::Accounts;
use crate::delivery::dispatcher::Dispatcher;
use crate::grpc::{self, Api};
use crate::intake::{self, Intake};
use crate::metrics::Metrics;
use crate::store::{Closed, Location, Store, log};

/// How long requests and streams get to finish. A frozen reader never will.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);
const KEEPALIVE: Duration = Duration::from_secs(20);

pub struct Settings {
    pub store: Location,
    pub accounts: Accounts,
    pub webhook_addr: String,
    pub grpc_addr: String,
    pub admin_addr: String,
}

/// A bridge that is serving.
pub struct Server {
    pub webhook_addr: SocketAddr,
    pub grpc_addr: SocketAddr,
    pub admin_addr: SocketAddr,
    shutdown: CancellationToken,
    listeners: JoinSet<()>,
    background: JoinSet<()>,
    store_closed: Closed,
}

impl Server {
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let (store, store_closed) = Store::open(&settings.store).await?;
        let accounts = Arc::new(settings.accounts);
        check_no_account_is_forgotten(&store, &accounts).await?;

        let (webhook_listener, webhook_addr) = bind("webhooks", &settings.webhook_addr).await?;
        let (grpc_listener, grpc_addr) = bind("gRPC", &settings.grpc_addr).await?;
        let (admin_listener, admin_addr) = bind("admin requests", &settings.admin_addr).await?;
        ensure!(
            grpc_addr.ip().is_loopback(),
            "gRPC has no tokens, so it serves loopback only, and not {grpc_addr}"
        );

        store.adopt_schemas(&accounts).await?;

        let shutdown = CancellationToken::new();
        let dispatcher = Dispatcher::new(store.clone(), shutdown.clone());
        let metrics = Arc::new(Metrics::default());
        let api = Arc::new(Api {
            dispatcher: dispatcher.clone(),
            store: store.clone(),
            accounts: accounts.names(),
            shutdown: shutdown.clone(),
        });
        let intake = Arc::new(Intake::new(accounts, store.clone(), metrics.clone()));
        let webhooks = health::routes(&store).fallback_service(any(intake::handle).with_state(intake));
        let admin = health::routes(&store).merge(metrics_route(metrics));
        let (reporter, health_service) = tonic_health::server::health_reporter();
        let grpc = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(KEEPALIVE))
            .add_routes(grpc::routes(&api)?.add_service(health_service))
            .serve_with_incoming_shutdown(
                TcpIncoming::from(grpc_listener).with_nodelay(Some(true)),
                shutdown.clone().cancelled_owned(),
            );

        let mut listeners = JoinSet::new();
        listeners.spawn(http::serve(webhook_listener, webhooks, shutdown.clone()));
        listeners.spawn(http::serve(admin_listener, admin, shutdown.clone()));
        listeners.spawn(async {
            if let Err(error) = grpc.await {
                tracing::error!(%error, "the gRPC server failed");
            }
        });
        let (stopping, groups) = (shutdown.clone(), dispatcher.clone());
        listeners.spawn(async move {
            stopping.cancelled().await;
            groups.finished().await;
        });
        let mut background = JoinSet::new();
        background.spawn(store.clone().follow_replicas());
        background.spawn(dispatcher.keep_up());
        background.spawn(store.clone().keep_indexed());
        background.spawn(health::monitor(store, reporter));
        Ok(Self { webhook_addr, grpc_addr, admin_addr, shutdown, listeners, background, store_closed })
    }

    /// Takes no more requests, finishes those in flight, and closes the store.
    pub async fn stop(mut self) {
        self.shutdown.cancel();
        self.background.shutdown().await;
        let _ = timeout(SHUTDOWN_GRACE, self.listeners.join_all()).await;
        // Everything acknowledged is durable already; a clean close only tidies the files.
        let _ = timeout(Duration::from_secs(1), self.store_closed).await;
    }
}

async fn bind(purpose: &str, addr: &str) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listener =
        TcpListener::bind(addr).await.with_context(|| format!("cannot listen for {purpose} on {addr}"))?;
    let bound = listener.local_addr()?;
    Ok((listener, bound))
}

/// An account's name is part of every id, so under a new name every repeat would be a new event.
async fn check_no_account_is_forgotten(store: &Store, accounts: &Accounts) -> anyhow::Result<()> {
    let configured = accounts.names();
    if let Some(name) = store.read(log::accounts).await?.iter().find(|name| !configured.contains(*name)) {
        bail!(
            "the store holds events for account `{name}`, which the config lacks. A renamed account forgets what it \
             has seen: restore the name, or list it in `retired_accounts`"
        );
    }
    Ok(())
}

fn metrics_route(metrics: Arc<Metrics>) -> Router {
    const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let render = move || ([("content-type", CONTENT_TYPE)], metrics.render().unwrap_or_default());
    Router::new().route("/metrics", get(move || std::future::ready(render())))
}
