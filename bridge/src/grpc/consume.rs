//! The `Consume` conversation: a join, and then reports one way and deliveries the other.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};
use tonic::{Code, Request, Status, Streaming};
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::start::At;
use waffo_proto::bridge::v1::{ConsumeRequest, ConsumeResponse, Join, Start};

use super::status::{denied, invalid, status};
use super::{Call, requests};
use crate::clock;
use crate::delivery::deadlines::MemberClock;
use crate::delivery::group_task::{Connected, ToGroup};
use crate::delivery::membership::Membership;
use crate::random;
use crate::rules::attempts::Policy;
use crate::rules::names;
use crate::store::cursor;
use crate::store::groups::Group;
use crate::store::groups::exchange::{Departure, Member, Report, Ticket, Verdict};

/// A stream that has not joined already counts against the limit on streams.
const JOIN_TIME: Duration = Duration::from_secs(30);
const DEFAULT_IN_FLIGHT: u32 = 100;
const MOST_IN_FLIGHT: u32 = 10_000;
const LONGEST_REASON: usize = 4096;
const LONGEST_MEMBER_NAME: usize = 128;

pub type Responses = BoxStream<'static, Result<ConsumeResponse, Status>>;

impl Call {
    /// Answers at once and joins within the stream, since some clients send nothing until they have headers.
    pub(super) fn converse(self, request: Request<Streaming<ConsumeRequest>>) -> Responses {
        stream::once(async move { self.join(request).await }).try_flatten().boxed()
    }

    async fn join(&self, request: Request<Streaming<ConsumeRequest>>) -> Result<Responses, Status> {
        let peer = request.extensions().get::<SocketAddr>().map(|addr| addr.to_string()).unwrap_or_default();
        let mut requests = request.into_inner();
        let first = tokio::time::timeout(JOIN_TIME, requests.message()).await;
        let first = first.map_err(|_| status(Code::Unavailable, "NO_JOIN", "no join came in time"))??;
        let Some(Action::Join(join)) = first.and_then(|request| request.action) else {
            return Err(invalid("the first message must be a join"));
        };
        let capacity = match join.max_in_flight {
            0 => DEFAULT_IN_FLIGHT,
            asked @ 1..=MOST_IN_FLIGHT => asked,
            _ => return Err(invalid(format!("max_in_flight is at most {MOST_IN_FLIGHT}"))),
        };
        let name = if join.member.is_empty() { peer } else { clip(&join.member, LONGEST_MEMBER_NAME) };
        let member = Member { id: random::integer(), name, capacity: capacity as usize };
        let group = self.group_for(join).await?;

        let joined = group.clone();
        let start = match self.store.read(move |sql| joined.lasting_start(sql)).await? {
            cursor::Start::Time(time) => At::Time(clock::to_timestamp(time)),
            _ => At::Earliest(true),
        };

        let (id, clock) = (member.id, MemberClock::start());
        let (connected, mail) = Connected::new(member, clock.clone());
        let inbox = self.dispatcher.inbox(group.id).await;
        // If this fails the group has shut down, and the closed outbox says so.
        let _ = inbox.send(ToGroup::Join(connected)).await;
        let (ended, ending) = oneshot::channel();
        let (misuse, misused) = mpsc::channel(1);
        tokio::spawn(relay(id, requests, inbox, ending, misuse, self.revoked()));

        let membership = Membership::new(
            self.store.clone(),
            mail,
            clock,
            self.view(false),
            Start { at: Some(start) },
            group.policy.ack_deadline,
        );
        let responses =
            stream::try_unfold((membership, misused, ended), async |(mut membership, mut misused, ended)| {
                match membership.next().await {
                    Ok(Some(response)) => Ok(Some((response, (membership, misused, ended)))),
                    Ok(None) => misused.try_recv().map_or(Ok(None), Err),
                    Err(error) => {
                        let _ = ended.send(());
                        Err(error.into())
                    }
                }
            });
        Ok(responses.boxed())
    }

