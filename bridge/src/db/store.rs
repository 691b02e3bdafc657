//! [`Store`]: the handle through which every feature reads and writes, and which knows the database's health.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::task::spawn_blocking;

use super::database::{Database, Opened};
use super::location::Address;
use super::log_id::LogId;
use super::migrations::{self, Migrations};
use super::signals::{DamageMet, Signals};
use super::sql::{Sql, params};
use super::writer::{self, Job};
use crate::error::{Error, Outage, Result};

/// Readers take turns on this many connections and threads, however many there are.
const READERS: usize = 4;
const READ_PATIENCE: Duration = Duration::from_secs(15);
const PROBE_PATIENCE: Duration = Duration::from_secs(3);
/// How much is written, and deleted again, to learn whether writing works again. Less could fit into the gaps of a
/// full disk, and have the bridge ready for one webhook and failing at the next.
const PROBE_KILOBYTES: usize = 256;

#[derive(Clone)]
pub struct Store {
    pub log_id: LogId,
    /// Opening it created it.
    pub is_new: bool,
    jobs: mpsc::Sender<Job>,
    readers: Arc<Readers>,
    pub(super) signals: Arc<Signals>,
}

struct Readers {
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<Box<Sql>>>,
    database: Arc<Database>,
    /// Dropped after `idle`, so the writer closes last and alone. Only then does SQLite fold its log into the file.
    _writer: mpsc::Sender<Job>,
}

/// Resolves once every [`Store`] is dropped and the database is closed, or sooner if the writer panics.
pub type Closed = oneshot::Receiver<()>;

impl Store {
    pub(crate) async fn open(
        address: Address,
        migrations: &'static Migrations,
    ) -> anyhow::Result<(Self, Closed)> {
        let location = address.location.clone();
        let opened = spawn_blocking(move || Self::open_blocking(&address, migrations)).await?;
        opened.with_context(|| format!("cannot open the store {location}"))
    }

    fn open_blocking(address: &Address, migrations: &Migrations) -> anyhow::Result<(Self, Closed)> {
        let signals = Arc::new(Signals::default());
        let Opened { database, writer: sql, log_id, is_new } = Database::open(address, migrations)?;
        // Now and not when first needed: SQLite deletes the `-wal` if it opens a file that is being written over.
        let idle = (0..READERS).map(|_| database.reader()).collect::<Result<_>>()?;
        let database = Arc::new(database);

        let (jobs, queue) = mpsc::channel(writer::QUEUE);
        let (close, closed) = oneshot::channel();
        let (held, reported) = (database.clone(), signals.clone());
        std::thread::Builder::new().name("store-writer".into()).spawn(move || {
            writer::run(sql, queue, &reported);
            drop((held, close));
        })?;
        let readers = Readers {
            turns: Arc::new(Semaphore::new(READERS)),
            idle: Mutex::new(idle),
            database,
            _writer: jobs.clone(),
        };
        Ok((Self { log_id, is_new, jobs, readers: Arc::new(readers), signals }, closed))
    }

