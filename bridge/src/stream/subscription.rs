//! Follows the log for one reader.
//!
//! Nothing is pushed: a page is read only when the transport asks for the next message. A reader that
//! stops therefore holds one page of memory and nothing else.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use waffo_proto::serving::EncodedSubscribeResponse;

use super::HEARTBEAT;
use super::present::View;
use super::shared_pages::{PageKey, SharedPages};
use crate::error::Result;
use crate::limits;
use crate::log::{Cursor, Filter};

pub struct Subscription {
    pages: SharedPages,
    growth: watch::Receiver<u64>,
    next_page: PageKey,
    /// What is left of the last page.
    unsent: Vec<(Cursor, Bytes)>,
    /// While the store's count of growth is this, there is nothing more to read.
    complete_at: Option<u64>,
    heartbeat_due: Instant,
    /// Where it stops, if it does.
    end: Option<Cursor>,
    has_sent_end: bool,
}

impl Subscription {
    /// `growth` is the store's.
    pub fn new(
        pages: SharedPages,
        growth: watch::Receiver<u64>,
        after: Cursor,
        end: Option<Cursor>,
        filter: Filter,
        view: View,
    ) -> Self {
        Self {
            pages,
            growth,
            next_page: PageKey { after, filter: Arc::new(filter), view },
            unsent: Vec::new(),
            complete_at: None,
            // At once, so that a reader who starts at the latest event has a cursor to resume from.
            heartbeat_due: Instant::now(),
            end,
            has_sent_end: false,
        }
    }

    /// `None` once a response has carried the cursor of the end.
    pub async fn next(&mut self) -> Result<Option<EncodedSubscribeResponse>> {
        if self.has_sent_end {
            return Ok(None);
        }
        while self.unsent.is_empty()
            && Some(self.next_page.after) != self.end
            && Instant::now() < self.heartbeat_due
        {
            // Reading after a timeout too makes the heartbeat a check of the store and the cursor.
            let complete_at = self.complete_at;
            let _ =
                timeout_at(self.heartbeat_due, self.growth.wait_for(|now| Some(*now) != complete_at)).await;
            let page = self.pages.get(&self.next_page).await?;
            (self.unsent, self.next_page.after, self.complete_at) =
                (page.events.clone(), page.through, page.complete_at);
            // Pages are shared with readers who go further.
            if let Some(end) = self.end.filter(|end| end.seq <= page.through.seq) {
                self.unsent.retain(|(cursor, _)| cursor.seq <= end.seq);
                self.next_page.after = end;
            }
        }
        self.heartbeat_due = Instant::now() + HEARTBEAT;
        let rest = self.unsent.split_off(limits::fitting(&self.unsent, |(_, event)| event.len()));
        let events = std::mem::replace(&mut self.unsent, rest);
        let cursor = events
            .last()
            .filter(|_| !self.unsent.is_empty())
            .map_or(self.next_page.after, |(cursor, _)| *cursor);
        self.has_sent_end = Some(cursor) == self.end;
        Ok(Some(EncodedSubscribeResponse {
            events: events.into_iter().map(|(_, event)| event).collect(),
            cursor: cursor.to_string(),
        }))
    }
}
