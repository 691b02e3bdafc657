//! The bridges under test, with a proxy on every connection, and the faults that befall them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use tokio::time::sleep;
use tonic::Streaming;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::{SubscribeRequest, SubscribeResponse};
use waffo_tests::{
    Bridge, Database, Handler, Member, Moment, Proxy, Setup, WEBHOOK_PATH, Waffo, earliest, eventually,
    free_addr, joining, push_config,
};

use super::actors::{PUSH, Scene, endpoint};
use super::history::ATTEMPTS;
use crate::fixtures::{COMMIT_OF_EVENTS, default_account};

/// Longer than PostgreSQL lets a silent replica keep the writers' lock, and than an ack's deadline.
const LONG: Duration = Duration::from_millis(4_500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillReplica,
    FreezeReplica,
    KillConsumers,
    StickReaders,
    CutClients,
    StallClients,
    RestartEndpoint,
    FillDisk,
    StopPostgres,
    CrashPostgres,
    CutDatabase,
    StallDatabase,
    CutAtCommit(Moment),
    StallAtCommit(Moment),
    KillAtCommit(Moment),
    /// The replica holds the lock and says nothing, until PostgreSQL ends its session.
    HangAtCommit,
}

pub struct Cluster {
    pub replicas: Vec<Replica>,
    pub scene: Arc<Scene>,
    database: Option<Database>,
    endpoint: Handler,
    to_endpoint: Proxy,
}

pub struct Replica {
    pub bridge: Bridge,
    webhooks: Proxy,
    grpc: Proxy,
    to_database: Option<Proxy>,
    stuck: Option<(Streaming<SubscribeResponse>, Member)>,
}

impl Cluster {
    /// Two replicas on a database, or else one bridge on SQLite.
    pub async fn start(database: Option<Database>, random: Rng) -> Self {
        let to_endpoint = Proxy::to(free_addr()).await;
        let policy = format!("timeout = '1s'\nretries = {:?}", ["20ms"; ATTEMPTS as usize - 1]);
        let config =
            default_account("") + &push_config(PUSH, &format!("http://{}", to_endpoint.addr), &policy);
        let mut replicas = vec![Replica::start(database.as_ref(), &config).await];
        if database.is_some() {
            replicas.push(Replica::start(database.as_ref(), &config).await);
        }
        let waffo = |replica: &Replica| Waffo::new(format!("http://{}{WEBHOOK_PATH}", replica.webhooks.addr));
        let scene = Scene {
            webhooks: replicas.iter().map(waffo).collect(),
            grpc: replicas.iter().map(|replica| replica.grpc.addr).collect(),
            kill_consumers: Default::default(),
            history: Default::default(),
        };
        let (scene, random) = (Arc::new(scene), Mutex::new(random));
        let shared = scene.clone();
        let answer = move |request| shared.clone().play_endpoint(request, random.lock().unwrap().u8(..100));
        let endpoint = Handler::start(answer).await;
        to_endpoint.forward_to(endpoint.addr);
        Self { replicas, scene, database, endpoint, to_endpoint }
    }

    /// Every fault that this store can have; some twice, to come twice as often.
    pub fn faults(&self) -> Vec<Fault> {
        use Fault::*;
        let mut faults = vec![
            KillReplica,
            KillReplica,
            FreezeReplica,
            KillConsumers,
            StickReaders,
            CutClients,
            StallClients,
            RestartEndpoint,
        ];
        if self.database.is_some() {
            faults.extend([
                StopPostgres,
                CrashPostgres,
                CrashPostgres,
                CutDatabase,
                StallDatabase,
                HangAtCommit,
            ]);
            for moment in [Moment::Before, Moment::After] {
                faults.extend([
                    CutAtCommit(moment),
                    CutAtCommit(moment),
                    StallAtCommit(moment),
                    KillAtCommit(moment),
                ]);
            }
        } else {
            faults.extend([FillDisk, FillDisk]);
        }
        faults
    }

