//! Turns the stories of `stories.toml` into bodies, through the codec's encoder.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::clock;

type Fields = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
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
    #[serde(default)]
    steps: Vec<Step>,
    #[serde(default)]
    renewals: usize,
    #[serde(default)]
    each_renewal: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    parts: Vec<String>,
    wait: Option<String>,
    period: Option<Fields>,
    #[serde(default)]
    set: Fields,
}

/// One telling of a story.
struct Telling<'a> {
    library: &'a Library,
    merchant_id: &'a str,
    id: String,
    start: DateTime<Utc>,
    now: DateTime<Utc>,
    period: usize,
    periods: Vec<Value>,
    bodies: Vec<Value>,
}

impl Library {
    pub fn built_in() -> anyhow::Result<Self> {
        Ok(toml::from_str(include_str!("stories.toml"))?)
    }

    pub fn story(&self, name: &str) -> anyhow::Result<&Story> {
        let found = self.stories.iter().find(|story| story.name == name);
        found
            .with_context(|| format!("there is no story {name:?}; `waffo-bridge simulate --list` shows them"))
    }

    /// The story's bodies in order. The same state of `random` gives the same bodies.
    pub fn tell(
        &self,
        story: &Story,
        merchant_id: &str,
        random: &mut fastrand::Rng,
    ) -> anyhow::Result<Vec<Value>> {
        const START_OF_2026: i64 = 1_767_225_600;
        let start =
            DateTime::from_timestamp(START_OF_2026 + random.i64(0..180 * 86_400), 0).context("a date")?;
        let id = format!("{}{:06}", start.format("%Y%m%d%H%M%S"), random.u32(..1_000_000));
        let mut telling = Telling {
            library: self,
            merchant_id,
            id,
            start,
            now: start,
            period: 1,
            periods: Vec::new(),
            bodies: Vec::new(),
        };
        telling.play(story).with_context(|| format!("story {}", story.name))?;
        Ok(telling.bodies)
    }
}

impl Telling<'_> {
    fn play(&mut self, story: &Story) -> anyhow::Result<()> {
        if let Some(earlier) = &story.after {
            self.play(self.library.story(earlier)?)?;
        }
        story.steps.iter().try_for_each(|step| self.take(step))?;
        for _ in 0..story.renewals {
            self.period += 1;
            story.each_renewal.iter().try_for_each(|step| self.take(step))?;
        }
        Ok(())
    }

    fn take(&mut self, step: &Step) -> anyhow::Result<()> {
        self.now += TimeDelta::from_std(humantime::parse_duration(step.wait.as_deref().unwrap_or("5s"))?)?;
        let (mut event_type, mut result) = (None, json!({}));
        if let Some(changes) = &step.period {
            let mut period = Value::Object(self.part("period")?.fields.clone());
            merge(&mut period, changes);
            self.periods.push(self.fill(period));
        }
        for name in &step.parts {
            let part = self.part(name)?;
            event_type = part.event.clone().or(event_type);
            merge(&mut result, &part.fields);
        }
        merge(&mut result, &step.set);

        let event_type = event_type.context("no part names the event")?;
        let draft = json!({ "eventType": event_type, "result": self.fill(result) });
        let decoded = waffo_schemas::decode(draft.to_string().as_bytes());
        ensure!(decoded.findings.is_empty(), "the schemas do not describe it: {:?}", decoded.findings);
        let wire = waffo_schemas::encode(&event_type, &decoded.payload.context("it has no payload")?);
        self.bodies.push(serde_json::from_str(&wire)?);
        Ok(())
    }

    fn part(&self, name: &str) -> anyhow::Result<&Part> {
        self.library.parts.get(name).with_context(|| format!("there is no part {name:?}"))
    }

    fn fill(&self, value: Value) -> Value {
        let time = |time: DateTime<Utc>| clock::to_rfc3339(time.timestamp_micros());
        match value {
            Value::String(text) if text == "{periods}" => self.periods.clone().into(),
            Value::String(text) if text.contains('{') => (text.replace("{id}", &self.id))
                .replace("{n}", &self.period.to_string())
                .replace("{merchant}", self.merchant_id)
                .replace("{start}", &time(self.start))
                .replace("{now}", &time(self.now))
                .replace("{start+30d}", &time(self.start + TimeDelta::days(30)))
                .replace("{now+30d}", &time(self.now + TimeDelta::days(30)))
                .into(),
            Value::Array(items) => items.into_iter().map(|item| self.fill(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, self.fill(value))).collect(),
            other => other,
        }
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
