//! Overrides any value of a body, inside embedded JSON too.

use std::str::FromStr;

use anyhow::{Context, bail};
use serde_json::{Value, json};

/// `POINTER=TEXT`, or `POINTER:=JSON` for any other type.
#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Override {
    steps: Vec<String>,
    value: Value,
}

impl FromStr for Override {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parts = text.strip_prefix('/').and_then(|text| text.split_once('='));
        let (pointer, value) = parts.context("expected /result/FIELD=TEXT, or /result/FIELD:=JSON")?;
        let (pointer, value) = match pointer.strip_suffix(':') {
            Some(pointer) => (pointer, serde_json::from_str(value).context("what follows := is not JSON")?),
            None => (pointer, value.into()),
        };
        Ok(Self {
            steps: pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect(),
            value,
        })
    }
}

impl TryFrom<String> for Override {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl Override {
    pub fn apply(&self, body: &mut Value) -> anyhow::Result<()> {
        set(body, &self.steps, &self.value).with_context(|| format!("cannot set /{}", self.steps.join("/")))
    }
}

fn set(target: &mut Value, steps: &[String], value: &Value) -> anyhow::Result<()> {
    let Some((step, rest)) = steps.split_first() else {
        *target = value.clone();
        return Ok(());
    };
    match target {
        Value::Null => *target = json!({}),
        Value::String(text) => {
            let mut embedded = serde_json::from_str(text)
                .ok()
                .filter(Value::is_object)
                .context("it runs through plain text")?;
            set(&mut embedded, steps, value)?;
            *text = embedded.to_string();
            return Ok(());
        }
        _ => {}
    }
    let next = match target {
        Value::Object(fields) => fields.entry(step).or_insert(Value::Null),
        Value::Array(items) => step
            .parse()
            .ok()
            .and_then(|index: usize| items.get_mut(index))
            .context("there is no such item")?,
        _ => bail!("it runs through a number or a boolean"),
    };
    set(next, rest, value)
}
