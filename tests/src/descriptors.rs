//! The API as a client that has only the protobuf descriptors sees it.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::Value;

static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(waffo_proto::FILE_DESCRIPTOR_SET).expect("valid descriptors"));

/// Every RPC of every service that the `.proto` files declare.
pub fn rpcs() -> Vec<MethodDescriptor> {
    POOL.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect()
}

pub fn protobuf_json(message: &impl Name) -> Value {
    serde_json::to_value(reflect(message)).expect("a message has a JSON form")
}

pub(crate) fn reflect<M: Name>(message: &M) -> DynamicMessage {
    let descriptor = POOL.get_message_by_name(&M::full_name()).expect("the message's descriptor");
    DynamicMessage::decode(descriptor, message.encode_to_vec().as_slice()).expect("a message reads back")
}
