//! The store: signed bytes in commit order, and all that is kept beside them.
//!
//! [`Store`] owns the connections. The logic lives in the modules beside it, as functions of a
//! [`Sql`] connection that callers hand to [`Store::read`] or [`Store::write`].

mod answers;
mod append;
pub mod audit;
pub mod backup;
mod conflicts;
pub mod cursor;
mod database;
pub mod drift;
mod entities;
pub mod erase;
mod error;
mod event;
pub mod groups;
mod index;
mod location;
pub mod log;
mod log_id;
mod lookups;
mod migrations;
pub mod overdue;
mod postgres;
pub mod readmission;
pub mod refusals;
pub mod restore;
pub mod schema_sets;
pub mod search;
mod settings;
mod signals;
mod sql;
mod sqlite;
pub mod statistics;
pub mod times;
pub mod tokens;
mod writer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::task::spawn_blocking;

pub use self::append::{Admission, Arrival};
use self::database::{Database, Opened};
pub use self::error::{Error, Result};
pub use self::event::StoredEvent;
pub use self::location::{Address, Location};
pub use self::log_id::LogId;
use self::settings::Setting;
use self::signals::Signals;
pub use self::sql::Sql;
use self::writer::Job;
use crate::clock;

/// Readers take turns on this many connections and threads, however many there are.
const READERS: usize = 4;
/// How long a webhook waits for its commit before Waffo is told to try again.
const APPEND_PATIENCE: Duration = Duration::from_secs(5);
const READ_PATIENCE: Duration = Duration::from_secs(15);
const PROBE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Store {
    pub log_id: LogId,
    /// Opening it created it.
    pub is_new: bool,
    jobs: mpsc::Sender<Job>,
    readers: Arc<Readers>,
    signals: Arc<Signals>,
    /// Held while a batch is indexed, so that no two tasks derive the same one.
    indexing: Arc<tokio::sync::Mutex<()>>,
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
    pub async fn open(address: impl Into<Address>) -> anyhow::Result<(Self, Closed)> {
        let address = address.into();
        let location = address.location.clone();
        let opened = spawn_blocking(move || Self::open_blocking(&address)).await?;
        opened.with_context(|| format!("cannot open the store {location}"))
    }

    fn open_blocking(address: &Address) -> anyhow::Result<(Self, Closed)> {
        let signals = Arc::new(Signals::default());
        let Opened { database, writer: sql, log_id, is_new } = Database::open(address)?;
        let database = Arc::new(database);

        let (jobs, queue) = mpsc::channel(writer::QUEUE);
        let (close, closed) = oneshot::channel();
        let (held, reported, runtime) =
            (database.clone(), signals.clone(), tokio::runtime::Handle::current());
        std::thread::Builder::new().name("store-writer".into()).spawn(move || {
            writer::run(sql, queue, log_id, &reported, &runtime);
            drop((held, close));
        })?;
        let readers = Readers {
            turns: Arc::new(Semaphore::new(READERS)),
            idle: Mutex::default(),
            database,
            _writer: jobs.clone(),
        };
        Ok((
            Self { log_id, is_new, jobs, readers: Arc::new(readers), signals, indexing: Arc::default() },
            closed,
        ))
    }

    /// Returns once the body is durable. After an error it may or may not be, and a retry is safe.
    pub async fn append(&self, arrival: Arrival) -> Result<Admission> {
        self.fail_if_stalled()?;
        let (reply, answer) = oneshot::channel();
        self.submit(Job::Append(arrival, reply))?;
        writer::make_way(&self.jobs);
        within(APPEND_PATIENCE, async { answer.await.map_err(Error::unavailable)? }).await
    }

    /// Runs `work` as one transaction, with no other writer in any process.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.fail_if_stalled()?;
        let log_id = self.log_id;
        self.on_writer(move |sql| log_id.transaction(sql, work)).await
    }

    async fn on_writer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.submit(Job::Other(Box::new(move |sql| {
            // Nobody waits for it any more, so it need not add to a backlog.
            if !reply.is_closed() {
                let _ = reply.send(work(sql));
            }
        })))?;
        answer.await.map_err(Error::unavailable)?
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
            // A new connection may lead to another database. One that has broken has nothing to tell.
            if !matches!(outcome, Err(Error::Unavailable(_))) && sql.has_reconnected() {
                log_id.check_unchanged(readers.database.find_log(&mut *sql)?)?;
            }
            sql.end_reads();
            readers.idle.lock().map_err(Error::unavailable)?.push(sql);
            outcome
        };
        spawn_blocking(read).await.map_err(Error::unavailable)?
    }

    /// Changes whenever the log may have grown.
    pub fn growth(&self) -> watch::Receiver<u64> {
        self.signals.growth.subscribe()
    }

    /// Holds the cause while the store is failing.
    pub fn failure(&self) -> watch::Receiver<Option<Error>> {
        self.signals.failure.subscribe()
    }

    /// Keeps [`Store::failure`] true with no traffic, which a load balancer stops sending once we fail.
    pub async fn probe(&self) {
        let failing = self.signals.failure.borrow().is_some();
        let (database, log_id) = (self.readers.database.clone(), self.log_id);
        let check = move |sql: &mut Sql| {
            log_id.check_unchanged(database.find_log(sql)?)?;
            // A newer replica may have migrated the store since this one started.
            migrations::applied(sql)?;
            if failing { Setting::Probe.set(sql, clock::now()) } else { Ok(()) }
        };
        // Waiting behind consumers' writes is no hang, and taking it for one would turn webhooks away.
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
            () = standstill => Err(Error::stalled()),
        };
        if let Err(error) = outcome {
            self.signals.record_health(Some(&error));
        }
    }

    /// The last call before the store is closed, after which lost files would be beyond saving. Waits for
    /// their rescue, however long that takes, and fails if there was a loss.
    pub async fn settle(self) -> Result<()> {
        if matches!(*self.readers.database, Database::Postgres(_)) {
            return Ok(());
        }
        let (done, rescued) = oneshot::channel::<()>();
        let rescue = move |sql: &mut Sql| {
            sql.rescue();
            drop(done);
        };
        let _ = self.jobs.send(Job::Other(Box::new(rescue))).await;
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
    fn fail_if_stalled(&self) -> Result<()> {
        match &*self.signals.failure.borrow() {
            Some(error)
                if matches!(error, Error::NewerFormat { .. } | Error::Displaced(_))
                    || *error == Error::stalled() =>
            {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    fn submit(&self, job: Job) -> Result<()> {
        self.jobs.try_send(job).map_err(|_| Error::unavailable("the store is overloaded"))
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(patience, work).await.map_err(|_| Error::stalled())?
}
