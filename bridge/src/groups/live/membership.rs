//! One member's side of a group: turns its handouts into messages, as fast as it reads them.

use std::collections::VecDeque;

use tokio::sync::mpsc;
use tokio::time::timeout;
use waffo_proto::bridge::v1::{ConsumeResponse, Delivery, Event, Start};

use super::deadlines::MemberClock;
use super::group_task::ToMember;
use crate::clock::{self, Span};
use crate::db::{Sql, Store};
use crate::error::{Error, Result};
use crate::groups::exchange::Handout;
use crate::limits;
use crate::log::{self, Seq, schema_sets};
use crate::stream::{HEARTBEAT, View, present};

pub struct Membership {
    store: Store,
    receiver: mpsc::Receiver<ToMember>,
    clock: MemberClock,
    view: View,
    group_start: Start,
    /// Events are loaded only when they are about to be sent, so a large window costs little memory.
    unsent: VecDeque<Handout>,
    ack_deadline: Span,
    draining: bool,
}

impl Membership {
    pub(super) fn new(
        store: Store,
        receiver: mpsc::Receiver<ToMember>,
        clock: MemberClock,
        view: View,
        group_start: Start,
        ack_deadline: Span,
    ) -> Self {
        Self {
            store,
            receiver,
            clock,
            view,
            group_start,
            unsent: VecDeque::new(),
            ack_deadline,
            draining: false,
        }
    }

    /// `None` once the member has left and its reports are stored.
    pub async fn next(&mut self) -> Result<Option<ConsumeResponse>> {
        if self.unsent.is_empty() {
            match timeout(HEARTBEAT, self.receiver.recv()).await {
                Ok(Some(ToMember::Handouts { handouts, ack_deadline, drained })) => {
                    (self.unsent, self.ack_deadline, self.draining) =
                        (handouts.into(), ack_deadline, drained);
                }
                Ok(Some(ToMember::Left)) => return Ok(None),
                Ok(Some(ToMember::Failed(error))) => return Err(error),
                Ok(None) => return Err(Error::ShuttingDown),
                Err(_idle) => {}
            }
        }
        let deliveries = if self.unsent.is_empty() { Vec::new() } else { self.load().await? };
        let drained = self.draining && self.unsent.is_empty();
        Ok(Some(ConsumeResponse {
            deliveries,
            ack_deadline: Some(clock::to_duration(self.ack_deadline)),
            drained,
            group_start: Some(self.group_start.clone()),
        }))
    }

    async fn load(&mut self) -> Result<Vec<Delivery>> {
        let (seqs, view): (Vec<Seq>, _) =
            (self.unsent.iter().map(|handout| handout.ticket.seq).collect(), self.view);
        // In a task of its own, so that the pause ends even if the member stops reading meanwhile.
        let (store, pause) = (self.store.clone(), self.clock.pause());
        let read = tokio::spawn(async move {
            let _pause = pause;
            store.read(move |sql| read_events(sql, &seqs, view)).await
        });
        let mut events = read.await.map_err(Error::unavailable)??;
        events.truncate(limits::fitting(&events, prost::Message::encoded_len));
        let delivery = |(handout, event): (Handout, _)| Delivery {
            id: handout.ticket.to_string(),
            attempt: handout.attempt,
            replayed: handout.replayed,
            replay_count: handout.replays,
            event: Some(event),
        };
        Ok(self.unsent.drain(..events.len()).zip(events).map(delivery).collect())
    }
}

/// As many of the first `seqs` as fit a page.
fn read_events(sql: &mut Sql, seqs: &[Seq], view: View) -> Result<Vec<Event>> {
    let events = log::load_page(sql, seqs)?;
    // After a failover, the log may have lost what was handed out.
    if events.is_empty() || events.iter().zip(seqs).any(|(event, seq)| event.cursor.seq != *seq) {
        return Err(Error::unavailable("the log has changed"));
    }
    let events: Vec<Event> = events.into_iter().map(|event| present::stored(event, view)).collect();
    if events.iter().any(present::is_untyped) && schema_sets::is_outdated(sql)? {
        return Err(Error::NewerSchemas);
    }
    Ok(events)
}
