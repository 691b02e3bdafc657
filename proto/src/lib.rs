//! The protobuf messages and gRPC stubs of waffo-bridge, and conversions into them from `waffo_schemas`.

mod convert;

pub use convert::timestamp;

/// Waffo's payloads, generated from the JSON Schemas.
pub mod events {
    #[allow(clippy::all, deprecated)]
    pub mod v1 {
        tonic::include_proto!("waffo.events.v1");
    }
}

/// The bridge's API.
pub mod bridge {
    #[allow(clippy::all, deprecated)]
    pub mod v1 {
        tonic::include_proto!("waffo.bridge.v1");
    }
}

/// Every `.proto` file with its imports and comments, as an encoded `FileDescriptorSet`.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.binpb"));
