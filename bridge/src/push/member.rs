//! The bridge as the member of a push's group: posts each delivery, and reports what came of it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use waffo_proto::bridge::v1::{Delivery, Event};

use super::endpoint::{Outcome, Trouble};
use super::outage::{Outage, Setback};
use super::settings::Push;
use crate::access::Actor;
use crate::clock::Span;
use crate::db::{Sql, Store};
use crate::error::{Error, Result};
use crate::groups::{Dispatcher, Failure, Group, Member, MemberId, Membership, Reporter, Verdict};
use crate::random;

const NAME: &str = "(bridge)";
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);

pub struct PushMember {
    pub push: Arc<Push>,
    pub group: Group,
    pub store: Store,
    pub dispatcher: Dispatcher,
    /// Once cancelled, it finishes the requests in flight and leaves.
    pub stop: CancellationToken,
    pub outage: Outage,
}

/// One delivery that was posted.
struct Attempt {
    delivery_id: String,
    number: u32,
    ordering_key: String,
    outcome: Outcome,
}

impl PushMember {
    pub async fn run(mut self) {
        let mut last_error = None;
        while !self.stop.is_cancelled() {
            let outcome = match self.serve().await {
                Ok(Some(setback)) => Ok(self.back_off(setback).await),
                outcome => outcome.map(|_| Duration::ZERO),
            };
            match &outcome {
                Err(Error::GroupDeleted) => {
                    return tracing::error!(
                        push = self.push.name,
                        "a push's group was deleted, so it has stopped"
                    );
                }
                Err(error) if last_error.as_ref() != Some(error) && !self.stop.is_cancelled() => {
                    tracing::warn!(push = self.push.name, %error, "a push cannot go on yet");
                }
                _ => {}
            }
            last_error = outcome.clone().err();
            self.stop.run_until_cancelled(tokio::time::sleep(outcome.unwrap_or(PAUSE_AFTER_ERROR))).await;
        }
    }

    /// One stay in the group. Leaving frees what the member still holds, and costs no attempt.
    async fn serve(&mut self) -> Result<Option<Setback>> {
        let capacity = if self.outage.is_on() { self.outage.choice_needed() } else { self.push.concurrency };
        let member = Member { id: MemberId(random::integer()), name: NAME.to_owned(), capacity };
        let (reporter, membership) =
            self.dispatcher.join(self.group.clone(), member, self.push.format.view()).await?;
        let mut batches = pin!(batches(membership));
        let outcome = if self.outage.is_on() {
            self.probe(&mut batches, &reporter).await
        } else {
            self.post_all(&mut batches, &reporter).await
        };
        reporter.leave(true).await;
        // It ends once the reports are stored.
        while let Some(Ok(_)) = batches.next().await {}
        outcome
    }

    /// Ends when it is stopped, and when the endpoint is down.
    async fn post_all(
        &mut self,
        batches: &mut (impl Stream<Item = Result<Vec<Delivery>>> + Unpin),
        reporter: &Reporter,
    ) -> Result<Option<Setback>> {
        let (mut posts, mut setback, mut wants_more) = (JoinSet::new(), None, true);
        while wants_more || !posts.is_empty() {
            tokio::select! {
                biased;
                Some(attempt) = posts.join_next() => {
                    self.settle(attempt.map_err(Error::internal)?, reporter, &mut setback).await;
                    wants_more &= setback.is_none();
                }
                () = self.stop.cancelled(), if wants_more => wants_more = false,
                batch = batches.try_next(), if wants_more => {
                    for delivery in batch?.ok_or(Error::ShuttingDown)? {
                        posts.spawn(attempt(self.push.clone(), delivery));
                    }
                }
            }
        }
        Ok(setback)
    }

    /// Posts one delivery. If that finds the endpoint unavailable, another is posted at once, to learn whose fault
    /// it is. Only an event that fails alone, both before and after one that passes, is to blame: neither a rate
    /// limit nor the end of an outage looks like that.
    async fn probe(
        &mut self,
        batches: &mut (impl Stream<Item = Result<Vec<Delivery>>> + Unpin),
        reporter: &Reporter,
    ) -> Result<Option<Setback>> {
        let mut offered = Vec::new();
        while offered.is_empty() {
            let Some(batch) = self.stop.run_until_cancelled(batches.try_next()).await else {
                return Ok(None);
            };
            offered = batch?.ok_or(Error::ShuttingDown)?;
        }
        offered.sort_by_key(|each| {
            self.outage.turn_of(each.event.as_ref().map_or("", |event| &event.ordering_key))
        });
        let push = self.push.clone();
        let post = |delivery: &Delivery| attempt(push.clone(), delivery.clone());
        let mut attempts = vec![post(&offered[0]).await];
        if let (Outcome::Unavailable(_), Some(other)) = (&attempts[0].outcome, offered.get(1)) {
            attempts.push(post(other).await);
            if attempts[1].outcome == Outcome::Taken {
                attempts[0] = post(&offered[0]).await;
                if let Outcome::Unavailable(trouble) = &mut attempts[0].outcome {
                    attempts[0].outcome = Outcome::Refused(std::mem::take(trouble));
                }
            }
        }
        let mut setback = None;
        for attempt in attempts {
            self.settle(attempt, reporter, &mut setback).await;
        }
        Ok(setback)
    }

