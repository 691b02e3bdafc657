//! One `Consume` stream, from its join to its end.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Streaming;
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::{ConsumeRequest, ConsumeResponse, Delivery, Drain, Extend, Join, Start};

use super::handlers::{Handlers, ordering_key};
use super::lease::Lease;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::start;

pub struct Membership {
    /// Dropped to tell the bridge that nothing follows. It then ends the stream, once the acks are stored.
    outbox: Option<mpsc::UnboundedSender<ConsumeRequest>>,
    responses: Streaming<ConsumeResponse>,
    heard_at: Instant,
    heartbeat_timeout: Duration,
    /// Of the deliveries that wait or run, by id.
    leases: HashMap<String, Lease>,
    waiting: VecDeque<Delivery>,
    ack_deadline: Duration,
    max_extension: Duration,
    extended_at: Instant,
    group_start: Option<Start>,
    is_drained: bool,
}

impl Membership {
    /// Returns once the bridge has answered.
    pub async fn join(client: &Client, join: Join, max_extension: Duration) -> Result<Self> {
        let (outbox, requests) = mpsc::unbounded_channel();
        let _ = outbox.send(ConsumeRequest { action: Some(Action::Join(join)) });
        let mut stub = client.connect().await?.events();
        let mut responses =
            client.in_time(stub.consume(UnboundedReceiverStream::new(requests))).await?.into_inner();
        let first = client.in_time(responses.message()).await?.ok_or(Error::Ended)?;
        let mut membership = Self {
            outbox: Some(outbox),
            responses,
            heard_at: Instant::now(),
            heartbeat_timeout: client.heartbeat_timeout,
            leases: HashMap::new(),
            waiting: VecDeque::new(),
            ack_deadline: Duration::ZERO,
            max_extension,
            extended_at: Instant::now(),
            group_start: None,
            is_drained: false,
        };
        membership.receive(first);
        Ok(membership)
    }

    /// `Ok` once `stopping` has led to a whole drain. `next_start` is that of the next join.
    pub async fn serve(
        mut self,
        handlers: &mut Handlers,
        next_start: &mut Option<Start>,
        stopping: &CancellationToken,
    ) -> Result<()> {
        let mut has_asked_to_drain = false;
        loop {
            // If a restore loses the group, `latest` would make it anew at the end of the log, and skip events.
            if *next_start == start::latest() && self.group_start.is_some() {
                next_start.clone_from(&self.group_start);
            }
            self.start_what_can_run(handlers);
            if self.is_drained && self.leases.is_empty() {
                self.outbox = None;
            }
            let until_extension = (self.ack_deadline / 3).saturating_sub(self.extended_at.elapsed());
            let until_silence = self.heartbeat_timeout.saturating_sub(self.heard_at.elapsed());
            tokio::select! {
                biased;
                () = stopping.cancelled(), if !has_asked_to_drain => {
                    has_asked_to_drain = true;
                    self.send(Action::Drain(Drain {}));
                }
                () = sleep(until_extension), if !self.ack_deadline.is_zero() => self.extend(),
                verdict = handlers.next_verdict() => if let Some((id, verdict)) = verdict {
                    self.leases.remove(&id);
                    self.send(verdict);
                },
                response = self.responses.message() => match response? {
                    Some(response) => self.receive(response),
                    None if self.outbox.is_none() => return Ok(()),
                    None => return Err(Error::Ended),
                },
                () = sleep(until_silence) => return Err(Error::Silent),
            }
        }
    }

    fn receive(&mut self, response: ConsumeResponse) {
        self.heard_at = Instant::now();
        self.is_drained |= response.drained;
        self.group_start = response.group_start;
        // An operator can change the deadline while the stream is open.
        if let Some(deadline) = response.ack_deadline.and_then(|deadline| deadline.try_into().ok()) {
            self.ack_deadline = deadline;
        }
        for delivery in response.deliveries {
            // The bridge has one delivery in flight for a key, so a second means that it gave up on the first.
            let same_key =
                self.waiting.iter().position(|other| ordering_key(other) == ordering_key(&delivery));
            if let Some(given_up) = same_key.and_then(|place| self.waiting.remove(place)) {
                self.leases.remove(&given_up.id);
            }
            self.leases.insert(delivery.id.clone(), Lease::new(self.heard_at, self.ack_deadline));
            self.waiting.push_back(delivery);
        }
    }

    fn start_what_can_run(&mut self, handlers: &mut Handlers) {
        for delivery in std::mem::take(&mut self.waiting) {
            if self.leases.get(&delivery.id).is_none_or(|lease| lease.has_lapsed(Instant::now())) {
                self.leases.remove(&delivery.id);
            } else if handlers.can_start(&delivery) {
                handlers.start(delivery);
            } else {
                self.waiting.push_back(delivery);
            }
        }
    }

    fn extend(&mut self) {
        self.extended_at = Instant::now();
        let due = self.leases.iter_mut().filter_map(|(id, lease)| {
            lease.extend(self.extended_at, self.ack_deadline, self.max_extension).then(|| id.clone())
        });
        let delivery_ids = Vec::from_iter(due);
        if !delivery_ids.is_empty() {
            self.send(Action::Extend(Extend { delivery_ids }));
        }
    }

    /// A send fails only once the stream has ended, and the next read then says why.
    fn send(&self, action: Action) {
        if let Some(outbox) = &self.outbox {
            let _ = outbox.send(ConsumeRequest { action: Some(action) });
        }
    }
}
