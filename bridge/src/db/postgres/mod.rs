//! PostgreSQL as a [`Driver`]: any number of replicas, one log.
//!
//! Writers take turns under one advisory lock, so events commit in the order of their numbers and a
//! reader never passes one that is still to commit. Text is stored as `bytea`, which takes NUL and sorts
//! as SQLite does.

mod failover;
mod link;
mod locks;
mod options;
mod password_file;
mod protection;
mod server_clock;
mod session;
mod tls;
mod url;

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{self, Runtime};
use tokio_postgres::AsyncMessage;

use self::link::Link;
use self::locks::Lock;
use self::server_clock::ServerClock;
use self::session::Session;
pub use self::url::Url;
use super::migrations;
use super::signals::Signals;
use super::sql::{Driver, Engine, Params, Row, Sql};
use crate::clock::Time;
use crate::error::{Error, Result};
use crate::random;

const CHANNEL: &str = "waffo_bridge";
/// Readers look this often even if no notification comes.
const BACKSTOP: Duration = Duration::from_secs(1);

pub struct Database {
    url: Url,
    /// Lets this replica ignore its own notifications.
    replica: String,
    clock: ServerClock,
}

impl Database {
    pub fn new(url: Url) -> Self {
        Self { url, replica: random::secret(), clock: ServerClock::new() }
    }

    /// Connects when first used, and again after any failure.
    pub fn connection(&self) -> Result<Postgres> {
        let runtime =
            runtime::Builder::new_current_thread().enable_all().build().map_err(Error::unavailable)?;
        Ok(Postgres {
            url: self.url.clone(),
            replica: self.replica.clone(),
            clock: self.clock.clone(),
            session: None,
            runtime: Some(runtime),
            mid_work: false,
            purpose: Purpose::Other,
            has_reconnected: false,
            is_migrating: false,
        })
    }

    /// Signals the log's growth on other replicas, for ever.
    pub fn follow(&self, signals: Arc<Signals>) -> impl Future<Output = ()> + use<> {
        let (url, replica) = (self.url.clone(), self.replica.clone());
        async move {
            let listen = async {
                loop {
                    let _ = listen(&url, replica.clone(), signals.clone()).await;
                    tokio::time::sleep(BACKSTOP).await;
                }
            };
            let poll = async {
                loop {
                    tokio::time::sleep(BACKSTOP).await;
                    signals.growth.send_modify(|_| ());
                }
            };
            tokio::join!(listen, poll);
        }
    }
}

/// Returns when the connection fails or goes silent. Its statement never waits for a lock, so this is the connection
/// that first notices a primary that hangs.
async fn listen(url: &Url, replica: String, signals: Arc<Signals>) -> Result<()> {
    let relay = move |message| {
        if matches!(message, AsyncMessage::Notification(news) if news.payload() != replica) {
            signals.record_growth();
        }
    };
    let link = Link::open(url, relay).await?;
    let script = format!("LISTEN {CHANNEL}; {}", locks::ending_a_frozen_holder());
    loop {
        tokio::time::timeout(url.patience(), link.client.batch_execute(&script))
            .await
            .map_err(|_| Error::STALLED)??;
        tokio::time::sleep(BACKSTOP).await;
    }
}

/// What a transaction has done, as far as its commit cares.
#[derive(Clone, Copy)]
enum Purpose {
    /// It added events.
    Growth,
    /// It only opened the store, so it need not wait for a standby.
    Opening,
    /// A side write. A crash may undo it, so it waits for neither the disk nor a standby.
    Derived,
    /// It may have written nothing, as for a repeat, and yet its caller will confirm what it found.
    Other,
}

/// A blocking connection. It runs its own I/O on the calling thread, so a round trip wakes no other.
pub struct Postgres {
    url: Url,
    replica: String,
    clock: ServerClock,
    session: Option<Session>,
    runtime: Option<Runtime>,
    /// A transaction or a run of reads is under way. It must not go on over a new connection, which after
    /// a failover could lead to another log than the one that it checked its cursor against.
    mid_work: bool,
    purpose: Purpose,
    has_reconnected: bool,
    is_migrating: bool,
}

impl Postgres {
    fn begin_under(&mut self, locks: &[Lock], purpose: Purpose) -> Result<()> {
        (self.mid_work, self.purpose) = (false, purpose);
        let is_migrating = self.is_migrating;
        let reading = self.with_session(async |session| session.begin(locks, is_migrating).await)?;
        self.clock.set(reading);
        Ok(())
    }

