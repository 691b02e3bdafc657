//! The time within a story: now, the moments that it has named, and when its subscription is next due.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use chrono::{DateTime, Months, Utc};

pub struct Calendar {
    now: DateTime<Utc>,
    marks: BTreeMap<String, DateTime<Utc>>,
    period: u32,
}

impl Calendar {
    pub fn starting(start: DateTime<Utc>) -> Self {
        Self { now: start, marks: [("start".to_owned(), start)].into(), period: 1 }
    }

    /// The number of the subscription's present period.
    pub fn period(&self) -> u32 {
        self.period
    }

    /// Reads a name with an optional offset, such as `now`, `opened+10d` or `subscribed+2mo`.
    pub fn time(&self, text: &str) -> anyhow::Result<DateTime<Utc>> {
        let (name, offset) = text.split_once('+').unwrap_or((text, "0s"));
        let base = match name {
            "now" => self.now,
            // Counted from the start, so that a short month does not move every later date.
            "due" => self.time("subscribed")? + Months::new(self.period),
            name => *self.marks.get(name).with_context(|| format!("no step has marked {name:?}"))?,
        };
        Ok(match offset.strip_suffix("mo") {
            Some(months) => base + Months::new(months.parse()?),
            None => base + humantime::parse_duration(offset)?,
        })
    }

    pub fn go_to(&mut self, time: &str) -> anyhow::Result<()> {
        let then = self.time(time)?;
        ensure!(then >= self.now, "{time} has passed");
        self.now = then;
        Ok(())
    }

    pub fn mark(&mut self, name: &str) {
        self.marks.insert(name.to_owned(), self.now);
    }

    pub fn subscribe(&mut self) {
        self.mark("subscribed");
        self.period = 1;
    }

    pub fn renew(&mut self) -> anyhow::Result<()> {
        self.go_to("due")?;
        self.period += 1;
        Ok(())
    }
}
