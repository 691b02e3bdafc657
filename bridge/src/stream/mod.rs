//! From the log to readers: stored bytes as typed events, and the stream that follows the log.

pub mod present;
mod shared_pages;
mod subscription;

use std::time::Duration;

pub use self::present::View;
pub use self::shared_pages::{SharedPages, invalidate_pages};
pub use self::subscription::Subscription;

/// Load balancers ignore HTTP/2 pings, so an idle stream sends an empty message this often.
pub const HEARTBEAT: Duration = Duration::from_secs(15);
