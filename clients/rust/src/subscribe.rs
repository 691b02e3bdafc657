//! Reading the log in order, from a cursor.

use std::collections::VecDeque;

use tokio::time::{Instant, sleep_until};
use tonic::Streaming;
use waffo_proto::bridge::v1::{Event, SubscribeRequest, SubscribeResponse};

use crate::backoff::Backoff;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::start;

/// Events in log order, with no gaps, across any number of connections.
pub struct Subscription {
    client: Client,
    /// Its start moves with each response.
    request: SubscribeRequest,
    stream: Option<Streaming<SubscribeResponse>>,
    backoff: Backoff,
    retry_at: Instant,
    unread: VecDeque<Event>,
    /// Of the last event given out, and of the last response.
    read_through: String,
    received_through: String,
    has_caught_up: bool,
}

impl Client {
    /// Connects at the first read.
    pub fn subscribe(&self, request: SubscribeRequest) -> Subscription {
        Subscription {
            client: self.clone(),
            request,
            stream: None,
            backoff: self.backoff(),
            retry_at: Instant::now(),
            unread: VecDeque::new(),
            read_through: String::new(),
            received_through: String::new(),
            has_caught_up: false,
        }
    }
}

impl Subscription {
    /// Connects now, in one attempt, so that a wrong address is an error and not an endless wait.
    pub async fn opened(mut self) -> Result<Self> {
        if self.stream.is_none() {
            self.receive().await?;
        }
        Ok(self)
    }

    /// `None` only with `until_caught_up`, once it has. An error is one that no retry can cure.
    ///
    /// Cancelling it loses no event.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        while self.unread.is_empty() && !self.has_caught_up {
            if let Err(error) = self.receive().await {
                self.stream = None;
                self.retry_at = Instant::now() + self.backoff.after(error)?;
            }
        }
        Ok(self.unread.pop_front().inspect(|event| self.read_through.clone_from(&event.cursor)))
    }

    /// Where a later run should start, once the events that `next` gave are handled. It moves past events that the
    /// filters skip. Empty until the bridge has answered.
    pub fn cursor(&self) -> &str {
        if self.unread.is_empty() { &self.received_through } else { &self.read_through }
    }

    async fn receive(&mut self) -> Result<()> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                sleep_until(self.retry_at).await;
                let mut stub = self.client.connect().await?.events();
                self.stream
                    .insert(self.client.in_time(stub.subscribe(self.request.clone())).await?.into_inner())
            }
        };
        let Some(response) = self.client.in_time(stream.message()).await? else {
            self.has_caught_up = self.request.until_caught_up;
            return if self.has_caught_up { Ok(()) } else { Err(Error::Ended) };
        };
        self.backoff.reset();
        // A heartbeat's cursor counts too, or `latest` would skip what arrives during a reconnect.
        self.request.start = start::after(&response.cursor);
        self.read_through = std::mem::replace(&mut self.received_through, response.cursor);
        self.unread.extend(response.events);
        Ok(())
    }
}
