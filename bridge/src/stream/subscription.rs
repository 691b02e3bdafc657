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
use crate::db::Store;
use crate::error::Result;
use crate::limits;
use crate::log::{Cursor, Filter, Start};

pub struct Subscription {
    pages: SharedPages,
    growth: watch::Receiver<u64>,
    next_page: PageKey,
    /// What is left of the last page.
    unsent: Vec<(Cursor, Bytes)>,
    /// While the store's count of growth is this, there is nothing more to read.
    complete_at: Option<u64>,
    heartbeat_due: Instant,
}

impl Subscription {
    pub async fn open(
        store: &Store,
        pages: SharedPages,
        start: Start,
        filter: Filter,
        view: View,
    ) -> Result<Self> {
        let after = store.read(move |sql| start.resolve(sql)).await?;
        Ok(Self {
            pages,
            growth: store.growth(),
            next_page: PageKey { after, filter: Arc::new(filter), view },
            unsent: Vec::new(),
            complete_at: None,
            // At once, so that a reader who starts at the latest event has a cursor to resume from.
            heartbeat_due: Instant::now(),
        })
    }

    pub async fn next(&mut self) -> Result<EncodedSubscribeResponse> {
        while self.unsent.is_empty() && Instant::now() < self.heartbeat_due {
            // Reading after a timeout too makes the heartbeat a check of the store and the cursor.
            let complete_at = self.complete_at;
            let _ =
                timeout_at(self.heartbeat_due, self.growth.wait_for(|now| Some(*now) != complete_at)).await;
            let page = self.pages.get(&self.next_page).await?;
            (self.unsent, self.next_page.after, self.complete_at) =
                (page.events.clone(), page.through, page.complete_at);
        }
        self.heartbeat_due = Instant::now() + HEARTBEAT;
        let rest = self.unsent.split_off(limits::fitting(&self.unsent, |(_, event)| event.len()));
        let events = std::mem::replace(&mut self.unsent, rest);
        let cursor = events
            .last()
            .filter(|_| !self.unsent.is_empty())
            .map_or(self.next_page.after, |(cursor, _)| *cursor);
        Ok(EncodedSubscribeResponse {
            events: events.into_iter().map(|(_, event)| event).collect(),
            cursor: cursor.to_string(),
        })
    }
}
