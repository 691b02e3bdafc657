//! What the bridge remembers of each payment, refund, subscription or other thing that events are about.
//!
//! Owns the tables `entities` and `conflicts`. What always holds:
//!
//! 1. An entity has one key, made from its account, its kind and Waffo's id for it. See [`identity`].
//! 2. Its state changes only in the transaction that appends the event which changes it.
//! 3. States have one total order, and an entity keeps the greatest that it has seen. So every order of
//!    arrival ends in the same state, and its version never falls. See [`lifecycle`].
//! 4. An event that does not outrank that state is `stale`. If it also contradicts it, the entity is in
//!    `conflict` until Waffo's answer to an inquiry settles the matter.
//! 5. Once an entity is erased it stays so, and its later events are erased before they are stored.
//!
//! ```text
//!            +--- round 1 ---------------------+     +--- round 2 (a reopened chargeback) ---+
//! no status -> open ---> closed ---> final ------->  open ---> closed ---> final
//!              ^  |
//!              +--+  within a tier: by update time, then by position in the schema's list
//! ```

pub(crate) mod conflicts;
pub mod identity;
pub mod lifecycle;
mod table;

pub use self::lifecycle::{Annotations, Entity, Statement};
pub use self::table::EntityNumber;
pub(crate) use self::table::{StoredEntity, after_key, find, of_account, save};
