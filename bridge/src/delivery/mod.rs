//! From the log to readers: typed events, streams and groups.

pub mod deadlines;
pub mod dispatcher;
pub mod group_task;
pub mod membership;
pub mod pages;
pub mod present;
mod shared_commits;
pub mod subscription;

use std::time::Duration;

/// Load balancers ignore HTTP/2 pings, so an idle stream sends an empty message this often.
pub const HEARTBEAT: Duration = Duration::from_secs(15);