    fn with_session<T>(&mut self, work: impl AsyncFn(&mut Session) -> Result<T>) -> Result<T> {
        let runtime = self.runtime.as_ref().ok_or_else(|| Error::unavailable("the connection is closed"))?;
        let (url, slot) = (&self.url, &mut self.session);
        let mid_work = std::mem::replace(&mut self.mid_work, true);
        runtime.block_on(async {
            let mut pooled = slot.take();
            loop {
                // A connection that died while idle fails once. At the first statement, nothing was changed.
                let may_retry = pooled.is_some() && !mid_work;
                let mut session = match pooled.take() {
                    Some(session) => session,
                    None if mid_work => return Err(Error::unavailable("the connection was lost")),
                    None => {
                        self.has_reconnected = true;
                        Session::open(url).await?
                    }
                };
                let moved = url.moved_from(session.server());
                let outcome = tokio::select! {
                    biased;
                    error = moved => Err(error),
                    outcome = work(&mut session) => outcome,
                };
                match outcome {
                    Ok(value) => {
                        *slot = Some(session);
                        return Ok(value);
                    }
                    Err(error) => {
                        // Closing is the one sure way to roll back and to let go of the lock.
                        session.close().await;
                        if !may_retry || error == Error::STALLED {
                            return Err(error);
                        }
                    }
                }
            }
        })
    }
}

impl Driver for Postgres {
    fn run_each(&mut self, statement: &str, runs: &[Params]) -> Result<Vec<Vec<Row>>> {
        self.with_session(async |session| session.run_each(statement, runs).await)
    }

    fn run_each_soon(&mut self, statement: &str, runs: &[Params]) -> Result<()> {
        self.with_session(async |session| session.run_each_soon(statement, runs).await)
    }

    /// Starting a statement costs more than a row does. The sizes are few, so that each stays prepared.
    fn bulk_sizes(&self) -> &'static [usize] {
        &[16, 4, 1]
    }

    fn engine(&self) -> Engine {
        Engine::Postgres
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        (self as &mut super::Sql).one(&format!("SELECT COUNT(to_regclass('waffo_bridge.{name}'))"), vec![])
    }

    fn run_script(&mut self, script: &str) -> Result<()> {
        self.purpose = Purpose::Opening;
        self.with_session(async |session| session.migrate(script).await)
    }

    fn set_migrating(&mut self, is_migrating: bool) -> Result<()> {
        self.is_migrating = is_migrating;
        Ok(())
    }

    fn now(&self) -> Time {
        self.clock.now()
    }

    fn begin(&mut self) -> Result<()> {
        let locks: &[Lock] =
            if self.is_migrating { &[Lock::Writers, Lock::SideWrites] } else { &[Lock::Writers] };
        self.begin_under(locks, Purpose::Other)
    }

    fn begin_side_write(&mut self) -> Result<()> {
        self.begin_under(&[Lock::SideWrites], Purpose::Derived)
    }

    fn exclude_side_writes(&mut self) -> Result<()> {
        self.run_each_soon(&Lock::SideWrites.taking(), &[vec![]])
    }

    fn announce_growth(&mut self) {
        self.purpose = Purpose::Growth;
    }

    fn commit(&mut self) -> Result<()> {
        let last_statements = match self.purpose {
            Purpose::Growth => format!("NOTIFY {CHANNEL}, '{}';", self.replica),
            Purpose::Opening => String::new(),
            Purpose::Derived => "SET LOCAL synchronous_commit = off;".to_owned(),
            // What it found may be on the primary alone, and only a commit that wrote waits for the standby.
            // Locking a row is the least that counts, and the standby then has every earlier commit too.
            Purpose::Other => format!(
                "SELECT FROM {} WHERE current_setting('synchronous_standby_names') <> '' LIMIT 1 FOR UPDATE;",
                migrations::TABLE
            ),
        };
        self.with_session(async |session| session.commit(&last_statements).await)
    }

    fn size(&mut self) -> Result<i64> {
        let tables = "SELECT CAST(SUM(pg_total_relation_size(oid)) AS BIGINT) FROM pg_class
            WHERE relnamespace = to_regnamespace('waffo_bridge') AND relkind = 'r'";
        (self as &mut Sql).one(tables, vec![])
    }

    /// Old row versions go at PostgreSQL's next vacuum, and from its WAL and backups as those expire.
    fn purge(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn roll_back(&mut self) {
        let _ = self.with_session(async |session| session.roll_back().await);
    }

    fn has_reconnected(&mut self) -> bool {
        std::mem::take(&mut self.has_reconnected)
    }

    fn end_reads(&mut self) {
        self.mid_work = false;
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A plain drop may block, which is not allowed where another runtime is running.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
