//! End-to-end tests, one module for each topic. All of them drive the real binary.
//!
//! Those that need more than Rust and a C compiler, or take minutes, are ignored; `.ci/run` runs them.

mod accounts;
mod commands;
mod drift;
mod durability;
mod grpc_services;
mod independent_software;
mod keys;
mod repeats;
mod replies;
mod samples;
mod shutdown;
mod slow_readers;
mod start_up;
mod subscribe;
mod tail;
