//! Derives the index from the log, behind the acknowledgement.
//!
//! The merchant's ids are random, and writing them one commit at a time would be most of intake's cost.
//! So they are written later in sorted batches, and whoever needs them calls [`Index::catch_up`] first.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::derived::Derived;
use super::drift::{Report, Tally};
use super::progress::{
    self, INDEXED_THROUGH, INDEXED_WITH, MIXED, REVISIONS, has_these_schemas, indexed_through,
    up_to_date_through,
};
use super::rebuild::RebuildStep;
use super::{event_types, guides, lookups, summaries};
use crate::db::{Sql, Store};
use crate::entities::EntityNumber;
use crate::error::{Error, Outage, Result};
use crate::log::{self, Cursor, Filter, Seq};

/// Bounds the memory of one batch, and how long it keeps the writer from intake.
const LOOKUPS_PER_BATCH: usize = 8_000;
/// In batches. They are held in memory, and keep the writer meanwhile.
const MOST_REHEARSED: usize = 4;
/// A rebuild that has not moved for this long was begun by a build that no longer runs.
const ORPHANED_AFTER: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(200);

struct Batch {
    revisions: i64,
    after: Seq,
    through: Cursor,
    derived: Derived,
    drift: Tally,
}

#[derive(Clone)]
pub struct Index {
    store: Store,
    /// Held while a batch is indexed, so that no two tasks derive the same one.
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
            let progress = format!("SELECT {}, {}", log::head_expression(), INDEXED_THROUGH.expression());
            let (head, indexed): (Seq, Seq) = sql.one(&progress, vec![])?;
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
                            Batch::derive(sql, head)?.map_or(Ok(()), |batch| batch.record(sql))?;
                        }
                        if indexed_through(sql)? >= head { work(sql, head) } else { Err(error) }
                    };
                    self.store.rehearse(with_the_rest).await
                }
                outcome => {
                    outcome?;
                    self.store.read(move |sql| work(sql, head)).await
                }
            },
        }
    }

    /// Does one step of a rebuild, if one is under way, and returns whether it did.
    pub async fn rebuild_some(&self) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let Some(step) = self.store.read(RebuildStep::derive).await? else { return Ok(false) };
        self.store.side_write(|sql| step.record(sql)).await.map(|()| true)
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

    /// Adds to the [guides] as segments of the look-ups fill, and takes at most half of the time for that.
    pub async fn keep_guided(self) {
        let is_due =
            |sql: &mut Sql| up_to_date_through(sql).and_then(|indexed| guides::are_due(sql, indexed));
        let extend = |sql: &mut Sql| up_to_date_through(sql).and_then(|indexed| guides::extend(sql, indexed));
        loop {
            let started = Instant::now();
            let has_worked =
                self.store.read(is_due).await == Ok(true) && self.store.side_write(extend).await.is_ok();
            tokio::time::sleep(if has_worked { started.elapsed() } else { PAUSE * 50 }).await;
        }
    }

    /// Derives on `threads`, or else on all cores.
    async fn index_through(&self, target: Seq, threads: Option<Arc<ThreadPool>>) -> Result<()> {
        loop {
            let (_turn, threads) = (self.turn.lock().await, threads.clone());
            let derive = move |sql: &mut Sql| match threads {
                Some(threads) => threads.install(|| Batch::derive(sql, target)),
                None => Batch::derive(sql, target),
            };
            let Some(batch) = self.store.read(derive).await? else { return Ok(()) };
            self.store.side_write(move |sql| batch.record(sql)).await?;
        }
    }
}

impl Batch {
    fn derive(sql: &mut Sql, target: Seq) -> Result<Option<Self>> {
        let after = indexed_through(sql)?;
        // After a failover the log may be shorter than the target.
        if after >= target || after >= log::head(sql)? {
            return Ok(None);
        }
        let mut batch = Self {
            revisions: REVISIONS.get(sql)?,
            after,
            through: Cursor::at(sql, after)?,
            derived: Derived::default(),
            drift: Tally::start(sql, Report::Current)?,
        };
        for _ in 0..16 {
            let page = match log::read_remaining(sql, batch.through, &Filter::default()) {
                // What came before it is kept, and the next batch fails.
                Err(Error::DamagedEvent(_)) if batch.through.seq > after => break,
                page => page?,
            };
            batch.through = page.through;
            for (event, findings) in batch.derived.add(sql, &Vec::from_iter(&page.events))? {
                batch.drift.count(event, &findings);
            }
            if page.reached_head || batch.derived.lookups.len() >= LOOKUPS_PER_BATCH {
                break;
            }
        }
        Ok(Some(batch))
    }

    fn record(self, sql: &mut Sql) -> Result<()> {
        // Another replica got there first, or is rebuilding.
        if indexed_through(sql)? != self.after || REVISIONS.get(sql)? != self.revisions {
            return Ok(());
        }
        self.through.check_not_lost(sql)?;
        lookups::forget_those_beginning(sql, self.after, self.through.seq)?;
        self.derived.record(sql, self.after)?;
        self.drift.record(sql)?;
        if !has_these_schemas(sql)? {
            // In a rolling upgrade, this has the next replica that starts rebuild it all.
            INDEXED_WITH.set(sql, MIXED)?;
        }
        INDEXED_THROUGH.set(sql, self.through.seq.0)
    }
}
