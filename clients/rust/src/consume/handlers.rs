//! The handlers that are running: a bounded number, and one for each ordering key.
//!
//! They outlive a stream, because the next one brings again the events that they are still working on.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{self, JoinSet};
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::{Ack, Delivery, Nack};

// The bridge's limits on a nack.
const LONGEST_REASON: usize = 4 << 10;
const LONGEST_RETRY: Duration = Duration::from_secs(30 * 24 * 3600);

/// Its text goes to the delivery log.
pub type HandlerError = Box<dyn std::error::Error + Send + Sync>;
type Outcome = Result<(), HandlerError>;
type Handling = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// A handler's error that says when to try again, in place of the group's schedule.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct RetryAfter {
    /// Kept within 30 days.
    pub wait: Duration,
    pub reason: String,
}

pub struct Handlers {
    handler: Arc<dyn Fn(Delivery) -> Handling + Send + Sync>,
    limit: usize,
    tasks: JoinSet<Outcome>,
    running: HashMap<task::Id, Running>,
}

struct Running {
    key: String,
    /// `None` once its stream has ended. On another, the same id could mean another delivery.
    delivery_id: Option<String>,
}

pub fn ordering_key(delivery: &Delivery) -> &str {
    delivery.event.as_ref().map_or("", |event| &event.ordering_key)
}

impl Handlers {
    pub fn new<F>(limit: usize, handler: impl Fn(Delivery) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let handler = Arc::new(move |delivery| Box::pin(handler(delivery)) as Handling);
        Self { handler, limit, tasks: JoinSet::new(), running: HashMap::new() }
    }

    pub fn can_start(&self, delivery: &Delivery) -> bool {
        self.running.len() < self.limit
            && self.running.values().all(|other| other.key != ordering_key(delivery))
    }

    pub fn start(&mut self, delivery: Delivery) {
        let running =
            Running { key: ordering_key(&delivery).to_owned(), delivery_id: Some(delivery.id.clone()) };
        let handler = self.handler.clone();
        self.running.insert(self.tasks.spawn(async move { handler(delivery).await }).id(), running);
    }

    /// Waits for a handler to end, for ever if none runs. Gives its delivery's id and verdict, unless it was disowned.
    pub async fn next_verdict(&mut self) -> Option<(String, Action)> {
        let (task, outcome) = match self.tasks.join_next_with_id().await {
            Some(Ok(ended)) => ended,
            Some(Err(panic)) => (panic.id(), Err(panic.to_string().into())),
            None => std::future::pending().await,
        };
        let id = self.running.remove(&task)?.delivery_id?;
        Some((id.clone(), verdict(id, outcome)))
    }

    pub fn disown(&mut self) {
        self.running.values_mut().for_each(|running| running.delivery_id = None);
    }

    pub async fn finish(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}

fn verdict(delivery_id: String, outcome: Outcome) -> Action {
    let Err(error) = outcome else { return Action::Ack(Ack { delivery_ids: vec![delivery_id] }) };
    let mut reason = error.to_string();
    reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
    let wait = error.downcast_ref::<RetryAfter>().map(|retry| retry.wait.min(LONGEST_RETRY));
    let retry_after = wait.and_then(|wait| prost_types::Duration::try_from(wait).ok());
    Action::Nack(Nack { delivery_id, reason, retry_after })
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn nack_of(fail: fn() -> HandlerError) -> Nack {
        let mut handlers = Handlers::new(1, move |_| std::future::ready(Err(fail())));
        handlers.start(Delivery::default());
        match handlers.next_verdict().await {
            Some((_, Action::Nack(nack))) if handlers.can_start(&Delivery::default()) => nack,
            other => panic!("{other:?}"),
        }
    }

    #[tokio::test]
    async fn a_panic_is_a_nack() {
        assert!(nack_of(|| panic!("no such order")).await.reason.contains("no such order"));
    }

    #[tokio::test]
    async fn a_nack_keeps_within_the_bridges_limits() {
        let nack =
            nack_of(|| RetryAfter { wait: Duration::MAX, reason: "€".repeat(LONGEST_REASON) }.into()).await;
        assert_eq!((nack.reason.len(), nack.retry_after), (4_095, LONGEST_RETRY.try_into().ok()));
    }

    #[tokio::test]
    async fn a_verdict_never_reaches_another_stream() {
        let mut handlers = Handlers::new(2, async |_| Ok(()));
        handlers.start(Delivery::default());
        handlers.disown();
        assert!(!handlers.can_start(&Delivery::default()));
        assert_eq!(handlers.next_verdict().await, None);
    }
}
