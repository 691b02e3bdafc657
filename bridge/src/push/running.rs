//! The pushes that run on this replica.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::{CancellationToken, DropGuard};

use super::member::PushMember;
use super::outage::Outage;
use super::settings::Push;
use crate::db::Store;
use crate::groups::{Dispatcher, Group};

pub struct Pushes {
    store: Store,
    dispatcher: Dispatcher,
    shutdown: CancellationToken,
    panicked: CancellationToken,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    names: BTreeSet<String>,
    _stop: Option<DropGuard>,
}

impl Pushes {
    pub fn new(store: Store, dispatcher: Dispatcher, shutdown: CancellationToken) -> Self {
        Self { store, dispatcher, shutdown, panicked: CancellationToken::new(), running: Mutex::default() }
    }

    /// Runs these in place of the present ones, which finish their requests in flight meanwhile.
    pub fn replace(&self, pushes: Vec<(Arc<Push>, Group)>) {
        let stop = self.shutdown.child_token();
        let names = pushes.iter().map(|(push, _)| push.name.clone()).collect();
        *self.running() = Running { names, _stop: Some(stop.clone().drop_guard()) };
        for (push, group) in pushes {
            let (store, dispatcher, stop) = (self.store.clone(), self.dispatcher.clone(), stop.clone());
            let member = PushMember { push, group, store, dispatcher, stop, outage: Outage::default() };
            let alarm = self.panicked.clone().drop_guard();
            tokio::spawn(async move {
                member.run().await;
                alarm.disarm();
            });
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.running().names.contains(name)
    }

    /// Resolves only if one of them has panicked, which stops the bridge.
    pub fn panicked(&self) -> impl Future<Output = ()> + use<> {
        self.panicked.clone().cancelled_owned()
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
