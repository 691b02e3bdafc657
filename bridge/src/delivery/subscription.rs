//! Follows the log for one reader.
//!
//! Nothing is pushed: a page is read only when the transport asks for the next message. A reader that
//! stops therefore holds one page of memory and nothing else.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use waffo_proto::bridge::v1::{Event, SubscribeResponse};

use super::present::{self, View};
use super::{HEARTBEAT, fitting_a_message};
use crate::store::cursor::{Cursor, Start};
use crate::store::log::{self, Filter};
use crate::store::{Result, Store};

pub struct Subscription {
    store: Store,
    growth: watch::Receiver<()>,
    filter: Arc<Filter>,
    view: View,
    /// How far the log has been read. `unsent` holds what is left of the last page.
    read_through: Cursor,
    unsent: Vec<Event>,
    reached_head: bool,
    heartbeat_due: Instant,
}

impl Subscription {
    pub async fn open(store: Store, start: Start, filter: Filter, view: View) -> Result<Self> {
        Ok(Self {
            read_through: store.read(move |sql| start.resolve(sql)).await?,
            growth: store.growth(),
            store,
            filter: Arc::new(filter),
            view,
            unsent: Vec::new(),
            reached_head: false,
            // At once, so that a reader who starts at the latest event has a cursor to resume from.
            heartbeat_due: Instant::now(),
        })
    }

    pub async fn next(&mut self) -> Result<SubscribeResponse> {
        while self.unsent.is_empty() && Instant::now() < self.heartbeat_due {
            if self.reached_head {
                // Reading after a timeout too makes the heartbeat a check of the store and the cursor.
                let _ = timeout_at(self.heartbeat_due, self.growth.changed()).await;
            }
            self.read_page().await?;
        }
        self.heartbeat_due = Instant::now() + HEARTBEAT;
        let rest = self.unsent.split_off(fitting_a_message(&self.unsent, prost::Message::encoded_len));
        let events = std::mem::replace(&mut self.unsent, rest);
        let cursor = match events.last() {
            Some(last) if !self.unsent.is_empty() => last.cursor.clone(),
            _ => self.read_through.to_string(),
        };
        Ok(SubscribeResponse { events, cursor })
    }

    async fn read_page(&mut self) -> Result<()> {
        self.growth.mark_unchanged();
        let (after, filter, view) = (self.read_through, self.filter.clone(), self.view);
        let read = self.store.read(move |sql| {
            let page = log::read_after(sql, after, &filter)?;
            let events = page.events.into_iter().map(|event| present::stored(event, view)).collect();
            Ok((events, page.through, page.reached_head))
        });
        (self.unsent, self.read_through, self.reached_head) = read.await?;
        Ok(())
    }
}
