//! Plays Waffo: builds bodies from stories, mistreats them as a network would, posts them, and
//! answers inquiries about them.

mod calendar;
pub mod inquiries;
pub mod mischief;
pub mod overrides;
pub mod sender;
pub mod story;

/// The merchant in the bodies, unless another is asked for.
pub const MERCHANT_ID: &str = "1000000001";
