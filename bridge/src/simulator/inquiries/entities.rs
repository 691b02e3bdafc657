//! The present state of everything that the simulator has told of.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// By kind, and then by id.
#[derive(Default)]
pub struct Entities(BTreeMap<&'static str, BTreeMap<String, SimulatedEntity>>);

#[derive(Deserialize)]
pub struct SimulatedEntity {
    /// Kept as text, so that no amount goes through a float.
    #[serde(rename = "result")]
    fields: BTreeMap<String, Box<RawValue>>,
    #[serde(skip)]
    merchant_ids: Vec<String>,
}

impl Entities {
    /// A body that describes no entity changes nothing.
    pub fn remember(&mut self, body: &[u8]) {
        let facts = waffo_schemas::facts(body);
        let entity = serde_json::from_str::<SimulatedEntity>(&encoding_rs::UTF_8.decode(body).0);
        if let (Some(kind), Some(id), Ok(entity)) = (facts.kind, facts.entity_id, entity) {
            let entity = SimulatedEntity { merchant_ids: facts.merchant_ids, ..entity };
            self.0.entry(kind.name).or_default().insert(id.value, entity);
        }
    }

    pub fn of(&self, kind: &str) -> impl Iterator<Item = &SimulatedEntity> {
        self.0.get(kind).into_iter().flat_map(BTreeMap::values)
    }
}

impl SimulatedEntity {
    pub fn get(&self, key: &str) -> Option<Value> {
        serde_json::from_str(self.fields.get(key)?.get()).ok()
    }

    /// An entity that names no merchant belongs to any.
    pub fn belongs_to(&self, merchant: &Value) -> bool {
        self.merchant_ids.iter().all(|id| merchant == id.as_str())
    }

    pub fn json_without(&self, omitted: &[String]) -> String {
        let kept = self.fields.iter().filter(|(key, _)| !omitted.contains(key));
        let members = kept.map(|(key, value)| format!("{}:{value}", Value::from(key.as_str())));
        format!("{{{}}}", Vec::from_iter(members).join(","))
    }
}
