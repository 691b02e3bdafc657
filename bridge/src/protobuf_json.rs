//! The canonical JSON form of the API's messages.

use std::sync::LazyLock;

use anyhow::Context;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor};
use serde_json::Value;

pub fn of<M: prost::Name>(message: &M) -> anyhow::Result<Value> {
    static POOL: LazyLock<Option<DescriptorPool>> =
        LazyLock::new(|| DescriptorPool::decode(waffo_proto::FILE_DESCRIPTOR_SET).ok());
    let descriptor = POOL.as_ref().and_then(|pool| pool.get_message_by_name(&M::full_name()));
    let descriptor = descriptor.with_context(|| format!("no descriptor for {}", M::NAME))?;
    let mut json =
        serde_json::to_value(DynamicMessage::decode(descriptor.clone(), &message.encode_to_vec()[..])?)?;
    sort_maps(&mut json, &descriptor);
    Ok(json)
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
