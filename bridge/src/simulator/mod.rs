//! Plays Waffo: builds bodies from stories, mistreats them as a network would, and posts them.

pub mod body;
pub mod mischief;
pub mod sender;
pub mod story;
