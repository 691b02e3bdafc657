//! Derives the index from the log, behind the acknowledgement.
//!
//! The merchant's ids are random, and writing them one commit at a time would be most of intake's cost.
//! So they are written later in sorted batches, and whoever needs them calls [`Index::catch_up`] first.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::batch::{Basis, Batch};
use super::progress::{self, indexed_through};
use super::rebuild::RebuildStep;
use super::{event_types, lookups, summaries};
use crate::db::{Sql, Store};
use crate::entities::EntityNumber;
use crate::error::{Error, Outage, Result};
use crate::log::{self, Seq};

/// In batches. They are held in memory, and keep the writer meanwhile.
const MOST_REHEARSED: usize = 4;
/// A rebuild that has not moved for this long was begun by a build that no longer runs.
const ORPHANED_AFTER: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Index {
    store: Store,
    /// Held while indexing, so that no two tasks derive the same batch.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// For events that have expired, and for entities that have none left. The drift report keeps its counts.
pub fn forget(sql: &mut Sql, events: &[Seq], entities: &[EntityNumber]) -> Result<()> {
    sql.exclude_side_writes()?;
    event_types::forget(sql, events)?;
    lookups::forget(sql, entities)?;
    summaries::forget(sql, entities)
}

impl Index {
    pub fn new(store: Store) -> Self {
        Self { store, turn: Arc::default() }
    }

    /// Returns once the index covers every event stored before the call.
    pub async fn catch_up(&self) -> Result<()> {
        self.index_through(self.store.read(log::head).await?, None).await
    }

    /// Runs `work` once the index covers every event stored before the call. Mostly it does already.
    /// `work` is told a place that the index has reached, which is no earlier than those events.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql, Seq) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let if_caught_up = |sql: &mut Sql| {
            let (head, indexed) = progress::beside_head(sql)?;
            Ok(if indexed >= head {
                ControlFlow::Break(work(sql, indexed)?)
            } else {
                ControlFlow::Continue((head, work))
            })
        };
        match self.store.read(if_caught_up).await? {
            ControlFlow::Break(answer) => Ok(answer),
            ControlFlow::Continue((head, work)) => match self.index_through(head, None).await {
                // SQLite's disk may be full. The answer is as good from an index that is never saved.
                Err(error @ Error::Unavailable(Outage::Failure(_))) if self.store.is_exclusive() => {
                    let with_the_rest = move |sql: &mut Sql| {
                        for _ in 0..MOST_REHEARSED {
                            Batch::derive(sql, head, None)?.map(|batch| batch.record(sql)).transpose()?;
                        }
                        if indexed_through(sql)? >= head { work(sql, head) } else { Err(error) }
                    };
                    self.store.rehearse(with_the_rest).await
                }
                outcome => {
                    outcome?;
                    let unless_undone = move |sql: &mut Sql| match progress::beside_head(sql)? {
                        (now, indexed) if indexed >= head.min(now) => work(sql, head),
                        _ => Err(Error::unavailable("a crash or a failover has just set the index back")),
                    };
                    self.store.read(unless_undone).await
                }
            },
        }
    }

    /// Does one step of a rebuild, if one is under way, and returns whether it did.
    pub async fn rebuild_some(&self) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let Some(step) = self.store.read(RebuildStep::derive).await? else { return Ok(false) };
        self.store.write(|sql| step.record(sql)).await.map(|()| true)
    }

    /// For work that must not miss what only this build's schemas can find.
    pub async fn finish_rebuild(&self) -> Result<()> {
        while self.rebuild_some().await? {}
        Ok(())
    }

    pub async fn keep_rebuilding(self) {
        let mut last_moved = (None, Instant::now());
        loop {
            let place = self.store.read(progress::place_of_anothers_rebuild).await.unwrap_or(None);
            if place.is_none() || place != last_moved.0 {
                last_moved = (place, Instant::now());
            } else if last_moved.1.elapsed() > ORPHANED_AFTER {
                // Expiry waits for it. If this fails, it is tried again.
                let _ = self.store.write(progress::start_rebuild).await;
            }
            if let Err(error) = self.finish_rebuild().await {
                tracing::debug!(%error, "cannot rebuild the index yet");
            }
            tokio::time::sleep(PAUSE * 10).await;
        }
    }

    /// Keeps catching up, so that a look-up rarely has much to wait for.
    pub async fn keep_indexed(self) {
        // With every core it would stall intake, and then leave them idle while it writes.
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let threads = ThreadPoolBuilder::new().num_threads(cores).build().ok().map(Arc::new);
        let mut growth = self.store.growth();
        loop {
            tokio::time::sleep(PAUSE).await;
            growth.mark_unchanged();
            let indexed =
                async { self.index_through(self.store.read(log::head).await?, threads.clone()).await };
            if let Err(error) = indexed.await {
                tracing::debug!(%error, "cannot index the log yet");
            }
            let _ = tokio::time::timeout(PAUSE * 10, growth.changed()).await;
        }
    }

    /// Derives on `threads`, or else on all cores. Each batch is derived while the one before it is written.
    async fn index_through(&self, target: Seq, threads: Option<Arc<ThreadPool>>) -> Result<()> {
        let _turn = self.turn.lock().await;
        let derive = |basis: Option<Basis>| {
            let threads = threads.clone();
            self.store.read(move |sql| match threads {
                Some(threads) => threads.install(|| Batch::derive(sql, target, basis)),
                None => Batch::derive(sql, target, basis),
            })
        };
        let mut next = derive(None).await?;
        while let Some(batch) = next {
            let following = OptionFuture::from(batch.basis_of_next(target).map(|basis| derive(Some(basis))));
            next = match tokio::join!(self.store.side_write(|sql| batch.record(sql)), following) {
                (Ok(true), Some(following)) => following?,
                (Ok(true), None) => None,
                (Ok(false), _) => derive(None).await?,
                (Err(error), _) => return Err(error),
            };
        }
        Ok(())
    }
}
