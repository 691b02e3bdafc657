//! The one thread that writes.
//!
//! Urgent jobs and ordinary ones take turns, one of each, so no amount of other work can starve intake.

use std::collections::VecDeque;

use tokio::sync::mpsc;

use super::signals::Signals;
use super::sql::Sql;

/// Beyond this many waiting writes, the store is overloaded.
pub const QUEUE: usize = 4096;

pub struct Job {
    is_urgent: bool,
    work: Box<dyn FnOnce(&mut Sql) + Send>,
}

impl Job {
    pub fn urgent(work: impl FnOnce(&mut Sql) + Send + 'static) -> Self {
        Self { is_urgent: true, work: Box::new(work) }
    }

    pub fn ordinary(work: impl FnOnce(&mut Sql) + Send + 'static) -> Self {
        Self { is_urgent: false, work: Box::new(work) }
    }
}

/// Runs until every sender is gone and every job is done.
pub fn run(mut sql: Box<Sql>, mut jobs: mpsc::Receiver<Job>, signals: &Signals) {
    let (mut urgent, mut ordinary, mut inbox) = (VecDeque::new(), VecDeque::new(), Vec::new());
    loop {
        let is_idle = urgent.is_empty() && ordinary.is_empty();
        if is_idle || !jobs.is_empty() {
            jobs.blocking_recv_many(&mut inbox, QUEUE);
        }
        if is_idle && inbox.is_empty() {
            return;
        }
        for job in inbox.drain(..) {
            if job.is_urgent { &mut urgent } else { &mut ordinary }.push_back(job.work);
        }
        for work in [urgent.pop_front(), ordinary.pop_front()].into_iter().flatten() {
            work(&mut *sql);
            signals.progress.send_replace(());
        }
        if signals.displacement().is_some() {
            sql.rescue();
        }
    }
}
