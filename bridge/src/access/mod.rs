//! Who may do what: tokens, what each allows, and the audit log of what was done with them.
//!
//! Owns the tables `tokens` and `audit`.

pub mod audit;
mod carry_over;
mod grant;
pub mod tokens;

pub use self::audit::{Actor, AuditEntry};
pub use self::carry_over::{CarriedTokens, TokenRow, carry_over, token_rows};
pub use self::grant::{Grant, Scope, chosen_accounts, narrow, within};
pub use self::tokens::{Revocations, StoredToken};
