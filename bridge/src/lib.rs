//! Verifies Waffo's webhooks, stores them, and streams them as typed protobuf.
//!
//! An event travels one way, and the modules are named for its stops:
//!
//! ```text
//! Waffo --HTTP--> intake --> store --> delivery --> grpc --> readers
//! ```
//!
//! This library exists for the `waffo-bridge` command and its tests, and promises no stable API. To
//! decode bodies use `waffo-schemas`, and to read events use `waffo-proto`.

pub mod accounts;
pub mod cli;
pub mod clock;
pub mod config;
mod console;
mod delivery;
mod grpc;
mod http_client;
mod intake;
mod keys;
mod metrics;
mod private_file;
mod protobuf_json;
mod random;
mod reconcile;
mod reply;
pub mod rules;
mod server;
mod simulator;
pub mod store;
mod text_file;
mod tls;
mod wording;
