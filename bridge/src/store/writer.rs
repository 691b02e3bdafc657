//! The one thread that writes. Bodies that wait together share a commit, and so one sync.
//!
//! Other writes take turns with those commits, one at a time, so no amount of them can starve intake.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::append::{self, Admission, Arrival};
use super::error::{Error, Result};
use super::signals::Signals;
use super::sql::Sql;
use crate::clock;

/// Beyond this many waiting writes, the store is overloaded.
pub const QUEUE: usize = 4096;
const MOST_PER_COMMIT: usize = 512;
/// About half of a commit of this many bodies is the cost of committing at all.
const WORTH_A_COMMIT: usize = 24;
const GATHERING_STEP: Duration = Duration::from_micros(300);

pub type Work = Box<dyn FnOnce(&mut Sql) + Send>;

#[expect(clippy::large_enum_variant, reason = "nearly every job is an append")]
pub enum Job {
    Append(Arrival, oneshot::Sender<Result<Admission>>),
    Other(Work),
}

/// Runs until every sender is gone and every job is done.
pub fn run(mut sql: Box<Sql>, mut jobs: mpsc::Receiver<Job>, signals: &Arc<Signals>, runtime: &Handle) {
    let mut others: VecDeque<Work> = VecDeque::new();
    let mut inbox = Vec::new();
    loop {
        let idle = others.is_empty();
        if idle {
            gather(&jobs);
        }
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
            let outcome = sql.transaction(|sql| append::append(sql, &arrivals, clock::now()));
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
    }
}

/// In a burst, lets the queue fill for as long as each step brings two jobs more. A lone job never waits.
fn gather(jobs: &mpsc::Receiver<Job>) {
    let mut waiting = 0;
    while (waiting + 2..WORTH_A_COMMIT).contains(&jobs.len()) {
        waiting = jobs.len();
        std::thread::sleep(GATHERING_STEP);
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
