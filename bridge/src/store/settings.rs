//! The store's few named numbers. One that was never set reads 0.

use super::error::Result;
use super::sql::{Sql, params};

#[derive(Clone, Copy)]
pub enum Setting {
    /// Random, and part of every cursor.
    LogId,
    /// Written only to learn whether writing works again.
    Probe,
    /// The last event that the look-ups and the drift report cover.
    IndexedThrough,
    /// A digest of the schemas that they were derived with; 0 if replicas used different ones.
    IndexedWith,
    LastGroupId,
    /// 1 if rows have left `nack_reasons` since an erasure last purged it.
    NackReasonsDeleted,
}

impl Setting {
    fn name(self) -> &'static str {
        match self {
            Self::LogId => "log_id",
            Self::Probe => "probe",
            Self::IndexedThrough => "indexed_through",
            Self::IndexedWith => "indexed_with",
            Self::LastGroupId => "last_group_id",
            Self::NackReasonsDeleted => "nack_reasons_deleted",
        }
    }

    pub fn get(self, sql: &mut Sql) -> Result<i64> {
        Ok(sql.first("SELECT value FROM settings WHERE name = $1", params![self.name()])?.unwrap_or(0))
    }

    pub fn set(self, sql: &mut Sql, value: i64) -> Result<()> {
        sql.execute(
            "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2",
            params![self.name(), value],
        )
    }
}