    /// Causes the fault, ends it, and waits until every replica takes webhooks again.
    pub async fn suffer(&mut self, fault: Fault, random: &mut Rng) {
        let (scene, index) = (&self.scene, random.usize(..self.replicas.len()));
        let replica = &mut self.replicas[index];
        let a_while = Duration::from_millis(random.u64(20..300));
        match fault {
            Fault::KillReplica => replica.kill_and_restart().await,
            Fault::FreezeReplica => {
                replica.bridge.process.freeze();
                sleep(a_while).await;
                replica.bridge.process.signal(Signal::CONT);
            }
            Fault::KillConsumers => {
                scene.kill_consumers.notify_waiters();
                expect_intake_unharmed(scene, index).await;
            }
            Fault::StickReaders => {
                replica.stick_readers().await;
                expect_intake_unharmed(scene, index).await;
            }
            Fault::CutClients => [&replica.webhooks, &replica.grpc].into_iter().for_each(Proxy::cut),
            Fault::StallClients => {
                [&replica.webhooks, &replica.grpc].into_iter().for_each(Proxy::stall);
                sleep(if random.u8(..10) == 0 { LONG } else { a_while }).await;
                [&replica.webhooks, &replica.grpc].into_iter().for_each(Proxy::resume);
            }
            Fault::RestartEndpoint => {
                self.to_endpoint.refuse();
                self.to_endpoint.cut();
                expect_intake_unharmed(scene, index).await;
                sleep(a_while).await;
                self.to_endpoint.forward_to(self.endpoint.addr);
            }
            Fault::FillDisk => {
                replica.bridge.process.limit_file_size(Some(random.u64(..100_000)));
                send_until(scene, index, false).await;
                sleep(a_while).await;
                replica.bridge.process.limit_file_size(None);
            }
            Fault::StopPostgres | Fault::CrashPostgres => {
                let server = &self.database.as_ref().expect("PostgreSQL").server;
                if fault == Fault::StopPostgres {
                    server.stop()
                } else {
                    server.crash()
                }
                server.resume();
            }
            Fault::CutDatabase => replica.link().cut(),
            Fault::StallDatabase => {
                replica.link().stall();
                sleep(a_while).await;
                replica.link().resume();
            }
            Fault::CutAtCommit(moment) => {
                replica.link().stall_at(moment, COMMIT_OF_EVENTS).await;
                replica.link().cut();
            }
            Fault::StallAtCommit(moment) => {
                replica.link().stall_at(moment, COMMIT_OF_EVENTS).await;
                sleep(a_while).await;
                replica.link().resume();
            }
            Fault::KillAtCommit(moment) => {
                replica.link().stall_at(moment, COMMIT_OF_EVENTS).await;
                replica.bridge.process.freeze();
                replica.link().cut();
                replica.kill_and_restart().await;
            }
            Fault::HangAtCommit => {
                replica.link().stall_at(Moment::Before, COMMIT_OF_EVENTS).await;
                sleep(LONG).await;
                replica.link().resume();
            }
        }
        for index in 0..self.replicas.len() {
            send_until(scene, index, true).await;
        }
    }
}

/// Sends new events to one replica until one is acknowledged, or until one is not.
async fn send_until(scene: &Scene, replica: usize, acknowledged: bool) {
    eventually("a replica to change its answer", async || {
        let (order, body) = scene.new_event();
        scene.attempt(replica, &order, &body.to_string()).await == acknowledged
    })
    .await;
}

async fn expect_intake_unharmed(scene: &Scene, replica: usize) {
    for _ in 0..5 {
        let (order, body) = scene.new_event();
        if !scene.attempt(replica, &order, &body.to_string()).await {
            scene.history().refused_for_readers.push(order);
        }
    }
}

impl Replica {
    async fn start(database: Option<&Database>, config: &str) -> Self {
        let (mut setup, mut to_database) = (Setup::without_store().config(config).sqlite(), None);
        if let Some(database) = database {
            let proxy = to_database.insert(Proxy::to(database.server.addr).await);
            setup = setup.store(&database.url_through(proxy.addr));
        }
        let bridge = setup.start().await;
        let (webhooks, grpc) = (Proxy::to(bridge.webhook_addr).await, Proxy::to(bridge.grpc_addr).await);
        Self { bridge, webhooks, grpc, to_database, stuck: None }
    }

    fn link(&self) -> &Proxy {
        self.to_database.as_ref().expect("PostgreSQL")
    }

    async fn kill_and_restart(&mut self) {
        // Its ports are about to be free for any other process to take.
        [&self.webhooks, &self.grpc].into_iter().for_each(Proxy::refuse);
        self.bridge.process.kill().await;
        self.bridge = self.bridge.setup.start().await;
        self.webhooks.forward_to(self.bridge.webhook_addr);
        self.grpc.forward_to(self.bridge.grpc_addr);
    }

    /// A subscriber whose window is full after one event, and a member of another group that never answers.
    async fn stick_readers(&mut self) {
        let channel = endpoint(self.bridge.grpc_addr).initial_stream_window_size(1024).connect_lazy();
        let request = SubscribeRequest { include_raw: true, ..earliest() };
        let stream = EventServiceClient::new(channel).subscribe(request).await.expect("a subscription");
        self.stuck = Some((stream.into_inner(), self.bridge.join(joining("stuck")).await));
    }
}
