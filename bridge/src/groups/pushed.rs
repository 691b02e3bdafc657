//! What only a push's group has: a filter and a policy that follow the config, and an endpoint that can be down.

use super::attempts::RetryPolicy;
use super::group::Group;
use crate::access;
use crate::db::{List, Sql, params};
use crate::error::{Error, Result};
use crate::log::{Filter, Start};

impl Group {
    /// Creates a push's group, or has it go on from its place with this filter and policy.
    pub fn for_push(
        sql: &mut Sql,
        name: &str,
        start: Start,
        filter: &Filter,
        policy: &RetryPolicy,
    ) -> Result<Self> {
        let group = match Self::find(sql, name)? {
            Some(group) if group.is_push => group,
            Some(_) => return Err(Error::Exists(format!("a consumer group named {name:?}"))),
            None => Self::create(sql, name, start, filter, policy)?,
        };
        let Filter { accounts, kinds, .. } = &group.filter;
        let is_narrower =
            !(access::within(accounts, &filter.accounts) && access::within(kinds, &filter.kinds));
        sql.execute(
            "UPDATE consumer_groups
             SET is_push = 1, accounts = $2, kinds = $3, statuses = $4, history = $5, was_narrowed = $6 WHERE id = $1",
            params![
                group.id,
                List(&filter.accounts).to_string(),
                List(&filter.kinds).to_string(),
                List(&filter.current_statuses).to_string(),
                filter.history,
                group.was_narrowed || is_narrower
            ],
        )?;
        let id = group.id;
        Self { policy: policy.clone(), ..group }.save(sql)?;
        Self::with_id(sql, id)
    }

    /// It stays down until the endpoint answers a delivery, from any replica.
    pub fn mark_down(&self, sql: &mut Sql, reason: &str) -> Result<()> {
        let now = sql.now();
        sql.execute(
            "UPDATE consumer_groups SET down_since = COALESCE(down_since, $2), down_reason = $3 WHERE id = $1",
            params![self.id, now, reason],
        )
    }

    pub(super) fn mark_up(&self, sql: &mut Sql) -> Result<()> {
        sql.execute(
            "UPDATE consumer_groups SET down_since = NULL, down_reason = NULL WHERE id = $1",
            params![self.id],
        )
    }

    pub fn pause(&self, sql: &mut Sql) -> Result<()> {
        Self { paused: true, ..Self::with_id(sql, self.id)? }.save(sql)
    }
}
