//! One live connection to PostgreSQL: its settings, its prepared statements, and what its commits promise.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::BytesMut;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{AsyncMessage, Statement};

use super::link::{self, Link, patiently};
use super::locks::Lock;
use super::server_clock;
use super::url::Url;
use crate::clock::Time;
use crate::db::sql::{Params, Row, Value};
use crate::error::{Error, Result};

const PIPELINE_DEPTH: usize = 1024;
const MOST_UNSENT: usize = 256;
const MOST_STATEMENTS: usize = 256;

/// The timeouts free the locks from a replica that has frozen or been cut off. Every statement
/// is written for an index, and the planner's settings keep it on one even while statistics are stale.
/// Warnings must reach us, since one is all that tells of a commit that was not replicated.
const SETTINGS: &str = "
    SET search_path = waffo_bridge; SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') <> 'remote_apply';
    SET idle_in_transaction_session_timeout = '4s'; SET statement_timeout = '10s'; SET tcp_user_timeout = '10s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;";

/// `IF NOT EXISTS` would demand the right to create schemas even where this one is there.
const BEFORE_MIGRATING: &str = "
    SET LOCAL statement_timeout = 0;
    DO $$ BEGIN IF to_regnamespace('waffo_bridge') IS NULL THEN CREATE SCHEMA waffo_bridge; END IF; END $$;";

