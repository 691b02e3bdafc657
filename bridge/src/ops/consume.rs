//! Taking part in a group: a join, and then reports one way and deliveries the other.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::{ConsumeRequest, ConsumeResponse, Join};

use super::call::Call;
use super::{requests, statuses};
use crate::access::Scope;
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::groups::{Group, Member, MemberId, Reporter, RetryPolicy, Ticket, Verdict};
use crate::log::{Filter, WantedHistory};
use crate::{names, random};

/// How long a stream may take to join. There is a limit because it counts against the limit on streams
/// meanwhile.
const JOIN_TIME: Duration = Duration::from_secs(30);
const DEFAULT_IN_FLIGHT: u32 = 100;
const MOST_IN_FLIGHT: u32 = 10_000;
const LONGEST_REASON: usize = 4096;
const LONGEST_MEMBER_NAME: usize = 128;

/// `E` is the front's own error, since its transport can fail too.
type Messages<T, E> = BoxStream<'static, Result<T, E>>;

/// Answers at once and joins within the stream, since some clients send nothing until they have headers.
/// `peer` names a member that gives no name.
pub fn consume<E: From<Error> + Send + 'static>(
    call: &Call,
    peer: String,
    requests: Messages<ConsumeRequest, E>,
) -> Result<Messages<ConsumeResponse, E>> {
    call.require(Scope::Read)?;
    call.require(Scope::Consume)?;
    call.guard(stream::once(join_and_serve(call.clone(), peer, requests)).try_flatten())
}

async fn join_and_serve<E: From<Error> + Send + 'static>(
    call: Call,
    peer: String,
    mut requests: Messages<ConsumeRequest, E>,
) -> Result<Messages<ConsumeResponse, E>, E> {
    let first = tokio::time::timeout(JOIN_TIME, requests.try_next()).await.map_err(|_| Error::NoJoin)??;
    let Some(Action::Join(join)) = first.and_then(|request| request.action) else {
        return Err(Error::invalid("the first message must be a join").into());
    };
    let member = member_for(&join, peer)?;
    let group = group_for(&call, join).await?;
    let (reporter, membership) = call.bridge.dispatcher.join(group, member, call.view(false)).await?;
    let (ended, ending) = oneshot::channel();
    let (misuse, misused) = mpsc::channel(1);
    tokio::spawn(relay(requests, reporter, ending, misuse, call.revoked()));

    let responses =
        stream::try_unfold((membership, misused, ended), async |(mut membership, mut misused, ended)| {
            match membership.next().await {
                Ok(Some(response)) => Ok(Some((response, (membership, misused, ended)))),
                Ok(None) => misused.try_recv().map_or(Ok(None), Err),
                Err(error) => {
                    let _ = ended.send(());
                    Err(error)
                }
            }
        });
    Ok(responses.err_into().boxed())
}

fn member_for(join: &Join, peer: String) -> Result<Member> {
    let capacity = match join.max_in_flight {
        0 => DEFAULT_IN_FLIGHT,
        asked @ 1..=MOST_IN_FLIGHT => asked,
        _ => return Err(Error::invalid(format!("max_in_flight is at most {MOST_IN_FLIGHT}"))),
    };
    let name = if join.member.is_empty() { peer } else { clip(&join.member, LONGEST_MEMBER_NAME) };
    Ok(Member { id: MemberId(random::integer()), name, capacity: capacity as usize })
}

async fn group_for(call: &Call, join: Join) -> Result<Group> {
    names::check("a group", &join.group).map_err(Error::invalid)?;
    let filter = call.stream_filter(join.accounts, join.kinds, join.statuses, join.include_history)?;
    if !call.grant.covers_group(&join.group, &filter.accounts, &filter.kinds) {
        return Err(Error::denied("the token is limited to other groups"));
    }
    let (name, wanted) = (join.group, filter.clone());
    let find_or_create = move |sql: &mut Sql| match (Group::find(sql, &name)?, join.start) {
        (Some(group), _) => Ok(group),
        // Only a new group heeds the start, so only there is a malformed one an error.
        (None, start @ Some(_)) => {
            statuses::check(sql, &wanted.current_statuses, &wanted)?;
            Group::create(sql, &name, requests::start(start)?, &wanted, &RetryPolicy::default())
        }
        (None, None) => Err(Error::NoGroupToJoin(name)),
    };
    let group = call.store().write(find_or_create).await?;
    if !call.may_use(&group) {
        return Err(Error::denied("the group reads more than the token allows"));
    }
    if group.is_push {
        return Err(Error::IsPush(group.name, "only the bridge is its member"));
    }
    if group.filter != filter {
        let Filter { accounts, kinds, current_statuses: statuses, history } = group.filter;
        let include_history = history == WantedHistory::All;
        return Err(Error::FilterMismatch { group: group.name, accounts, kinds, statuses, include_history });
    }
    Ok(group)
}

/// Passes a member's messages to its group, and always ends by telling the group that it has gone.
async fn relay<E>(
    mut requests: Messages<ConsumeRequest, E>,
    reporter: Reporter,
    mut ended_by_bridge: oneshot::Receiver<()>,
    misuse: mpsc::Sender<Error>,
    revoked: impl Future<Output = ()>,
) {
    let mut revoked = std::pin::pin!(revoked);
    let blameless = loop {
        let request = tokio::select! {
            biased;
            () = &mut revoked => break true,
            // Acks that were sent before the member went must still count.
            request = requests.try_next() => request.ok().flatten(),
            ended = &mut ended_by_bridge => break ended.is_ok(),
        };
        let Some(request) = request else { break ended_by_bridge.try_recv().is_ok() };
        if let Err(error) = pass_on(&reporter, request).await {
            let _ = misuse.try_send(error);
            break false;
        }
    };
    reporter.leave(blameless).await;
}

async fn pass_on(reporter: &Reporter, request: ConsumeRequest) -> Result<()> {
    match request.action {
        Some(Action::Ack(ack)) => reporter.report(tickets(&ack.delivery_ids), Verdict::Ack).await,
        Some(Action::Extend(extend)) => reporter.extend(tickets(&extend.delivery_ids)).await,
        Some(Action::Nack(nack)) => {
            let retry_after = nack.retry_after.map(|wait| requests::wait("retry_after", wait)).transpose()?;
            let verdict = Verdict::Nack { reason: clip(&nack.reason, LONGEST_REASON), retry_after };
            reporter.report(tickets(&[nack.delivery_id]), verdict).await;
        }
        Some(Action::Drain(_)) => reporter.drain().await,
        Some(Action::Join(_)) => return Err(Error::invalid("a stream joins once")),
        None => return Err(Error::invalid("a message needs an action")),
    }
    Ok(())
}

fn tickets(ids: &[String]) -> Vec<Ticket> {
    ids.iter().filter_map(|id| id.parse().ok()).collect()
}

fn clip(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}
