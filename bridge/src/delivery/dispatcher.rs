//! Runs each group that has members on this replica.
//!
//! One task per group gathers what its members report, settles all of it in one store transaction, and
//! passes on what that hands out. The store holds all the state that matters, so replicas need not talk.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::clock::{self, Micros};
use crate::store::groups::exchange::{Departure, Exchange, Exchanged, Handout, Member, Report};
use crate::store::groups::upkeep;
use crate::store::{Error, Store};

/// How soon a due retry, a missed deadline, an operator's change or another replica's ack is noticed.
const POLL: Duration = Duration::from_millis(100);
/// At shutdown, how long members get to settle what they hold.
const SETTLING_TIME: Duration = Duration::from_secs(2);
const INBOX: usize = 1024;

pub enum ToGroup {
    Join(Seat),
    Reports(Vec<Report>),
    Drain(i64),
    Leave(Departure),
}

pub enum ToMember {
    Handouts {
        handouts: Vec<Handout>,
        ack_deadline: Micros,
        drained: bool,
    },
    /// Its departure, and all that it reported before, is stored.
    Farewell,
    Failed(Error),
}

/// A member, as its group's task sees it.
pub struct Seat {
    member: Member,
    outbox: mpsc::Sender<ToMember>,
    /// Owed a message even if there is nothing to hand out: the first, or the answer to `Drain`.
    owed_news: bool,
    draining: bool,
}

impl Seat {
    /// The outbox has room for two batches and a last word.
    pub fn new(member: Member) -> (Self, mpsc::Receiver<ToMember>) {
        let (outbox, mail) = mpsc::channel(3);
        (Self { member, outbox, owed_news: true, draining: false }, mail)
    }

    fn is_reading(&self) -> bool {
        self.outbox.capacity() > 1
    }
}

#[derive(Clone)]
pub struct Dispatcher {
    store: Store,
    shutdown: CancellationToken,
    tasks: TaskTracker,
    /// Members hold the only strong senders, so a group's task ends after its last member.
    groups: Arc<Mutex<HashMap<i64, mpsc::WeakSender<ToGroup>>>>,
}

impl Dispatcher {
    pub fn new(store: Store, shutdown: CancellationToken) -> Self {
        Self { store, shutdown, tasks: TaskTracker::new(), groups: Arc::default() }
    }

    pub async fn inbox(&self, group: i64) -> mpsc::Sender<ToGroup> {
        let mut groups = self.groups.lock().await;
        groups.retain(|_, inbox| inbox.strong_count() > 0);
        if let Some(inbox) = groups.get(&group).and_then(mpsc::WeakSender::upgrade) {
            return inbox;
        }
        let (inbox, mail) = mpsc::channel(INBOX);
        groups.insert(group, inbox.downgrade());
        let pending = Exchange { group, ..Exchange::default() };
        let task =
            GroupTask { store: self.store.clone(), seats: BTreeMap::new(), leaving: Vec::new(), pending };
        self.tasks.spawn(task.run(mail, self.shutdown.clone()));
        inbox
    }

