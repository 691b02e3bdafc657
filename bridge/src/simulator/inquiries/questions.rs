//! Reads a request by the `x-inquiry` template that `reconcile` would write it from, and makes the `data`
//! of its answer. `answers.toml` has the little that the templates do not say.

use std::collections::BTreeMap;

use chrono::{DateTime, FixedOffset, Months};
use serde::Deserialize;
use serde_json::{Value, json};

use super::entities::{Entities, SimulatedEntity};
use super::error::InquiryError;
use super::form::Form;
use crate::inquiry::{INQUIRIES, Inquiry, List};

const LONGEST_RANGE: Months = Months::new(3);

/// By kind.
pub struct Questions(BTreeMap<String, AnswerRules>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct AnswerRules {
    omits: Vec<String>,
    many: bool,
    also_by: Option<String>,
    list: ListRules,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct ListRules {
    time: String,
    page_size: String,
    filters: Vec<String>,
    omits: Vec<String>,
    counts: CountKeys,
}

/// The keys of a page that hold the number of matches, the page's size and its number.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct CountKeys {
    total: String,
    size: String,
    page: String,
}

impl Questions {
    pub fn built_in() -> anyhow::Result<Self> {
        Ok(Self(toml::from_str(include_str!("answers.toml"))?))
    }

    pub fn answer(&self, path: &str, request: &Value, entities: &Entities) -> Result<String, InquiryError> {
        let plain = AnswerRules::default();
        for (kind, inquiry) in INQUIRIES.iter() {
            let rules = self.0.get(*kind).unwrap_or(&plain);
            if inquiry.path == path {
                return rules.find(inquiry, request, entities.of(kind));
            }
            if let Some(list) = inquiry.list.as_ref().filter(|list| list.path == path) {
                return rules.list.page(list, request, entities.of(kind));
            }
        }
        Err(InquiryError::Path)
    }
}

impl AnswerRules {
    fn find<'a>(
        &self,
        inquiry: &Inquiry,
        request: &Value,
        entities: impl Iterator<Item = &'a SimulatedEntity>,
    ) -> Result<String, InquiryError> {
        // Waffo's id comes first, so it wins where a request has both.
        let mut forms = vec![Form::of(inquiry.request)];
        forms.extend(inquiry.by_request_id.map(Form::of));
        forms.extend(self.also_by.as_deref().map(|key| Form::of(inquiry.request).with_id_under(key)));
        let form = Form::first_filled(&forms, request)?;

        let unasked = form.switches_left_off(request).map(str::to_owned);
        let omitted = Vec::from_iter(unasked.chain(self.omits.iter().cloned()));
        let matches = |entity: &&SimulatedEntity| {
            form.blanks.iter().all(|blank| match blank.placeholder {
                "merchant" => entity.belongs_to(blank.value(request)),
                _ => entity.get(blank.key).as_ref() == Some(blank.value(request)),
            })
        };
        let mut found = Vec::from_iter(entities.filter(matches).map(|entity| entity.json_without(&omitted)));
        if self.many && !found.is_empty() {
            return Ok(format!("[{}]", found.join(",")));
        }
        found.pop().ok_or(InquiryError::NotFound)
    }
}

impl ListRules {
    fn page<'a>(
        &self,
        list: &List,
        request: &Value,
        entities: impl Iterator<Item = &'a SimulatedEntity>,
    ) -> Result<String, InquiryError> {
        let forms = [Form::of(list.request)];
        let blanks = &Form::first_filled(&forms, request)?.blanks;
        let value = |name: &str| Some(blanks.iter().find(|blank| blank.placeholder == name)?.value(request));
        let refuse = |why: &str| InquiryError::Parameters(why.to_owned());
        let (start, end) = (value("start").and_then(time).zip(value("end").and_then(time)))
            .ok_or_else(|| refuse("the start and the end must be ISO 8601 times"))?;
        if end < start || start.checked_add_months(LONGEST_RANGE).is_none_or(|latest| end > latest) {
            return Err(refuse("the range must run forwards, for three months at most"));
        }
        let (page, size) = (value("page").and_then(count).zip(count(&request[&self.page_size])))
            .ok_or_else(|| refuse("the page's number and size must be integers from 1"))?;

        let mut found = Vec::from_iter(entities.filter_map(|entity| {
            let at = time(&entity.get(&self.time)?).filter(|at| (start..end).contains(at))?;
            let is_theirs = value("merchant").is_none_or(|merchant| entity.belongs_to(merchant));
            (is_theirs && self.lets_through(request, entity)).then_some((at, entity))
        }));
        found.sort_by_key(|(at, _)| *at);
        let items = found.chunks(size).nth(page - 1).unwrap_or_default();
        let items = Vec::from_iter(items.iter().map(|(_, entity)| entity.json_without(&self.omits)));

        let (keys, total) = (&self.counts, found.len());
        let counts = json!({ &keys.total: total, &keys.size: size, &keys.page: page, list.pages: total.div_ceil(size) });
        // Joined as text, so that the items stay as they were written.
        Ok(counts.to_string().replacen('{', &format!(r#"{{"{}":[{}],"#, list.items, items.join(",")), 1))
    }

    fn lets_through(&self, request: &Value, entity: &SimulatedEntity) -> bool {
        self.filters.iter().all(|key| {
            let held = entity.get(key).unwrap_or_default();
            match &request[key] {
                Value::Null => true,
                Value::Array(wanted) => wanted.is_empty() || wanted.contains(&held),
                wanted => *wanted == held,
            }
        })
    }
}

fn time(value: &Value) -> Option<DateTime<FixedOffset>> {
    value.as_str()?.parse().ok()
}

fn count(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok().filter(|count| *count > 0)
}
