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

/// What the bridge serves with. A client has no use for it.
#[doc(hidden)]
#[allow(clippy::all, deprecated)]
pub mod serving {
    include!(concat!(env!("OUT_DIR"), "/serving/waffo.bridge.v1.rs"));

    /// The same on the wire as `SubscribeResponse`, so that many subscribers can share an event's encoding.
    #[derive(Clone, prost::Message)]
    pub struct EncodedSubscribeResponse {
        #[prost(bytes = "bytes", repeated, tag = "1")]
        pub events: Vec<prost::bytes::Bytes>,
        #[prost(string, tag = "2")]
        pub cursor: String,
    }
}

/// Every `.proto` file with its imports and comments, as an encoded `FileDescriptorSet`.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.binpb"));
