//! Keeps the log whole while builds with different schemas use it, as they do in a rolling upgrade.
//!
//! A build that lacks an event's kind stores it as `unknown`, and one that has the kind *promotes* it: appends
//! it again, where readers of that kind will see it. The other way round, a build hands no reader an event
//! that only newer schemas can type.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::watch;

use super::append::{Arrival, Origin};
use super::audit::Actor;
use super::erase::Plan;
use super::error::Result;
use super::settings::Setting;
use super::sql::{Sql, params};
use super::{Store, StoredEvent, entities, log};
use crate::accounts::{Accounts, Signed};
use crate::rules::identity::Digest;

/// How soon an event that an older replica stored as `unknown` is promoted.
const PAUSE: Duration = Duration::from_millis(500);

/// Stands for this build's schemas.
pub(super) fn fingerprint() -> i64 {
    Digest::of(&[waffo_schemas::FINGERPRINT.as_bytes()]).short()
}

/// Whether the store has met other schemas for the first time since it met this build's.
pub fn is_outdated(sql: &mut Sql) -> Result<bool> {
    let newest: Option<i64> =
        sql.first("SELECT fingerprint FROM schema_sets ORDER BY id DESC LIMIT 1", vec![])?;
    Ok(newest != Some(fingerprint()))
}

impl Store {
    /// Promotes what this build's schemas know, and has the index rebuilt if other schemas made it. Safe to
    /// repeat after a crash.
    pub async fn adopt_schemas(&self, accounts: &Accounts) -> Result<()> {
        // An ordinary start writes nothing, so it does not wait for a standby that is away.
        if self.read(|sql| Setting::IndexedWith.get(sql)).await? != fingerprint() {
            self.write(switch_to_these_schemas).await?;
        }
        self.promote(accounts).await
    }

    /// Promotes what older replicas go on storing, for ever.
    pub async fn keep_promoting(self, accounts: watch::Receiver<Arc<Accounts>>) {
        loop {
            tokio::time::sleep(PAUSE).await;
            let accounts = accounts.borrow().clone();
            if let Err(error) = self.promote(&accounts).await {
                tracing::debug!(%error, "cannot promote unknown events yet");
            }
        }
    }

    async fn promote(&self, accounts: &Accounts) -> Result<()> {
        let unexamined = |sql: &mut Sql| {
            let statement = "SELECT promoted_through FROM schema_sets WHERE fingerprint = $1";
            let after = sql.first(statement, params![fingerprint()])?.unwrap_or(0);
            log::unknown_after(sql, after)
        };
        while let events @ [.., last] = &self.read(unexamined).await?[..] {
            let promotions = events.iter().filter_map(|event| Some((event, promotion(event, accounts)?)));
            try_join_all(promotions.map(|(first_copy, arrival)| self.append_again(first_copy, arrival)))
                .await?;
            let done = params![fingerprint(), last.cursor.seq];
            self.write(|sql| {
                sql.execute("UPDATE schema_sets SET promoted_through = $2 WHERE fingerprint = $1", done)
            })
            .await?;
        }
        Ok(())
    }

    async fn append_again(&self, first_copy: &StoredEvent, arrival: Arrival) -> Result<()> {
        let key = arrival.entity_key.clone();
        let admission = self.append(arrival).await?;
        if admission.is_new {
            tracing::info!(event = %admission.id, "appended an event whose kind the schemas now know");
        }
        // The build that stored the first copy could not tell that its entity had been erased.
        if self.read(move |sql| entities::find(sql, [&key])).await?.iter().any(|entity| entity.state.erased) {
            let entities = [(first_copy.entity, first_copy.entity_key.clone())].into();
            self.erase(Plan { entities, events: 1, ..Plan::default() }, Actor::now("(bridge)")).await?;
        }
        Ok(())
    }
}

fn switch_to_these_schemas(sql: &mut Sql) -> Result<()> {
    sql.execute(
        "INSERT INTO schema_sets (id, fingerprint, promoted_through)
         VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM schema_sets), $1, 0) ON CONFLICT DO NOTHING",
        params![fingerprint()],
    )?;
    sql.execute("DELETE FROM drift", vec![])?;
    Setting::IndexedThrough.set(sql, 0)?;
    Setting::IndexedWith.set(sql, fingerprint())
}

fn promotion(event: &StoredEvent, accounts: &Accounts) -> Option<Arrival> {
    let StoredEvent { account, body, signature, content, erased: false, .. } = event.clone() else {
        return None;
    };
    let facts = waffo_schemas::facts(&body);
    // Only the new schema may know where this kind names its merchant.
    let ours = accounts.named(&account).is_none_or(|account| account.owns(&facts));
    (facts.kind.is_some() && ours)
        .then(|| Arrival::new(Signed { account, body, signature, facts, content }, Origin::Promotion))
}
