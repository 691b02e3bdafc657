//! Follows up on damage, behind the acknowledgement: records the events that readers failed on, mends those that
//! Waffo sends again, and has an entity's damaged state counted anew.
//!
//! Intake only queues a repeat. It is looked at here, with a read, so an ordinary one costs the writer nothing.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::access::Actor;
use crate::db::{DamageMet, Sql, Store};
use crate::error::{Damage, Result};
use crate::index;
use crate::log::{self, Resent, Seq, damaged};

/// Bounds the memory of the repeats that wait. Beyond it, a repeat is not looked at.
const MOST_WAITING_BYTES: usize = 64 << 20;
const REPEATS_PER_READ: usize = 256;
/// How often recorded events are read again, since the fault may have been the disk's for a moment only.
const REVIEW_PERIOD: Duration = Duration::from_secs(60);
const MOST_REVIEWED: usize = 1_000;

type Waiting = (Resent, OwnedSemaphorePermit);

pub struct Mender {
    queue: mpsc::UnboundedSender<Waiting>,
    room: Arc<Semaphore>,
}

impl Mender {
    /// The future does the work, for as long as the mender lives.
    pub fn new(store: Store) -> (Self, impl Future<Output = ()>) {
        let (queue, repeats) = mpsc::unbounded_channel();
        (Self { queue, room: Semaphore::new(MOST_WAITING_BYTES).into() }, keep_mending(store, repeats))
    }

    pub fn offer(&self, resent: Resent) {
        if let Ok(room) = self.room.clone().try_acquire_many_owned(resent.size() as u32) {
            let _ = self.queue.send((resent, room));
        }
    }
}

async fn keep_mending(store: Store, mut repeats: mpsc::UnboundedReceiver<Waiting>) {
    let mut reviews = tokio::time::interval(REVIEW_PERIOD);
    reviews.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let mut batch = Vec::new();
        let outcome = tokio::select! {
            1.. = repeats.recv_many(&mut batch, REPEATS_PER_READ) => mend_from(&store, batch).await,
            met = store.damage_met() => follow_up(&store, met).await,
            _ = reviews.tick() => review_recorded(&store).await,
        };
        match outcome {
            Err(error) if error.is_damage() => tracing::error!(%error, "cannot follow up on damage"),
            Err(error) => tracing::debug!(%error, "cannot look for damage now"),
            Ok(()) => {}
        }
    }
}

async fn mend_from(store: &Store, batch: Vec<Waiting>) -> Result<()> {
    let examine = |sql: &mut Sql| {
        let mut found = Vec::new();
        for waiting in batch.into_iter().map(Arc::new) {
            found.extend(waiting.0.damaged_copies(sql)?.into_iter().map(|damage| (damage, waiting.clone())));
        }
        Ok(found)
    };
    for (damage, waiting) in store.read(examine).await? {
        let seq = Seq(damage.position);
        // First, so that it shows even if it cannot be mended.
        review(store, seq).await?;
        let mend = move |sql: &mut Sql| {
            let Some(id) = waiting.0.mend(sql, seq)? else { return Ok(None) };
            Actor::bridge().record(sql, "mend", &format!("event {id}, at position {seq}"))?;
            forget(sql, seq).map(|()| Some(id))
        };
        match store.write(mend).await {
            Ok(Some(id)) => tracing::info!(event = %id, position = seq.0, "a resend mended a damaged event"),
            Ok(None) => tracing::error!(
                position = seq.0,
                advice = "pass over it, and then resend it, which makes it a new event",
                "a resend cannot mend this event's row"
            ),
            Err(error) => tracing::error!(%error, position = seq.0, "cannot mend a damaged event"),
        }
    }
    Ok(())
}

async fn follow_up(store: &Store, DamageMet { events, entities }: DamageMet) -> Result<()> {
    for position in events {
        review(store, Seq(position)).await?;
    }
    if !entities.is_empty() {
        store.write(move |sql| log::find_entities(sql, &entities)).await?;
    }
    Ok(())
}

async fn review_recorded(store: &Store) -> Result<()> {
    for record in store.read(|sql| damaged::list(sql, Seq::START, MOST_REVIEWED)).await? {
        review(store, Seq(record.damage.position)).await?;
    }
    Ok(())
}

/// Makes the record agree with how the event reads now. It writes only if they differ, since readers that are
/// stopped keep meeting the same event.
async fn review(store: &Store, seq: Seq) -> Result<()> {
    let look = move |sql: &mut Sql| -> Result<(Option<Damage>, _)> {
        Ok((damaged::examine(sql, seq)?, damaged::find(sql, seq)?.map(|record| record.damage)))
    };
    match store.read(look).await? {
        (found, recorded) if found == recorded => Ok(()),
        (Some(damage), _) => {
            tracing::error!(%damage, position = seq.0, "an event is damaged");
            store.write(move |sql| damaged::record(sql, damage)).await
        }
        (None, _) => {
            tracing::info!(position = seq.0, "an event that was damaged reads whole again");
            store.write(move |sql| forget(sql, seq)).await
        }
    }
}

/// The index may have gone on without the event, and can take it in only by starting again.
fn forget(sql: &mut Sql, seq: Seq) -> Result<()> {
    if damaged::find(sql, seq)?.is_some_and(|record| record.passed_over) {
        index::start_afresh(sql)?;
    }
    damaged::forget(sql, seq)
}
