//! What an operation can fail with. No message holds a payload value or a password.

use std::collections::BTreeSet;
use std::fmt;

use crate::digest::Digest;
use crate::names;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The database is failing, full, overloaded or out of reach. A retry may succeed.
    #[error("{0}")]
    Unavailable(Outage),
    /// What is in the store's place is not the log that this bridge keeps.
    #[error("{0}")]
    Displaced(String),
    #[error("the store is damaged: {0}")]
    Damaged(&'static str),
    #[error(transparent)]
    DamagedEvent(#[from] Damage),
    #[error(transparent)]
    DamagedEntity(#[from] DamagedEntity),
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
    #[error("events after that place have expired; `earliest` starts after the last of them")]
    ExpiredCursor,
    #[error("that entity's events have expired")]
    ExpiredEntity,
    #[error(
        "the totals would be short, since movements up to {0} have expired; export a range that starts after that"
    )]
    ExpiredRange(String),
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
    #[error("that event is whole, and only a damaged one can be passed over")]
    NotDamaged,
    #[error("the bridge is shutting down; reconnect")]
    ShuttingDown,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(&'static str),
    #[error("no join came in time")]
    NoJoin,
    #[error("there is no group `{0}`; give a start to create it")]
    NoGroupToJoin(String),
    #[error(
        "group `{group}` reads accounts {accounts:?}, kinds {kinds:?} and statuses {statuses:?} (none means all), with include_history {include_history}; join it with the same"
    )]
    FilterMismatch {
        group: String,
        accounts: BTreeSet<String>,
        kinds: BTreeSet<String>,
        statuses: BTreeSet<String>,
        include_history: bool,
    },
    #[error("group `{0}` is a push: {1}")]
    IsPush(String, &'static str),
    #[error("this bridge has as many streams as it allows")]
    TooManyStreams,
    #[error("this bridge has as many waiting calls as it allows")]
    TooManyWaiting,
    #[error("this bridge runs at most {0} exports at once; try again when one has ended")]
    TooManyExports(usize),
    #[error("the export was left unread for too long")]
    ExportNotRead,
    #[error("the answer was refused: {0}")]
    AnswerRefused(&'static str),
    /// A fault of the bridge's own, such as a task that panicked.
    #[error("{0}")]
    Internal(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Outage {
    /// The database is not answering at all, as opposed to answering with an error.
    #[error("the store did not answer in time")]
    Stalled,
    #[error("the store is overloaded")]
    Overloaded,
    /// SQLite cannot make sense of a page of its file.
    #[error("the store's file is malformed")]
    Corrupt,
    #[error("{0}")]
    Failure(String),
}

/// An event that is not as it was stored.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub struct Damage {
    pub position: i64,
    /// Known if only the body or the signature is damaged. Otherwise nothing of the event can be trusted.
    pub id: Option<Digest>,
}

/// An entity whose row is not as it was stored. Its key may be what is damaged.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the stored state of entity {key:?} is damaged")]
pub struct DamagedEntity {
    pub key: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id {
            Some(id) => {
                write!(f, "the body of event {id}, at position {} of the log, is damaged", self.position)
            }
            None => write!(f, "the event at position {} of the log is damaged", self.position),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable(error)
    }
}

impl Error {
    pub const STALLED: Self = Self::Unavailable(Outage::Stalled);
    pub const OVERLOADED: Self = Self::Unavailable(Outage::Overloaded);

    pub fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(Outage::Failure(cause.to_string()))
    }

    pub fn invalid(why: impl ToString) -> Self {
        Self::Invalid(why.to_string())
    }

    pub fn denied(why: impl ToString) -> Self {
        Self::Denied(why.to_string())
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }

    pub fn no_such_group(name: &str) -> Self {
        Self::NoSuchGroup(names::abridged(name))
    }

    /// Whether what is stored is at fault, so that trying again cannot help.
    pub fn is_damage(&self) -> bool {
        matches!(
            self,
            Self::Damaged(_)
                | Self::DamagedEvent(_)
                | Self::DamagedEntity(_)
                | Self::Unavailable(Outage::Corrupt)
        )
    }

    /// The message for a caller, who does not know that it was the store that failed.
    pub fn for_caller(&self) -> String {
        match self {
            Self::Unavailable(_) | Self::Displaced(_) => format!("the store is unavailable: {self}"),
            _ => self.to_string(),
        }
    }
}
