//! Where Waffo posts: find the account, verify, store, and only then say `success`.

mod throttle;

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use self::throttle::Throttle;
use crate::accounts::{Account, Accounts, Refusal};
use crate::metrics::Metrics;
use crate::reply;
use crate::store::Store;

/// About 45,000 subscription periods.
pub const LARGEST_BODY: usize = 8 << 20;
pub const SIGNATURE_HEADER: &str = "x-signature";
const PANCAKE_HEADER: &str = "x-waffo-signature";

pub struct Intake {
    accounts: Arc<Accounts>,
    store: Store,
    metrics: Arc<Metrics>,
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
            Self::Incomplete => Some("its body did not arrive whole"),
            Self::Stored | Self::Repeat | Self::Unavailable => None,
        }
    }
}

pub async fn handle(State(intake): State<Arc<Intake>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let Some(account) = intake.accounts.at_path(request.uri.path()) else {
        // The path is left out of the log, since a near miss gives the secret one away.
        if request.method == Method::POST {
            intake.report("", "unknown_path", Some("no account has its path: check the notify URL"));
        }
        return StatusCode::NOT_FOUND.into_response();
    };
    if request.method != Method::POST {
        return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response();
    }
    let outcome = match read(body).await {
        Ok(body) => intake.receive(account, &request.headers, &body).await,
        Err(outcome) => outcome,
    };
    intake.report(&account.name, outcome.name(), outcome.fault_in_request());
    respond(account, outcome.status())
}

impl Intake {
    pub fn new(accounts: Arc<Accounts>, store: Store, metrics: Arc<Metrics>) -> Self {
        Self { accounts, store, metrics, refusal_lines: Throttle::per_second(20) }
    }

    async fn receive(&self, account: &Account, headers: &HeaderMap, body: &Bytes) -> Outcome {
        let signature = headers.get(SIGNATURE_HEADER).map(|value| value.as_bytes()).unwrap_or_default();
        let verified = match self.accounts.verify(account, body, signature) {
            Ok(verified) => verified,
            Err(Refusal::NoSignature | Refusal::BadSignature) if headers.contains_key(PANCAKE_HEADER) => {
                return Outcome::Refused(Refusal::Pancake);
            }
            Err(refusal) => return Outcome::Refused(refusal),
        };
        let Ok(admission) = self.store.append(verified.into()).await else { return Outcome::Unavailable };
        tracing::debug!(account = account.name, event = %admission.id, new = admission.is_new, "received an event");
        if admission.is_new { Outcome::Stored } else { Outcome::Repeat }
    }

    fn report(&self, account: &str, cause: &'static str, fault: Option<&str>) {
        self.metrics.count_request(account, cause);
        if let Some(why) = fault.filter(|_| self.refusal_lines.allows()) {
            tracing::warn!(account, cause, why, "refused a request");
        }
    }
}

async fn read(body: Body) -> Result<Bytes, Outcome> {
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(Outcome::TooLarge);
    }
    match Limited::new(body, LARGEST_BODY).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Outcome::TooLarge),
        Err(_) => Err(Outcome::Incomplete),
    }
}

fn respond(account: &Account, status: StatusCode) -> Response {
    let (body, signature) = match status {
        StatusCode::OK => (reply::SUCCESS, &account.replies.success),
        _ => (reply::FAILED, &account.replies.failed),
    };
    (status, [("content-type", "application/json"), (SIGNATURE_HEADER, signature)], body).into_response()
}
