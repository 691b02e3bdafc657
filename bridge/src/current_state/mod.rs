//! Answers "what is true now?" from the index's summaries of entities.
//!
//! It owns no table. Whatever depends on two entities, such as how much of a payment was refunded, is worked
//! out when it is asked for, so the order in which they arrived cannot matter. Its functions read the index,
//! and so run under [`Index::read`](crate::index::Index::read).

mod details;
mod doubt;
mod find;
mod kinds;
mod money;
mod present;
mod waiting;

pub use self::details::{Details, PeriodState};
pub use self::doubt::doubt;
pub use self::find::find;
pub use self::money::payment_currencies;
pub use self::present::present;
pub use self::waiting::Waiters;
