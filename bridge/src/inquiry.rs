//! How to ask Waffo about each kind of entity and how to read its answers, from the schemas' `x-inquiry`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use waffo_schemas::KINDS;
pub use waffo_schemas::shape::{Inquiry, List, Slot, Template};

/// By kind.
pub static INQUIRIES: LazyLock<BTreeMap<&'static str, Inquiry>> =
    LazyLock::new(|| KINDS.iter().filter_map(|kind| Some((kind.name, kind.inquiry?))).collect());

/// The envelope of every answer.
#[derive(Deserialize)]
pub struct Answer<'a> {
    code: Value,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

impl<'a> Answer<'a> {
    pub const SUCCESS: &'static str = "0";

    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn code(&self) -> String {
        self.code.as_str().map_or_else(|| self.code.to_string(), str::to_owned)
    }

    pub fn member(&self, key: &str) -> Option<&'a RawValue> {
        serde_json::from_str::<BTreeMap<String, &RawValue>>(self.data?.get()).ok()?.remove(key)
    }

    /// Each entity in the answer, byte for byte, wrapped as a notification. An item with no id is left out.
    pub fn notifications(&self, inquiry: &Inquiry) -> Vec<String> {
        let listed = inquiry.list.and_then(|list| self.member(list.items));
        let Some(data) = listed.or(self.data) else { return Vec::new() };
        let entities = serde_json::from_str::<Vec<&RawValue>>(data.get()).unwrap_or_else(|_| vec![data]);
        let event_type = Value::from(inquiry.event_type);
        let bodies =
            entities.iter().map(|entity| format!(r#"{{"eventType":{event_type},"result":{entity}}}"#));
        bodies.filter(|body| waffo_schemas::facts(body.as_bytes()).entity_id.is_some()).collect()
    }
}

/// A request's body, from the values of its placeholders. A key whose value is not known is left out.
pub fn fill(template: &Template, values: &BTreeMap<String, Value>) -> Value {
    let filled = template.0.iter().filter_map(|&(key, slot)| {
        let value = match slot {
            Slot::Placeholder(name) => values.get(name)?.clone(),
            Slot::Text(text) => text.into(),
            Slot::Integer(number) => number.into(),
            Slot::Boolean(flag) => flag.into(),
            Slot::Object(inner) => fill(&inner, values),
        };
        Some((key, value))
    });
    filled.collect()
}

/// The key under which a template sends the id.
pub fn id_key(template: &Template) -> Option<&'static str> {
    template.0.iter().find(|(_, slot)| *slot == Slot::Placeholder("id")).map(|(key, _)| *key)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn notifications(data: &str) -> Vec<String> {
        let text = format!(r#"{{"code":"0","msg":"Success","data":{data}}}"#);
        Answer::parse(&text).unwrap().notifications(&INQUIRIES["chargeback"])
    }

    #[test]
    fn an_entity_is_wrapped_byte_for_byte_whether_alone_in_an_array_or_on_a_page() {
        let case = r#"{ "chargebackId": "C1", "amount": 10.10 }"#;
        let wrapped = format!(r#"{{"eventType":"CHARGEBACK_NOTIFICATION","result":{case}}}"#);
        for data in
            [case.to_owned(), format!("[{case}, {{}}]"), format!(r#"{{"pages":1,"records":[{case}]}}"#)]
        {
            assert_eq!(notifications(&data), [wrapped.as_str()], "{data}");
        }
    }

    #[test]
    fn data_with_no_id_is_no_entity() {
        for data in ["null", "{}", "[]", "7", r#"{"records":[]}"#, r#"{"amount":"1.00"}"#] {
            assert!(notifications(data).is_empty(), "{data}");
        }
    }

    #[test]
    fn a_code_may_be_text_or_a_number_and_must_be_there() {
        let code = |text| Answer::parse(text).map(|answer| answer.code());
        assert_eq!(code(r#"{"code":0}"#).as_deref(), Some(Answer::SUCCESS));
        assert_eq!(code(r#"{"code":"A0009"}"#).as_deref(), Some("A0009"));
        assert_eq!([code(r#"{"data":{}}"#), code("<html>")], [None, None]);
    }

    #[test]
    fn a_request_has_its_constants_and_the_values_that_are_known() {
        const TEMPLATE: Template = Template(&[
            ("merchantInfo", Slot::Object(Template(&[("merchantId", Slot::Placeholder("merchant"))]))),
            ("orderId", Slot::Placeholder("id")),
            ("parentId", Slot::Placeholder("/result/parentId")),
            ("details", Slot::Integer(1)),
        ]);
        let values = [("id".to_owned(), json!("A1")), ("merchant".to_owned(), json!("M1"))].into();
        let expected = json!({ "merchantInfo": { "merchantId": "M1" }, "orderId": "A1", "details": 1 });
        assert_eq!((fill(&TEMPLATE, &values), id_key(&TEMPLATE)), (expected, Some("orderId")));
    }
}
