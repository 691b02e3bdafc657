//! One live connection to PostgreSQL: its settings, its prepared statements, and its time limits.

use std::collections::HashMap;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::task::JoinHandle;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::Url;
use crate::store::error::{Error, Result};
use crate::store::sql::{Params, Row, Value};

/// A database that says nothing for this long is treated as hung.
const PATIENCE: Duration = Duration::from_secs(10);
const PIPELINE_DEPTH: usize = 1024;
const MOST_STATEMENTS: usize = 256;

/// The timeouts free the writers' lock from a replica that has frozen or been cut off. Every statement
/// is written for an index, and the planner's settings keep it on one even while statistics are stale.
const SETTINGS: &str = "
    SET search_path = waffo_bridge;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') <> 'remote_apply';
    SET idle_in_transaction_session_timeout = '4s'; SET statement_timeout = '10s'; SET tcp_user_timeout = '10s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;";

/// `IF NOT EXISTS` would demand the right to create schemas even where this one is there.
const BEFORE_MIGRATING: &str = "
    SET LOCAL statement_timeout = 0;
    DO $$ BEGIN IF to_regnamespace('waffo_bridge') IS NULL THEN CREATE SCHEMA waffo_bridge; END IF; END $$;";

pub struct Session {
    client: Client,
    connection: JoinHandle<()>,
    statements: HashMap<String, Statement>,
}

impl Session {
    pub async fn open(url: &Url) -> Result<Self> {
        let (client, connection) = patiently(url.config.connect(url.tls.clone())).await?;
        let connection = tokio::spawn(async { _ = connection.await });
        let session = Self { client, connection, statements: HashMap::new() };
        match session.run(SETTINGS).await {
            Ok(()) => Ok(session),
            Err(error) => {
                session.close().await;
                Err(error)
            }
        }
    }

    pub async fn close(self) {
        self.connection.abort();
        let _ = self.connection.await;
    }

    pub async fn run(&self, script: &str) -> Result<()> {
        patiently(self.client.batch_execute(script)).await
    }

    /// With no time limit, since a migration may have a large table to rewrite.
    pub async fn migrate(&self, script: &str) -> Result<()> {
        Ok(self.client.batch_execute(&format!("{BEFORE_MIGRATING}\n{script}")).await?)
    }

    pub async fn run_each(&mut self, text: &str, runs: &[Params<'_>]) -> Result<Vec<Vec<Row>>> {
        let statement = self.prepare(text, runs.first().map_or(&[], Vec::as_slice)).await?;
        let (client, statement) = (&self.client, &statement);
        let run = async |params: &Params<'_>| {
            let rows = async {
                client
                    .query_raw(statement, params)
                    .await?
                    .and_then(async |row| read(&row))
                    .try_collect()
                    .await
            };
            patiently(rows).await
        };
        stream::iter(runs).map(run).buffered(PIPELINE_DEPTH).try_collect().await
    }

    async fn prepare(&mut self, text: &str, params: &[Value<'_>]) -> Result<Statement> {
        if let Some(statement) = self.statements.get(text) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= MOST_STATEMENTS {
            self.statements.clear();
        }
        let type_of = |value: &Value| match value {
            Value::Null => Type::UNKNOWN,
            Value::Integer(_) => Type::INT8,
            Value::Text(_) | Value::Bytes(_) => Type::BYTEA,
        };
        let statement =
            patiently(self.client.prepare_typed(text, &params.iter().map(type_of).collect::<Vec<_>>()))
                .await?;
        self.statements.insert(text.to_owned(), statement.clone());
        Ok(statement)
    }
}

pub async fn patiently<T>(
    work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    Ok(tokio::time::timeout(PATIENCE, work).await.map_err(|_| Error::stalled())??)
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

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            // Its detail is left out, because that can quote a row.
            Some(error) => Self::unavailable(error.message()),
            None => Self::unavailable(format!("{:#}", anyhow::Error::new(error))),
        }
    }
}
