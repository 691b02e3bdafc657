//! Keeps the log whole while builds with different schemas use it, as they do in a rolling upgrade.
//!
//! A build that lacks an event's kind stores it as `unknown`, and one that has the kind *promotes* it: appends
//! it again, where readers of that kind will see it. The other way round, a build hands no reader an event
//! that only newer schemas can type.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::watch;

use crate::access::Actor;
use crate::accounts::{Accounts, Signed};
use crate::db::{Sql, Store};
use crate::error::Result;
use crate::log::{self, Appender, Arrival, Origin, StoredEvent, schema_sets};
use crate::privacy::{Eraser, Holdings};
use crate::{entities, index};

/// How soon an event that an older replica stored as `unknown` is promoted.
const PAUSE: Duration = Duration::from_millis(500);

pub struct Promoter {
    pub store: Store,
    pub appender: Appender,
    pub eraser: Eraser,
}

impl Promoter {
    /// Promotes what this build's schemas know, and has the index rebuilt if other schemas made it. Safe to
    /// repeat after a crash.
    pub async fn adopt_schemas(&self, accounts: &Accounts) -> Result<()> {
        // An ordinary start writes nothing, so it does not wait for a standby that is away.
        if !self.store.read(index::has_these_schemas).await? {
            self.store
                .write(|sql| schema_sets::register(sql).and_then(|()| index::start_rebuild(sql)))
                .await?;
        }
        match self.promote(accounts).await {
            // Intake must start all the same.
            Err(error) if error.is_damage() => tracing::error!(%error, "cannot promote unknown events"),
            outcome => outcome?,
        }
        Ok(())
    }

    /// Promotes, for ever, the events that older replicas go on storing as `unknown`.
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
            let after = schema_sets::promoted_through(sql)?;
            log::unknown_after(sql, after)
        };
        while let events @ [.., last] = &self.store.read(unexamined).await?[..] {
            let promotions = events.iter().filter_map(|event| Some((event, promotion(event, accounts)?)));
            try_join_all(promotions.map(|(first_copy, arrival)| self.append_again(first_copy, arrival)))
                .await?;
            let done = last.cursor.seq;
            self.store.write(move |sql| schema_sets::set_promoted_through(sql, done)).await?;
        }
        Ok(())
    }

    async fn append_again(&self, first_copy: &StoredEvent, arrival: Arrival) -> Result<()> {
        let key = arrival.entity_key.clone();
        let admission = self.appender.write(arrival).await?;
        if admission.is_new {
            tracing::info!(event = %admission.id, "appended an event whose kind the schemas now know");
        }
        // The build that stored the first copy could not tell that its entity had been erased.
        if self
            .store
            .read(move |sql| entities::find(sql, [&key]))
            .await?
            .iter()
            .any(|entity| entity.state.erased)
        {
            let held = Holdings { entities: [first_copy.entity].into(), events: 1, ..Holdings::default() };
            self.eraser.erase(held, None, Actor::bridge()).await?;
        }
        Ok(())
    }
}

fn promotion(event: &StoredEvent, accounts: &Accounts) -> Option<Arrival> {
    let StoredEvent { account, body, signature, content, erased: false, .. } = event.clone() else {
        return None;
    };
    let facts = waffo_schemas::facts(&body);
    // Only the new schema may know where this kind names its merchant.
    let configured = accounts.named(&account);
    let is_ours = configured.is_none_or(|account| account.owns(&facts));
    let adopted_at = configured.and_then(|account| account.adopted_at);
    (facts.kind.is_some() && is_ours).then(|| {
        let signed = Signed { account, body, signature, facts, content, adopted_at };
        let mut arrival = Arrival::new(signed, Origin::Promotion);
        arrival.history = event.lifecycle.history;
        arrival
    })
}
