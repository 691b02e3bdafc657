//! Verifies Waffo's webhooks, stores them, and streams them as typed protobuf.
//!
//! Folders are features, and imports only point down. The order is in `tests/layers.rs`, which enforces it.
//!
//! ```text
//! cli  simulator                                     the command line, and a stand-in for Waffo
//! server                                             wires the parts together
//! intake  grpc  console  metrics                     fronts: read a request, call an operation, shape the answer
//! ops                                                all that a caller can ask, with its checks and its audit
//! maintenance  promotion  mender                     features: each owns its tables, queries and rules
//! privacy
//! push  import  export  store_format
//! groups  current_state
//! index  refusals  reconcile  stream  place
//! log
//! accounts
//! access  entities
//! db                                                 connections, transactions and the one writer
//! ```
//!
//! This library exists for the `waffo-bridge` command and its tests, and promises no stable API. To
//! decode bodies use `waffo-schemas`, and to read events use `waffo-bridge-client`.

mod access;
pub mod accounts;
pub mod cli;
pub mod clock;
pub mod config;
mod console;
mod counters;
mod current_state;
pub mod db;
mod digest;
pub mod entities;
mod error;
mod export;
pub mod groups;
mod grpc;
mod http_client;
mod import;
mod index;
mod inquiry;
mod intake;
mod keys;
mod limits;
pub mod log;
mod maintenance;
mod mender;
mod metrics;
mod names;
mod ops;
mod place;
mod privacy;
mod private_file;
mod promotion;
mod protobuf_json;
mod push;
mod random;
mod reconcile;
mod refusals;
mod reply;
mod server;
mod simulator;
pub mod store_format;
mod stream;
mod text_file;
mod tls;
mod web_origin;
mod wording;
mod zone;
