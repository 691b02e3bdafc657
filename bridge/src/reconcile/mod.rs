//! The bridge's side of reconciling: what to ask Waffo, and which of its answers are news.
//!
//! The `reconcile` command does the asking, since the server holds no key that can call Waffo.

mod answers;
mod questions;

pub use self::answers::admit_answer;
pub use self::questions::Survey;
