//! The features of a running bridge, which its operations share.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::access::{self, Revocations};
use crate::accounts::Accounts;
use crate::counters::Counters;
use crate::current_state::Waiters;
use crate::db::Store;
use crate::error::Result;
use crate::export::Exporter;
use crate::groups::{Dispatcher, Lags};
use crate::index::Index;
use crate::log::Appender;
use crate::mender::Mender;
use crate::privacy::{Eraser, Policy, Sweeper};
use crate::promotion::Promoter;
use crate::push::Pushes;
use crate::refusals::RefusalQueue;
use crate::stream::SharedPages;

/// How soon a revocation ends streams, on every replica.
const REVOCATION_POLL: Duration = Duration::from_millis(250);
/// Each open stream can hold a few MiB.
const MOST_STREAMS: usize = 512;

/// The fronts hold one, and can reach the store only through the operations.
pub struct Bridge {
    pub(super) store: Store,
    pub(super) appender: Appender,
    pub(super) index: Index,
    pub(super) eraser: Eraser,
    pub(super) retention: watch::Sender<Policy>,
    pub(super) mender: Mender,
    pub(super) exporter: Exporter,
    pub(super) pages: SharedPages,
    pub(super) waiters: Arc<Waiters>,
    pub(super) dispatcher: Dispatcher,
    pub(super) lags: Lags,
    pub(super) pushes: Pushes,
    pub(super) refusals: RefusalQueue,
    pub(super) shutdown: CancellationToken,
    /// Callers need no token. That is so only if the store had none at start-up, when the listeners must be
    /// on loopback.
    pub(super) open_to_anybody: bool,
    pub(super) revocations: watch::Sender<Revocations>,
    pub(super) streams: Arc<Semaphore>,
    accounts: watch::Receiver<Arc<Accounts>>,
}

/// A task that must run for as long as the bridge does, and its name.
pub type Task = (&'static str, BoxFuture<'static, ()>);

impl Bridge {
    /// Takes up this build's schemas, and returns the bridge with its background tasks.
    pub async fn start(
        store: Store,
        accounts: watch::Receiver<Arc<Accounts>>,
        counters: Arc<Counters>,
        shutdown: CancellationToken,
        open_to_anybody: bool,
    ) -> Result<(Arc<Self>, Vec<Task>)> {
        let (appender, index) = (Appender::new(store.clone()), Index::new(store.clone()));
        let eraser = Eraser::new(store.clone(), index.clone());
        let promoter = Promoter { store: store.clone(), appender: appender.clone(), eraser: eraser.clone() };
        let configured = accounts.borrow().clone();
        promoter.adopt_schemas(&configured).await?;
        // So that a small log, such as one to try a schema on, is done before the first call. Its task tries again.
        let _ = index.rebuild_some().await;
        let (refusals, refusal_writer) = RefusalQueue::new(store.clone(), counters);
        let (mender, mending) = Mender::new(store.clone());
        let dispatcher = Dispatcher::start(store.clone(), shutdown.clone()).await;
        let bridge = Arc::new(Self {
            pushes: Pushes::new(store.clone(), dispatcher.clone(), shutdown.clone()),
            dispatcher,
            lags: Lags::default(),
            exporter: Exporter::new(store.clone(), index.clone()),
            pages: SharedPages::new(store.clone()),
            waiters: Arc::default(),
            retention: watch::Sender::default(),
            store,
            appender,
            index,
            eraser,
            mender,
            refusals,
            shutdown,
            open_to_anybody,
            revocations: watch::Sender::default(),
            streams: Semaphore::new(MOST_STREAMS).into(),
            accounts: accounts.clone(),
        });
        let tasks = vec![
            ("the dispatcher of groups", bridge.dispatcher.clone().keep_running_upkeep().boxed()),
            ("a push", bridge.pushes.panicked().boxed()),
            ("the writer of refusals", refusal_writer.boxed()),
            ("the follower of revocations", bridge.clone().follow_revocations().boxed()),
            ("the follower of replicas", bridge.store.clone().follow_replicas().boxed()),
            ("the mender of damage", mending.boxed()),
            ("the indexer", bridge.index.clone().keep_indexed().boxed()),
            ("the rebuilder of the index", bridge.index.clone().keep_rebuilding().boxed()),
            ("the watcher for waiting calls", bridge.waiters.clone().watch(bridge.store.clone()).boxed()),
            ("the promoter of unknown events", promoter.keep_promoting(accounts).boxed()),
        ];
        Ok((bridge, tasks))
    }

    /// As they are configured now. A reload replaces them.
    pub fn accounts(&self) -> Arc<Accounts> {
        self.accounts.borrow().clone()
    }

    /// Applies the retention policy for ever. Start it once the policy is configured.
    pub fn sweeper(&self) -> impl Future<Output = ()> + use<> {
        Sweeper::new(self.store.clone(), self.retention.clone()).keep_sweeping()
    }

    pub fn store_works(&self) -> bool {
        self.store.failure().borrow().is_none()
    }

    /// Resolves once shutdown has begun and every group has released what its members held.
    pub fn deliveries_released(&self) -> impl Future<Output = ()> + use<> {
        self.dispatcher.clone().finished()
    }

    async fn follow_revocations(self: Arc<Self>) {
        loop {
            if let Ok(fresh) = self.store.read(access::tokens::revocations).await {
                self.revocations.send_if_modified(|held| std::mem::replace(held, fresh) != *held);
            }
            tokio::time::sleep(REVOCATION_POLL).await;
        }
    }
}
