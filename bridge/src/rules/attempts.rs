//! The life of one delivery: one event on its way to one group.
//!
//! ```text
//! Waiting --first of its key--> Ready --handed out--> InFlight --acked, or no attempts left--> Done
//!    ^                                                    |                                     |
//!    +--------------- failed, or its member lost ---------+------------------ resent -----------+
//! ```

use crate::clock::{HOUR, MINUTE, Micros, SECOND};

/// A lost member costs an attempt from this loss on. Earlier ones are put down to deploys.
const FIRST_COSTLY_LOSS: u32 = 3;
/// The `due_at` of a delivery that has no retry to wait for.
pub const AT_ONCE: Micros = 0;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The wait after each failed attempt but the last.
    pub waits: Vec<Micros>,
    pub ack_deadline: Micros,
}

impl Default for Policy {
    /// Waffo's own schedule.
    fn default() -> Self {
        let waits = vec![30 * SECOND, MINUTE, 4 * MINUTE, 30 * MINUTE, 4 * HOUR, 8 * HOUR, 8 * HOUR];
        Self { waits, ack_deadline: MINUTE }
    }
}

/// The numbers are stored, and their order matters: the open states come first, head of the key first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    InFlight = 0,
    /// The head of its ordering key, to be handed out when due.
    Ready = 1,
    /// Open, and not yet the head of its key.
    Waiting = 2,
    Done = 3,
    /// Set aside by a rewind until the group reaches it again.
    Parked = 4,
}

/// How the last finished attempt went. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Pending = 0,
    Success = 1,
    Failed = 2,
}

/// How the last failed attempt failed. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Never = 0,
    Nacked = 1,
    MissedDeadline = 2,
    LostMember = 3,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub state: State,
    pub outcome: Outcome,
    pub failure: Failure,
    /// Includes one in flight.
    pub attempts: u32,
    pub losses: u32,
    /// Never goes down, so that it can tell a late ack from a current one.
    pub handouts: u32,
    pub replayed: bool,
    /// The earliest time for the next attempt.
    pub due_at: Micros,
    pub updated_at: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum ResendRefusal {
    #[error("it is in flight; wait for that attempt to end")]
    InFlight,
    #[error("it is already queued for an attempt")]
    Queued,
}

impl Progress {
    pub fn hand_out(&mut self, now: Micros) {
        self.attempts = self.attempts.saturating_add(1);
        self.handouts = self.handouts.wrapping_add(1);
        self.enter(State::InFlight, AT_ONCE, now);
    }

    pub fn succeed(&mut self, now: Micros) {
        self.outcome = Outcome::Success;
        self.enter(State::Done, 0, now);
    }

    pub fn fail(&mut self, failure: Failure, policy: &Policy, retry_after: Option<Micros>, now: Micros) {
        (self.outcome, self.failure) = (Outcome::Failed, failure);
        match policy.waits.get(self.attempts.saturating_sub(1) as usize) {
            Some(wait) => self.enter(State::Waiting, now + retry_after.unwrap_or(*wait), now),
            None => self.enter(State::Done, 0, now),
        }
    }

    /// Its member went away.
    pub fn lose(&mut self, policy: &Policy, now: Micros) {
        self.losses = self.losses.saturating_add(1);
        if self.is_suspect() { self.fail(Failure::LostMember, policy, None, now) } else { self.release(now) }
    }

    /// Takes it back as if it had never been handed out.
    pub fn release(&mut self, now: Micros) {
        self.attempts = self.attempts.saturating_sub(1);
        self.enter(State::Waiting, AT_ONCE, now);
    }

    pub fn resend(&mut self, now: Micros) -> Result<(), ResendRefusal> {
        self.can_resend()?;
        self.replayed = true;
        self.enter(State::Waiting, AT_ONCE, now);
        Ok(())
    }

    pub fn can_resend(&self) -> Result<(), ResendRefusal> {
        match self.state {
            State::InFlight => Err(ResendRefusal::InFlight),
            State::Done => Ok(()),
            // A resend cuts the wait for a retry short.
            State::Ready | State::Waiting if self.due_at != AT_ONCE => Ok(()),
            State::Ready | State::Waiting | State::Parked => Err(ResendRefusal::Queued),
        }
    }

    /// It may be what crashes consumers. A member holds one suspect at a time, so that deliveries that
    /// only had the bad luck to be beside such an event are not exhausted with it.
    pub fn is_suspect(&self) -> bool {
        self.losses >= FIRST_COSTLY_LOSS
    }

    pub fn is_exhausted(&self) -> bool {
        self.state == State::Done && self.outcome == Outcome::Failed
    }

    pub fn next_retry(&self) -> Option<Micros> {
        let waits = matches!(self.state, State::Ready | State::Waiting) && self.outcome == Outcome::Failed;
        waits.then_some(self.due_at.max(self.updated_at))
    }

    fn enter(&mut self, state: State, due_at: Micros, now: Micros) {
        (self.state, self.due_at, self.updated_at) = (state, due_at, now);
    }
}
