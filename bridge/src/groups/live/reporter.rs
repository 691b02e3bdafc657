//! Passes a member's acks, nacks and other messages to its group's task.

use tokio::sync::mpsc;

use super::group_task::ToGroup;
use crate::groups::exchange::{Departure, Report, Ticket, Verdict};
use crate::groups::group::MemberId;

/// Sending fails only once the group has shut down, and the member's `Membership` then says so.
pub struct Reporter {
    pub(super) member: MemberId,
    pub(super) inbox: mpsc::Sender<ToGroup>,
}

impl Reporter {
    pub async fn report(&self, tickets: Vec<Ticket>, verdict: Verdict) {
        let report = |ticket| Report { member: self.member, ticket, verdict: verdict.clone() };
        let _ = self.inbox.send(ToGroup::Reports(tickets.into_iter().map(report).collect())).await;
    }

    pub async fn extend(&self, tickets: Vec<Ticket>) {
        let _ = self.inbox.send(ToGroup::Extend(self.member, tickets)).await;
    }

    pub async fn drain(&self) {
        let _ = self.inbox.send(ToGroup::Drain(self.member)).await;
    }

    /// Must be called when the stream ends. It is `blameless` if the bridge ended it.
    pub async fn leave(self, blameless: bool) {
        let _ = self.inbox.send(ToGroup::Leave(Departure { member: self.member, blameless })).await;
    }
}
