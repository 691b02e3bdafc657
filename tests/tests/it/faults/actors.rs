//! Waffo, the readers, the group's members and the push's endpoint. They carry on through every fault, and note what they see.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::http::StatusCode;
use fastrand::Rng;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::{Event, Join};
use waffo_tests::{Body, Member, Posted, Subscriber, Waffo, after, earliest, joining, order_id};

use super::history::{Entry, History, Step};
use crate::fixtures::{event, renewal};

pub const GROUP: &str = "shop";
pub const PUSH: &str = "pushed";
/// Waffo's waits between its eight attempts, in seconds. Here they pass 5,000 times as fast.
const WAFFO_WAITS: [u64; 7] = [30, 60, 240, 1_800, 14_400, 28_800, 28_800];
const WAFFO_PATIENCE: Duration = Duration::from_secs(3);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);
const KEYS: usize = 16;

/// What the actors share. The addresses outlive the replicas behind them.
pub struct Scene {
    pub webhooks: Vec<Waffo>,
    pub grpc: Vec<SocketAddr>,
    /// Drops every consumer's connection, with whatever it held.
    pub kill_consumers: Notify,
    pub history: Mutex<History>,
}

pub fn entry(event: &Event) -> Entry {
    Entry { order: order_id(event).into(), id: event.id.clone(), key: event.ordering_key.clone() }
}

impl Scene {
    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().expect("no panic under the lock")
    }

    /// A notification that was never sent before, and its order id.
    pub fn new_event(&self) -> (String, Body) {
        let mut history = self.history();
        let number = history.sent.len();
        let order = format!("A{number}");
        history.sent.insert(order.clone());
        (order.clone(), renewal(&order, &format!("S{}", number % KEYS)))
    }

    /// One attempt. Returns whether it was acknowledged.
    pub async fn attempt(&self, replica: usize, order: &str, body: &str) -> bool {
        let acknowledged = self.webhooks[replica].attempt(body).await;
        if acknowledged {
            self.history().acknowledged.insert(order.into());
        }
        acknowledged
    }

    /// Sends until `stop`, and then until each notification is acknowledged or given up.
    pub async fn play_waffo(self: Arc<Self>, mut random: Rng, stop: Arc<Notify>) {
        let mut notifications = JoinSet::new();
        while timeout(Duration::from_millis(random.u64(..120)), stop.notified()).await.is_err() {
            let (order, body) = self.new_event();
            if random.u8(..4) == 0 {
                let respaced = format!("{:#}", body.0);
                notifications.spawn(self.clone().notify(order.clone(), respaced, random.fork()));
            }
            notifications.spawn(self.clone().notify(order, body.to_string(), random.fork()));
        }
        notifications.join_all().await;
    }

    async fn notify(self: Arc<Self>, order: String, body: String, mut random: Rng) {
        for wait in std::iter::once(0).chain(WAFFO_WAITS) {
            sleep(Duration::from_secs(wait) / 5_000).await;
            let attempt = self.attempt(random.usize(..self.webhooks.len()), &order, &body);
            if timeout(WAFFO_PATIENCE, attempt).await == Ok(true) {
                return;
            }
        }
    }

    /// Follows the log for ever, resuming from its cursor on any replica.
    pub async fn play_reader(self: Arc<Self>, reader: usize, mut random: Rng) {
        let mut cursor: Option<String> = None;
        loop {
            let session = async {
                let request = cursor.as_deref().map_or_else(earliest, after);
                let mut subscriber = Subscriber::open(self.channel(&mut random), request).await?;
                loop {
                    let event = subscriber.try_next().await?;
                    self.history().readers[reader].push(entry(&event));
                    cursor = Some(event.cursor);
                }
            };
            if self.until_killed(session).await.is_some_and(|status| status.code() == Code::OutOfRange) {
                self.history().refused_cursors.extend(cursor);
                return;
            }
        }
    }

    /// Works for the group for ever. It fails now and then, and always on one event in a hundred.
    pub async fn play_member(self: Arc<Self>, mut random: Rng) {
        loop {
            let session = async {
                let join = Action::Join(Join { max_in_flight: 4, ..joining(GROUP) });
                let mut member = Member::open(self.channel(&mut random), join).await?;
                loop {
                    let delivery = member.try_next().await?;
                    let order = order_id(event(&delivery));
                    self.history().steps.push(Step::Received(order.into()));
                    sleep(Duration::from_millis(random.u64(..10))).await;
                    if order.ends_with("13") || random.u8(..20) == 0 {
                        member.nack(&delivery, "on purpose");
                    } else {
                        self.history().steps.push(Step::Acked(order.into()));
                        member.ack([&delivery]);
                    }
                }
            };
            self.until_killed(session).await;
        }
    }

    /// Answers a push. It fails or hangs now and then, and always fails on one event in a hundred.
    pub async fn play_endpoint(self: Arc<Self>, request: Posted, chance: u8) -> StatusCode {
        let order = request.order_id();
        self.history().push_steps.push(Step::Received(order.clone()));
        match chance {
            _ if order.ends_with("13") => StatusCode::INTERNAL_SERVER_ERROR,
            0 => std::future::pending().await,
            1..5 => StatusCode::INTERNAL_SERVER_ERROR,
            5 => StatusCode::SERVICE_UNAVAILABLE,
            _ => {
                self.history().push_steps.push(Step::Acked(order));
                StatusCode::OK
            }
        }
    }

    /// Returns the error that ended the session, if one did.
    async fn until_killed(&self, session: impl Future<Output = Result<(), Status>>) -> Option<Status> {
        let ending = tokio::select! {
            ending = session => ending.err(),
            () = self.kill_consumers.notified() => None,
        };
        sleep(RECONNECT_PAUSE).await;
        ending
    }

    fn channel(&self, random: &mut Rng) -> Channel {
        endpoint(self.grpc[random.usize(..self.grpc.len())]).connect_lazy()
    }
}

pub fn endpoint(addr: SocketAddr) -> Endpoint {
    Endpoint::from_shared(format!("http://{addr}")).expect("a valid URL")
}
