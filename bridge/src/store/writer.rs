//! The one thread that writes. Bodies that wait together share a commit, and so one sync.
//!
//! Other writes take turns with those commits, one at a time, so no amount of them can starve intake.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::append::{self, Admission, Arrival};
use super::error::{Error, Result};
use super::log_id::LogId;
use super::signals::Signals;
use super::sql::Sql;

/// Beyond this many waiting writes, the store is overloaded.
pub const QUEUE: usize = 4096;
const MOST_PER_COMMIT: usize = 512;
/// Enough waiting jobs to be worth a commit. Several requests yield, as the writer waits for one core only.
const YIELDING: Range<usize> = 16..20;

pub type Work = Box<dyn FnOnce(&mut Sql) + Send>;

#[expect(clippy::large_enum_variant, reason = "nearly every job is an append")]
pub enum Job {
    Append(Arrival, oneshot::Sender<Result<Admission>>),
    Other(Work),
}

/// Runs until every sender is gone and every job is done.
pub fn run(
    mut sql: Box<Sql>,
    mut jobs: mpsc::Receiver<Job>,
    log_id: LogId,
    signals: &Arc<Signals>,
    runtime: &Handle,
) {
    let mut others: VecDeque<Work> = VecDeque::new();
    let mut inbox = Vec::new();
    loop {
        let idle = others.is_empty();
        if idle || !jobs.is_empty() {
            jobs.blocking_recv_many(&mut inbox, MOST_PER_COMMIT);
        }
        if idle && inbox.is_empty() {
            return;
        }
        let (mut arrivals, mut replies) = (Vec::new(), Vec::new());
        for job in inbox.drain(..) {
            match job {
                Job::Append(arrival, reply) => {
                    arrivals.push(arrival);
                    replies.push(reply);
                }
                Job::Other(work) => others.push_back(work),
            }
        }
        if !arrivals.is_empty() {
            let outcome = log_id.transaction(&mut *sql, |sql| append::append(sql, log_id, &arrivals));
            signals.record_append(&outcome);
            // Waking each request from this thread, and freeing its body, would hold up the next commit.
            runtime.spawn(async move {
                answer(replies, outcome);
                drop(arrivals);
            });
            signals.progress.send_replace(());
        }
        if let Some(work) = others.pop_front() {
            work(&mut *sql);
            signals.progress.send_replace(());
        }
        if signals.displacement().is_some() {
            sql.rescue();
        }
    }
}

/// Offers the caller's core to the writer once jobs have piled up. With every core verifying, the writer
/// would otherwise run only once no request was left, and the cores would then idle through its commit.
pub fn make_way(jobs: &mpsc::Sender<Job>) {
    let waiting = jobs.max_capacity() - jobs.capacity();
    if YIELDING.contains(&waiting) {
        std::thread::yield_now();
    }
}

/// A sender that has hung up misses its answer, but its body is stored all the same.
fn answer(replies: Vec<oneshot::Sender<Result<Admission>>>, outcome: Result<Vec<Admission>>) {
    let answers: Vec<Result<Admission>> = match outcome {
        Ok(admissions) => admissions.into_iter().map(Ok).collect(),
        Err(error) => vec![Err::<Admission, Error>(error); replies.len()],
    };
    for (reply, answer) in replies.into_iter().zip(answers) {
        let _ = reply.send(answer);
    }
}
