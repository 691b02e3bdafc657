//! What the store can fail with. No message holds a payload value or a password.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The database is failing, full, overloaded or out of reach. A retry may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// What is in the store's place is not the log that this bridge keeps.
    #[error("{0}")]
    Displaced(String),
    #[error("the store is damaged: {0}")]
    Damaged(&'static str),
    #[error(
        "it was written by a newer release (format {found}; this release knows up to {known}), so it was left untouched"
    )]
    NewerFormat { found: i64, known: i64 },
    #[error("the next event needs newer schemas than this bridge has; reconnect to one that is upgraded")]
    NewerSchemas,
    #[error("that is not a cursor")]
    MalformedCursor,
    #[error("the cursor is from another log")]
    ForeignCursor,
    #[error("the cursor is past the end of this log, or from a part of it that a restore lost")]
    LostCursor,
    #[error("there is no group {0:?}")]
    NoSuchGroup(String),
    #[error("the group was deleted")]
    GroupDeleted,
    #[error("{0} exists already")]
    Exists(String),
    #[error("a bridge has at most {0} groups")]
    TooManyGroups(i64),
    #[error("no token that is still valid has that name")]
    NoSuchToken,
    #[error("that place is ahead of the group, and a rewind never skips events")]
    RewindAhead,
    #[error("the bridge is shutting down; reconnect")]
    ShuttingDown,
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable(error)
    }
}

impl Error {
    /// The database is not answering at all, as opposed to answering with an error.
    pub(super) fn stalled() -> Self {
        Self::unavailable("the store did not answer in time")
    }

    pub(super) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}