    async fn group_for(&self, join: Join) -> Result<Group, Status> {
        names::check("a group", &join.group).map_err(invalid)?;
        let filter = self.consumer_filter(join.accounts, join.kinds)?;
        if !self.grant.covers_group(&join.group, &filter.accounts, &filter.kinds) {
            return Err(denied("the token is limited to other groups"));
        }
        let (name, wanted) = (join.group, filter.clone());
        // Only a new group heeds the start, so only there is a malformed one an error.
        let start = match join.start {
            Some(start) => requests::start(Some(start)),
            None => {
                let message = format!("there is no group `{name}`; give a start to create it");
                Err(status(Code::NotFound, "NO_SUCH_GROUP", message))
            }
        };
        let find_or_create = self.store.write(move |sql| match (Group::find(sql, &name)?, start) {
            (Some(group), _) => Ok(Ok(group)),
            (None, Ok(start)) => Group::create(sql, &name, start, &wanted, &Policy::default()).map(Ok),
            (None, Err(no_start)) => Ok(Err(no_start)),
        });
        let group = find_or_create.await??;
        if !self.may_use(&group) {
            return Err(denied("the group reads more than the token allows"));
        }
        if group.filter != filter {
            let (name, accounts, kinds) = (&group.name, &group.filter.accounts, &group.filter.kinds);
            let message = format!(
                "group `{name}` reads accounts {accounts:?} and kinds {kinds:?} (none means all); join it with the same"
            );
            return Err(status(Code::FailedPrecondition, "FILTER_MISMATCH", message));
        }
        Ok(group)
    }
}

/// Passes a member's messages to its group, and always ends by telling the group that it has gone.
async fn relay(
    member: i64,
    mut requests: Streaming<ConsumeRequest>,
    inbox: mpsc::Sender<ToGroup>,
    mut ended_by_bridge: oneshot::Receiver<()>,
    misuse: mpsc::Sender<Status>,
    revoked: impl Future<Output = ()>,
) {
    let mut revoked = std::pin::pin!(revoked);
    let blameless = loop {
        let request = tokio::select! {
            biased;
            () = &mut revoked => break true,
            // Acks that were sent before the member went must still count.
            request = requests.message() => request,
            ended = &mut ended_by_bridge => break ended.is_ok(),
        };
        let Ok(Some(request)) = request else { break ended_by_bridge.try_recv().is_ok() };
        match translate(member, request) {
            Ok(message) => _ = inbox.send(message).await,
            Err(error) => {
                let _ = misuse.try_send(error);
                break false;
            }
        }
    };
    let _ = inbox.send(ToGroup::Leave(Departure { member, blameless })).await;
}

fn translate(member: i64, request: ConsumeRequest) -> Result<ToGroup, Status> {
    let (ids, verdict) = match request.action {
        Some(Action::Ack(ack)) => (ack.delivery_ids, Verdict::Ack),
        Some(Action::Extend(extend)) => {
            return Ok(ToGroup::Extend(member, tickets(&extend.delivery_ids).collect()));
        }
        Some(Action::Nack(nack)) => {
            let retry_after = nack.retry_after.map(|wait| requests::wait("retry_after", wait)).transpose()?;
            (
                vec![nack.delivery_id],
                Verdict::Nack { reason: clip(&nack.reason, LONGEST_REASON), retry_after },
            )
        }
        Some(Action::Drain(_)) => return Ok(ToGroup::Drain(member)),
        Some(Action::Join(_)) => return Err(invalid("a stream joins once")),
        None => return Err(invalid("a message needs an action")),
    };
    Ok(ToGroup::Reports(
        tickets(&ids).map(|ticket| Report { member, ticket, verdict: verdict.clone() }).collect(),
    ))
}

fn tickets(ids: &[String]) -> impl Iterator<Item = Ticket> {
    ids.iter().filter_map(|id| id.parse().ok())
}

fn clip(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}