    async fn settle(&mut self, attempt: Attempt, reporter: &Reporter, setback: &mut Option<Setback>) {
        let Attempt { delivery_id, number, ordering_key, outcome } = attempt;
        let (is_gone, is_suspect) =
            (matches!(outcome, Outcome::Gone(_)), matches!(outcome, Outcome::Unavailable(_)));
        let verdict = match outcome {
            Outcome::Taken => Verdict::Ack,
            Outcome::Unsigned => Verdict::Hopeless(Failure::Unsigned),
            Outcome::Refused(trouble) => self.nack(trouble, number),
            Outcome::Unavailable(trouble) | Outcome::Down(trouble) | Outcome::Gone(trouble) => {
                let setback = setback.get_or_insert_default();
                setback.suspect = is_suspect.then(|| ordering_key.clone());
                setback.keys.push(ordering_key);
                setback.retry_after = setback.retry_after.max(trouble.retry_after);
                if !setback.is_gone {
                    (setback.summary, setback.is_gone) = (trouble.summary, is_gone);
                }
                return;
            }
        };
        if self.outage.is_on() && !matches!(verdict, Verdict::Hopeless(_)) {
            tracing::info!(push = self.push.name, "a push's endpoint is no longer down");
            self.outage = Outage::default();
        }
        reporter.report(Vec::from_iter(delivery_id.parse().ok()), verdict).await;
    }

    fn nack(&self, Trouble { summary, reply, retry_after }: Trouble, attempt: u32) -> Verdict {
        // A short `Retry-After` must not use up the attempts sooner than the schedule would.
        let asked = retry_after.and_then(|wait| Span::from_std(wait).ok());
        Verdict::Nack {
            reason: if reply.is_empty() { summary } else { format!("{summary}: {reply}") },
            retry_after: asked.filter(|_| asked > self.push.policy.wait_after(attempt)),
        }
    }

    /// Reports the endpoint as down, and returns the wait before the next probe.
    async fn back_off(&mut self, setback: Setback) -> Duration {
        let (summary, is_gone) = (setback.summary.clone(), setback.is_gone);
        if is_gone {
            tracing::error!(push = self.push.name, "a push's endpoint answered 410, so the push is paused");
        } else if !self.outage.is_on() {
            tracing::warn!(push = self.push.name, why = summary, "a push's endpoint is down");
        }
        let group = self.group.clone();
        let report = move |sql: &mut Sql| {
            if is_gone {
                group.pause(sql)?;
                Actor::bridge().record(sql, "pause push", &format!("{}: {summary}", group.name))?;
            }
            group.mark_down(sql, &summary)
        };
        // If this fails, the next probe meets the same answer and reports it.
        if let Err(error) = self.store.write(report).await {
            tracing::debug!(%error, "cannot report a push as down yet");
        }
        self.outage.note(setback)
    }
}

/// As a stream, so that a page that is being loaded outlasts a turn of `select!`.
fn batches(membership: Membership) -> impl Stream<Item = Result<Vec<Delivery>>> {
    let next = async |mut membership: Membership| {
        Ok(membership.next().await?.map(|response| (response.deliveries, membership)))
    };
    stream::try_unfold(membership, next).fuse()
}

async fn attempt(push: Arc<Push>, mut delivery: Delivery) -> Attempt {
    let event: Event = delivery.event.take().unwrap_or_default();
    let (delivery_id, number) = (delivery.id.clone(), delivery.attempt);
    let ordering_key = event.ordering_key.clone();
    let (is_slow, signer) = (push.format.is_slow(&event), push.clone());
    let sign = move || signer.format.sign(&delivery, &event);
    let signed = if is_slow {
        tokio::task::spawn_blocking(sign).await.unwrap_or_else(|error| Err(error.into()))
    } else {
        sign()
    };
    let outcome = match signed {
        Ok(Some(request)) => push.endpoint.post(request, &push.format).await,
        Ok(None) => Outcome::Unsigned,
        Err(error) => Outcome::Refused(Trouble::of(format!("cannot make the request: {error}"))),
    };
    Attempt { delivery_id, number, ordering_key, outcome }
}