    pub async fn keep_up(self) {
        loop {
            if let Err(error) = self.store.write(|sql| upkeep::run(sql, clock::now())).await {
                tracing::debug!(%error, "cannot tidy the groups yet");
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Returns once shutdown has begun and every group has released what its members held.
    pub async fn finished(self) {
        self.shutdown.cancelled().await;
        self.tasks.close();
        self.tasks.wait().await;
    }
}

struct GroupTask {
    store: Store,
    seats: BTreeMap<i64, Seat>,
    leaving: Vec<Seat>,
    /// Reports and departures that are not stored yet.
    pending: Exchange,
}

impl GroupTask {
    async fn run(mut self, mut mail: mpsc::Receiver<ToGroup>, shutdown: CancellationToken) {
        let mut growth = self.store.growth();
        let (mut messages, mut has_more, mut has_room) = (Vec::new(), false, true);
        let mut give_up_at = None;
        loop {
            let more_now = std::future::ready(());
            tokio::select! {
                biased;
                _ = mail.recv_many(&mut messages, INBOX), if !(mail.is_closed() && mail.is_empty()) => {}
                () = more_now, if has_more => {}
                _ = growth.changed(), if has_room => {}
                () = sleep(POLL) => if !shutdown.is_cancelled() && !self.has_work().await { continue },
            }
            growth.mark_unchanged();
            messages.drain(..).for_each(|message| self.take(message));
            if shutdown.is_cancelled() {
                give_up_at.get_or_insert(Instant::now() + SETTLING_TIME);
            }

            let held = match self.exchange(give_up_at.is_none()).await {
                Ok(exchanged) => {
                    has_more = exchanged.has_more;
                    exchanged.held
                }
                Err(error) => {
                    has_more = false;
                    self.dismiss_all(&error);
                    sleep(POLL).await;
                    0
                }
            };
            has_room = held < self.seats.values().map(|seat| seat.member.capacity).sum();
            if give_up_at.is_some_and(|time| held == 0 || Instant::now() >= time) {
                self.dismiss_all(&Error::ShuttingDown);
                let _ = self.exchange(false).await;
                return;
            }
            let all_stored = self.pending.reports.is_empty() && self.pending.departures.is_empty();
            if all_stored && mail.is_closed() && mail.is_empty() {
                return;
            }
        }
    }

    fn take(&mut self, message: ToGroup) {
        match message {
            ToGroup::Join(seat) => _ = self.seats.insert(seat.member.id, seat),
            ToGroup::Reports(reports) => {
                // A dismissed member's reports could only pile up while the store is away.
                self.pending
                    .reports
                    .extend(reports.into_iter().filter(|report| self.seats.contains_key(&report.member)));
            }
            ToGroup::Drain(member) => {
                if let Some(seat) = self.seats.get_mut(&member) {
                    (seat.draining, seat.owed_news) = (true, true);
                }
            }
            ToGroup::Leave(departure) => {
                if let Some(seat) = self.seats.remove(&departure.member) {
                    self.pending.departures.push(departure);
                    self.leaving.push(seat);
                }
            }
        }
    }

    async fn has_work(&self) -> bool {
        let exchange = self.offer(true);
        self.seats.is_empty()
            || self.seats.values().any(|seat| seat.owed_news)
            || self.store.read(move |sql| exchange.has_work(sql, clock::now())).await.unwrap_or(true)
    }

    fn offer(&self, handing_out: bool) -> Exchange {
        let offer = |seat: &Seat| {
            let wants_more = handing_out && !seat.draining && seat.is_reading();
            Member { capacity: if wants_more { seat.member.capacity } else { 0 }, ..seat.member.clone() }
        };
        Exchange { members: self.seats.values().map(offer).collect(), ..self.pending.clone() }
    }

    async fn exchange(&mut self, handing_out: bool) -> Result<Exchanged, Error> {
        let exchange = self.offer(handing_out);
        let outcome = self.store.write(move |sql| exchange.run(sql, clock::now())).await;
        if !matches!(outcome, Err(Error::Unavailable(_))) {
            self.pending = Exchange { group: self.pending.group, ..Exchange::default() };
        }
        let mut exchanged = outcome?;

        for seat in self.leaving.drain(..) {
            let _ = seat.outbox.try_send(ToMember::Farewell);
        }
        for seat in self.seats.values_mut().filter(|seat| seat.is_reading()) {
            let handouts = exchanged.handouts.remove(&seat.member.id).unwrap_or_default();
            if std::mem::take(&mut seat.owed_news) || !handouts.is_empty() {
                let news = ToMember::Handouts {
                    handouts,
                    ack_deadline: exchanged.ack_deadline,
                    drained: seat.draining,
                };
                let _ = seat.outbox.try_send(news);
            }
        }
        Ok(exchanged)
    }

    /// A failed commit may have succeeded, and handed out deliveries that nobody was told of. Having the
    /// members rejoin frees those at once and at no cost in attempts.
    fn dismiss_all(&mut self, why: &Error) {
        self.pending
            .departures
            .extend(self.seats.keys().map(|&member| Departure { member, blameless: true }));
        for seat in std::mem::take(&mut self.seats).into_values().chain(self.leaving.drain(..)) {
            let _ = seat.outbox.try_send(ToMember::Failed(why.clone()));
        }
    }
}
