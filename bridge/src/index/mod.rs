//! What is derived from the log behind the acknowledgement: look-ups by id, event types and the drift report.
//!
//! Owns the tables `lookups`, `event_types` and `drift`, all of which can be rebuilt from the log. They trail
//! it, so whoever reads them calls [`Index::catch_up`] first.

pub mod drift;
mod event_types;
mod indexer;
mod lookups;
mod search;

pub use self::drift::DriftRow;
pub use self::event_types::require_event_type;
pub use self::indexer::{Index, has_these_schemas, start_afresh};
pub use self::lookups::{entities_of_user, forget_users};
pub use self::search::{event_with_id, events_naming, timeline};
