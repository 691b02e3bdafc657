//! From the log to readers: typed events, streams and groups.

pub mod dispatcher;
pub mod membership;
pub mod pages;
pub mod present;
pub mod subscription;

use std::time::Duration;

/// Load balancers ignore HTTP/2 pings, so an idle stream sends an empty message this often.
pub const HEARTBEAT: Duration = Duration::from_secs(15);
/// A message stops at this size, unless one event is larger.
const MESSAGE_BYTES: usize = 1 << 20;

/// How many of the first `items` fit one message; at least one, if there are any.
pub fn fitting_a_message<T>(items: &[T], size: impl Fn(&T) -> usize) -> usize {
    let mut total = 0;
    let fits = |(index, item): &(usize, &T)| {
        total += size(item);
        *index == 0 || total <= MESSAGE_BYTES
    };
    items.iter().enumerate().take_while(fits).count()
}
