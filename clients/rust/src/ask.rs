//! Asking for the present state of entities.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tonic::{Response, Status};
use waffo_proto::bridge::v1::{Entity, GetEntityRequest, ListEntitiesRequest};

use crate::client::{Client, EventStub};
use crate::error::{Error, Result};
use crate::pages::Pages;

/// The entities that pass a list's filters, newest first.
#[derive(Debug)]
pub struct Listing {
    pub entities: Vec<Entity>,
    /// Subscribe after it, and every change that the list lacks is in the stream.
    pub cursor: String,
    /// How many damaged events the bridge has passed over. Unless it is 0, entities may be missing.
    pub passed_over_events: u64,
    /// False if a limit cut it short.
    pub is_complete: bool,
}

impl Client {
    /// One entity as it now stands, or `None` if nothing has the id. One that has expired is an error. A retry waits
    /// only for what is left of `wait`.
    pub async fn get(&self, request: GetEntityRequest) -> Result<Option<Entity>> {
        // A wait that is out of range goes as it is, for the bridge to refuse.
        let (asked_at, wait) = (Instant::now(), request.wait.and_then(|wait| Duration::try_from(wait).ok()));
        let call = |mut stub: EventStub| {
            let left = wait.and_then(|wait| wait.saturating_sub(asked_at.elapsed()).try_into().ok());
            let request = GetEntityRequest { wait: left.or(request.wait), ..request.clone() };
            async move { stub.get_entity(request).await }
        };
        match self.ask(wait.unwrap_or_default(), call).await {
            Err(error) if error.reason().as_deref() == Some("NOT_FOUND") => Ok(None),
            answer => Ok(answer?.entity),
        }
    }

    /// Reads every page.
    pub async fn list(&self, request: ListEntitiesRequest) -> Result<Listing> {
        self.list_up_to(usize::MAX, request).await
    }

    /// Reads pages until there are `limit` entities.
    pub async fn list_up_to(&self, limit: usize, request: ListEntitiesRequest) -> Result<Listing> {
        let (mut pages, mut cursor, mut passed_over_events) = (Pages::new(limit), String::new(), 0);
        while let Some((size, page_token)) = pages.next_request() {
            let page_size = if request.page_size == 0 { size } else { size.min(request.page_size) };
            let call = |mut stub: EventStub| {
                let request =
                    ListEntitiesRequest { page_size, page_token: page_token.clone(), ..request.clone() };
                async move { stub.list_entities(request).await }
            };
            let page = self.ask(Duration::ZERO, call).await?;
            (cursor, passed_over_events) = (page.cursor, page.passed_over_events);
            pages.add(page.entities, page.next_page_token);
        }
        Ok(Listing { cursor, passed_over_events, is_complete: pages.is_complete(), entities: pages.items })
    }

    /// Somebody is waiting for the answer, so unlike a stream it gives up. `wait` is how long the bridge may hold it.
    async fn ask<T, Call>(&self, wait: Duration, call: impl Fn(EventStub) -> Call) -> Result<T>
    where
        Call: Future<Output = Result<Response<T>, Status>>,
    {
        let (mut backoff, mut first_failure, asked_at) = (self.backoff(), None, Instant::now());
        loop {
            let attempt = async {
                let answer = call(self.shared_connection().await?.events());
                let answer = timeout(wait.saturating_add(self.heartbeat_timeout), answer).await;
                Ok::<_, Error>(answer.map_err(|_| Error::Silent)??.into_inner())
            };
            let error = match attempt.await {
                Err(error) if !error.is_final() => error,
                outcome => return outcome,
            };
            self.forget_shared_connection();
            if first_failure.get_or_insert_with(Instant::now).elapsed() >= self.retry_time
                && asked_at.elapsed() >= wait
            {
                return Err(error);
            }
            sleep(backoff.after(error)?).await;
        }
    }
}
