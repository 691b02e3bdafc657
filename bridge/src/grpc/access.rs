//! Who is calling. A handler can reach the store only through a [`Call`], and only a check makes one.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tokio::sync::watch;
use tonic::metadata::MetadataMap;
use tonic::{Code, Request, Status};

use super::Api;
use super::status::{denied, status, unauthenticated};
use crate::accounts::Accounts;
use crate::delivery::dispatcher::Dispatcher;
use crate::delivery::present::View;
use crate::rules::access::{Grant, Scope};
use crate::rules::identity::Digest;
use crate::store::audit::Actor;
use crate::store::groups::Group;
use crate::store::tokens::{self, Revocations, Token};
use crate::store::{self, Store};

/// How soon a revocation ends streams, on every replica.
const REVOCATION_POLL: Duration = Duration::from_millis(250);
/// Who acts while the store has no tokens. No token can have this name.
const ANYBODY: &str = "(loopback)";
const NEEDS_A_TOKEN: &str = "this bridge needs a token";
const NO_LONGER_ALLOWED: &str = "the token was revoked, or the bridge now needs one";

/// One call, from somebody whom the bridge knows. It reaches its handler in the request's extensions.
#[derive(Clone)]
pub struct Call {
    pub grant: Grant,
    pub(super) store: Store,
    pub(super) dispatcher: Dispatcher,
    pub(super) accounts: Arc<Accounts>,
    token: Option<Digest>,
    revocations: watch::Receiver<Revocations>,
}

/// A handler runs only once its message is in memory, and a stranger's must not get that far.
pub async fn turn_away_strangers(
    State(api): State<Arc<Api>>,
    mut request: axum::extract::Request,
    next: Next,
) -> Response {
    match api.authenticate(&MetadataMap::from_headers(request.headers().clone())).await {
        Ok(call) => {
            request.extensions_mut().insert(call);
            next.run(request).await
        }
        Err(status) => status.into_http(),
    }
}

/// The call that `request` carries, if it has `scope`.
pub fn authorize<T>(request: &Request<T>, scope: Scope) -> Result<Call, Status> {
    let call: &Call = request.extensions().get().ok_or_else(|| unauthenticated(NEEDS_A_TOKEN))?;
    // The token was looked up when the headers came, and the message may have come much later.
    if has_lapsed(call.token, &call.revocations.borrow()) {
        return Err(unauthenticated(NO_LONGER_ALLOWED));
    }
    if !call.grant.has(scope) {
        return Err(denied(format!("the token lacks the scope `{}`", scope.name())));
    }
    Ok(call.clone())
}

/// The digest of the token that was sent, if one was.
fn bearer(metadata: &MetadataMap) -> Result<Option<Digest>, Status> {
    let Some(header) = metadata.get("authorization") else { return Ok(None) };
    match header.to_str().unwrap_or_default().split_once(' ') {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Some(tokens::digest(secret.trim())))
        }
        _ => Err(unauthenticated("send the token as `authorization: Bearer TOKEN`")),
    }
}

impl Api {
    /// Asks the store each time, so a token works, or stops working, on every replica at once.
    pub async fn authenticate(&self, metadata: &MetadataMap) -> Result<Call, Status> {
        let token = bearer(metadata)?;
        let grant = match token {
            Some(digest) => match self.store.read(move |sql| tokens::find(sql, digest)).await? {
                Some(Token { grant, revoked_at: None, .. }) => grant,
                Some(_) => return Err(unauthenticated("the token was revoked")),
                None => return Err(unauthenticated("this bridge does not know that token")),
            },
            None if self.open_to_anybody && !self.store.read(tokens::any).await? => {
                Grant::everything(ANYBODY)
            }
            None => return Err(unauthenticated(NEEDS_A_TOKEN)),
        };
        Ok(Call {
            grant,
            store: self.store.clone(),
            dispatcher: self.dispatcher.clone(),
            accounts: self.accounts.borrow().clone(),
            token,
            revocations: self.revocations.subscribe(),
        })
    }

    pub async fn follow_revocations(self: Arc<Self>) {
        loop {
            if let Ok(fresh) = self.store.read(tokens::revocations).await {
                self.revocations.send_if_modified(|held| std::mem::replace(held, fresh) != *held);
            }
            tokio::time::sleep(REVOCATION_POLL).await;
        }
    }

    /// Counts a stream against the limit, and ends it when the caller's right to it does.
    pub(super) fn guard<T: Send + 'static>(
        &self,
        call: &Call,
        responses: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> Result<BoxStream<'static, Result<T, Status>>, Status> {
        let Ok(place) = self.streams.clone().try_acquire_owned() else {
            let message = "this bridge has as many streams as it allows";
            return Err(status(Code::ResourceExhausted, "TOO_MANY_STREAMS", message));
        };
        let state = (responses.boxed(), Box::pin(call.revoked()), place);
        let guarded = stream::try_unfold(state, async |(mut responses, mut revoked, place)| {
            let response = tokio::select! {
                biased;
                () = &mut revoked => return Err(unauthenticated(NO_LONGER_ALLOWED)),
                response = responses.next() => response.transpose()?,
            };
            Ok(response.map(|response| (response, (responses, revoked, place))))
        });
        Ok(guarded.boxed())
    }
}

impl Call {
    pub(super) fn view(&self, include_raw: bool) -> View {
        View { include_raw, clearance: self.grant.clearance() }
    }

    pub(super) fn actor(&self) -> Actor {
        Actor::now(&self.grant.name)
    }

    pub(super) fn may_use(&self, group: &Group) -> bool {
        self.grant.covers_group(&group.name, &group.filter.accounts, &group.filter.kinds)
    }

    /// The groups that the caller may see, by name.
    pub(super) async fn groups(&self) -> store::Result<Vec<Group>> {
        let mut groups = self.store.read(Group::all).await?;
        groups.retain(|group| self.may_use(group));
        Ok(groups)
    }

    /// Resolves when the caller's right to call has lapsed.
    pub(super) fn revoked(&self) -> impl Future<Output = ()> + Send + use<> {
        let (token, mut revocations) = (self.token, self.revocations.clone());
        async move {
            if revocations.wait_for(|now| has_lapsed(token, now)).await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }
}

/// Whether the token is revoked or, for a caller without one, the first has been made.
fn has_lapsed(token: Option<Digest>, now: &Revocations) -> bool {
    token.map_or(now.any_token, |token| now.revoked.contains(&token))
}
