//! A member of a consumer group, and the calls that manage groups.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::stream;
use tokio::sync::mpsc;
use tonic::transport::Channel;
use tonic::{Status, Streaming};
use waffo_proto::bridge::v1::admin_service_client::AdminServiceClient;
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
    pub async fn admin(&self) -> AdminServiceClient<Channel> {
        AdminServiceClient::new(self.channel().await)
    }

    pub async fn join(&self, join: Join) -> Member {
        self.try_join(join).await.expect("a place in the group")
    }

    pub async fn try_join(&self, join: Join) -> Result<Member, Status> {
        Member::open(self.channel().await, Action::Join(join)).await
    }

    /// Creates a group that starts at the first event.
    pub async fn create_group(&self, name: &str, waits: &[Duration], ack_deadline: Duration) {
        let span = |span: &Duration| (*span).try_into().expect("a short duration");
        let request = CreateGroupRequest {
            name: name.to_owned(),
            start: earliest().start,
            retry_schedule: Some(RetrySchedule { waits: waits.iter().map(span).collect() }),
            ack_deadline: Some(span(&ack_deadline)),
            ..CreateGroupRequest::default()
        };
        self.admin().await.create_group(request).await.expect("a new group");
    }

    pub async fn group(&self, name: &str) -> Group {
        self.group_when(name, |_| true).await
    }

    /// Waits until the group stands as `wanted`.
    pub async fn group_when(&self, name: &str, wanted: impl Fn(&Group) -> bool) -> Group {
        let mut admin = self.admin().await;
        soon("a group's standing", async {
            loop {
                let groups = admin.list_groups(ListGroupsRequest::default()).await.expect("the groups");
                let group = groups.into_inner().groups.into_iter().find(|group| group.name == name);
                match group.expect("a group of that name") {
                    group if wanted(&group) => return group,
                    _ => tokio::time::sleep(Duration::from_millis(20)).await,
                }
            }
        })
        .await
    }

    /// Every matching row of the delivery log, read in pages of `page_size`.
    pub async fn deliveries(&self, filter: DeliveryFilter, page_size: u32) -> Vec<DeliveryRecord> {
        let (mut admin, mut rows) = (self.admin().await, Vec::new());
        let mut request =
            ListDeliveriesRequest { filter: Some(filter), page_size, page_token: String::new() };
        loop {
            let page = admin.list_deliveries(request.clone()).await.expect("a page").into_inner();
            rows.extend(page.deliveries);
            if page.next_page_token.is_empty() {
                return rows;
            }
            request.page_token = page.next_page_token;
        }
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
