//! A running `waffo-bridge serve`, and the ways into it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use tokio::process::Command;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::{Event, GetTimelineRequest, SubscribeRequest};

use crate::body::Body;
use crate::event::order_id;
use crate::http::{Reply, http_client};
use crate::patience::soon;
use crate::process::{Process, cli};
use crate::setup::Setup;
use crate::subscriber::{Subscriber, earliest};
use crate::waffo::{WEBHOOK_PATH, Waffo};

/// A bridge that has said it is ready.
pub struct Bridge {
    pub process: Process,
    /// Start this again for a restart on the same store.
    pub setup: Setup,
    pub webhook_addr: SocketAddr,
    pub grpc_addr: SocketAddr,
    pub admin_addr: SocketAddr,
}

impl Setup {
    /// Runs `serve`, and does not wait for it to be ready.
    pub fn spawn(&self) -> Process {
        Process::spawn(&mut self.serve())
    }

    pub async fn start(&self) -> Bridge {
        let process = self.spawn();
        let ready = log_line(&process, "ready", &[]).await;
        let addr = |name: &str| ready[name].as_str().and_then(|addr| addr.parse().ok()).expect("an address");
        Bridge {
            process,
            setup: self.clone(),
            webhook_addr: addr("webhook_addr"),
            grpc_addr: addr("grpc_addr"),
            admin_addr: addr("admin_addr"),
        }
    }
}

impl Bridge {
    /// One account and an empty store.
    pub async fn start() -> Self {
        Setup::one_account().start().await
    }

    pub fn waffo(&self) -> Waffo {
        self.waffo_at(WEBHOOK_PATH)
    }

    pub fn waffo_at(&self, path: &str) -> Waffo {
        Waffo::new(format!("http://{}{path}", self.webhook_addr))
    }

    /// A new gRPC connection, with stock limits.
    pub async fn channel(&self) -> Channel {
        let endpoint = Endpoint::from_shared(format!("http://{}", self.grpc_addr)).expect("a valid URL");
        soon("a gRPC connection", endpoint.connect()).await.expect("a gRPC listener")
    }

    pub async fn subscribe(&self, request: SubscribeRequest) -> Subscriber {
        self.try_subscribe(request).await.expect("a subscription")
    }

    pub async fn try_subscribe(&self, request: SubscribeRequest) -> Result<Subscriber, Status> {
        Subscriber::open(self.channel().await, request).await
    }

    /// The whole log of a bridge with one account.
    ///
    /// A stream has no end, so this appends a marker and reads up to it. That shows what is absent
    /// without a wait. Markers are left out of the result.
    pub async fn events(&self) -> Vec<Event> {
        static MARKERS: AtomicU64 = AtomicU64::new(0);
        let marker = format!("marker-{}", MARKERS.fetch_add(1, Ordering::Relaxed));
        self.waffo().deliver(Body::payment(&marker).remove("/result/merchantInfo")).await;
        let mut subscriber = self.subscribe(SubscribeRequest { include_raw: true, ..earliest() }).await;
        let mut events = subscriber.until(&marker).await;
        events.retain(|event| !order_id(event).starts_with("marker-"));
        events
    }

    /// Every page of an id's timeline. No accounts means all.
    pub async fn timeline(&self, id: &str, accounts: &[&str]) -> Vec<Event> {
        let (mut client, mut events) = (EventServiceClient::new(self.channel().await), Vec::new());
        let (all_accounts, accounts) =
            (accounts.is_empty(), accounts.iter().map(ToString::to_string).collect());
        let mut request =
            GetTimelineRequest { id: id.to_owned(), accounts, all_accounts, ..Default::default() };
        loop {
            let page = soon("a timeline", client.get_timeline(request.clone())).await;
            let page = page.expect("a page").into_inner();
            events.extend(page.events);
            if page.next_page_token.is_empty() {
                return events;
            }
            request.page_token = page.next_page_token;
        }
    }

    /// `waffo-bridge ARGS`, pointed at this bridge.
    pub fn cli(&self, args: &[&str]) -> Command {
        let mut command = cli(args);
        command.arg(format!("--grpc-addr={}", self.grpc_addr));
        command
    }

    /// Fetches `path` from one of this bridge's HTTP listeners.
    pub async fn get(&self, addr: SocketAddr, path: &str) -> Reply {
        Reply::to(http_client().get(format!("http://{addr}{path}"))).await.expect("an HTTP reply")
    }

    /// How many of an account's requests had this outcome, by `/metrics`.
    pub async fn requests(&self, account: &str, outcome: &str) -> u64 {
        let series = format!("waffo_bridge_requests_total{{account=\"{account}\",outcome=\"{outcome}\"}} ");
        let metrics = self.get(self.admin_addr, "/metrics").await;
        assert_eq!(metrics.status, 200);
        let count = metrics.body.lines().find_map(|line| line.strip_prefix(&series));
        count.ok_or(&series).expect("a series of that name").parse().expect("a whole number")
    }

    /// Waits for a log line with this message and these fields.
    pub async fn logged(&self, message: &str, fields: &[(&str, &str)]) -> Value {
        log_line(&self.process, message, fields).await
    }
}

async fn log_line(process: &Process, message: &str, fields: &[(&str, &str)]) -> Value {
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap_or_default();
    let wanted = |line: &str| {
        let line = parse(line);
        line["message"] == message && fields.iter().all(|(name, value)| line[name] == *value)
    };
    parse(&process.logged(wanted).await)
}
