//! Handling events as a member of a group.

mod handlers;
mod lease;
mod membership;

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use waffo_proto::bridge::v1::{Delivery, Join};

use self::handlers::Handlers;
pub use self::handlers::{HandlerError, RetryAfter};
use self::membership::Membership;
use crate::client::Client;
use crate::error::{Error, Result};

const DEFAULT_CONCURRENCY: u32 = 16;

/// A member of a group, yet to be [run](Self::run).
#[must_use]
pub struct Consumer {
    client: Client,
    join: Join,
    max_extension: Duration,
    drain_timeout: Duration,
}

impl Client {
    /// `join.max_in_flight` is also the most handlers that run at once. Here, 0 means 16.
    pub fn consumer(&self, mut join: Join) -> Consumer {
        if join.max_in_flight == 0 {
            join.max_in_flight = DEFAULT_CONCURRENCY;
        }
        let (max_extension, drain_timeout) = (Duration::from_secs(600), Duration::from_secs(30));
        Consumer { client: self.clone(), join, max_extension, drain_timeout }
    }
}

impl Consumer {
    /// How long a delivery's deadline keeps being extended. The default is 10 minutes.
    pub fn max_extension(self, max_extension: Duration) -> Self {
        Self { max_extension, ..self }
    }

    /// How long a shutdown may take before the handlers are cancelled. The default is 30 seconds.
    pub fn drain_timeout(self, drain_timeout: Duration) -> Self {
        Self { drain_timeout, ..self }
    }

    /// Spawns `handler` for each of the group's events, never twice at once for one ordering key. `Ok` acks the
    /// delivery. An error or a panic nacks it, and the event comes again.
    ///
    /// Once `shutdown` resolves, it finishes the deliveries that it holds and returns. It fails with
    /// [`Error::DrainTimeout`], or with an error that no retry can cure.
    pub async fn run<Handling>(
        self,
        shutdown: impl Future,
        handler: impl Fn(Delivery) -> Handling + Send + Sync + 'static,
    ) -> Result<()>
    where
        Handling: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        let (stopping, drain_timeout) = (CancellationToken::new(), self.drain_timeout);
        let mut handlers = Handlers::new(self.join.max_in_flight as usize, handler);
        let work = async {
            let outcome = self.stay_joined(&mut handlers, &stopping).await;
            let finished = timeout(drain_timeout, handlers.finish()).await;
            outcome.and(finished.map_err(|_| Error::DrainTimeout))
        };
        let patience = async {
            shutdown.await;
            stopping.cancel();
            sleep(drain_timeout).await;
        };
        tokio::select! {
            outcome = work => outcome,
            () = patience => Err(Error::DrainTimeout),
        }
    }

    async fn stay_joined(mut self, handlers: &mut Handlers, stopping: &CancellationToken) -> Result<()> {
        let (mut backoff, mut wait) = (self.client.backoff(), Duration::ZERO);
        loop {
            let joining = async {
                sleep(wait).await;
                Membership::join(&self.client, self.join.clone(), self.max_extension).await
            };
            // Until the bridge answers there is nothing to drain, and maybe nobody to ask.
            let Some(joined) = stopping.run_until_cancelled(joining).await else { return Ok(()) };
            let ended = match joined {
                Ok(membership) => {
                    backoff.reset();
                    membership.serve(handlers, &mut self.join.start, stopping).await
                }
                Err(error) => Err(error),
            };
            handlers.disown();
            match ended {
                Ok(()) => return Ok(()),
                Err(error) => wait = backoff.after(error)?,
            }
        }
    }
}
