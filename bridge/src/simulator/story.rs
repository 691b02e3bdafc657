//! Turns the stories of `stories.toml` and the parts of `parts.toml` into bodies, through the codec's encoder.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use chrono::{NaiveDate, NaiveTime, TimeDelta};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::calendar::Calendar;
use crate::clock;

/// Every story starts within 180 days of this.
pub const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 1, 1).expect("a date");

type Fields = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    #[serde(skip)]
    parts: BTreeMap<String, Part>,
    pub stories: Vec<Story>,
}

#[derive(Deserialize)]
struct Part {
    event: Option<String>,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Story {
    pub name: String,
    pub about: String,
    after: Option<String>,
    times: Option<u32>,
    steps: Vec<Step>,
}

/// `stories.toml` explains each field.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    parts: Vec<String>,
    set: Fields,
    at: Option<String>,
    mark: Option<String>,
    subscribes: bool,
    renews: bool,
    period: Vec<String>,
    silent: bool,
}

/// One change at Waffo, as the notification that states it.
pub struct Change {
    pub body: Value,
    /// Waffo sends nothing, so only an inquiry or a later notification shows it.
    pub silent: bool,
}

/// One telling of a story.
struct Telling<'a> {
    library: &'a Library,
    merchant_id: &'a str,
    id: String,
    calendar: Calendar,
    /// By number.
    periods: BTreeMap<u32, Value>,
    changes: Vec<Change>,
}

impl Library {
    pub fn built_in() -> anyhow::Result<Self> {
        let parts = toml::from_str(include_str!("parts.toml"))?;
        Ok(Self { parts, ..toml::from_str(include_str!("stories.toml"))? })
    }

    pub fn story(&self, name: &str) -> anyhow::Result<&Story> {
        let found = self.stories.iter().find(|story| story.name == name);
        found
            .with_context(|| format!("there is no story {name:?}; `waffo-bridge simulate --list` shows them"))
    }

    /// The story's changes in order. The same state of `random` gives the same bodies.
    pub fn tell(
        &self,
        story: &Story,
        merchant_id: &str,
        random: &mut fastrand::Rng,
    ) -> anyhow::Result<Vec<Change>> {
        let start =
            FIRST_DAY.and_time(NaiveTime::MIN).and_utc() + TimeDelta::seconds(random.i64(0..180 * 86_400));
        let mut telling = Telling {
            library: self,
            merchant_id,
            id: format!("{}{:06}", start.format("%Y%m%d%H%M%S"), random.u32(..1_000_000)),
            calendar: Calendar::starting(start),
            periods: BTreeMap::new(),
            changes: Vec::new(),
        };
        telling.play(story).with_context(|| format!("story {}", story.name))?;
        Ok(telling.changes)
    }
}

impl Change {
    /// The bodies that Waffo sends.
    pub fn notifications(changes: Vec<Self>) -> impl Iterator<Item = Value> {
        changes.into_iter().filter(|change| !change.silent).map(|change| change.body)
    }
}

impl Telling<'_> {
    fn play(&mut self, story: &Story) -> anyhow::Result<()> {
        if let Some(earlier) = &story.after {
            self.play(self.library.story(earlier)?)?;
        }
        (0..story.times.unwrap_or(1)).flat_map(|_| &story.steps).try_for_each(|step| self.take(step))
    }

    fn take(&mut self, step: &Step) -> anyhow::Result<()> {
        self.keep_time(step)?;
        if !step.period.is_empty() {
            let mut period = self.periods.remove(&self.calendar.period()).unwrap_or_else(|| json!({}));
            self.merge_parts(&mut period, &step.period)?;
            self.periods.insert(self.calendar.period(), self.fill(period)?);
        }
        let mut result = json!({});
        let event_type = self.merge_parts(&mut result, &step.parts)?.context("no part names the event")?;
        merge(&mut result, &step.set);

        let draft = json!({ "eventType": event_type, "result": self.fill(result)? });
        let decoded = waffo_schemas::decode(draft.to_string().as_bytes());
        ensure!(decoded.findings.is_empty(), "the schemas do not describe it: {:?}", decoded.findings);
        let wire = waffo_schemas::encode(&event_type, &decoded.payload.context("it has no payload")?);
        self.changes.push(Change { body: serde_json::from_str(&wire)?, silent: step.silent });
        Ok(())
    }

    fn keep_time(&mut self, step: &Step) -> anyhow::Result<()> {
        if step.renews {
            self.calendar.renew()?;
        } else {
            self.calendar.go_to(step.at.as_deref().unwrap_or("now+5s"))?;
        }
        if step.subscribes {
            self.calendar.subscribe();
            self.periods.clear();
        }
        if let Some(name) = &step.mark {
            self.calendar.mark(name);
        }
        Ok(())
    }

    /// Returns the last event that the parts name.
    fn merge_parts(&self, target: &mut Value, names: &[String]) -> anyhow::Result<Option<String>> {
        let mut event_type = None;
        for name in names {
            let part = self.library.parts.get(name).with_context(|| format!("there is no part {name:?}"))?;
            event_type = part.event.clone().or(event_type);
            merge(target, &part.fields);
        }
        Ok(event_type)
    }

    fn fill(&self, value: Value) -> anyhow::Result<Value> {
        Ok(match value {
            Value::String(text) if text == "{periods}" => self.periods.values().cloned().collect(),
            Value::String(text) if text == "{merchant}" => self.merchant_id.into(),
            Value::String(text) => {
                let text = text.replace("{id}", &self.id).replace("{n}", &self.calendar.period().to_string());
                match text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) {
                    Some(time) => clock::to_rfc3339(self.calendar.time(time)?).into(),
                    None => text.into(),
                }
            }
            Value::Array(items) => items.into_iter().map(|item| self.fill(item)).collect::<Result<_, _>>()?,
            Value::Object(fields) => (fields.into_iter())
                .map(|(key, value)| Ok((key, self.fill(value)?)))
                .collect::<anyhow::Result<_>>()?,
            other => other,
        })
    }
}

fn merge(target: &mut Value, changes: &Fields) {
    for (key, change) in changes {
        match change {
            Value::Object(inner) if target[key].is_object() => merge(&mut target[key], inner),
            _ => target[key] = change.clone(),
        }
    }
}
