//! The canonical JSON form of the API's messages.

use std::sync::LazyLock;

use anyhow::Context;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor, MethodDescriptor};
use serde::Serialize;
use serde_json::Value;

static POOL: LazyLock<Option<DescriptorPool>> =
    LazyLock::new(|| DescriptorPool::decode(waffo_proto::FILE_DESCRIPTOR_SET).ok());

pub fn of<M: prost::Name>(message: &M) -> anyhow::Result<Value> {
    of_encoded(&descriptor::<M>()?, &message.encode_to_vec())
}

/// Serialises as [`of`] does, but in less time, and with a map's entries in any order.
pub fn unsorted<M: prost::Name>(message: &M) -> anyhow::Result<impl Serialize + use<M>> {
    Ok(DynamicMessage::decode(descriptor::<M>()?, &*message.encode_to_vec())?)
}

fn descriptor<M: prost::Name>() -> anyhow::Result<MessageDescriptor> {
    let descriptor = POOL.as_ref().and_then(|pool| pool.get_message_by_name(&M::full_name()));
    descriptor.with_context(|| format!("no descriptor for {}", M::NAME))
}

pub fn of_encoded(descriptor: &MessageDescriptor, encoded: &[u8]) -> anyhow::Result<Value> {
    let mut json = serde_json::to_value(DynamicMessage::decode(descriptor.clone(), encoded)?)?;
    sort_maps(&mut json, descriptor);
    Ok(json)
}

/// The binary form of a message in JSON. A field or an enum's value that it lacks is an error.
pub fn encode(descriptor: &MessageDescriptor, json: &[u8]) -> serde_json::Result<Vec<u8>> {
    let mut json = serde_json::Deserializer::from_slice(json);
    let message = DynamicMessage::deserialize(descriptor.clone(), &mut json)?;
    json.end().map(|()| message.encode_to_vec())
}

/// Every method of the API.
pub fn methods() -> impl Iterator<Item = MethodDescriptor> {
    POOL.iter().flat_map(DescriptorPool::services).flat_map(|service| Vec::from_iter(service.methods()))
}

/// Fields keep the order of the `.proto` file, but a map's entries would differ from run to run.
fn sort_maps(json: &mut Value, message: &MessageDescriptor) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| sort_maps(item, message)),
        Value::Object(entries) if message.is_map_entry() => entries.sort_keys(),
        Value::Object(fields) => {
            for (name, value) in fields {
                if let Some(Kind::Message(inner)) =
                    message.get_field_by_json_name(name).map(|field| field.kind())
                {
                    sort_maps(value, &inner);
                }
            }
        }
        _ => {}
    }
}
