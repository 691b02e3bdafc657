//! Who a page is for.

use crate::ops::Call;

/// Somebody whose token, or lack of one, the bridge accepts right now.
pub struct Visitor {
    pub call: Call,
    pub is_signed_in: bool,
}
