//! Turns the JSON Schemas into everything that describes a payload.
//!
//! [`Sources`] are read into one [`Model`], or into all the [`Mistakes`] in them. The [`Lock`] gives
//! the model its protobuf numbers, and the functions of [`mod@print`] turn the two into text. Build scripts print
//! the Rust; `cargo codegen` writes the files that are [`committed`].

mod collisions;
pub mod committed;
pub mod compare;
mod inquiry;
mod lock;
mod mistake;
mod model;
mod names;
mod pointer;
pub mod print;
mod read;
mod sources;

pub use lock::Lock;
pub use mistake::Mistakes;
pub use model::Model;
pub use sources::Sources;

use mistake::Place;

/// The source of the rules for names that collide, for a crate that needs them without the generator.
pub const COLLISIONS_SOURCE: &str = include_str!("collisions.rs");
