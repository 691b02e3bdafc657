//! The API as a client that has only the protobuf descriptors sees it.

use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::Value;
use waffo_proto::bridge::v1::Event;

static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(waffo_proto::FILE_DESCRIPTOR_SET).expect("valid descriptors"));

/// Every RPC of every service that the `.proto` files declare.
pub fn rpcs() -> Vec<MethodDescriptor> {
    POOL.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect()
}

pub fn protobuf_json(event: &Event) -> Value {
    serde_json::to_value(reflect(event)).expect("an event has a JSON form")
}

pub(crate) fn reflect(event: &Event) -> DynamicMessage {
    let descriptor = POOL.get_message_by_name("waffo.bridge.v1.Event").expect("the descriptor of Event");
    DynamicMessage::decode(descriptor, event.encode_to_vec().as_slice()).expect("an event reads back")
}
