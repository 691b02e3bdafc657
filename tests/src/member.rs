//! A member of a consumer group.

use std::collections::VecDeque;

use futures_util::stream;
use tokio::sync::mpsc;
use tonic::transport::Channel;
use tonic::{Status, Streaming};
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::*;

use crate::bridge::Bridge;
use crate::patience::soon;
use crate::subscriber::earliest;

/// Joins `group`, which starts at the first event if it is new.
pub fn joining(group: &str) -> Join {
    Join { group: group.to_owned(), start: earliest().start, ..Join::default() }
}

impl Bridge {
    pub async fn join(&self, join: Join) -> Member {
        self.try_join(join).await.expect("a place in the group")
    }

    pub async fn try_join(&self, join: Join) -> Result<Member, Status> {
        Member::open(self.channel().await, Action::Join(join)).await
    }
}

/// An open `Consume` stream. It reads only when asked to, and dropping it is a crash.
#[derive(Debug)]
pub struct Member {
    requests: mpsc::UnboundedSender<ConsumeRequest>,
    responses: Streaming<ConsumeResponse>,
    unread: VecDeque<Delivery>,
    drained: bool,
}

impl Member {
    /// Returns once the bridge has answered `first`.
    pub async fn open(channel: Channel, first: Action) -> Result<Self, Status> {
        let (requests, mut outbox) = mpsc::unbounded_channel();
        let outgoing = stream::poll_fn(move |context| outbox.poll_recv(context));
        let responses = soon("a stream", EventServiceClient::new(channel).consume(outgoing)).await?;
        let mut member =
            Self { requests, responses: responses.into_inner(), unread: VecDeque::new(), drained: false };
        member.send(first);
        soon("the first response", member.receive()).await?;
        Ok(member)
    }

    pub async fn next(&mut self) -> Delivery {
        self.try_next().await.expect("a live stream")
    }

    /// The next delivery, or how the stream ended.
    pub async fn try_next(&mut self) -> Result<Delivery, Status> {
        soon("a delivery", async {
            loop {
                match self.unread.pop_front() {
                    Some(delivery) => return Ok(delivery),
                    None => self.receive().await?,
                }
            }
        })
        .await
    }

    pub async fn take(&mut self, count: usize) -> Vec<Delivery> {
        let mut deliveries = Vec::with_capacity(count);
        for _ in 0..count {
            deliveries.push(self.next().await);
        }
        deliveries
    }

    /// At least one delivery, and all that came with it.
    pub async fn batch(&mut self) -> Vec<Delivery> {
        std::iter::once(self.next().await).chain(self.unread.drain(..)).collect()
    }

    pub fn ack<'a>(&self, deliveries: impl IntoIterator<Item = &'a Delivery>) {
        let delivery_ids = deliveries.into_iter().map(|delivery| delivery.id.clone()).collect();
        self.send(Action::Ack(Ack { delivery_ids }));
    }

    pub fn nack(&self, delivery: &Delivery, reason: &str) {
        let (delivery_id, reason) = (delivery.id.clone(), reason.to_owned());
        self.send(Action::Nack(Nack { delivery_id, reason, retry_after: None }));
    }

    /// If the stream has ended, the next read says so.
    pub fn send(&self, action: Action) {
        let _ = self.requests.send(ConsumeRequest { action: Some(action) });
    }

    /// Asks for no more, and returns what was already on its way. That shows what is absent without a wait.
    pub async fn drain(&mut self) -> Vec<Delivery> {
        self.send(Action::Drain(Drain {}));
        while !self.drained {
            soon("the end of the deliveries", self.receive()).await.expect("a live stream");
        }
        self.unread.drain(..).collect()
    }

    /// Closes its side, and returns once all that it reported is stored.
    pub async fn leave(self) {
        let Self { requests, mut responses, .. } = self;
        drop(requests);
        while soon("the end of the stream", responses.message()).await.expect("a clean end").is_some() {}
    }

    async fn receive(&mut self) -> Result<(), Status> {
        let response = self.responses.message().await?;
        let response = response.ok_or_else(|| Status::ok("the stream ended with no error"))?;
        self.drained = response.drained;
        self.unread.extend(response.deliveries);
        Ok(())
    }
}
