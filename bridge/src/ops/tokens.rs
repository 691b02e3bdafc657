//! Making, listing and revoking tokens.

use std::collections::BTreeSet;

use strum::VariantNames;
use waffo_proto::bridge::v1::{self, *};

use super::call::Call;
use super::paging;
use crate::access::{Grant, Scope, StoredToken, tokens};
use crate::error::{Error, Result};
use crate::{clock, names};

pub async fn create_token(call: &Call, request: CreateTokenRequest) -> Result<CreateTokenResponse> {
    call.require(Scope::Admin)?;
    let token = request.token.unwrap_or_default();
    names::check("a token", &token.name).map_err(Error::invalid)?;
    token.groups.iter().try_for_each(|group| names::check("a group", group)).map_err(Error::invalid)?;
    let scopes = scopes(&token.scopes)?;
    let limits = call.search_filter(token.accounts, token.kinds)?;
    let grant = Grant {
        name: token.name,
        scopes,
        accounts: limits.accounts,
        kinds: limits.kinds,
        groups: token.groups.into_iter().collect(),
    };
    if grant.has(Scope::Admin) && grant.is_limited() {
        return Err(Error::invalid("an admin token can make any other, so it cannot be limited"));
    }
    if !grant.has(Scope::Admin) && !call.store().read(tokens::any).await? {
        return Err(Error::invalid("the first token closes the bridge, so it needs the scope `admin`"));
    }
    let actor = call.actor();
    Ok(CreateTokenResponse {
        secret: call.store().write(move |sql| tokens::create(sql, &grant, &actor)).await?,
    })
}

fn scopes(names: &[String]) -> Result<BTreeSet<Scope>> {
    let scopes: Option<BTreeSet<Scope>> = names.iter().map(|name| name.parse().ok()).collect();
    let known = Scope::VARIANTS.join(", ");
    scopes
        .filter(|scopes| !scopes.is_empty())
        .ok_or_else(|| Error::invalid(format!("a token needs one or more of the scopes {known}")))
}

pub async fn list_tokens(call: &Call, request: ListTokensRequest) -> Result<ListTokensResponse> {
    call.require(Scope::Admin)?;
    let (offset, limit) =
        (paging::token::<u32>(&request.page_token)?.unwrap_or(0), paging::size(request.page_size)?);
    let mut found = call.store().read(move |sql| tokens::list(sql, offset, limit + 1)).await?;
    let next_page_token = paging::finish(&mut found, limit, |_| (offset as usize + limit).to_string());
    let describe = |StoredToken { grant, created_at, revoked_at }| v1::Token {
        name: grant.name,
        scopes: grant.scopes.iter().map(Scope::to_string).collect(),
        accounts: grant.accounts.into_iter().collect(),
        kinds: grant.kinds.into_iter().collect(),
        groups: grant.groups.into_iter().collect(),
        create_time: Some(clock::to_timestamp(created_at)),
        revoke_time: revoked_at.map(clock::to_timestamp),
    };
    Ok(ListTokensResponse { tokens: found.into_iter().map(describe).collect(), next_page_token })
}

pub async fn revoke_token(call: &Call, request: RevokeTokenRequest) -> Result<RevokeTokenResponse> {
    call.require(Scope::Admin)?;
    let actor = call.actor();
    call.store().write(move |sql| tokens::revoke(sql, &request.name, &actor)).await?;
    Ok(RevokeTokenResponse {})
}
