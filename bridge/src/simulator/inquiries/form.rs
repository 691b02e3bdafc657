//! An `x-inquiry` template seen from the side that answers: what a request has to fill in, and where.

use serde_json::Value;

use super::error::InquiryError;
use crate::inquiry::{Slot, Template};

#[derive(Default)]
pub struct Form<'a> {
    pub blanks: Vec<Blank<'a>>,
    /// A number in a template asks for the field of the same name.
    switches: Vec<(&'a str, i64)>,
}

pub struct Blank<'a> {
    pub placeholder: &'a str,
    pub key: &'a str,
    /// The keys of the objects around it, outermost first.
    within: Vec<&'a str>,
}

impl<'a> Form<'a> {
    pub fn of(template: Template) -> Self {
        let mut form = Self::default();
        form.add(template, &[]);
        form
    }

    fn add(&mut self, template: Template, within: &[&'a str]) {
        for &(key, slot) in template.0 {
            match slot {
                Slot::Placeholder(placeholder) => {
                    self.blanks.push(Blank { placeholder, key, within: within.to_vec() });
                }
                Slot::Object(inner) => self.add(inner, &[within, &[key]].concat()),
                Slot::Integer(number) if within.is_empty() => self.switches.push((key, number)),
                Slot::Integer(_) | Slot::Text(_) | Slot::Boolean(_) => {}
            }
        }
    }

    pub fn with_id_under(mut self, key: &'a str) -> Self {
        self.blanks.iter_mut().filter(|blank| blank.placeholder == "id").for_each(|blank| blank.key = key);
        self
    }

    /// The first form of which the request leaves no blank empty. The refusal says what each one needs.
    pub fn first_filled<'f>(forms: &'f [Self], request: &Value) -> Result<&'f Self, InquiryError> {
        let is_filled = |blank: &Blank| !blank.value(request).is_null() && blank.value(request) != "";
        forms.iter().find(|form| form.blanks.iter().all(is_filled)).ok_or_else(|| {
            let needs = |form: &Self| Vec::from_iter(form.blanks.iter().map(Blank::name)).join(" and ");
            InquiryError::Parameters(format!(
                "expected {}",
                Vec::from_iter(forms.iter().map(needs)).join(", or ")
            ))
        })
    }

    /// The fields that the request could have asked for, and did not.
    pub fn switches_left_off(&self, request: &Value) -> impl Iterator<Item = &'a str> {
        self.switches.iter().filter(|(key, number)| request[*key] != *number).map(|(key, _)| *key)
    }
}

impl Blank<'_> {
    /// Null if the request lacks it.
    pub fn value<'r>(&self, request: &'r Value) -> &'r Value {
        &self.within.iter().fold(request, |object, key| &object[*key])[self.key]
    }

    fn name(&self) -> String {
        [&self.within[..], &[self.key]].concat().join(".")
    }
}
