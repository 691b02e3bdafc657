//! Who is calling. A handler can reach the store only through a [`Call`], and only a check makes one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tokio::sync::watch;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

use super::Api;
use super::status::{denied, status};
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

/// One call, from somebody who has the scope that it needs.
#[derive(Clone)]
pub struct Call {
    pub store: Store,
    pub dispatcher: Dispatcher,
    pub accounts: Arc<Accounts>,
    pub grant: Grant,
    token: Option<Digest>,
    revocations: watch::Receiver<Revocations>,
}

fn unauthenticated(message: &str) -> Status {
    status(Code::Unauthenticated, "UNAUTHENTICATED", message)
}

impl Api {
    /// Asks the store each time, so a token works, or stops working, on every replica at once.
    pub async fn authenticate(&self, metadata: &MetadataMap) -> Result<Call, Status> {
        let bearer = |header: &str| {
            let (scheme, secret) = header.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| tokens::digest(secret.trim()))
        };
        let token = metadata.get("authorization").map(|header| header.to_str().ok().and_then(bearer));
        let token = token.map(|token| {
            token.ok_or_else(|| unauthenticated("send the token as `authorization: Bearer TOKEN`"))
        });
        let token = token.transpose()?;
        let grant = match token {
            Some(digest) => match self.store.read(move |sql| tokens::find(sql, digest)).await? {
                Some(Token { grant, revoked_at: None, .. }) => grant,
                Some(_) => return Err(unauthenticated("the token was revoked")),
                None => return Err(unauthenticated("this bridge does not know that token")),
            },
            None if self.open_to_anybody && !self.store.read(tokens::any).await? => {
                Grant::everything(ANYBODY)
            }
            None => return Err(unauthenticated("this bridge needs a token")),
        };
        let (store, dispatcher, accounts) =
            (self.store.clone(), self.dispatcher.clone(), self.accounts.borrow().clone());
        Ok(Call { store, dispatcher, accounts, grant, token, revocations: self.revocations.subscribe() })
    }

    pub async fn authorize(&self, metadata: &MetadataMap, scope: Scope) -> Result<Call, Status> {
        let call = self.authenticate(metadata).await?;
        if call.grant.has(scope) {
            Ok(call)
        } else {
            Err(denied(format!("the token lacks the scope `{}`", scope.name())))
        }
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
        let full = |_| {
            status(
                Code::ResourceExhausted,
                "TOO_MANY_STREAMS",
                "this bridge has as many streams as it allows",
            )
        };
        let place = self.streams.clone().try_acquire_owned().map_err(full)?;
        let state = (responses.boxed(), Box::pin(call.revoked()), place);
        let guarded = stream::try_unfold(state, async |mut state| {
            let response = tokio::select! {
                biased;
                () = &mut state.1 => return Err(unauthenticated("the token was revoked, or the bridge now needs one")),
                response = state.0.next() => response.transpose()?,
            };
            Ok(response.map(|response| (response, state)))
        });
        Ok(guarded.boxed())
    }
}

impl Call {
    pub fn view(&self, include_raw: bool) -> View {
        View { include_raw, clearance: self.grant.clearance() }
    }

    pub fn actor(&self) -> Actor {
        Actor::now(&self.grant.name)
    }

    pub fn may_use(&self, group: &Group) -> bool {
        self.grant.covers_group(&group.name, &group.filter.accounts, &group.filter.kinds)
    }

    /// The groups that the caller may see, by name.
    pub async fn groups(&self) -> store::Result<Vec<Group>> {
        let mut groups = self.store.read(Group::all).await?;
        groups.retain(|group| self.may_use(group));
        Ok(groups)
    }

    /// Resolves when the token is revoked or, for a caller without one, when the first is made.
    pub fn revoked(&self) -> impl Future<Output = ()> + Send + use<> {
        let (token, mut revocations) = (self.token, self.revocations.clone());
        async move {
            let ended = |now: &Revocations| token.map_or(now.any_token, |token| now.revoked.contains(&token));
            if revocations.wait_for(ended).await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }
}
