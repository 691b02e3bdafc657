//! Log lines on standard error: text on a terminal, and JSON elsewhere.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Only our own lines are logged: at their verbose levels, libraries print what they carry.
pub fn start(level: LevelFilter) {
    let logs = tracing_subscriber::registry().with(Targets::new().with_target("waffo_bridge", level));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logs.with(lines).init()
    } else {
        logs.with(lines.json().flatten_event(true)).init()
    }
}
