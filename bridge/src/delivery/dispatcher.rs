//! Starts a task for each group that has members on this replica, and does the groups' chores.
//!
//! The store holds all the state that outlives a member, so replicas need not talk.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::group_task::{GroupTask, INBOX, ToGroup};
use super::shared_commits::SharedCommits;
use crate::store::Store;

const UPKEEP_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Dispatcher {
    store: Store,
    commits: Arc<SharedCommits>,
    shutdown: CancellationToken,
    task_panicked: CancellationToken,
    tasks: TaskTracker,
    /// Members hold the only strong senders, so a group's task ends after its last member.
    groups: Arc<Mutex<HashMap<i64, mpsc::WeakSender<ToGroup>>>>,
}

impl Dispatcher {
    pub fn new(store: Store, shutdown: CancellationToken) -> Self {
        Self {
            commits: Arc::new(SharedCommits::new(store.clone())),
            store,
            shutdown,
            task_panicked: CancellationToken::new(),
            tasks: TaskTracker::new(),
            groups: Arc::default(),
        }
    }

    pub async fn inbox(&self, group: i64) -> mpsc::Sender<ToGroup> {
        let mut groups = self.groups.lock().await;
        if let Some(inbox) = groups.get(&group).and_then(mpsc::WeakSender::upgrade) {
            return inbox;
        }
        let (inbox, mail) = mpsc::channel(INBOX);
        groups.insert(group, inbox.downgrade());
        let task =
            GroupTask::new(group, self.store.clone(), self.commits.clone()).run(mail, self.shutdown.clone());
        let alarm = self.task_panicked.clone().drop_guard();
        self.tasks.spawn(async move {
            task.await;
            alarm.disarm();
        });
        inbox
    }

    /// Does the chores for ever. It returns only if a group's task has panicked.
    pub async fn keep_up(self) {
        let chores = async {
            loop {
                if let Err(error) = self.commits.tidy(self.attended_groups().await).await {
                    tracing::debug!(%error, "cannot tidy the groups yet");
                }
                tokio::time::sleep(UPKEEP_PAUSE).await;
            }
        };
        self.task_panicked.run_until_cancelled(chores).await;
    }

    /// Returns once shutdown has begun and every group has released what its members held.
    pub async fn finished(self) {
        self.shutdown.cancelled().await;
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// The groups that have members here.
    async fn attended_groups(&self) -> BTreeSet<i64> {
        let mut groups = self.groups.lock().await;
        groups.retain(|_, inbox| inbox.strong_count() > 0);
        groups.keys().copied().collect()
    }
}
