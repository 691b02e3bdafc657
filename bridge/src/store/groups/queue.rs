//! The `deliveries` table as a queue with one lane for each ordering key.
//!
//! Of a lane's open deliveries only the head is ready or in flight. So finding work never walks past
//! the deliveries that wait behind a failure, however many there are.
//!
//! A partial index is used only by a statement that repeats its condition, hence the `state < 2` beside
//! `state = 1`. And `seq + 0` keeps the planner off the primary key, which holds the finished deliveries too.

use std::collections::BTreeSet;

use super::Group;
use crate::clock::Micros;
use crate::rules::attempts::{AT_ONCE, Failure, Outcome, Progress, State};
use crate::rules::identity::Digest;
use crate::store::error::{Error, Result};
use crate::store::sql::{FromRow, FromValue, Row, Sql, Value, params};
use crate::store::{cursor, event, log};

/// The most events that one exchange turns into deliveries.
const QUEUED_AT_ONCE: usize = 1_000;

pub const COLUMNS: &str =
    "seq, lane, state, outcome, failure, attempts, losses, handouts, replayed, due_at, updated_at, member_id";

pub struct Queued {
    pub seq: i64,
    pub lane: i64,
    pub progress: Progress,
    pub member_id: i64,
    /// Written only if set.
    pub new_member: Option<String>,
}

pub fn in_flight(sql: &mut Sql, group: i64) -> Result<Vec<Queued>> {
    sql.all(
        &format!("SELECT {COLUMNS} FROM deliveries WHERE group_id = $1 AND state < 2 AND state = 0"),
        params![group],
    )
}

/// Retries come first, as they fell due, so that a backlog cannot put them off. The rest follow in log order.
pub fn due(sql: &mut Sql, group: i64, suspect: bool, now: Micros, limit: usize) -> Result<Vec<Queued>> {
    let statement = format!(
        "SELECT {COLUMNS} FROM deliveries WHERE group_id = $1 AND state < 2 AND state = 1 AND suspect = $2
         AND due_at >= $3 AND due_at <= $4 ORDER BY due_at, seq LIMIT $5"
    );
    let mut due = sql.all(&statement, params![group, suspect, AT_ONCE + 1, now, limit])?;
    due.extend(sql.all(&statement, params![group, suspect, AT_ONCE, AT_ONCE, limit - due.len()])?);
    Ok(due)
}

pub fn save<'a>(sql: &mut Sql, group: i64, deliveries: impl IntoIterator<Item = &'a Queued>) -> Result<()> {
    let row = |delivery: &'a Queued| {
        let progress = &delivery.progress;
        params![
            group,
            delivery.seq,
            progress.state as i64,
            progress.outcome as i64,
            progress.attempts,
            progress.losses,
            progress.is_suspect(),
            progress.handouts,
            progress.replayed,
            progress.due_at,
            progress.updated_at,
            delivery.member_id,
            delivery.new_member.as_ref(),
            progress.failure as i64,
        ]
    };
    sql.execute_each(
        "UPDATE deliveries SET state = $3, outcome = $4, attempts = $5, losses = $6, suspect = $7,
            handouts = $8, replayed = $9, due_at = $10, updated_at = $11, member_id = $12,
            member = COALESCE($13, member), failure = $14
         WHERE group_id = $1 AND seq = $2",
        deliveries.into_iter().map(row),
    )
}

/// Keeps a consumer's words, unless the event is erased and they could bring its values back.
pub fn save_reasons(sql: &mut Sql, group: i64, reasons: &[(i64, &str)]) -> Result<()> {
    sql.execute_each(
        "INSERT INTO nack_reasons SELECT (SELECT COALESCE(MAX(id), 0) + 1 FROM nack_reasons), seq, $1, 0, $3
         FROM events WHERE seq = $2 AND flags & $4 = 0",
        reasons.iter().map(|(seq, reason)| params![group, *seq, reason.as_bytes(), event::ERASED]),
    )
}

/// Makes each lane's earliest open delivery its head, unless another is in flight.
pub fn elect_heads(sql: &mut Sql, group: i64, lanes: &BTreeSet<i64>) -> Result<()> {
    let fronts = sql.all_for_each::<(State, i64)>(
        "SELECT state, seq FROM deliveries WHERE group_id = $1 AND lane = $2 AND state < 3
         ORDER BY state, seq LIMIT 2",
        lanes.iter().map(|lane| params![group, *lane]),
    )?;
    let changes = fronts.into_iter().flat_map(|front| match front[..] {
        [(State::Waiting, first), ..] => vec![(first, State::Ready)],
        // A resend or a rewind has put an earlier event back.
        [(State::Ready, head), (State::Waiting, earlier)] if earlier < head => {
            vec![(head, State::Waiting), (earlier, State::Ready)]
        }
        _ => vec![],
    });
    sql.execute_each(
        "UPDATE deliveries SET state = $3 WHERE group_id = $1 AND seq = $2",
        changes.map(|(seq, state)| params![group, seq, state as i64]),
    )
}

