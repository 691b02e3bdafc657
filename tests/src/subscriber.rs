//! A reader of `Subscribe`, and the requests that open one.

use std::collections::VecDeque;

use prost_types::Timestamp;
use tonic::transport::Channel;
use tonic::{Status, Streaming};
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::start::At;
use waffo_proto::bridge::v1::{Event, Start, SubscribeRequest, SubscribeResponse};

use crate::event::order_id;
use crate::patience::soon;

pub fn earliest() -> SubscribeRequest {
    starting(At::Earliest(true))
}

pub fn latest() -> SubscribeRequest {
    starting(At::Latest(true))
}

pub fn after(cursor: &str) -> SubscribeRequest {
    starting(At::AfterCursor(cursor.to_owned()))
}

pub fn since(time: Timestamp) -> SubscribeRequest {
    starting(At::Time(time))
}

fn starting(at: At) -> SubscribeRequest {
    SubscribeRequest { start: Some(Start { at: Some(at) }), ..SubscribeRequest::default() }
}

/// An open stream. It reads only when asked to, so one that is left alone is a stuck subscriber.
#[derive(Debug)]
pub struct Subscriber {
    stream: Streaming<SubscribeResponse>,
    unread: VecDeque<Event>,
    /// The cursor of the last response received.
    pub cursor: String,
}

impl Subscriber {
    /// Returns once the first response has come, when the starting place is fixed.
    pub async fn open(channel: Channel, request: SubscribeRequest) -> Result<Self, Status> {
        let stream = soon("a stream", EventServiceClient::new(channel).subscribe(request)).await?;
        let mut subscriber =
            Self { stream: stream.into_inner(), unread: VecDeque::new(), cursor: String::new() };
        soon("the first response", subscriber.receive()).await?;
        Ok(subscriber)
    }

    pub async fn next(&mut self) -> Event {
        self.try_next().await.expect("a live stream")
    }

    /// The next event, or how the stream ended.
    pub async fn try_next(&mut self) -> Result<Event, Status> {
        soon("an event", async {
            loop {
                match self.unread.pop_front() {
                    Some(event) => return Ok(event),
                    None => self.receive().await?,
                };
            }
        })
        .await
    }

    pub async fn take(&mut self, count: usize) -> Vec<Event> {
        let mut events = Vec::with_capacity(count);
        for _ in 0..count {
            events.push(self.next().await);
        }
        events
    }

    /// Reads through the payment with this order id, and returns what came before it.
    pub async fn until(&mut self, last_order_id: &str) -> Vec<Event> {
        let mut events = Vec::new();
        loop {
            match self.next().await {
                event if order_id(&event) == last_order_id => return events,
                event => events.push(event),
            }
        }
    }

    /// Receives one response and returns how many events it held: none, if it is a heartbeat.
    pub async fn receive(&mut self) -> Result<usize, Status> {
        let response = soon("a response", self.stream.message()).await?;
        let response = response.ok_or_else(|| Status::ok("the stream ended with no error"))?;
        assert!(!response.cursor.is_empty(), "every response has a cursor");
        let count = response.events.len();
        self.cursor = response.cursor;
        self.unread.extend(response.events);
        Ok(count)
    }
}
