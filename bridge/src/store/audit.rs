//! Who changed what, written in the same transaction as the change. It holds no personal value.

use super::error::Result;
use super::sql::{FromRow, Row, Sql, params};
use crate::clock::{self, Micros};

/// Somebody about to make a change.
#[derive(Clone)]
pub struct Actor {
    pub name: String,
    pub at: Micros,
}

pub struct Record {
    pub id: i64,
    pub actor: Actor,
    pub action: String,
    pub detail: String,
}

impl Actor {
    pub fn now(name: &str) -> Self {
        Self { name: name.to_owned(), at: clock::now() }
    }

    pub fn record(&self, sql: &mut Sql, action: &str, detail: &str) -> Result<()> {
        sql.execute(
            "INSERT INTO audit SELECT COALESCE(MAX(id), 0) + 1, $1, $2, $3, $4 FROM audit",
            params![&self.name, self.at, action, detail],
        )
    }
}

/// Newest first.
pub fn list(sql: &mut Sql, before: Option<i64>, limit: usize) -> Result<Vec<Record>> {
    sql.all(
        "SELECT * FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2",
        params![before.unwrap_or(i64::MAX), limit],
    )
}

impl FromRow for Record {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            actor: Actor { name: row.take()?, at: row.take()? },
            action: row.take()?,
            detail: row.take()?,
        })
    }
}