    /// Runs `work` as one transaction, which takes turns with those of every process.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.fail_if_stalled()?;
        let log_id = self.log_id;
        self.on_writer(move |sql| sql.transaction(|sql| log_id.guard(sql, work))).await
    }

    /// Like [`Store::write`], for tables that intake never touches and that can be derived again. On PostgreSQL a crash
    /// may undo it, and it runs beside the writer: any other transaction that changes those tables must first call
    /// `exclude_side_writes`.
    pub async fn side_write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.is_exclusive() {
            return self.write(work).await;
        }
        self.fail_if_stalled()?;
        let log_id = self.log_id;
        self.read(move |sql| sql.side_transaction(|sql| log_id.guard(sql, work))).await
    }

    /// On SQLite, runs `work` in a transaction that is then undone. Its changes stay in memory, so that this works on
    /// a full disk.
    pub(crate) async fn rehearse<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.fail_if_stalled()?;
        let rehearsal = move |sql: &mut Sql| {
            sql.run_script("PRAGMA cache_spill = OFF")?;
            let outcome = sql.begin().and_then(|()| work(sql));
            sql.roll_back();
            sql.run_script("PRAGMA cache_spill = ON").and(outcome)
        };
        self.on_writer(rehearsal).await
    }

    /// Runs `work` on the writer's connection, outside any transaction.
    pub(crate) async fn on_writer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.submit(Job::ordinary(move |sql| {
            // Nobody waits for it any more, so it need not add to a backlog.
            if !reply.is_closed() {
                let _ = reply.send(work(sql));
            }
        }))?;
        answer.await.map_err(Error::unavailable)?.inspect_err(|error| self.note_damage(error))
    }

    /// Runs `work` on a thread that may block. Each statement sees all that was committed before it.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.signals.displacement().map_or(Ok(()), Err)?;
        let (readers, log_id) = (self.readers.clone(), self.log_id);
        let turn = within(READ_PATIENCE, async {
            readers.turns.clone().acquire_owned().await.map_err(Error::unavailable)
        })
        .await?;
        let read = move || {
            let _turn = turn;
            readers.database.check()?;
            let idle = readers.idle.lock().map_err(Error::unavailable)?.pop();
            let mut sql = idle.map_or_else(|| readers.database.reader(), Ok)?;
            let outcome = work(&mut *sql);
            // A new connection may lead to another database, so its log is checked, unless the connection has
            // failed.
            if !matches!(outcome, Err(Error::Unavailable(_))) && sql.has_reconnected() {
                log_id.check_unchanged(LogId::find(&mut *sql)?)?;
            }
            sql.end_reads();
            readers.idle.lock().map_err(Error::unavailable)?.push(sql);
            outcome
        };
        spawn_blocking(read).await.map_err(Error::unavailable)?.inspect_err(|error| self.note_damage(error))
    }

    /// Reports the damage that `error` names, if any. A read or a write that fails does so by itself.
    pub(crate) fn note_damage(&self, error: &Error) {
        self.signals.note_damage(error);
    }

    /// Waits until some damage has been met, and takes it. A call that is cancelled misses nothing.
    pub(crate) async fn damage_met(&self) -> DamageMet {
        let any = |met: &DamageMet| !(met.events.is_empty() && met.entities.is_empty());
        let _ = self.signals.damage.subscribe().wait_for(any).await;
        self.signals.damage.send_replace(DamageMet::default())
    }

    /// Whether this is the only process that can have the store open.
    pub fn is_exclusive(&self) -> bool {
        matches!(*self.readers.database, Database::Sqlite(_))
    }

    /// How long the writer has spent on intake, since the store was opened.
    pub fn time_on_intake(&self) -> Duration {
        self.signals.urgent_work()
    }

    /// Wakes whenever the log may have grown. Its number changes only if that is certain.
    pub fn growth(&self) -> watch::Receiver<u64> {
        self.signals.growth.subscribe()
    }

    /// Holds the cause while the store is failing.
    pub fn failure(&self) -> watch::Receiver<Option<Error>> {
        self.signals.failure.subscribe()
    }

    /// Keeps [`Store::failure`] up to date without traffic, since a load balancer sends none to a bridge that
    /// is failing.
    pub async fn probe(&self) {
        let failing = self.signals.failure.borrow().is_some();
        let log_id = self.log_id;
        let check = move |sql: &mut Sql| {
            log_id.check_unchanged(LogId::find(sql)?)?;
            // A newer replica may have migrated the store since this one started.
            migrations::applied(sql)?;
            if failing { write_filler(sql) } else { Ok(()) }
        };
        // The store counts as stalled only if the writer finishes no job at all. A probe that merely waits
        // behind other writes must not turn webhooks away.
        let mut progress = self.signals.progress.subscribe();
        let standstill = async {
            while let Ok(Ok(())) = tokio::time::timeout(PROBE_PATIENCE, progress.changed()).await {}
        };
        // Recorded on the writer's thread, so that it cannot undo what a later commit has found.
        let signals = self.signals.clone();
        let probe = move |sql: &mut Sql| {
            match sql.transaction(check) {
                // An empty transaction proves nothing about a disk that filled meanwhile.
                Ok(()) if !failing => {}
                outcome => signals.record_health(outcome.as_ref().err()),
            }
            Ok(())
        };
        let outcome = tokio::select! {
            outcome = self.on_writer(probe) => outcome,
            () = standstill => Err(Error::STALLED),
        };
        if let Err(error) = outcome {
            self.signals.record_health(Some(&error));
        }
    }

    /// The last call before the store is closed, after which lost files would be beyond saving. Waits for
    /// their rescue, however long that takes, and fails if there was a loss.
    pub async fn settle(self) -> Result<()> {
        if !self.is_exclusive() {
            return Ok(());
        }
        let (done, rescued) = oneshot::channel::<()>();
        let rescue = move |sql: &mut Sql| {
            sql.rescue();
            drop(done);
        };
        let _ = self.jobs.send(Job::ordinary(rescue)).await;
        let _ = rescued.await;
        self.readers.database.check()
    }

    /// Signals what other replicas add to the log, for ever.
    pub async fn follow_replicas(self) {
        if let Database::Postgres(postgres) = &*self.readers.database {
            postgres.follow(self.signals.clone()).await;
        } else {
            std::future::pending().await
        }
    }

    /// Behind a hung database, writes would only pile up. The probe alone keeps trying.
    pub(super) fn fail_if_stalled(&self) -> Result<()> {
        match &*self.signals.failure.borrow() {
            Some(
                error @ (Error::NewerFormat { .. }
                | Error::Displaced(_)
                | Error::Unavailable(Outage::Stalled)),
            ) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub(super) fn submit(&self, job: Job) -> Result<()> {
        self.jobs.try_send(job).map_err(|_| Error::OVERLOADED)
    }
}

fn write_filler(sql: &mut Sql) -> Result<()> {
    let rows = std::iter::repeat_n(params![vec![0_u8; 1024]], PROBE_KILOBYTES);
    sql.execute_in_bulk("INSERT INTO probe (filler) VALUES ROWS", rows)?;
    sql.execute("DELETE FROM probe", vec![])
}

pub(super) async fn within<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(patience, work).await.map_err(|_| Error::STALLED)?
}
