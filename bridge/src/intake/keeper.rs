//! Carries refused requests to the refusal log, at a pace that a flood cannot turn against intake.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::clock;
use crate::store::Store;
use crate::store::refusals::{self, Class, Refused};

/// What each class may have waiting. More is refused without being kept.
const WAITING_BYTES: usize = 9 << 20;
const BYTES_PER_REQUEST: usize = 8 << 10;
const MOST_PER_COMMIT: usize = 256;
const PATIENCE: Duration = Duration::from_secs(2);

type Receipt = (oneshot::Sender<()>, OwnedSemaphorePermit);

pub struct Keeper {
    queue: mpsc::UnboundedSender<(Refused, Receipt)>,
    room: [Arc<Semaphore>; 3],
}

impl Keeper {
    pub fn start(store: Store) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        tokio::spawn(write(store, waiting));
        Self { queue, room: Class::ALL.map(|_| Arc::new(Semaphore::new(WAITING_BYTES))) }
    }

    /// Returns whether the request is now in the refusal log.
    pub async fn keep(&self, refused: Refused) -> bool {
        let size = (BYTES_PER_REQUEST + refused.request.body.len()) as u32;
        let Ok(permit) = self.room[refused.class() as usize].clone().try_acquire_many_owned(size) else {
            return false;
        };
        let (kept, confirmation) = oneshot::channel();
        let _ = self.queue.send((refused, (kept, permit)));
        matches!(tokio::time::timeout(PATIENCE, confirmation).await, Ok(Ok(())))
    }
}

async fn write(store: Store, mut waiting: mpsc::UnboundedReceiver<(Refused, Receipt)>) {
    let mut inbox = Vec::new();
    while waiting.recv_many(&mut inbox, MOST_PER_COMMIT).await > 0 {
        let (batch, receipts): (Vec<Refused>, Vec<Receipt>) = inbox.drain(..).unzip();
        let started = tokio::time::Instant::now();
        if store.write(move |sql| refusals::keep(sql, &batch, clock::now())).await.is_ok() {
            receipts.into_iter().for_each(|(kept, _permit)| _ = kept.send(()));
        }
        // Resting as long as it worked leaves intake at least half of the writer's time.
        tokio::time::sleep(started.elapsed()).await;
    }
}
