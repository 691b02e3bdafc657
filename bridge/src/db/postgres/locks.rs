//! The advisory locks that transactions take turns under. One that needs both takes them in the order listed.

#[derive(Clone, Copy)]
pub enum Lock {
    Writers,
    SideWrites,
}

impl Lock {
    /// A statement that waits for it, and holds it until the transaction ends.
    pub fn taking(self) -> String {
        format!("SELECT FROM pg_advisory_xact_lock({});", self.key())
    }

    fn key(self) -> i64 {
        i64::from_be_bytes(match self {
            Self::Writers => *b"\0\0\0waffo",
            Self::SideWrites => *b"\0\0waffo2",
        })
    }
}

/// No timeout of PostgreSQL's ends a session whose client froze part-way through a statement. So each replica keeps
/// running this, which ends one that has held a lock through five seconds of that.
pub fn ending_a_frozen_holder() -> String {
    let [writers, side_writes] = [Lock::Writers, Lock::SideWrites].map(Lock::key);
    format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity AS session
         WHERE datname = current_database() AND usename = session_user AND state = 'active'
            AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < now() - INTERVAL '5 seconds'
            AND EXISTS (
                SELECT FROM pg_locks WHERE pid = session.pid AND locktype = 'advisory' AND granted
                    AND (classid::bigint << 32 | objid::bigint) IN ({writers}, {side_writes})
            )"
    )
}
