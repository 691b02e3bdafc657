//! Who changed what, written in the same transaction as the change. It holds no personal value.

use crate::clock::{self, Time};
use crate::db::{FromRow, Row, Sql, params};
use crate::error::Result;

/// Who makes a change, and when.
#[derive(Clone)]
pub struct Actor {
    pub name: String,
    pub at: Time,
}

pub struct AuditEntry {
    pub id: i64,
    pub actor: Actor,
    pub action: String,
    pub detail: String,
}

impl Actor {
    pub fn now(name: &str) -> Self {
        Self { name: name.to_owned(), at: clock::now() }
    }

    /// Somebody who makes a change straight in the store. No token can have this name.
    pub fn store_owner() -> Self {
        Self::now("(store owner)")
    }

    /// The bridge itself, for a change that nobody asked for. No token can have this name.
    pub fn bridge() -> Self {
        Self::now("(bridge)")
    }

    pub fn record(&self, sql: &mut Sql, action: &str, detail: &str) -> Result<()> {
        sql.execute(
            "INSERT INTO audit (id, actor, acted_at, action, detail)
             SELECT COALESCE(MAX(id), 0) + 1, $1, $2, $3, $4 FROM audit",
            params![&self.name, self.at, action, detail],
        )
    }
}

/// Newest first.
pub fn list(sql: &mut Sql, before: Option<i64>, limit: usize) -> Result<Vec<AuditEntry>> {
    sql.all(
        "SELECT id, actor, acted_at, action, detail FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2",
        params![before.unwrap_or(i64::MAX), limit],
    )
}

impl FromRow for AuditEntry {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            actor: Actor { name: row.take()?, at: row.take()? },
            action: row.take()?,
            detail: row.take()?,
        })
    }
}
