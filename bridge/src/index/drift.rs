//! The drift report: findings grouped and counted, in a table of bounded size.

use std::collections::{BTreeMap, BTreeSet};

use waffo_schemas::{Finding, FindingKind};

use crate::clock::Time;
use crate::db::{FromRow, Params, Row, Sql, params};
use crate::digest::Digest;
use crate::error::Result;
use crate::log::StoredEvent;

/// Past this many rows, new kinds of drift are only counted, in one `TOO_MANY` row for each event kind.
const MOST_ROWS: usize = 2_000;
/// So that one wild body cannot fill the report.
const MOST_NEW_ROWS_PER_EVENT: usize = 100;
const LONGEST_POINTER: usize = 256;
const LONGEST_VALUE: usize = 128;
const COLUMNS: &str = "kind, pointer, finding, value, json_type, events, first_seen, last_seen, example";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DriftKey {
    pub kind: String,
    pub pointer: String,
    pub finding: String,
    pub value: String,
    pub json_type: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Sightings {
    pub events: i64,
    pub first_seen: Time,
    pub last_seen: Time,
    pub example: Digest,
}

pub struct DriftRow(pub DriftKey, pub Sightings);

/// It displays as its table.
#[derive(Clone, Copy, strum::Display)]
pub(super) enum Report {
    #[strum(to_string = "drift")]
    Current,
    /// What a rebuild has counted so far.
    #[strum(to_string = "next_drift")]
    Next,
}

/// Drift seen in a run of events, and not yet in the table.
pub(super) struct Tally {
    report: Report,
    /// The table's rows and those that this run adds. A key with a row is counted there, full or not.
    rows: BTreeSet<DriftKey>,
    seen: BTreeMap<DriftKey, Sightings>,
}

impl DriftKey {
    fn new(kind: &str, finding: &Finding) -> Self {
        // A new status or event name is vocabulary. Any other value could be somebody's data.
        let names_something =
            matches!(finding.kind, FindingKind::UnknownEnumValue | FindingKind::UnknownEventType);
        let value =
            names_something.then(|| serde_json::from_str::<String>(&finding.value_json).ok()).flatten();
        let typed = matches!(finding.kind, FindingKind::UnknownField | FindingKind::WrongType);
        Self {
            kind: kind.to_owned(),
            pointer: shorten(&finding.folded_pointer, LONGEST_POINTER),
            finding: finding.kind.name().to_owned(),
            value: shorten(&value.unwrap_or_default(), LONGEST_VALUE),
            json_type: if typed { json_type(&finding.value_json) } else { "" }.to_owned(),
        }
    }

    fn overflow(kind: &str) -> Self {
        Self { kind: kind.to_owned(), finding: FindingKind::TooMany.name().to_owned(), ..Self::default() }
    }

    /// Overflow rows are outside the limit, or the report would depend on where its batches ended.
    fn takes_room(&self) -> bool {
        self.finding != FindingKind::TooMany.name()
    }

    fn params(&self) -> Params<'_> {
        params![&self.kind, &self.pointer, &self.finding, &self.value, &self.json_type]
    }
}

fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(limit)])
    }
}

fn json_type(json: &str) -> &'static str {
    match json.as_bytes().first() {
        Some(b'"') => "string",
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b't' | b'f') => "boolean",
        Some(b'n') | None => "null",
        Some(_) => "number",
    }
}

impl Tally {
    /// Valid until the table next changes.
    pub fn start(sql: &mut Sql, report: Report) -> Result<Self> {
        let rows = sql.all::<DriftRow>(&format!("SELECT {COLUMNS} FROM {report}"), vec![])?;
        let rows = rows.into_iter().map(|DriftRow(key, _)| key).filter(DriftKey::takes_room).collect();
        Ok(Self { report, rows, seen: BTreeMap::new() })
    }

    /// For the events that follow these. It is valid once this one is recorded.
    pub fn next(&self) -> Self {
        Self { report: self.report, rows: self.rows.clone(), seen: BTreeMap::new() }
    }

    pub fn count(&mut self, event: &StoredEvent, findings: &[Finding]) {
        let kind = &event.kind;
        let most_rows = MOST_ROWS.min(self.rows.len() + MOST_NEW_ROWS_PER_EVENT);
        let mut keys = BTreeSet::new();
        for key in findings.iter().map(|finding| DriftKey::new(kind, finding)) {
            if self.rows.len() < most_rows && key.takes_room() {
                self.rows.insert(key.clone());
            }
            keys.insert(if self.rows.contains(&key) { key } else { DriftKey::overflow(kind) });
        }
        let at = event.received_at;
        for key in keys {
            let seen = self.seen.entry(key).or_insert(Sightings {
                events: 0,
                first_seen: at,
                last_seen: at,
                example: event.id,
            });
            (seen.events, seen.last_seen) = (seen.events + 1, at);
        }
    }

    pub fn record(&self, sql: &mut Sql) -> Result<()> {
        let report = self.report;
        sql.execute_each(
            &format!(
                "INSERT INTO {report} ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (kind, pointer, finding, value, json_type)
             DO UPDATE SET events = {report}.events + $6, last_seen = $8"
            ),
            self.seen.iter().map(|(key, seen)| {
                [key.params(), params![seen.events, seen.first_seen, seen.last_seen, &seen.example]].concat()
            }),
        )
    }
}

pub fn list(sql: &mut Sql, offset: i64, limit: usize) -> Result<Vec<DriftRow>> {
    sql.all(
        &format!(
            "SELECT {COLUMNS} FROM drift ORDER BY kind, pointer, finding, value, json_type LIMIT $1 OFFSET $2"
        ),
        params![limit, offset],
    )
}

/// Each kind and finding, and how often it was found.
pub fn totals(sql: &mut Sql) -> Result<Vec<(String, String, i64)>> {
    sql.all("SELECT kind, finding, CAST(SUM(events) AS BIGINT) FROM drift GROUP BY kind, finding", vec![])
}

impl Report {
    pub fn clear(self, sql: &mut Sql) -> Result<()> {
        sql.execute(&format!("DELETE FROM {self}"), vec![])
    }

    /// Puts the next report in the current one's place.
    pub fn take_next(sql: &mut Sql) -> Result<()> {
        Self::Current.clear(sql)?;
        sql.execute(&format!("INSERT INTO drift ({COLUMNS}) SELECT {COLUMNS} FROM next_drift"), vec![])?;
        Self::Next.clear(sql)
    }
}

impl FromRow for DriftRow {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self(
            DriftKey {
                kind: row.take()?,
                pointer: row.take()?,
                finding: row.take()?,
                value: row.take()?,
                json_type: row.take()?,
            },
            Sightings {
                events: row.take()?,
                first_seen: row.take()?,
                last_seen: row.take()?,
                example: row.take()?,
            },
        ))
    }
}
