//! Removes personal and secret values, from every feature that holds any.

mod erasure;

pub use self::erasure::{Eraser, ErasurePlan, ErasureTarget};
