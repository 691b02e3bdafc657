//! Posts events to the merchant's own endpoints.
//!
//! A push is a consumer group whose member is the bridge. So order, retries, the delivery log, resends, pauses and
//! rewinds are all the group's, and this owns no table. What always holds:
//!
//! 1. An address comes from the config alone. No call and no event can make the bridge post elsewhere.
//! 2. An event that the endpoint refuses, or does not answer in time, spends an attempt.
//! 3. An endpoint that is down spends none. The member leaves its group, which frees all that it held.
//! 4. No secret, and no credential or query of the URL, reaches a log.
//!
//! ```text
//!          the endpoint is down               a wait
//! Flowing ----------------------> Out of group ------> Probing
//!    ^                                 ^                 |   |
//!    |                                 +--- still down --+   |
//!    +------------------------ it answers -------------------+
//! ```

mod endpoint;
mod format;
mod member;
mod outage;
mod running;
mod secret;
mod settings;

pub use self::running::Pushes;
pub use self::secret::Secret;
pub use self::settings::Push;
