//! Queues refused requests for the refusal log, and writes them slowly enough that a flood cannot hold up
//! intake.

use std::sync::Arc;
use std::time::Duration;

use strum::EnumCount;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::table::{self, PreparedRefusal, RefusalClass, RefusedRequest};
use crate::clock;
use crate::counters::Counters;
use crate::db::Store;

/// What each class may have waiting. More is refused without being kept.
const WAITING_BYTES: usize = 9 << 20;
const BYTES_PER_REQUEST: usize = 8 << 10;
const MOST_PER_COMMIT: usize = 256;
const PATIENCE: Duration = Duration::from_secs(2);

/// Dropping it lets the request be answered, and gives its room in the queue back.
type QueuePlace = (oneshot::Sender<()>, OwnedSemaphorePermit);

pub struct RefusalQueue {
    queue: mpsc::UnboundedSender<(RefusedRequest, QueuePlace)>,
    room: [Arc<Semaphore>; RefusalClass::COUNT],
    counters: Arc<Counters>,
}

impl RefusalQueue {
    /// Also returns the writer that empties the queue. Only the writer holds the store.
    pub fn new(store: Store, counters: Arc<Counters>) -> (Self, impl Future<Output = ()>) {
        let (queue, waiting) = mpsc::unbounded_channel();
        let room = std::array::from_fn(|_| Arc::new(Semaphore::new(WAITING_BYTES)));
        (Self { queue, room, counters: counters.clone() }, write(store, waiting, counters))
    }

    /// Waits a moment for the write, so that whoever hears the refusal can find it in the log.
    pub async fn keep(&self, refused: RefusedRequest) {
        let (class, size) = (refused.class(), (BYTES_PER_REQUEST + refused.request.body.len()) as u32);
        let (done, written) = oneshot::channel();
        let room = self.room[class as usize].clone().try_acquire_many_owned(size);
        if room.is_ok_and(|room| self.queue.send((refused, (done, room))).is_ok()) {
            let _ = tokio::time::timeout(PATIENCE, written).await;
        } else {
            self.counters.count_refusals_not_kept(class.is_readmissible().into());
        }
    }
}

async fn write(
    store: Store,
    mut waiting: mpsc::UnboundedReceiver<(RefusedRequest, QueuePlace)>,
    counters: Arc<Counters>,
) {
    let mut inbox = Vec::new();
    while waiting.recv_many(&mut inbox, MOST_PER_COMMIT).await > 0 {
        let (batch, places): (Vec<RefusedRequest>, Vec<QueuePlace>) = inbox.drain(..).unzip();
        let readmissible = batch.iter().filter(|refused| refused.class().is_readmissible()).count() as u64;
        let started = tokio::time::Instant::now();
        let pushed_out = write_batch(&store, batch).await;
        counters.count_refusals_not_kept(pushed_out.unwrap_or(readmissible));
        drop(places);
        // Resting as long as it worked leaves intake at least half of the writer's time.
        tokio::time::sleep(started.elapsed()).await;
    }
}

/// Returns how many readmissible requests the batch pushed out of the log, or `None` if it failed.
async fn write_batch(store: &Store, batch: Vec<RefusedRequest>) -> Option<u64> {
    // Parsed here and one at a time, so that a flood of unverified bodies takes half a core at most.
    let parse = move || Vec::from_iter(batch.into_iter().map(PreparedRefusal::new));
    let entries = tokio::task::spawn_blocking(parse).await.ok()?;
    store.write(move |sql| table::keep(sql, &entries, clock::now())).await.ok()
}
