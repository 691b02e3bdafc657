//! The requests that go to Waffo.
//!
//! They are built here from the schemas, never by the bridge, so that a compromised bridge cannot have the
//! private key sign anything but an inquiry.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};
use waffo_proto::bridge::v1::Question;

use crate::clock::{self, Span, Time};
use crate::inquiry::{self, INQUIRIES, List, Template};

/// Waffo lists three months at most.
const LIST_SPAN: Span = Span::days(89);

/// An inquiry about one entity.
pub struct EntityInquiry {
    pub kind: &'static str,
    pub reason: String,
    id: String,
    template: &'static Template,
    /// The template's other values, by placeholder.
    known: BTreeMap<String, String>,
}

/// An inquiry's kind, the key that its id is sent under, and that id.
pub type InquiryKey = (&'static str, &'static str, String);

impl EntityInquiry {
    pub fn new(kind: &'static str, template: &'static Template, id: String, reason: String) -> Self {
        Self { kind, reason, id, template, known: BTreeMap::new() }
    }

    /// `None` if this build has no inquiry for the question's kind.
    pub fn from_question(Question { kind, id, reason, known }: Question) -> Option<Self> {
        let (kind, inquiry) = INQUIRIES.get_key_value(kind.as_str())?;
        Some(Self { kind, reason, id, template: &inquiry.request, known })
    }

    /// Two inquiries with the same key ask the same thing, so only one is sent.
    pub fn key(&self) -> InquiryKey {
        (self.kind, self.id_key(), self.id.clone())
    }

    /// The id, or its last few characters if the schemas call it secret.
    pub fn shown_id(&self) -> String {
        let id = &self.id;
        let draft = json!({ "eventType": INQUIRIES[self.kind].event_type, "result": { self.id_key(): id } });
        let facts = waffo_schemas::facts(draft.to_string().as_bytes());
        if facts.entity_id.is_some_and(|id| id.secret) {
            format!("…{}", &id[id.ceil_char_boundary(id.len().saturating_sub(4))..])
        } else {
            id.clone()
        }
    }

    /// The requests to try in turn. Where one needs a merchant id and none is known, any of the account's
    /// may be the one.
    pub fn requests(&self, merchant_ids: &[String]) -> Vec<Value> {
        let for_merchant = |merchant: &String| {
            let mut values =
                values([("id", self.id.as_str().into()), ("merchant", merchant.as_str().into())]);
            values.extend(self.known.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
            inquiry::fill(self.template, &values)
        };
        let mut requests: Vec<Value> = merchant_ids.iter().map(for_merchant).collect();
        requests.dedup();
        requests
    }

    fn id_key(&self) -> &'static str {
        inquiry::id_key(self.template).unwrap_or_default()
    }
}

/// An inquiry for all that one merchant has of a kind, in a span that Waffo allows.
pub struct ListInquiry {
    pub kind: &'static str,
    pub list: &'static List,
    pub start: String,
    end: String,
    merchant: String,
}

impl ListInquiry {
    /// As many as it takes to cover `times`, for each merchant and each kind that Waffo can list.
    pub fn covering(times: &Range<Time>, merchant_ids: &[String]) -> Vec<Self> {
        let mut listings = Vec::new();
        for (kind, inquiry) in INQUIRIES.iter() {
            let Some(list) = &inquiry.list else { continue };
            for merchant in merchant_ids {
                let starts = std::iter::successors(Some(times.start), |start| Some(*start + LIST_SPAN));
                listings.extend(starts.take_while(|start| *start < times.end).map(|start| {
                    let [start, end] = [start, times.end.min(start + LIST_SPAN)].map(clock::to_rfc3339);
                    Self { kind, list, start, end, merchant: merchant.clone() }
                }));
            }
        }
        listings
    }

    /// Pages count from 1.
    pub fn request(&self, page: u32) -> Value {
        let values = values([
            ("merchant", self.merchant.as_str().into()),
            ("start", self.start.as_str().into()),
            ("end", self.end.as_str().into()),
            ("page", page.into()),
        ]);
        inquiry::fill(&self.list.request, &values)
    }
}

fn values<const N: usize>(pairs: [(&str, Value); N]) -> BTreeMap<String, Value> {
    pairs.map(|(placeholder, value)| (placeholder.to_owned(), value)).into()
}
