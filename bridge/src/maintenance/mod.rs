//! What the owner of a store does to it directly, with no bridge running: make its first tokens, back it up,
//! verify it and restore it.

pub mod backup;
mod bootstrap;
pub mod restore;
pub mod verify;

pub use self::bootstrap::{Bootstrapped, bootstrap};
