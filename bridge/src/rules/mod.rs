//! The rules about events, as plain functions with no I/O. Both stores follow them.

pub mod access;
pub mod attempts;
pub mod batch;
pub mod identity;
pub mod inquiry;
pub mod lifecycle;
pub mod names;
