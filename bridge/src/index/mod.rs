//! What is derived from the log behind the acknowledgement: look-ups by id, each entity's present state, event
//! types and the drift report.
//!
//! Owns the tables `lookups`, `lookup_guides`, `entity_summaries`, `event_types`, `drift` and `next_drift`, all of
//! which can be rebuilt from the log. They trail it, so they are read through [`Index::read`]. They are changed by
//! side writes, or with those excluded.

mod batch;
mod derived;
pub mod drift;
mod event_types;
mod guides;
mod indexer;
mod lookups;
mod progress;
mod rebuild;
mod search;
pub mod summaries;
mod summary;

pub use self::drift::DriftRow;
pub use self::event_types::require_event_type;
pub use self::indexer::{Index, forget};
pub use self::lookups::{
    entities_naming, entities_naming_request, entities_of_user, entities_with_event, forget_users,
    with_linked,
};
pub use self::progress::{
    has_these_schemas, indexed_through, start_afresh, start_rebuild, up_to_date_through,
};
pub use self::search::{event_with_id, events_naming, latest_receipts, timeline};
pub use self::summaries::{EntityQuery, SummaryRow};