#[derive(Clone, Copy)]
enum Request<'a> {
    Run(&'a Statement, &'a [Value<'a>]),
    Script(&'a str),
}

pub struct Session {
    link: Link,
    statements: HashMap<String, Statement>,
    /// In a transaction, the writes that are yet to be sent. They then share a round trip with what follows them.
    unsent: Option<Vec<(Statement, Params<'static>)>>,
    /// The server has given up waiting for a synchronous standby.
    unreplicated: Arc<AtomicBool>,
}

impl Session {
    pub async fn open(url: &Url) -> Result<Self> {
        let unreplicated = Arc::new(AtomicBool::new(false));
        let warned = unreplicated.clone();
        // The warning has no SQLSTATE of its own, and its words are translated. Its source file tells it apart.
        let hear = move |message| {
            if matches!(message, AsyncMessage::Notice(notice) if notice.file() == Some("syncrep.c")) {
                warned.store(true, Ordering::Relaxed);
            }
        };
        let session = Self {
            link: Link::open(url, hear).await?,
            statements: HashMap::new(),
            unsent: None,
            unreplicated,
        };
        match session.run(SETTINGS).await {
            Ok(()) => Ok(session),
            Err(error) => {
                session.close().await;
                Err(error)
            }
        }
    }

    pub fn server(&self) -> usize {
        self.link.server
    }

    pub async fn close(self) {
        self.link.close().await;
    }

    async fn run(&self, script: &str) -> Result<()> {
        patiently(self.link.client.batch_execute(script)).await
    }

    /// Takes `locks`, and returns the server's time once they are ours.
    pub async fn begin(&mut self, locks: &[Lock], waits_without_limit: bool) -> Result<Time> {
        // A lock has a statement of its own, so that every later one sees the last holder's commit.
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED;";
        let lock = String::from_iter(locks.iter().map(|lock| lock.taking()));
        let mut script = format!("SELECT pg_backend_pid(), {}", server_clock::READING);
        if waits_without_limit {
            self.link
                .client
                .batch_execute(&format!("{begin} SET LOCAL statement_timeout = 0; {lock}"))
                .await?;
        } else {
            script = format!("{begin} {lock} {script}");
        }
        let [backend, now] = link::integers(&self.link.client, &script).await?;
        // A pooler's mode can be changed under its clients.
        self.link.check_backend(backend)?;
        self.unsent = Some(Vec::new());
        Time::from_timestamp_micros(now)
            .ok_or_else(|| Error::unavailable("the server's clock is out of range"))
    }

    /// Runs `last_statements` and commits. PostgreSQL reports success even if its wait for a standby was
    /// cancelled, but a failover could then lose the transaction, so here that is a failure.
    pub async fn commit(&mut self, last_statements: &str) -> Result<()> {
        // If an earlier statement fails, PostgreSQL takes this for a rollback.
        self.send(vec![Request::Script(&format!("{last_statements} COMMIT"))]).await?;
        self.unsent = None;
        if self.unreplicated.swap(false, Ordering::Relaxed) {
            return Err(Error::unavailable(
                "the wait for a synchronous standby was cancelled, so a commit is on the primary alone",
            ));
        }
        Ok(())
    }

    pub async fn roll_back(&mut self) -> Result<()> {
        self.unsent = None;
        self.run("ROLLBACK").await
    }

    /// With no time limit, since a migration may have a large table to rewrite.
    pub async fn migrate(&mut self, script: &str) -> Result<()> {
        self.send(Vec::new()).await?;
        Ok(self.link.client.batch_execute(&format!("{BEFORE_MIGRATING}\n{script}")).await?)
    }

    pub async fn run_each_soon(&mut self, text: &str, runs: &[Params<'_>]) -> Result<()> {
        let statement = self.prepare(text, runs.first().map_or(&[], Vec::as_slice)).await?;
        // One that the driver cannot encode would fail here and not on the server, which would commit without it.
        let fits = |params: &Params| {
            let is_encodable =
                |(value, wanted): (&Value, &Type)| *value == Value::Null || type_of(value) == *wanted;
            params.len() == statement.params().len()
                && params.iter().zip(statement.params()).all(is_encodable)
        };
        match &mut self.unsent {
            Some(unsent) if unsent.len() + runs.len() <= MOST_UNSENT && runs.iter().all(fits) => {
                unsent.extend(
                    runs.iter().map(|params| (statement.clone(), params.iter().map(Value::copied).collect())),
                );
                Ok(())
            }
            _ => self.run_each(text, runs).await.map(drop),
        }
    }

    pub async fn run_each(&mut self, text: &str, runs: &[Params<'_>]) -> Result<Vec<Vec<Row>>> {
        let statement = self.prepare(text, runs.first().map_or(&[], Vec::as_slice)).await?;
        self.send(runs.iter().map(|params| Request::Run(&statement, params)).collect()).await
    }

    /// Sends what was put off and then `requests`, in order and without waiting in between. Returns the rows of each
    /// of `requests`.
    async fn send(&mut self, requests: Vec<Request<'_>>) -> Result<Vec<Vec<Row>>> {
        let (client, unsent) =
            (&self.link.client, self.unsent.as_mut().map(std::mem::take).unwrap_or_default());
        let answer = async |request| match request {
            Request::Run(statement, params) => {
                client
                    .query_raw(statement, params)
                    .await?
                    .and_then(async |row| read(&row))
                    .try_collect()
                    .await
            }
            Request::Script(script) => client.batch_execute(script).await.map(|()| Vec::new()),
        };
        let all = unsent
            .iter()
            .map(|(statement, params)| Request::Run(statement, params))
            .chain(requests.iter().copied());
        let answers = stream::iter(all).map(|request| patiently(answer(request))).buffered(PIPELINE_DEPTH);
        Ok(answers.try_collect::<Vec<_>>().await?.split_off(unsent.len()))
    }

    async fn prepare(&mut self, text: &str, params: &[Value<'_>]) -> Result<Statement> {
        if let Some(statement) = self.statements.get(text) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= MOST_STATEMENTS {
            self.statements.clear();
        }
        let statement =
            patiently(self.link.client.prepare_typed(text, &params.iter().map(type_of).collect::<Vec<_>>()))
                .await?;
        self.statements.insert(text.to_owned(), statement.clone());
        Ok(statement)
    }
}

fn type_of(value: &Value) -> Type {
    match value {
        Value::Null => Type::UNKNOWN,
        Value::Integer(_) => Type::INT8,
        Value::Text(_) | Value::Bytes(_) => Type::BYTEA,
    }
}

fn read(row: &tokio_postgres::Row) -> std::result::Result<Row, tokio_postgres::Error> {
    let values = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(index).map(Value::from),
        _ => row.try_get::<_, Option<Vec<u8>>>(index).map(Value::from),
    });
    Ok(Row(values.collect::<std::result::Result<Vec<_>, _>>()?.into_iter()))
}

impl ToSql for Value<'_> {
    fn to_sql(
        &self,
        wanted: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Value::Null => Ok(IsNull::Yes),
            Value::Integer(integer) => integer.to_sql_checked(wanted, out),
            Value::Text(text) => text.as_bytes().to_sql_checked(wanted, out),
            Value::Bytes(bytes) => bytes.as_ref().to_sql_checked(wanted, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
