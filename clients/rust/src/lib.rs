//! Reads Waffo's events from a waffo-bridge.
//!
//! [`Client::get`] and [`Client::list`] ask for the present state of payments and other entities.
//! [`Client::consumer`] shares the log among the members of a group, whose progress the bridge keeps.
//! [`Client::subscribe`] streams it in order to a reader that keeps its own cursor. Both reconnect by themselves.
//! Delivery is at least once: deduplicate on the event's id.

mod amount;
mod ask;
mod backoff;
mod client;
mod consume;
mod error;
mod pages;
pub mod start;
mod subscribe;

pub use bigdecimal::BigDecimal;
pub use tonic;
pub use waffo_proto::bridge::v1 as api;
pub use waffo_proto::events::v1 as payloads;

pub use self::amount::{NotAnAmount, amount};
pub use self::ask::Listing;
pub use self::client::{AdminStub, Client, Config, Connection, DEFAULT_ADDRESS, EventStub};
pub use self::consume::{Consumer, HandlerError, RetryAfter};
pub use self::error::{Error, Result};
pub use self::pages::Pages;
pub use self::subscribe::Subscription;
