//! Takes up the config's pushes. It takes no token, since only the config can name an address.

use std::sync::Arc;

use anyhow::Context;

use super::bridge::Bridge;
use super::statuses;
use crate::db::Sql;
use crate::error::Error;
use crate::groups::Group;
use crate::push::Push;

/// Runs these pushes in place of the present ones: all of them, or none. The group of one that stops keeps its place.
pub async fn configure_pushes(bridge: &Bridge, pushes: Vec<Push>) -> anyhow::Result<()> {
    let pushes = Vec::from_iter(pushes.into_iter().map(Arc::new));
    let wanted = pushes.clone();
    // An ordinary start writes nothing, so it does not wait for a standby that is away.
    let as_stored = move |sql: &mut Sql| {
        let find = |push: &Arc<Push>| {
            let group = Group::find(sql, &push.name)?;
            Ok(group
                .filter(|group| group.is_push && group.filter == push.filter && group.policy == push.policy))
        };
        wanted.iter().map(find).collect()
    };
    let stored = if pushes.is_empty() { Some(Vec::new()) } else { bridge.store.read(as_stored).await? };

    let wanted = pushes.clone();
    let establish = move |sql: &mut Sql| {
        let group = |push: &Arc<Push>| {
            statuses::check(sql, &push.filter.current_statuses, &push.filter)
                .and_then(|()| Group::for_push(sql, &push.name, push.start, &push.filter, &push.policy))
                .map_err(|error| Error::invalid(format!("push `{}`: {error}", push.name)))
        };
        wanted.iter().map(group).collect()
    };
    let groups: Vec<Group> = match stored {
        Some(groups) => groups,
        None => bridge.store.write(establish).await.context("cannot set up the pushes")?,
    };
    bridge.pushes.replace(pushes.into_iter().zip(groups).collect());
    Ok(())
}
