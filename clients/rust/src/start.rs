//! Places in the log, as a request's `start` takes them.

use std::time::SystemTime;

use waffo_proto::bridge::v1::Start;
use waffo_proto::bridge::v1::start::At;

/// Before the first event.
pub fn earliest() -> Option<Start> {
    at(At::Earliest(true))
}

/// After the last event stored so far.
pub fn latest() -> Option<Start> {
    at(At::Latest(true))
}

/// After the event that carried this cursor.
pub fn after(cursor: impl Into<String>) -> Option<Start> {
    at(At::AfterCursor(cursor.into()))
}

/// Before the first event received at or after this time.
pub fn since(time: SystemTime) -> Option<Start> {
    at(At::Time(time.into()))
}

fn at(at: At) -> Option<Start> {
    Some(Start { at: Some(at) })
}
