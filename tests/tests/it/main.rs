//! End-to-end tests, one module for each topic. All of them drive the real binary.
//!
//! Those that need more than Rust and a C compiler, or take minutes, are ignored; `.ci/run` runs them.

mod accounts;
mod arrival_orders;
mod clients;
mod commands;
mod deliveries;
mod drift;
mod drift_patch;
mod drift_report;
mod durability;
mod evolution;
mod groups;
mod grpc_services;
mod independent_software;
mod keys;
mod lifecycle;
mod operator_commands;
mod repeats;
mod replies;
mod samples;
mod shutdown;
mod slow_readers;
mod start_up;
mod store;
mod stories;
mod subscribe;
mod tail;
mod timeline;
mod unreliable_members;
mod workspace_copy;
