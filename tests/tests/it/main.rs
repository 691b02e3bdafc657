//! End-to-end tests, one module for each topic. They drive the real binary, but for `arrival_orders` and
//! `store`, which call the bridge's library. What several of them need is in `fixtures`.
//!
//! Those that need more than Rust and a C compiler, or take minutes, are ignored; `.ci/run` runs them.

#![allow(clippy::unwrap_used, reason = "a helper fails its test, as the test itself would")]

mod accounts;
mod arrival_orders;
mod awkward_text;
mod backup;
mod catching_up;
mod clients;
mod commands;
mod connect;
mod console;
mod damage;
mod decode;
mod deliveries;
mod drift;
mod drift_patch;
mod drift_report;
mod durability;
mod entities;
mod evolution;
mod export;
mod faults;
mod fixtures;
mod groups;
mod grpc_proxies;
mod grpc_services;
mod hints;
mod history;
mod independent_software;
mod inquiry_answers;
mod keys;
mod lifecycle;
mod long_log;
mod lost_store;
mod metrics;
mod mixed_schemas;
mod newer_store;
mod nginx;
mod operator_commands;
mod postgres;
mod privacy;
mod push;
mod rebuilding;
mod reconcile;
mod released_stores;
mod repeats;
mod replies;
mod restore;
mod rewinding;
mod right_store;
mod rolling_restart;
mod samples;
mod security;
mod shutdown;
mod simulator;
mod slow_disk;
mod slow_readers;
mod start_up;
mod status_filters;
mod store;
mod subscribe;
mod syncing;
mod tail;
mod timeline;
mod unreliable_members;
mod upgrading;
mod wrong_clock;
mod wrong_urls;
