//! The log: Waffo's signed bytes, in the order in which they were committed.
//!
//! Owns the tables `events`, `bodies`, `moved_bodies`, `repeats`, `expired_events`, `accounts`, `clock_falls`,
//! `schema_sets` and `damaged_events`. What always holds:
//!
//! 1. Only a [`Verified`](crate::accounts::Verified) body gets in: a webhook, an entity out of a signed answer
//!    to an inquiry, or history that an admin imports. It is durable before its sender is told.
//! 2. Positions count from 1 with no gaps, and commit in order. So a reader that has seen position `n` has
//!    missed nothing before it. Only expiry leaves gaps, and none after the *horizon*: the newest event that it dropped.
//! 3. A repeat takes no position, and adds a receipt to the event that it repeats, up to 100. The same body is
//!    a second event only if its status can recur, or if it was `unknown` and the schemas now know its kind.
//! 4. An event never changes, except that erasure removes its personal and secret values.
//! 5. A [`Cursor`] names one place in one log. In another log, in one restored from before that place, or
//!    before the horizon, it is an error and never another place.
//! 6. Receive times never fall, except where the clock was set back by over 2 s. Those places are recorded.
//! 7. What is read is what was stored. An event that fails its checksums is an error, and no reader passes it
//!    until an admin says so. See [`damaged`].
//!
//! ```text
//!   Seq::START      a cursor                   head
//!       |              |                        |
//!       v [1] [2] [3]  v  [4] [5] ... [n-1] [n] v  <--- Appender
//!         -- read ---     ---- still to read ---
//! ```

mod append;
mod bodies;
mod checked;
mod codec;
mod cursor;
pub(crate) mod damaged;
mod event;
mod expiry;
mod gaps;
mod headers;
mod mending;
mod pages;
mod position;
mod reclaim;
mod recount;
mod row;
pub(crate) mod schema_sets;
mod search;
mod start;
pub(crate) mod times;
mod upgrade;

pub(crate) use self::append::Origin;
pub use self::append::{Admission, Appender, Arrival};
pub use self::bodies::replace_body;
pub(crate) use self::bodies::{ErasedBody, blank, erase};
pub(crate) use self::checked::EVENTS_PER_THREAD;
pub use self::cursor::Cursor;
pub(crate) use self::event::StoredEvent;
pub(crate) use self::expiry::{drop_events, last_expired_receipt};
pub(crate) use self::gaps::Gaps;
pub(crate) use self::headers::{
    EventHeader, accounts, count_between, entity_keys, events_by_entity, first_between, has_removed, headers,
    longest_event, not_erased, owners_after, queueable, readable_events_of, receipts, with_id,
};
pub(crate) use self::mending::Resent;
pub use self::pages::{CheckedPage, Filter, WantedHistory, check_page};
pub(crate) use self::pages::{
    Page, current_event, load_despite_gaps, load_page, load_unless_passed_over, read_after, read_remaining,
    remaining, unknown_after,
};
pub use self::position::{Seq, events_of, head, length};
pub(crate) use self::position::{head_expression, horizon, missing_rows, missing_spared_rows};
pub(crate) use self::reclaim::reclaim;
pub(crate) use self::recount::find_entities;
pub(crate) use self::search::{Found, Search, in_order};
pub use self::start::Start;
pub(crate) use self::upgrade::MOVE_EVENTS;
