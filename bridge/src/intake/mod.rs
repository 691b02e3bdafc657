//! Where Waffo posts: find the account, verify, store, and only then say `success`.

mod body;
mod keeper;
mod throttle;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::sync::watch;

pub use self::body::LARGEST_BODY;
use self::body::{Budget, Unread};
use self::keeper::Keeper;
use self::throttle::Throttle;
use crate::accounts::{Account, Accounts, Refusal};
use crate::metrics::Metrics;
use crate::reply::{self, SIGNATURE_HEADER};
use crate::store::refusals::{self, Refused};
use crate::store::{Arrival, Store};

const PANCAKE_HEADER: &str = "x-waffo-signature";
/// A larger body is verified on a thread of its own, so that it holds up no other request.
const LARGEST_INLINE: usize = 64 << 10;

pub struct Intake {
    accounts: watch::Receiver<Arc<Accounts>>,
    store: Store,
    metrics: Arc<Metrics>,
    budget: Budget,
    keeper: Keeper,
    refusal_lines: Throttle,
}

#[derive(Clone, Copy)]
enum Outcome {
    Stored,
    Repeat,
    Refused(Refusal),
    TooLarge,
    Incomplete,
    Unavailable,
}

impl Outcome {
    fn name(self) -> &'static str {
        match self {
            Self::Stored => "stored",
            Self::Repeat => "repeat",
            Self::Refused(refusal) => refusal.name(),
            Self::TooLarge => "too_large",
            Self::Incomplete => "incomplete",
            Self::Unavailable => "unavailable",
        }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::Stored | Self::Repeat => StatusCode::OK,
            Self::Refused(Refusal::ForeignMerchant) => StatusCode::FORBIDDEN,
            Self::Refused(_) => StatusCode::UNAUTHORIZED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Incomplete => StatusCode::BAD_REQUEST,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn fault_in_request(self) -> Option<&'static str> {
        match self {
            Self::Refused(refusal) => Some(refusal.explanation()),
            Self::TooLarge => Some("its body is over 8 MiB"),
            Self::Incomplete => Some("its body did not arrive whole within 30 seconds"),
            Self::Stored | Self::Repeat | Self::Unavailable => None,
        }
    }
}

/// The names under which requests are counted.
pub fn outcomes() -> Vec<&'static str> {
    let others =
        [Outcome::Stored, Outcome::Repeat, Outcome::TooLarge, Outcome::Incomplete, Outcome::Unavailable];
    others.into_iter().chain(Refusal::ALL.map(Outcome::Refused)).map(Outcome::name).collect()
}

pub async fn handle(State(intake): State<Arc<Intake>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let accounts = intake.accounts.borrow().clone();
    let Some(account) = accounts.at_path(request.uri.path()).cloned() else {
        // The path is left out of the log, since a near miss gives the secret one away.
        if request.method == Method::POST {
            intake.report("", "unknown_path", Some("no account has its path: check the notify URL"));
        }
        return StatusCode::NOT_FOUND.into_response();
    };
    if request.method != Method::POST {
        return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response();
    }
    let outcome = match intake.budget.read(body).await {
        Ok(body) => intake.receive(accounts, account.clone(), request, body).await,
        Err(Unread::TooLarge) => Outcome::TooLarge,
        Err(Unread::Incomplete) => Outcome::Incomplete,
        Err(Unread::NoRoom) => Outcome::Unavailable,
    };
    intake.report(&account.name, outcome.name(), outcome.fault_in_request());
    respond(&account, outcome.status())
}

impl Intake {
    pub fn new(accounts: watch::Receiver<Arc<Accounts>>, store: Store, metrics: Arc<Metrics>) -> Self {
        let keeper = Keeper::start(store.clone());
        Self {
            accounts,
            store,
            metrics,
            budget: Budget::default(),
            keeper,
            refusal_lines: Throttle::per_second(20),
        }
    }

    async fn receive(
        &self,
        accounts: Arc<Accounts>,
        account: Arc<Account>,
        request: Parts,
        body: Bytes,
    ) -> Outcome {
        let (started, inline, metrics) = (Instant::now(), body.len() <= LARGEST_INLINE, self.metrics.clone());
        let judge = move || judge(&accounts, &account, &request, body, &metrics);
        let verdict = if inline { Ok(judge()) } else { tokio::task::spawn_blocking(judge).await };
        match verdict {
            Ok(Ok(arrival)) => self.admit(arrival, started).await,
            Ok(Err(refused)) => {
                let cause = refused.cause;
                if !self.keeper.keep(*refused).await {
                    self.metrics.count_refusal_not_kept();
                }
                Outcome::Refused(cause)
            }
            Err(_) => Outcome::Unavailable,
        }
    }

    async fn admit(&self, arrival: Arrival, started: Instant) -> Outcome {
        let Ok(admission) = self.store.append(arrival).await else { return Outcome::Unavailable };
        self.metrics.observe_latency(started.elapsed());
        tracing::debug!(event = %admission.id, new = admission.is_new, "received an event");
        if admission.is_new { Outcome::Stored } else { Outcome::Repeat }
    }

    fn report(&self, account: &str, cause: &'static str, fault: Option<&str>) {
        self.metrics.count_requests(account, cause, 1);
        if let Some(why) = fault.filter(|_| self.refusal_lines.allows()) {
            tracing::warn!(account, cause, why, "refused a request");
        }
    }
}

fn judge(
    accounts: &Accounts,
    account: &Account,
    request: &Parts,
    body: Bytes,
    metrics: &Metrics,
) -> Result<Arrival, Box<Refused>> {
    let signature = request.headers.get(SIGNATURE_HEADER).map(|value| value.as_bytes()).unwrap_or_default();
    let cause = match accounts.verify(account, &body, signature) {
        Ok((verified, key)) => {
            metrics.count_verification(&account.name, key.fingerprint(), 1);
            return Ok(verified.into());
        }
        Err(Refusal::NoSignature | Refusal::BadSignature) if request.headers.contains_key(PANCAKE_HEADER) => {
            Refusal::Pancake
        }
        Err(cause) => cause,
    };
    let peer = request.extensions.get::<SocketAddr>().map(|peer| peer.ip().to_string()).unwrap_or_default();
    // No signature is longer, and the rest of such a header would escape the refusal log's quota.
    let signature = signature.iter().take(1400).copied().collect();
    Err(Box::new(Refused::new(
        refusals::Request { account: account.name.clone(), signature, body },
        cause,
        peer,
    )))
}

fn respond(account: &Account, status: StatusCode) -> Response {
    let (body, signature) = match status {
        StatusCode::OK => (reply::SUCCESS, &account.replies.success),
        _ => (reply::FAILED, &account.replies.failed),
    };
    (status, [("content-type", "application/json"), (SIGNATURE_HEADER, signature)], body).into_response()
}
