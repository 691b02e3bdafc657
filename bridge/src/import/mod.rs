//! Brings in the webhooks that the system before the bridge stored.
//!
//! The command reads them from [`files`], and the bridge checks each row itself. It owns no table: a row that
//! passes is appended to the log as [history](crate::entities::History).

mod check;
pub mod files;

pub use self::check::{Checker, RowRefusal};
