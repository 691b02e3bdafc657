//! Who a page is for.

use crate::access::Scope;
use crate::ops::Call;

/// How a page's handler takes its visitor, whom [`admit`](super::session::admit) has let in.
pub type Visiting = axum::Extension<Visitor>;

/// Somebody whose token, or lack of one, the bridge accepts right now.
#[derive(Clone)]
pub struct Visitor {
    pub call: Call,
    pub is_signed_in: bool,
}

impl Visitor {
    pub fn has(&self, scope: Scope) -> bool {
        self.call.grant.has(scope)
    }

    /// A token that is limited to groups sees events only as their deliveries.
    pub fn may_search(&self) -> bool {
        self.has(Scope::Read) && self.call.grant.groups.is_empty()
    }

    /// The books are made from every kind.
    pub fn may_export(&self) -> bool {
        self.may_search() && self.call.grant.kinds.is_empty()
    }

    /// Traffic and drift cover the whole log.
    pub fn sees_whole_log(&self) -> bool {
        self.has(Scope::Read) && !self.call.grant.is_limited()
    }
}