/// Queues the group's next events, stopping short of `barrier`. Returns whether more could follow at once.
pub fn fill(sql: &mut Sql, group: &mut Group, barrier: Option<i64>, now: Micros) -> Result<bool> {
    let head = cursor::head(sql)?;
    let end = barrier.map_or(head, |barrier| barrier - 1);
    if group.queued_through >= end {
        return Ok(false);
    }
    let (events, scanned) =
        log::scan(sql, "kind, ordering_key", group.queued_through, end, &group.filter, QUEUED_AT_ONCE)?;
    let (mut rows, mut lanes) = (Vec::new(), BTreeSet::new());
    for (seq, mut event) in events {
        let (kind, ordering_key): (String, Vec<u8>) = (event.take()?, event.take()?);
        // Two keys that shared a lane would only take turns.
        let lane = Digest::of(&[&ordering_key]).short();
        lanes.insert(lane);
        rows.push(params![group.id, seq, lane, kind, seq <= group.rewound_from, now]);
    }
    sql.execute_each(
        "INSERT INTO deliveries (group_id, seq, lane, kind, state, replayed, updated_at)
         VALUES ($1, $2, $3, $4, 2, $5, $6)
         ON CONFLICT (group_id, seq) DO UPDATE
         SET state = 2, outcome = 0, attempts = 0, losses = 0, suspect = 0, due_at = 0, updated_at = $6,
            replayed = CASE WHEN deliveries.handouts > 0 THEN 1 ELSE deliveries.replayed END",
        rows,
    )?;
    elect_heads(sql, group.id, &lanes)?;
    group.queued_through = scanned;
    group.save(sql)?;
    Ok(scanned < end)
}

/// Sets aside the open deliveries after `seq`, so that they cannot overtake the replay before them.
pub fn park_after(sql: &mut Sql, group: i64, seq: i64) -> Result<()> {
    let lanes: Vec<i64> = sql.all(
        "UPDATE deliveries SET state = 4 WHERE group_id = $1
         AND seq IN (SELECT seq FROM deliveries WHERE group_id = $1 AND state < 3 AND state > 0 AND seq + 0 > $2)
         RETURNING lane",
        params![group, seq],
    )?;
    elect_heads(sql, group, &lanes.into_iter().collect())
}

/// How many deliveries up to `seq` are open, and the first of them.
pub fn open_through(sql: &mut Sql, group: i64, seq: i64) -> Result<(u64, Option<i64>)> {
    sql.one(
        "SELECT COUNT(*), MIN(seq + 0) FROM deliveries WHERE group_id = $1 AND state < 3 AND seq + 0 <= $2",
        params![group, seq],
    )
}

/// How many deliveries have failed, and how many of those are exhausted.
pub fn failures(sql: &mut Sql, group: i64) -> Result<(u64, u64)> {
    sql.one(
        "SELECT COUNT(*), COUNT(CASE WHEN state = 3 THEN 1 END) FROM deliveries
         WHERE group_id = $1 AND outcome = 2",
        params![group],
    )
}

impl Queued {
    pub fn take(row: &mut Row) -> Result<Self> {
        let (seq, lane, state) = (row.take()?, row.take()?, row.take()?);
        let outcomes = [Outcome::Pending, Outcome::Success, Outcome::Failed];
        let failures = [Failure::Never, Failure::Nacked, Failure::MissedDeadline, Failure::LostMember];
        let progress = Progress {
            state,
            outcome: *outcomes
                .get(row.take::<u32>()? as usize)
                .ok_or(Error::Damaged("an outcome is unknown"))?,
            failure: *failures
                .get(row.take::<u32>()? as usize)
                .ok_or(Error::Damaged("a failure is unknown"))?,
            attempts: row.take()?,
            losses: row.take()?,
            handouts: row.take()?,
            replayed: row.take()?,
            due_at: row.take()?,
            updated_at: row.take()?,
        };
        Ok(Self { seq, lane, progress, member_id: row.take()?, new_member: None })
    }
}

impl FromRow for Queued {
    fn from_row(mut row: Row) -> Result<Self> {
        Self::take(&mut row)
    }
}

impl FromValue for State {
    fn from_value(value: Value<'static>) -> Option<Self> {
        let states = [Self::InFlight, Self::Ready, Self::Waiting, Self::Done, Self::Parked];
        states.get(u32::from_value(value)? as usize).copied()
    }
}
