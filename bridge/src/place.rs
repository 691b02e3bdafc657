//! A place in the log as an operator writes it, in a flag or in the config.

use waffo_proto::bridge::v1::{self, start::At};

use crate::clock::{self, Time};
use crate::log::Start;

/// Reads `earliest`, `latest`, a cursor, or else whatever `time` reads. A flag takes looser times than the config.
pub fn parse(text: &str, time: impl FnOnce(&str) -> Option<Time>) -> Option<Start> {
    match text {
        "earliest" => Some(Start::Earliest),
        "latest" => Some(Start::Latest),
        _ => text.parse().ok().map(Start::After).or_else(|| time(text).map(Start::Time)),
    }
}

impl From<Start> for v1::Start {
    fn from(start: Start) -> Self {
        let at = match start {
            Start::Earliest => At::Earliest(true),
            Start::Latest => At::Latest(true),
            Start::After(cursor) => At::AfterCursor(cursor.to_string()),
            Start::Time(time) => At::Time(clock::to_timestamp(time)),
        };
        Self { at: Some(at) }
    }
}
