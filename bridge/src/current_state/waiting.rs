//! Wakes the calls that wait for news of an id.
//!
//! One task reads each new event once, for all of them, and only while somebody waits. So a waiting call
//! costs the store nothing until an event names its id.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, watch};

use crate::db::{Sql, Store};
use crate::error::{Error, Result};
use crate::log::{self, Cursor, Filter, Seq};

const MOST_WAITING: usize = 10_000;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// An account, and an id within it.
type Subject = (String, String);

#[derive(Default)]
pub struct Waiters {
    state: Mutex<State>,
    wanted: Notify,
}

#[derive(Default)]
struct State {
    subjects: HashMap<Subject, watch::Sender<()>>,
    calls: usize,
    /// The earliest place that a call has asked to be watched from, since the task last looked.
    watch_from: Option<Seq>,
}

/// One call's place among the waiters.
struct Waiter {
    waiters: Arc<Waiters>,
    subject: Subject,
    news: watch::Receiver<()>,
}

impl Waiters {
    /// Resolves once an event after `seen` may name the id.
    pub fn news_of(
        self: &Arc<Self>,
        account: &str,
        id: &str,
        seen: Seq,
    ) -> Result<impl Future<Output = ()> + use<>> {
        let (subject, mut state) = ((account.to_owned(), id.to_owned()), self.state());
        if state.calls >= MOST_WAITING {
            return Err(Error::TooManyWaiting);
        }
        state.calls += 1;
        state.watch_from = Some(state.watch_from.map_or(seen, |earlier| earlier.min(seen)));
        let news = state.subjects.entry(subject.clone()).or_default().subscribe();
        let waiter = Waiter { waiters: self.clone(), subject, news };
        self.wanted.notify_one();
        Ok(waiter.wait())
    }

    /// Follows the log for ever.
    pub async fn watch(self: Arc<Self>, store: Store) {
        let (mut growth, mut place) = (store.growth(), None);
        loop {
            growth.mark_unchanged();
            place = {
                let mut state = self.state();
                place.into_iter().chain(state.watch_from.take()).min().filter(|_| state.calls > 0)
            };
            let Some(after) = place else {
                self.wanted.notified().await;
                continue;
            };
            match store.read(move |sql| subjects_after(sql, after)).await {
                Ok((subjects, through, reached_head)) => {
                    self.wake(|state| {
                        subjects.iter().filter_map(|subject| state.subjects.get(subject)).collect()
                    });
                    place = Some(through);
                    if reached_head {
                        tokio::select! {
                            _ = growth.changed() => {}
                            () = self.wanted.notified() => {}
                        }
                    }
                }
                // Each call then looks for itself, and fails or asks to be watched again.
                Err(_) => {
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    self.wake(|state| state.subjects.values().collect());
                    place = None;
                }
            }
        }
    }

    fn wake(&self, which: impl FnOnce(&State) -> Vec<&watch::Sender<()>>) {
        which(&self.state()).into_iter().for_each(|news| news.send_replace(()));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiter {
    async fn wait(mut self) {
        let _ = self.news.changed().await;
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut state = self.waiters.state();
        state.calls -= 1;
        // Giving up its receiver under the lock lets the last call to leave know that it is the last.
        self.news = watch::Sender::default().subscribe();
        if state.subjects.get(&self.subject).is_some_and(watch::Sender::is_closed) {
            state.subjects.remove(&self.subject);
        }
    }
}

/// What the next page of events names, where that page ends, and whether that is the end of the log.
fn subjects_after(sql: &mut Sql, after: Seq) -> Result<(Vec<Subject>, Seq, bool)> {
    let after = Cursor::at(sql, after)?;
    let page = log::read_after(sql, after, &Filter::default())?;
    let subjects = page.events.iter().flat_map(|event| {
        waffo_schemas::facts(&event.body).ids.into_iter().map(|id| (event.account.clone(), id.value))
    });
    Ok((subjects.collect(), page.through.seq, page.reached_head))
}
